"""One layer: the numbers that a file or an array stores, and the values that they stand for."""

import hashlib
import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, Self

import numpy as np
import pandas as pd
from rasterio import Affine

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.data.grid import NO_CELL, Grid, Window, window_shape
from rangecast.data.no_data import HUGE

WINDOW_CELLS = 512 * 512

Stored = tuple[Array, Mask]
"""The numbers in a window as they are stored, and which of them are data."""


class Band(Protocol):
    """Where a layer's numbers are kept, in the keeper's own order of rows and columns."""

    @property
    def origin(self) -> str:
        """What to call it in messages and in the record of a run."""

    @property
    def block(self) -> tuple[int, int]:
        """The height and width of the pieces that are read whole."""

    def is_blank(self, window: Window) -> bool:
        """Whether a window is known, without reading it, to hold no data."""

    def read(self, window: Window) -> tuple[Array, Mask | None]:
        """The numbers in a window, and which are data if a separate mask says so."""

    def checksum(self) -> str:
        """A digest that changes whenever the numbers could."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(ABC):
    """Named values on a grid. `notes` say what was assumed or applied to get them."""

    name: str
    grid: Grid
    notes: tuple[str, ...] = ()

    @property
    @abstractmethod
    def source(self) -> "StoredLayer":
        """The layer on the grid on which it is stored."""

    @abstractmethod
    def read(self, window: Window) -> Stored | None:
        """The numbers in a window, or None if it is known to hold no data."""

    @abstractmethod
    def values(self, numbers: Array) -> Array:
        """The values that some of the numbers from `read` stand for."""

    @abstractmethod
    def sample(self, cells: Indices) -> Floats:
        """The value of each cell, NaN for no data and for NO_CELL."""

    @abstractmethod
    def checksum(self) -> str:
        """A digest that changes whenever the values could."""

    def noting(self, note: str) -> Self:
        """This layer with one more note."""
        return replace(self, notes=(*self.notes, note))


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredLayer(Layer):
    """A layer on its own grid. `missing` are the stored numbers that mean no data."""

    band: Band
    missing: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    transposed: bool = False
    reversed_axes: tuple[int, ...] = ()

    @property
    def source(self) -> "StoredLayer":
        return self

    @property
    def block(self) -> tuple[int, int]:
        """The height and width of the pieces that are read whole."""
        height, width = self.band.block
        return (width, height) if self.transposed else (height, width)

    def upright(self) -> "StoredLayer":
        """The layer with north up and west on the left, whichever way it is stored."""
        transform, height, width = self.grid.transform, self.grid.height, self.grid.width
        a, b, c, d, e, f = transform[:6]
        transposed = a == 0 and e == 0
        if transposed:
            a, b, d, e, height, width = b, a, e, d, width, height
        axes = []
        if e > 0:
            b, c, e, f = -b, c + b * height, -e, f + e * height
            axes.append(0)
        if a < 0:
            a, c, d, f = -a, c + a * width, -d, f + d * width
            axes.append(1)
        grid = Grid(Affine(a, b, c, d, e, f), height, width, self.grid.crs)
        return replace(self, grid=grid, transposed=transposed, reversed_axes=tuple(axes))

    def filled_windows(self, cells: int = WINDOW_CELLS) -> list[Window]:
        """Windows of about so many cells that cover all of the layer's data."""
        windows = self.grid.windows(*window_shape(self.grid, [self.block], cells))
        return [window for window in windows if not self.band.is_blank(self._as_stored(window))]

    def read(self, window: Window) -> Stored | None:
        stored = self._as_stored(window)
        if self.band.is_blank(stored):
            return None
        numbers, unmasked = self.band.read(stored)
        valid = self._is_data(numbers) if unmasked is None else self._is_data(numbers) & unmasked
        if self.transposed:
            numbers, valid = numbers.T, valid.T
        return np.flip(numbers, self.reversed_axes), np.flip(valid, self.reversed_axes)

    def values(self, numbers: Array) -> Array:
        if (self.scale, self.offset) == (1, 0):
            return numbers
        return numbers.astype(np.float64) * self.scale + self.offset

    def sample(self, cells: Indices) -> Floats:
        values = np.full(len(cells), np.nan)
        inside = np.flatnonzero(cells != NO_CELL)
        rows, columns = np.divmod(cells[inside], self.grid.width)
        for members in self._neighbours(rows, columns):
            row, column = rows[members], columns[members]
            top, left = int(row.min()), int(column.min())
            window = Window(top, left, int(row.max()) - top + 1, int(column.max()) - left + 1)
            if stored := self.read(window):
                numbers, valid = (part[row - top, column - left] for part in stored)
                values[inside[members][valid]] = self.values(numbers[valid])
        return values

    def checksum(self) -> str:
        reading = self.missing, self.scale, self.offset, self.grid.transform[:6], self.grid.crs
        return hashlib.sha256(repr((self.band.checksum(), reading)).encode()).hexdigest()

    def _neighbours(self, rows: Indices, columns: Indices) -> list[Indices | slice]:
        """Groups of cells that are worth reading together."""
        if not len(rows):
            return []
        if (np.ptp(rows) + 1) * (np.ptp(columns) + 1) <= max(WINDOW_CELLS, 4 * len(rows)):
            return [slice(None)]
        height, width = window_shape(self.grid, [self.block], WINDOW_CELLS)
        keys = rows // height * self.grid.width + columns // width
        return list(pd.Series(keys).groupby(keys).indices.values())

    def _as_stored(self, window: Window) -> Window:
        row, column, height, width = window.row, window.column, window.height, window.width
        if 0 in self.reversed_axes:
            row = self.grid.height - row - height
        if 1 in self.reversed_axes:
            column = self.grid.width - column - width
        if self.transposed:
            return Window(column, row, width, height)
        return Window(row, column, height, width)

    def _is_data(self, numbers: Array) -> Mask:
        if numbers.dtype.kind == "f":
            tests = [numbers < HUGE, numbers > -HUGE]
            fills: list[float] = [fill for fill in self.missing if abs(fill) < HUGE]
        else:
            tests, fills = [], [int(fill) for fill in self.missing if fill.is_integer()]
        # A Python number is compared in the array's type, so -9999.9 matches its float32.
        tests += [numbers != fill for fill in fills]
        return reduce(operator.iand, tests) if tests else np.ones(numbers.shape, dtype=bool)
