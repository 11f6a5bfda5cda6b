"""Where panels, labels and legends go, worked out in inches before anything is drawn.

Matplotlib's own layout draws a figure twice and measures every tick, which costs more than the fits
of a small run.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

WIDTH = 7.0
"""Two columns of a journal."""

LEFT, BELOW, GAP = 0.7, 0.48, 0.22
"""The room for an axis's numbers and its label, and between panels that share an axis."""

Legend = Mapping[str, Mapping[str, Any]]
"""The look of a line or a marker, by what it stands for."""

_LINE, _HANDLE, _LABEL = 0.19, 0.55, 0.2
_LETTERS = {**dict.fromkeys("ijlft.,:;|!'()/ -rI", 0.045), **dict.fromkeys("mwMW@%", 0.115)}


def text_width(text: str) -> float:
    """About how wide a label is, in inches."""
    return sum(
        0.12
        if unicodedata.east_asian_width(letter) in "WF"
        else _LETTERS.get(letter, 0.085 if letter.isupper() else 0.075)
        for letter in text
    )


def fitted(text: object, room: float) -> str:
    """A name that fits some inches. It loses its middle, since like names differ at the end."""
    # A control character would make the SVG unreadable.
    whole = short = "".join(letter if letter.isprintable() else " " for letter in str(text))
    kept = min(len(whole), int(room / 0.045))
    while text_width(short) > room and kept > 2:
        kept -= 1
        short = f"{whole[: kept - kept // 2]}…{whole[-(kept // 2) :]}"
    return short


def panels(
    count: int, height: float, *, across: int | None = None, width: float = WIDTH,
    left: float = LEFT, below: float = BELOW, right: float = 0.2, titled: bool = False,
    shared: bool = False, gap: float = GAP, legend: Legend | None = None,
) -> tuple[Figure, list[Axes]]:  # fmt: skip
    """A figure of panels, each so many inches high, above a legend.

    Panels with a `shared` vertical axis show it once in each row, and stand a `gap` apart.
    """
    across = across or min(count, 4 if count in (4, 7, 8) or count > 9 else 3)
    down, above = -(-count // across), 0.28 if titled else 0.14
    names = [fitted(name, width - 1) for name in legend or ()]
    columns = _legend_columns(names, width)
    pitch = above + height + below
    total = down * pitch + (0.08 + _LINE * -(-len(names) // columns) if names else 0)
    between = gap if shared else left + 0.1
    each = (width - left - right - (across - 1) * between) / across
    figure = Figure((width, total), layout=cast(Any, "none"))
    axes: list[Axes] = []
    for row, column in (divmod(number, across) for number in range(count)):
        x, y = left + column * (each + between), total - (row + 1) * pitch + below
        panel = figure.add_axes(
            (x / width, y / total, each / width, height / total),
            sharey=axes[0] if shared and axes else None,
        )
        panel.yaxis.set_visible(not (shared and column))
        _place_label(panel.xaxis, 0.5, 0, 0, _LABEL - BELOW)
        _place_label(panel.yaxis, 0, 0.5, _LABEL - LEFT, 0)
        for axis, small in ((panel.xaxis, each < 2.5), (panel.yaxis, height < 1.5)):
            axis.set_major_locator(MaxNLocator(4 if small else 6, steps=[1, 2, 2.5, 5, 10]))
        axes.append(panel)
    if legend:
        figure.legend(
            [Line2D([], [], **look) for look in legend.values()], names, loc="lower center",
            ncols=columns, borderaxespad=0.2, handlelength=2.4, columnspacing=1.2,
            handletextpad=0.5,
        )  # fmt: skip
    return figure, axes


def room(panel: Axes) -> float:
    """The width of a panel, in inches."""
    return float(panel.bbox.width / panel.figure.dpi)


def name_ticks(panel: Axes, names: Sequence[str], start: float = 0, depth: float = 0.5) -> None:
    """Name the positions along the bottom, aslant within some `depth` if they would collide."""
    positions = start + np.arange(len(names))
    if crowded(names, room(panel)):
        short = [fitted(name, 1.3 * depth + 0.1) for name in names]
        panel.set_xticks(positions, short, rotation=45, ha="right", rotation_mode="anchor")
        _place_label(panel.xaxis, 0.5, 0, 0, _LABEL - BELOW - depth)
    else:
        panel.set_xticks(positions, [fitted(name, WIDTH) for name in names])


def crowded(names: Sequence[str], inches: float) -> bool:
    """Whether names that are evenly spaced over some inches would collide."""
    return widest(names) * len(names) > inches


def widest(names: Iterable[str]) -> float:
    """The width of the longest name, in inches."""
    return max(map(text_width, names), default=0)


def _place_label(axis: Axis, x: float, y: float, right: float, up: float) -> None:
    """Put a label some inches from a point of its panel, which a map may yet make smaller."""
    offset = ScaledTranslation(right, up, axis.axes.figure.dpi_scale_trans)
    axis.set_label_coords(x, y, axis.axes.transAxes + offset)


def _legend_columns(names: Sequence[str], width: float) -> int:
    if sum(text_width(name) + _HANDLE for name in names) < width:
        return max(len(names), 1)
    rows = -(-len(names) // max(1, int(width / (widest(names) + _HANDLE))))
    return -(-len(names) // rows)
