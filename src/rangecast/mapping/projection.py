"""Drawing the maps of any number of models in one pass over the layers."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.grid import Window
from rangecast.data.layers import Layers
from rangecast.mapping.bands import Projector, Recipe
from rangecast.mapping.cells import Cells
from rangecast.mapping.geotiff import map_writer, read_map
from rangecast.mapping.spool import Spool
from rangecast.mapping.units import Evidence, check_units, landmark_cells
from rangecast.models.predictors import Predictors
from rangecast.parallel import Workers, spread
from rangecast.storage.fitted_model import load

AREAS = ("mapped", "outside_range", "presence", "applicable", "stable", "gain", "loss")
CHANGES = "0 = absent in both; 1 = loss; 2 = gain; 3 = stable"
RICHNESS_BANDS = ("richness", "summed_prediction", "species_outside_range")
KEY, TOTALS = "rangecast_inputs", "rangecast_areas"
_FIRST_LOOK = 64


@dataclass(frozen=True)
class Subject:
    """A model in a run. Where there are too many to hold, it is loaded again from its file."""

    schema: Predictors
    held: Projector | Path
    landmarks: tuple[Indices, Indices] = (np.arange(0), np.arange(0))

    def projector(self, recipe: Recipe) -> Projector:
        """The model, ready to draw."""
        return Projector(load(self.held), recipe) if isinstance(self.held, Path) else self.held

    def on(self, layers: Layers, recipe: Recipe) -> "Subject":
        """This model with its landmarks found on a grid."""
        cells = landmark_cells(self.projector(recipe).model, layers.grid)
        return Subject(self.schema, self.held, cells)


@dataclass(frozen=True)
class MapFile:
    """A map to be made: of one model, or the richness of all if `subject` is None.

    `key` is a digest of all that decides it. With a `baseline` map it shows the change from that.
    """

    path: Path
    key: str
    subject: int | None
    baseline: Path | None = None


@dataclass(frozen=True)
class Projection:
    """The maps of a spool's plan, in its order, with any richness last.

    A spooled window holds each map's bands and areas, and at last each model's evidence.
    """

    layers: Layers
    windows: Sequence[Window]
    subjects: Sequence[Subject]
    recipe: Recipe
    files: Sequence[MapFile]
    spool: Spool

    def draw(self, jobs: Workers, check: str | None, advance: Callable[[], None]) -> list[int]:
        """Fill the spool, and return the windows that hold data.

        Units are checked if `check` names the layers: early, so that a long run stops in time.
        """
        count = len(self.windows)
        scattered = np.random.default_rng(0).permutation(count).tolist()
        first = max(_FIRST_LOOK, count // 20)
        order = [*sorted(scattered[:first]), *sorted(scattered[first:])]
        evidence: dict[int, Evidence] = {}
        filled = []
        with closing(spread(self._window, order, jobs)) as results:
            for done, (number, found) in enumerate(zip(order, results, strict=True), 1):
                filled += [number] * bool(found)
                for subject, more in found.items():
                    evidence[subject] = evidence[subject] + more if subject in evidence else more
                if check and (done == count or (found and len(filled) == _FIRST_LOOK)):
                    for subject, whole in evidence.items():
                        model = self.subjects[subject].projector(self.recipe).model
                        check_units(model, whole, self.layers.grid, check)
                advance()
        return sorted(filled)

    def assemble(self, position: int, filled: Sequence[int], threads: int) -> None:
        """Write one map from the spool."""
        file, start = self.files[position], self._starts[position]
        bands = self._bands(file)
        with map_writer(file.path, self.layers.grid, bands, threads=threads) as writer:
            for band in range(len(bands)):
                for number in filled:
                    if len(cells := self.spool.read(number, start + band, np.float32)):
                        writer.write(self.windows[number], slice(None), cells, band + 1)
            areas = sum(self.spool.read(n, start + len(bands), np.float64) for n in filled)
            writer.tags = self._tags(file) | {KEY: file.key}
            totals = zip(AREAS, np.asarray(areas).tolist(), strict=True)
            writer.tags[TOTALS] = json.dumps(
                {name: a for name, a in totals if self._has(file, name)}
            )

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *np.cumsum([len(self._bands(file)) + 1 for file in self.files]).tolist()]

    @cached_property
    def _needed(self) -> dict[int, MapFile | None]:
        """The models to run, each with its own map if it has one."""
        own = {file.subject: file for file in self.files}
        return {n: own.get(n) for n in range(len(self.subjects)) if n in own or None in own}

    def _bands(self, file: MapFile) -> list[str]:
        if file.subject is None:
            return list(RICHNESS_BANDS)
        return [*self.recipe.bands, *["change"] * (file.baseline is not None)]

    def _has(self, file: MapFile, area: str) -> bool:
        band = "change" if area in ("stable", "gain", "loss") else area
        return area == "mapped" or band in self._bands(file)

    def _tags(self, file: MapFile) -> dict[str, str]:
        if file.subject is None:
            return {"species": str(len(self.subjects)), "threshold": str(self.recipe.threshold)}
        tags = self.subjects[file.subject].projector(self.recipe).tags
        return tags | ({"change": CHANGES} if file.baseline else {})

    def _window(self, number: int) -> dict[int, Evidence]:
        """Draw a window unless it is finished or empty. Returns the evidence of each model."""
        if not self.spool.has(number):
            cells = Cells(self.layers, self.windows[number])
            if not any(len(cells.encoded(self.subjects[n].schema)[0]) for n in self._needed):
                return {}
            self.spool.write(number, self._arrays(self.windows[number], cells))
        found = {}
        for position, subject in enumerate(self._needed, self._starts[-1]):
            if len(flat := self.spool.read(number, position, np.float64)):
                rows = flat.reshape(-1, len(self.subjects[subject].schema.names))
                found[subject] = Evidence(rows[:2], rows[2:])
        return found

    def _arrays(self, window: Window, cells: Cells) -> Iterator[Array]:
        size, every_area = window.height * window.width, self.layers.grid.areas(window).ravel()
        summed = self.files[-1].subject is None
        richness, evidence = np.zeros((len(RICHNESS_BANDS), size * summed)), []
        for number, file in self._needed.items():
            subject = self.subjects[number]
            positions, X = cells.encoded(subject.schema)
            if not len(positions):
                richness[:] = np.nan
                evidence.append(np.empty(0))
                if file:
                    yield from [*[np.empty(0)] * len(self._bands(file)), np.zeros(len(AREAS))]
                continue
            projector = subject.projector(self.recipe)
            rows, at = self._landmarks(subject, window, positions)
            seen = Evidence.of(X, projector.model.X[rows], X[at])
            evidence.append(np.vstack([seen.limits, seen.sums]))
            bands = projector.draw(X, seen.limits)
            if summed:
                parts = bands["presence"], bands["prediction"], bands["outside_range"] > 0
                richness += [_dense(size, positions, part) for part in parts]
            if file and file.baseline:
                band = self.recipe.bands.index("presence") + 1
                before = read_map(file.baseline, band=band, window=window).ravel()[positions]
                bands["change"] = before + 2 * bands["presence"]
            if file:
                yield from (_dense(size, positions, values) for values in bands.values())
                yield _areas(bands, every_area if len(X) == size else every_area[positions])
        if summed:
            yield from richness.astype(np.float32)
            yield _areas({}, every_area[np.isfinite(richness[0])])
        yield from evidence

    def _landmarks(
        self, subject: Subject, window: Window, positions: Indices
    ) -> tuple[Indices, Indices]:
        """The training rows whose places are valid cells of the window, and which those are."""
        rows, cells = subject.landmarks
        row, column = np.divmod(cells, self.layers.grid.width)
        inside = (window.column <= column) & (column < window.column + window.width)
        wanted = (row - window.row) * window.width + column - window.column
        at = np.searchsorted(positions, wanted).clip(max=len(positions) - 1)
        inside &= positions[at] == wanted
        return rows[inside], at[inside]


def _dense(size: int, positions: Indices, values: Array) -> Array:
    if len(positions) == size:
        return values.astype(np.float32)
    cells = np.full(size, np.nan, dtype=np.float32)
    cells[positions] = values.astype(np.float32)
    return cells


def _areas(bands: dict[str, Array], areas: Floats) -> Floats:
    flags = {name: bands[name] > 0 for name in AREAS if name in bands}
    if "change" in bands:
        flags |= {
            name: bands["change"] == n for n, name in enumerate(("loss", "gain", "stable"), 1)
        }
    totals = {name: areas[flag].sum() for name, flag in flags.items()} | {"mapped": areas.sum()}
    return np.array([totals.get(name, 0.0) for name in AREAS])
