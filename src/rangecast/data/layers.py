"""Raster predictors on one grid, read a window at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.data.bands import WINDOW_CELLS, Layer, StoredLayer
from rangecast.data.doubts import FEW_CODES
from rangecast.data.grid import Grid, Window, window_shape
from rangecast.data.tables import find_name
from rangecast.data.values import label_text
from rangecast.errors import listed

if TYPE_CHECKING:
    from rangecast.data.study_area import StudyArea


@dataclass(frozen=True)
class Scan:
    """A flattened window as it is stored: `positions` are valid, and `numbers` are by layer.

    `lacking` counts, for each layer, the cells where it has no data but another layer has.
    """

    members: tuple[Layer, ...]
    positions: Indices
    numbers: list[Array]
    lacking: Indices

    def values(self, positions: Indices) -> Floats:
        """A row of values for each of some valid positions, in ascending order."""
        values = np.empty((len(self.members), len(positions)))
        if len(positions):
            for row, layer, numbers in zip(values, self.members, self.numbers, strict=True):
                every = len(positions) == len(numbers)
                row[:] = layer.values(numbers if every else numbers.take(positions))
        return values.T


@dataclass(frozen=True, eq=False)
class Layers:
    """Layers that share a grid. A cell is valid if it is in the study area and all have data.

    `open_layers` makes them. They hold no open file, so they pickle and threads can share them.
    `coded` names the layers that were declared categorical.
    """

    members: tuple[Layer, ...]
    grid: Grid
    area: "StudyArea | None" = None
    coded: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"Layers({listed(self.names)}; {self.grid})"

    @property
    def names(self) -> list[str]:
        """The names of the layers."""
        return [layer.name for layer in self.members]

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or applied, each after the names of the layers that it concerns."""
        concerned: dict[str, list[str]] = {}
        for layer in self.members:
            for note in layer.notes:
                concerned.setdefault(note, []).append(layer.name)
        notes = [f"{listed(names, 6)}: {note}" for note, names in concerned.items()]
        return (*notes, *(self.area.notes if self.area else ()))

    @property
    def area_name(self) -> str | None:
        """The study area in words, such as "within 200 km of the records", if there is one."""
        return self.area.name if self.area else None

    def describe(self) -> dict[str, dict[str, str]]:
        """Each layer's `path`, and a `sha256` that changes whenever its values could.

        The digest covers the file, its sidecars and sources, and how they are read. A file of over
        32 MB counts by its size, its time of change and its first and last megabyte.
        """
        return {
            layer.name: {"path": layer.source.band.origin, "sha256": layer.checksum()}
            for layer in self.members
        }

    def select(self, names: Sequence[str]) -> "Layers":
        """Some of the layers, in this order and under these spellings of their names."""
        found = [find_name(name, self.names, "There is no layer", "a predictor") for name in names]
        members = [self.members[self.names.index(name)] for name in found]
        renamed = (replace(layer, name=name) for layer, name in zip(members, names, strict=True))
        coded = frozenset(new for new, old in zip(names, found, strict=True) if old in self.coded)
        return replace(self, members=tuple(renamed), coded=coded)

    def few_codes(self, among: Sequence[str]) -> dict[str, int]:
        """Those of the named layers that hold at most 20 values, all whole, and how many.

        They are judged before alignment, which would blur codes that were not declared.
        """
        counts = {layer.name: _count_codes(layer.source) for layer in self.select(among).members}
        return {name: count for name, count in counts.items() if count}

    def within(self, area: Any, records: Floats) -> "Layers":
        """These layers, with no valid cell whose middle is outside a study area.

        `area` is a distance around `records` such as "200km", polygons (a file or a GeoDataFrame)
        or a mask raster. `records` are coordinates in the layers' system.
        """
        from rangecast.data.study_area import study_area

        return replace(self, area=study_area(area, records, self.grid))

    def covers(self, coordinates: Floats) -> Mask:
        """Which points, in the layers' system, are in the study area: all, if there is none."""
        return self.area.covers(coordinates) if self.area else np.ones(len(coordinates), bool)

    def windows(self) -> list[Window]:
        """Windows of a size that suits memory and the files, which cover the grid."""
        blocks = [layer.block for layer in self.members if isinstance(layer, StoredLayer)]
        return self.grid.windows(*window_shape(self.grid, blocks, WINDOW_CELLS))

    def valid_cells(self, window: Window) -> tuple[Indices, Floats]:
        """The positions of the valid cells in a flattened window, and a row of values for each."""
        scan = self.scan(window)
        return scan.positions, scan.values(scan.positions)

    def scan(self, window: Window, count_gaps: bool = False) -> Scan:
        """Read a window. Unless gaps are counted, reading stops once no cell can be valid."""
        empty = Scan(self.members, np.arange(0), [], np.zeros(len(self.members), dtype=np.intp))
        inside: Any = self.area.cells(window) if self.area else np.True_
        if not inside.any():
            return empty
        valid, numbers = inside, []
        anywhere: Any = np.False_
        filled = empty.lacking.copy()
        for j, layer in enumerate(self.members):
            stored = layer.read(window)
            valid = _both(valid, stored[1]) if stored else np.False_
            if not count_gaps and not valid.any():
                return empty
            if stored:
                numbers.append(stored[0].ravel())
            if stored and count_gaps:
                own = _both(inside, stored[1])
                anywhere = anywhere | own if anywhere.ndim else own
                filled[j] = np.count_nonzero(own)
        lacking = np.count_nonzero(anywhere) - filled
        return Scan(self.members, np.flatnonzero(valid), numbers, lacking)

    def sample(self, cells: Indices) -> Floats:
        """A row of values for each cell, in the study area or not. Reads only around them."""
        return np.array([layer.sample(cells) for layer in self.members]).T

    def table(self, values: Floats, categorical: Collection[str]) -> pd.DataFrame:
        """Rows of values as predictors, with the codes of categorical layers as categories."""
        table = pd.DataFrame(values, columns=self.names, copy=False)
        for name in categorical:
            positions, codes = pd.factorize(table[name].to_numpy(), sort=True)
            labels = pd.Index([label_text(code) for code in codes], dtype="str")
            table[name] = pd.Categorical.from_codes(positions, labels)
        return table


def _both(first: Any, second: Mask) -> Any:
    """`first & second`, which NumPy makes slow when `first` is one value for the whole window."""
    return first & second if first.ndim else second if first else first


def _count_codes(layer: StoredLayer) -> int:
    """The number of distinct values, or 0 as soon as they are many or one is not whole."""
    codes = np.empty(0)
    for window in layer.filled_windows():
        if stored := layer.read(window):
            codes = np.union1d(codes, layer.values(pd.unique(stored[0][stored[1]])))
            if len(codes) > FEW_CODES or (codes % 1).any():
                return 0
    return len(codes)
