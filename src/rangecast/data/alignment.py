"""Layers on another grid than their own.

Each cell's value is worked out from its own place alone, so a record and the map agree exactly,
whatever window either is read in. GDAL's warper does not promise that.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.bands import WINDOW_CELLS, Layer, Stored, StoredLayer
from rangecast.data.coordinates import reprojected
from rangecast.data.grid import NO_CELL, Grid, Window
from rangecast.errors import InputError

NEAREST, BILINEAR, MEAN = "the nearest cell", "bilinear interpolation", "the mean of its cells"
_MOST_POINTS_ACROSS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class AlignedLayer(Layer):
    """`original` resampled to `grid`. A mean is taken over `points` across and down each cell."""

    original: StoredLayer
    method: str
    points: tuple[int, int] = (1, 1)

    @property
    def source(self) -> StoredLayer:
        return self.original

    def read(self, window: Window) -> Stored | None:
        own = self.original.grid
        if self.method != MEAN and own.crs == self.grid.crs and own.north_up:
            nearest = self._nearest_by_axis(window)
            if nearest is None or self.method == NEAREST:
                return nearest
        cells = self.grid.cells_in(window, np.arange(window.height * window.width))
        values = self.sample(cells).reshape(window.height, window.width)
        return values, ~np.isnan(values)

    def values(self, numbers: Array) -> Array:
        return numbers

    def sample(self, cells: Indices) -> Floats:
        values = np.full(len(cells), np.nan)
        inside = np.flatnonzero(cells != NO_CELL)
        step = WINDOW_CELLS // (self.points[0] * self.points[1])
        for start in range(0, len(inside), step):
            some = inside[start : start + step]
            values[some] = self._resample(cells[some])
        return values

    def checksum(self) -> str:
        parts = self.original.checksum(), self.method, self.grid.transform[:6], self.grid.crs
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _nearest_by_axis(self, window: Window) -> Stored | None:
        """Where the grids are parallel, a column is placed once for all rows, and a row too."""
        own = self.original.grid
        down, across = (np.arange(*span) + 0.5 for span in window.ranges)
        x = own.columns_and_rows(self.grid.points(across, np.zeros_like(across)))[0]
        y = own.columns_and_rows(self.grid.points(np.zeros_like(down), down))[1]
        (rows, by_row), (columns, by_column) = (
            np.unique(at.astype(np.intp), return_inverse=True) for at in (y, x)
        )
        inside = np.outer((rows >= 0) & (rows < own.height), (columns >= 0) & (columns < own.width))
        if not inside.any():
            return None
        cells = np.where(inside, np.add.outer(rows * own.width, columns), NO_CELL)
        values = self.original.sample(cells.ravel()).reshape(cells.shape)
        if np.isnan(values).all():
            return None
        values = values[by_row].take(by_column, axis=1)
        return values, ~np.isnan(values)

    def _resample(self, cells: Indices) -> Floats:
        across, down = (at.ravel() for at in np.meshgrid(*map(_spread, self.points)))
        row, column = np.divmod(cells[:, np.newaxis], self.grid.width)
        places = self.grid.points((column + across).ravel(), (row + down).ravel())
        places = reprojected(places, self.grid.crs, self.original.grid.crs)
        values = self.original.sample(self.original.grid.cells_at(places))
        if self.method == MEAN:
            return _mean(values.reshape(len(cells), -1), 1.0)
        if self.method == BILINEAR:
            # Data never spread into a cell that has none, such as the sea.
            known = ~np.isnan(values)
            values[known] = self._interpolate(places[known])
        return values

    def _interpolate(self, places: Floats) -> Floats:
        grid = self.original.grid
        x, y = (at[:, np.newaxis] - 0.5 for at in grid.offsets(places))
        column, row = np.floor(x) + np.array([0, 1, 0, 1]), np.floor(y) + np.array([0, 0, 1, 1])
        weights = (1 - np.abs(x - column)) * (1 - np.abs(y - row))
        cells = grid.cells_at(grid.points(column.ravel() + 0.5, row.ravel() + 0.5))
        return _mean(self.original.sample(cells).reshape(-1, 4), weights)


def on_grid(layer: StoredLayer, grid: Grid, *, codes: bool, smooth: bool = True) -> Layer:
    """The layer on a grid. `codes` are never mixed; without `smooth`, nor are coarser cells."""
    if grid.same_cells(layer.grid):
        return layer
    if (layer.grid.crs is None) != (grid.crs is None):
        raise InputError(
            f"Cannot align {layer.name}, which has {layer.grid}, to {grid}, since only one has a "
            "coordinate system. Give the other's."
        )
    across, down, on_centres = _compare(layer, grid)
    points = (min(round(across), _MOST_POINTS_ACROSS), min(round(down), _MOST_POINTS_ACROSS))
    points = (max(1, points[0]), max(1, points[1]))
    if codes or points == (1, 1):
        method, points = NEAREST if codes or on_centres or not smooth else BILINEAR, (1, 1)
    else:
        method = MEAN
    notes = (*layer.notes, f"aligned from {layer.grid} by {method}")
    return AlignedLayer(
        name=layer.name, grid=grid, notes=notes, original=layer, method=method, points=points
    )


def as_stored(layer: Layer) -> StoredLayer:
    """The layer before any alignment, under its present name."""
    return replace(layer.source, name=layer.name)


def _compare(layer: StoredLayer, grid: Grid) -> tuple[float, float, bool]:
    """How many of the layer's cells span one of the grid's each way, and whether centres agree."""
    own = layer.grid
    # Either grid may be a speck within the other, so both are searched for common ground.
    theirs = grid.cells_at(reprojected(own.centres(_lattice(own)), own.crs, grid.crs))
    ours = _lattice(grid)
    ours = ours[own.cells_at(reprojected(grid.centres(ours), grid.crs, own.crs)) != NO_CELL]
    cells = np.concatenate([ours, theirs[theirs != NO_CELL]])
    if not len(cells):
        raise InputError(
            f"{layer.name} has {own}, which does not overlap {grid}. Check its coordinate system."
        )
    row, column = np.divmod(cells, grid.width)
    centre, east, south = (
        np.array(own.offsets(reprojected(grid.points(column + x, row + y), grid.crs, own.crs)))
        for x, y in ((0.5, 0.5), (0.51, 0.5), (0.5, 0.51))
    )
    with np.errstate(invalid="ignore"):
        spans = 100 * np.array([np.hypot(*(end - centre)) for end in (east, south)])
        on_centres = bool((np.abs(centre % 1 - 0.5) < 0.01).all())
    spans = spans[:, np.isfinite(spans).all(axis=0)]
    across, down = np.median(spans, axis=1) if spans.size else (1, 1)
    return float(across), float(down), on_centres and min(across, down) > 0.99


def _lattice(grid: Grid) -> Indices:
    rows, columns = (
        np.unique(np.linspace(0, n - 1, 40, dtype=int)) for n in (grid.height, grid.width)
    )
    return np.asarray((rows[:, np.newaxis] * grid.width + columns).ravel())


def _spread(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _mean(values: Floats, weights: Floats | float) -> Floats:
    """The weighted mean of each row's known values."""
    weights = np.where(np.isnan(values), 0, weights)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values * weights, axis=1) / weights.sum(axis=1))
