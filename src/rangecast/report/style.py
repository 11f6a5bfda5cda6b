"""The look that all figures share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# The palette of Okabe & Ito, which colour-blind readers can tell apart, and two more.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999"),
    *("#882255", "#C9BD1F"),
)
_MARKERS = "os^DvPX"
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "svg.hashsalt": "rangecast",
    "svg.fonttype": "none",  # The browser has glyphs for any script, and text can be searched.
    "text.parse_math": False,  # A dollar sign in a user's name is not mathematics.
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the shared style, and leave the user's own Matplotlib settings as they were."""
    with matplotlib.rc_context(_STYLE):
        yield


def look(position: int) -> dict[str, Any]:
    """The colour and marker of the model at this position, the same in every figure."""
    return {"color": COLOURS[position % len(COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def panels(count: int, height: float = 2.5, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of `count` panels, up to three or four in a row."""
    across = min(count, 4 if count in (4, 7, 8) or count > 9 else 3)
    down = -(-count // across)
    figure = Figure((min(9.0, 1 + 4.0 * across), height * down + 0.5), layout="constrained")
    axes = list(np.ravel(figure.subplots(down, across, **sharing)))
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def model_legend(figure: Figure, models: Sequence[str], markers: bool = True) -> None:
    """Name the models below the figure."""
    handles = [Line2D([], [], ms=6 * markers, **look(position)) for position in range(len(models))]
    across = max(1, min(len(models), 80 // (max(map(len, models)) + 6)))
    figure.legend(handles, models, loc="outside lower center", ncols=across)


def map_axes(axes: Axes, geographic: bool, latitude: float) -> None:
    """Give a map true proportions at its middle, and name its axes."""
    axes.set_aspect(1 / max(np.cos(np.radians(latitude)), 0.2) if geographic else 1)
    axes.set_xlabel("Longitude (°)" if geographic else "Easting")
    axes.set_ylabel("Latitude (°)" if geographic else "Northing")
    axes.locator_params(nbins=4)
