"""The look that all figures share, and their files."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# The palette of Okabe & Ito, which colour-blind readers can tell apart, and two more for folds.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999"),
    *("#882255", "#C9BD1F"),
)
MARKERS = "os^DvPX"
_DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1.2, 1.5)))
_MOST_VECTOR_POINTS = 1500
_STYLE: Any = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # Or each title is placed by measuring all that its panel holds.
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.hashsalt": "rangecast",
    "svg.fonttype": "none",  # The browser has glyphs for any script, and text can be searched.
    "text.parse_math": False,  # A dollar sign in a user's name is not mathematics.
    "text.usetex": False,
}
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"dpi": 200, "metadata": {"Date": None}},
    "pdf": {"dpi": 600, "metadata": {"CreationDate": None}},
    "png": {"dpi": 300},
    "tiff": {"dpi": 600, "pil_kwargs": {"compression": "tiff_lzw"}},
}
# Matplotlib's settings are global, and a worker of a cluster writes reports on several threads.
_drawing = threading.RLock()


@contextmanager
def styled() -> Iterator[None]:
    """Apply the shared style, and leave the user's own Matplotlib settings as they were."""
    with _drawing, matplotlib.rc_context(_STYLE):
        yield


@styled()
def rendered(figure: Figure, form: str) -> bytes:
    """The content of a figure's file."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        if form == "svg":  # Its text is drawn by whatever shows it.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format=form, **_SAVING[form])
    return image.getvalue()


def look(position: int, **changes: Any) -> dict[str, Any]:
    """The colour, marker and dash of the model at this position, the same in every figure."""
    return {
        "color": COLOURS[position % len(COLOURS)],
        "marker": MARKERS[position % len(MARKERS)],
        "ls": _DASHES[position % len(_DASHES)],
        "ms": 4,
        "mew": 0,
        "lw": 1.3,
    } | changes


def dots(count: int, **changes: Any) -> dict[str, Any]:
    """The look of a cloud of points. Very many become an image, to keep the file small."""
    return {"ls": "", "marker": "o", "mew": 0, "rasterized": count > _MOST_VECTOR_POINTS} | changes
