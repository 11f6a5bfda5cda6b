"""A model's map on a thinned grid, with the cells where it would have to extrapolate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.grid import NO_CELL, Grid, Window
from rangecast.data.sites import Sites
from rangecast.parallel import one_thread

if TYPE_CHECKING:
    from rangecast.data.bands import Layer
    from rangecast.data.layers import Layers

CELLS_ACROSS = 300
# Thinning saves predictions but hardly any reading, so larger layers are cut to the sites.
_MOST_CELLS_READ = 20_000_000


@dataclass(frozen=True)
class Overview:
    """Every `step`-th cell of the layers, or of the part of them that was `cropped` to the sites.

    `outside` is the share of the mapped area that is beyond the training range, and `shares` are
    those of each predictor, the greatest first. `beyond` is each cell's first such predictor,
    from 1; it is 0 within the range, and NaN without data.
    """

    grid: Grid
    step: int
    cropped: bool
    prediction: Floats | None
    beyond: Floats
    outside: float
    shares: pd.Series

    def classes(self, most: int) -> tuple[Floats, list[str]]:
        """`beyond` with all but the first few predictors as one class, and the classes' names."""
        names = [f"Outside in {name}" for name in self.shares.index[:most]]
        others = bool((self.beyond > most).any())
        return np.minimum(self.beyond, most + 1), names + ["Outside in others"] * others


def make_overview(
    sites: Sites, predictors: list[str], predict: Callable[[pd.DataFrame], Floats] | None
) -> Overview | None:
    """The map of a model of some predictors, if they are all layers. Test records never trained."""
    if sites.layers is None or sites.coordinates is None:
        return None
    if not set(predictors) <= set(sites.layers.names):
        return None
    layers = sites.layers.select(predictors)
    window = _window(layers, sites.coordinates)
    grid, step = _thinned(layers.grid, window)
    values = np.array(
        [_sample(_Known(layer.checksum(), layer.grid, layer), window) for layer in layers.members]
    ).T
    cells = np.flatnonzero(np.isfinite(values).all(axis=1))
    cells = cells[layers.covers(grid.centres(cells))]
    if not len(cells):
        return None
    table = layers.table(values[cells], [name for name in sites.categorical if name in predictors])
    training = sites.predictors[sites.sources != "test"]
    outside = np.column_stack([_outside(table[name], training[name]) for name in predictors])
    areas = grid.areas(Window(0, 0, grid.height, grid.width)).ravel()[cells]
    shares = pd.Series(areas @ outside / areas.sum(), predictors)
    order = np.argsort(-shares.to_numpy(), kind="stable")
    anywhere = outside.any(axis=1)

    def mapped(numbers: Floats) -> Floats:
        whole = np.full(grid.height * grid.width, np.nan)
        whole[cells] = numbers
        return whole.reshape(grid.height, grid.width)

    with one_thread():
        prediction = None if predict is None else mapped(predict(table))
    return Overview(
        grid, step, (window.height, window.width) != (layers.grid.height, layers.grid.width),
        prediction, mapped(np.where(anywhere, outside[:, order].argmax(axis=1) + 1.0, 0)),
        float(areas @ anywhere / areas.sum()), shares.iloc[order].loc[lambda share: share > 0],
    )  # fmt: skip


def _outside(cells: pd.Series, training: pd.Series) -> pd.Series:
    if training.dtype == "category":
        return ~cells.isin(list(training.unique()))
    return ~cells.between(training.min(), training.max())


def _window(layers: "Layers", coordinates: Floats) -> Window:
    """All of the layers or, if they are vast or have a study area, the part that matters."""
    grid = layers.grid
    whole = Window(0, 0, grid.height, grid.width)
    if layers.area is None and grid.height * grid.width <= _MOST_CELLS_READ:
        return whole
    coarse, margin = _thinned(grid, whole)
    if layers.area is not None:
        centres = coarse.centres(np.arange(coarse.height * coarse.width))
        coordinates = np.concatenate([coordinates, centres[layers.covers(centres)]])
    cells = grid.cells_at(coordinates)
    rows, columns = np.divmod(cells[cells != NO_CELL], grid.width)
    if layers.area is None:
        margin += int(max(np.ptp(rows), np.ptp(columns))) // 4
    (top, bottom), (left, right) = (
        (max(0, int(at.min()) - margin), min(size, int(at.max()) + margin + 1))
        for at, size in ((rows, grid.height), (columns, grid.width))
    )
    return Window(top, left, bottom - top, right - left)


def _thinned(grid: Grid, window: Window) -> tuple[Grid, int]:
    """A coarse grid whose cells are centred on every so many cells of a window."""
    step = -(-max(window.height, window.width) // CELLS_ACROSS)
    a, b, _, d, e, _ = grid.transform[:6]
    x, y = grid.points(*np.array([[window.column], [window.row]]) + 0.5 - step / 2)[0]
    transform = type(grid.transform)(a * step, b * step, x, d * step, e * step, y)
    return Grid(transform, -(-window.height // step), -(-window.width // step), grid.crs), step


@dataclass(frozen=True)
class _Known:
    """A layer that is known by its content, since a worker gets a new copy with each species."""

    checksum: str
    grid: Grid
    layer: "Layer" = field(compare=False)


@lru_cache(maxsize=64)
def _sample(known: _Known, window: Window) -> Floats:
    step = _thinned(known.grid, window)[1]
    rows, columns = (np.arange(*span, step) for span in window.ranges)
    return known.layer.sample((rows[:, np.newaxis] * known.grid.width + columns).ravel())
