"""The maps of a report: folds, predictions, votes, and where a model extrapolates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, MaxNLocator

from rangecast.arrays import Floats
from rangecast.data.coordinates import is_geographic, unwrapped
from rangecast.data.grid import Grid
from rangecast.report.layout import GAP, LEFT, WIDTH, Legend, fitted, panels, room
from rangecast.report.overview import Overview
from rangecast.report.style import COLOURS, MARKERS, dots, styled

Extent = tuple[float, float, float, float]

_MOST_SITES, _MOST_RECORDS = 20_000, 5000
_BEYOND = tuple(COLOURS[n] for n in (4, 0, 1, 3, 5))
_WITHIN = "0.86"
_BAR = 0.95


@styled()
def fold_map(folds: pd.DataFrame, designs: Sequence[str], crs: str | None) -> Figure:
    """The sites at `x` and `y`, coloured by their fold in each design: the paper's Figure 1."""
    shown = folds.dropna(subset=["x", "y"])
    shown = shown.sample(min(len(shown), _MOST_SITES), random_state=0)
    x = unwrapped(shown["x"].to_numpy()) if is_geographic(crs) else shown["x"].to_numpy()
    y = shown["y"].to_numpy()
    margin = 0.04 * max(np.ptp(x), np.ptp(y)) or 1
    extent = (x.min() - margin, x.max() + margin, y.min() - margin, y.max() + margin)
    codes = {design: shown[design].cat.codes.to_numpy() for design in designs}
    names = [shown[design].cat.categories for design in designs]
    looks = {
        shade: dots(len(shown), color=colour, marker=MARKERS[shade % len(MARKERS)])
        for shade, colour in enumerate(COLOURS)
    }
    looks[-1] = dots(len(shown), color="0.85")
    legend = {}
    for shade in range(min(len(COLOURS), max(map(len, names)))):
        # Past ten folds a colour is used again.
        folds_of = (one[shade :: len(COLOURS)] for one in names if shade < len(one))
        texts = dict.fromkeys(fitted(one[0], 1.3) + ", …" * (len(one) > 1) for one in folds_of)
        name = " / ".join(texts)
        legend[f"Fold {name}" if name[0].isdigit() else name] = looks[shade] | {"ms": 5}
    if any((own < 0).any() for own in codes.values()):
        legend["Never held out"] = looks[-1] | {"ms": 5}
    figure, axes = _map_panels(designs, extent, crs, legend)
    size = float(np.clip(80 * np.sqrt(room(axes[0]) / len(shown)), 1.3, 4.5))
    for panel, own in zip(axes, codes.values(), strict=True):
        shades = np.where(own < 0, -1, own % len(COLOURS))
        for shade in np.unique(shades):
            panel.plot(x[shades == shade], y[shades == shade], ms=size, **looks[shade])
    return figure


@styled()
def overview_map(overview: Overview, records: Floats, quantity: str) -> Figure:
    """Any prediction with the records, beside the cells that are outside the training range."""
    grid, (classes, names) = overview.grid, overview.classes(len(_BEYOND) - 1)
    colours = [_WITHIN, *_BEYOND[: len(names)]]
    legend = {
        name: {"ls": "", "marker": "s", "ms": 8, "color": colour}
        for name, colour in zip(["Within the range", *names], colours, strict=True)
    }
    predicted = overview.prediction
    titles = ["Prediction"] * (predicted is not None) + ["Outside the training range"]
    if predicted is not None and len(records):
        legend = {"Presences": _record_look(records) | {"ms": 4, "mew": 0.6}} | legend
    bar = None if predicted is None else 0
    figure, axes = _map_panels(titles, grid.extent, grid.crs, legend, bar)
    _show(axes[-1], classes, grid, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(names) + 0.5)
    if predicted is not None:
        # A few wild extrapolations must not take the whole scale.
        sound = predicted[classes == 0] if (classes == 0).any() else predicted
        low, high = np.nanquantile(sound, [0, 1])
        image = _show(axes[0], predicted, grid, cmap="viridis", vmin=low, vmax=high)
        veil = np.where(classes > 0, 1.0, np.nan)
        _show(axes[0], veil, grid, cmap=ListedColormap([(1, 1, 1, 0.7)]))
        _plot_records(axes[0], grid, records)
        _colour_bar(axes[0], image, quantity)
    return figure


@styled()
def vote_maps(shares: Mapping[str, Floats], grid: Grid, records: Floats) -> Figure:
    """Maps of the share of runs that predict presence, side by side, with the records."""
    legend = {"Presences": _record_look(records) | {"ms": 4, "mew": 0.6}}
    figure, axes = _map_panels(list(shares), grid.extent, grid.crs, legend, len(shares) - 1)
    for panel, share in zip(axes, shares.values(), strict=True):
        image = _show(panel, share, grid, cmap="viridis", vmin=0, vmax=1)
        _plot_records(panel, grid, records)
    _colour_bar(axes[-1], image, "Share of runs predicting presence")
    return figure


def map_axes(axes: Axes, crs: str | None, latitude: float) -> None:
    """Give a map true proportions at its middle, and name its axes with their unit."""
    axes.set_aspect(_stretch(crs, latitude))
    if is_geographic(crs):
        axes.set(xlabel="Longitude (°)", ylabel="Latitude (°)")
    else:
        unit = "map units"
        if crs is not None:
            import pyproj

            unit = pyproj.CRS(crs).axis_info[0].unit_name.replace("metre", "m").replace("kilo", "k")
        axes.set(xlabel=f"Easting ({unit})", ylabel=f"Northing ({unit})")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(nbins=4)


def _stretch(crs: str | None, latitude: float) -> float:
    return 1 / max(float(np.cos(np.radians(latitude))), 0.2) if is_geographic(crs) else 1


def _map_panels(
    titles: Sequence[str], extent: Extent, crs: str | None, legend: Legend, bar: int | None = None
) -> tuple[Figure, list[Axes]]:
    """Maps of one extent, as large as its shape allows, with room for a `bar` beside one."""
    left, right, bottom, top = extent
    shape = abs((top - bottom) / (right - left)) * _stretch(crs, (top + bottom) / 2)
    across = 2 if len(titles) == 4 else min(3, len(titles))
    across = 1 if shape < (0.7 if len(titles) < 3 else 0.45) else across
    gap = _BAR if bar is not None and bar < across - 1 else GAP
    margin = _BAR if bar is not None and gap == GAP else 0.2
    margins = LEFT + margin + gap * (across - 1)
    height = float(
        np.clip(shape * (WIDTH - margins) / across, 0.9, 3.6 if across == len(titles) > 1 else 2.9)
    )
    width = float(np.clip(margins + across * max(height / shape, 1.9), 5, WIDTH))
    figure, axes = panels(
        len(titles), height, across=across, width=width, right=margin, titled=True, shared=True,
        gap=gap, legend=legend,
    )  # fmt: skip
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(fitted(title, room(panel) + 0.1))
        panel.set(xlim=sorted((left, right)), ylim=sorted((bottom, top)))
        map_axes(panel, crs, (top + bottom) / 2)
    return figure, axes


def _show(panel: Axes, values: Floats, grid: Grid, **look: Any) -> AxesImage:
    aspect = panel.get_aspect()
    return panel.imshow(values, extent=grid.extent, interpolation="none", aspect=aspect, **look)


def _colour_bar(beside: Axes, image: AxesImage, label: str) -> None:
    figure, box = beside.figure, beside.get_position(original=True)
    inch = figure.dpi / figure.bbox.width
    axes = figure.add_axes((box.x1 + 0.1 * inch, box.y0, 0.11 * inch, box.height))
    figure.colorbar(image, cax=axes, label=label, ticks=MaxNLocator(5, steps=[1, 2, 5, 10]))


def _record_look(records: Floats) -> dict[str, Any]:
    size = float(np.clip(35 / np.sqrt(len(records) + 1), 1, 3))
    return dots(len(records)) | {"ms": size, "mfc": "white", "mec": "black", "mew": size / 7}


def _plot_records(panel: Axes, grid: Grid, records: Floats) -> None:
    shown = grid.wrapped(records[:: max(1, -(-len(records) // _MOST_RECORDS))])
    panel.plot(*shown.T, **_record_look(records))
