"""Raster predictors on one grid, read a window at a time."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

from rangecast.arrays import Floats, Indices, Mask
from rangecast.data.grid import NO_CELL, Grid, Window
from rangecast.data.tables import find_name, matching_names
from rangecast.data.values import label_text
from rangecast.errors import InputError

_WINDOW_SIDE = 512


@dataclass(frozen=True)
class Layer:
    """One band of one file."""

    name: str
    path: Path
    band: int

    def read(self, window: Window) -> Floats:
        """The values in a window, with NaN where there are no data."""
        try:
            # A data set may not be shared between threads, and opening one is cheap.
            with rasterio.open(self.path) as raster:
                values = raster.read(self.band, window=window.ranges, masked=True)
        except rasterio.errors.RasterioError as error:
            raise InputError(f"Cannot read {self.path}: {error}. Replace the file.") from error
        floats: Floats = values.astype(np.float64).filled(np.nan)
        return floats


@dataclass(frozen=True)
class Layers:
    """Layers that share a grid. A cell is valid where every layer has data.

    `striped` says that the files store whole rows together, which windows then follow.
    """

    members: tuple[Layer, ...]
    grid: Grid
    striped: bool = False
    notes: tuple[str, ...] = ()
    area_name: str | None = None

    def describe(self) -> dict[str, dict[str, str]]:
        """Each layer's path and checksum."""
        return {
            layer.name: {
                "path": str(layer.path),
                "sha256": hashlib.sha256(layer.path.read_bytes()).hexdigest(),
            }
            for layer in self.members
        }

    def few_codes(self, among: Sequence[str]) -> dict[str, int]:
        """Those of the layers that hold few whole numbers, and how many."""
        found = {x.name: np.unique(x.read(self.windows()[0])) for x in self.select(among).members}
        found = {name: codes[np.isfinite(codes)] for name, codes in found.items()}
        return {n: len(c) for n, c in found.items() if 0 < len(c) <= 20 and not (c % 1).any()}

    def within(self, area: object, records: Floats) -> "Layers":
        """These layers, with no valid cell outside a study area."""
        raise NotImplementedError

    def covers(self, coordinates: Floats) -> Mask:
        """Which points are in the study area."""
        return self.grid.cells_at(coordinates) != NO_CELL

    @property
    def names(self) -> list[str]:
        """The names of the layers."""
        return [layer.name for layer in self.members]

    def has_any(self, names: Sequence[str]) -> bool:
        """Whether any of these names is that of a layer."""
        return any(matching_names(name, self.names) for name in names)

    def select(self, names: Sequence[str]) -> "Layers":
        """Some of the layers, in this order and under these spellings of their names."""
        found = [find_name(name, self.names, "There is no layer", "a predictor") for name in names]
        members = [self.members[self.names.index(name)] for name in found]
        renamed = (replace(layer, name=name) for layer, name in zip(members, names, strict=True))
        return replace(self, members=tuple(renamed))

    def windows(self) -> list[Window]:
        """Windows of a size that suits memory and the files, which cover the grid."""
        return self.grid.windows(*self._window_shape())

    def valid_cells(self, window: Window) -> tuple[Indices, Floats]:
        """The positions of the valid cells in a flattened window, and a row of values for each."""
        valid = np.ones(window.height * window.width, dtype=bool)
        bands = []
        for layer in self.members:
            bands.append(layer.read(window).ravel())
            valid &= np.isfinite(bands[-1])
            if not valid.any():
                return np.arange(0), np.empty((0, len(self.members)))
        positions = np.flatnonzero(valid)
        return positions, np.array([band[positions] for band in bands]).T

    def sample(self, cells: Indices) -> Floats:
        """A row of values for each cell, NaN for NO_CELL. Reads only around those cells."""
        values = np.full((len(cells), len(self.members)), np.nan)
        inside = np.flatnonzero(cells != NO_CELL)
        rows, columns = np.divmod(cells[inside], self.grid.width)
        height, width = self._window_shape()
        keys = rows // height * self.grid.width + columns // width
        for members in pd.Series(keys).groupby(keys).indices.values():
            row, column = rows[members], columns[members]
            top, left = int(row.min()), int(column.min())
            window = Window(top, left, int(row.max()) - top + 1, int(column.max()) - left + 1)
            for j, layer in enumerate(self.members):
                values[inside[members], j] = layer.read(window)[row - top, column - left]
        return np.where(np.isfinite(values), values, np.nan)

    def table(self, values: Floats, categorical: Collection[str]) -> pd.DataFrame:
        """Rows of values as predictors, with the codes of categorical layers as categories."""
        table = pd.DataFrame(values, columns=self.names, copy=False)
        for name in categorical:
            positions, codes = pd.factorize(table[name].to_numpy(), sort=True)
            labels = pd.Index([label_text(code) for code in codes], dtype="str")
            table[name] = pd.Categorical.from_codes(positions, labels)
        return table

    def _window_shape(self) -> tuple[int, int]:
        if self.striped:
            return max(1, _WINDOW_SIDE**2 // self.grid.width), self.grid.width
        return _WINDOW_SIDE, _WINDOW_SIDE
