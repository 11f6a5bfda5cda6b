"""Figures of the bands of a map."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rangecast.arrays import Floats
from rangecast.data.grid import Grid
from rangecast.mapping.geotiff import read_map
from rangecast.report.place_figures import map_axes
from rangecast.report.style import COLOURS, styled

_CELLS_ACROSS = 700
_TITLES = {
    "outside_range": "Predictors outside their training range",
    "spread": "Spread (standard deviation)",
    "mess": "MESS (%; below 0 is outside the range)",
    "limiting_predictor": "Limiting predictor",
    "mop": "MOP (standard deviations)",
    "dissimilarity": "Dissimilarity index",
    "applicable": "Area of applicability",
    "richness": "Richness (species)",
    "species_outside_range": "Species outside their training range",
}
_CLASSES = {
    "presence": {"absent": "0.85", "present": COLOURS[0]},
    "applicable": {"outside": COLOURS[4], "inside": "0.85"},
    "change": {"absent": "0.85", "loss": COLOURS[4], "gain": COLOURS[0], "stable": COLOURS[9]},
}


def bands_figure(path: Path) -> Figure:
    """All the bands of a GeoTIFF that `predict_map` wrote."""
    with rasterio.open(path) as raster:
        crs = raster.crs.to_string() if raster.crs else None
        grid = Grid(raster.transform, raster.height, raster.width, crs)
        names, tags = raster.descriptions, raster.tags()
    bands = {name: read_map(path, _CELLS_ACROSS, n) for n, name in enumerate(names, 1)}
    predictors = [
        part.partition(" = ")[2] for part in tags.get("limiting_predictor", "").split("; ")
    ]
    return map_figure(bands, grid, tags.get("quantity", ""), predictors)


@styled()
def map_figure(
    bands: Mapping[str, Floats], grid: Grid, quantity: str, predictors: Sequence[str] = ()
) -> Figure:
    """Bands side by side, each with its own legend."""
    left, right, bottom, top = grid.extent
    down = -(-len(bands) // 2)
    height = float(np.clip(3.3 * abs((top - bottom) / (right - left)), 1.2, 4.5)) + 0.8
    figure = Figure((9, height * down), layout="compressed")
    for number, (name, values) in enumerate(bands.items(), 1):
        axes, classes = figure.add_subplot(down, min(2, len(bands)), number), _CLASSES.get(name)
        if name == "limiting_predictor":
            values, classes = _commonest(values, predictors)
        look = _look(name, values, classes)
        image = axes.imshow(values, extent=grid.extent, interpolation="nearest", **look)
        bar = figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
        if classes:
            bar.set_ticks(range(len(classes)), labels=list(classes))
        elif name.endswith(("outside_range", "richness")):
            bar.set_ticks(MaxNLocator(6, integer=True))
        title = quantity if name == "prediction" else name.replace("_", " ")
        axes.set_title(_TITLES.get(name, title.capitalize()))
        map_axes(axes, grid.crs, (top + bottom) / 2)
    return figure


def _look(name: str, values: Floats, classes: Mapping[str, str] | None) -> dict[str, Any]:
    if classes:
        colours = ListedColormap(list(classes.values()))
        return {"cmap": colours, "vmin": -0.5, "vmax": len(classes) - 0.5}
    if name == "mess":
        return {"cmap": "coolwarm_r", "vmin": -50, "vmax": 50}
    most = np.fmax.reduce(values, axis=None, initial=1)
    if name.endswith("outside_range"):
        colours = ListedColormap(["0.85", *colormaps["YlOrBr"](np.linspace(0.45, 1, int(most)))])
        return {"cmap": colours, "vmin": -0.5, "vmax": most + 0.5}
    # Around a constant, Matplotlib would draw a scale with negative distances.
    least = np.fmin.reduce(values, axis=None)
    flat = least == np.fmax.reduce(values, axis=None)
    return {"cmap": "viridis"} | ({"vmin": least, "vmax": least + 1} if flat else {})


def _commonest(values: Floats, predictors: Sequence[str]) -> tuple[Floats, dict[str, str]]:
    """The few predictors that limit most cells, since many colours cannot be told apart."""
    known = np.isfinite(values)
    counts = np.bincount(values[known].astype(np.intp) - 1, minlength=len(predictors))
    order = np.argsort(-counts, kind="stable")
    shown = order[: min(6, np.count_nonzero(counts))]
    classes = np.where(known, 0.0, np.nan)
    classes[known] = np.minimum(np.argsort(order)[values[known].astype(np.intp) - 1], len(shown))
    names = [predictors[j] for j in shown] + ["others"] * bool(
        np.count_nonzero(counts) > len(shown)
    )
    return classes, dict(zip(names, (*COLOURS[:6], "0.6"), strict=False))
