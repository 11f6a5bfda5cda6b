"""Drawing the maps of any number of models in one pass over the layers."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.grid import Window
from rangecast.data.layers import Layers
from rangecast.errors import InputError, listed
from rangecast.mapping.bands import Recipe
from rangecast.mapping.cells import Cells
from rangecast.mapping.geotiff import map_writer, read_map
from rangecast.mapping.spool import Spool
from rangecast.mapping.subjects import Subject
from rangecast.mapping.units import PAIRED, TRUSTED, UNPAIRED, Evidence, check_units
from rangecast.parallel import Workers, spread
from rangecast.storage.fitted_model import FittedModel

AREAS = ("mapped", "outside_range", "presence", "applicable", "stable", "gain", "loss")
CHANGES = "0 = absent in both; 1 = loss; 2 = gain; 3 = stable"
RICHNESS_BANDS = ("richness", "summed_prediction", "species_outside_range")
KEY, TOTALS, UNITS = "rangecast_inputs", "rangecast_areas", "units_check"
_FIRST_LOOK = 64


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

    A spooled window holds each map's bands and areas, and at last each model's evidence. `failed`
    names the species that a sum lacks.
    """

    layers: Layers
    windows: Sequence[Window]
    subjects: Sequence[Subject]
    recipe: Recipe
    files: Sequence[MapFile]
    spool: Spool
    failed: Sequence[str]

    def draw(
        self, jobs: Workers, check: str | None, advance: Callable[[int], None]
    ) -> tuple[list[int], dict[int, str]]:
        """Fill the spool. Returns the windows that hold data, and how each model's units fared.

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
                _add(evidence, found)
                if check and done < count and done >= first and len(filled) >= _FIRST_LOOK:
                    self._check_early(evidence, check, jobs)
                    first = count
                advance(1)
        units = self._checked(evidence, check) if check else dict.fromkeys(evidence, TRUSTED)
        return sorted(filled), units

    def assemble(
        self, position: int, filled: Sequence[int], units: Mapping[int, str], threads: int
    ) -> None:
        """Write one map from the spool."""
        file, start = self.files[position], self._starts[position]
        bands = self._bands(file)
        with map_writer(file.path, self.layers.grid, bands, threads=threads) as writer:
            for band in range(len(bands)):
                for number in filled:
                    if len(cells := self.spool.read(number, start + band, np.float32)):
                        writer.write(self.windows[number], slice(None), cells, band + 1)
            areas = sum(self.spool.read(n, start + len(bands), np.float64) for n in filled)
            writer.tags = self._tags(file, units) | {KEY: file.key}
            totals = zip(AREAS, np.asarray(areas).tolist(), strict=True)
            writer.tags[TOTALS] = json.dumps(
                {name: a for name, a in totals if self._has(file, name)}
            )

    def _checked(self, evidence: Mapping[int, Evidence], whose: str) -> dict[int, str]:
        return {
            n: check_units(
                self.subjects[n].model(), one, self.layers.grid, whose, self.subjects[n].name
            )
            for n, one in evidence.items()
        }

    def _check_early(self, evidence: Mapping[int, Evidence], whose: str, jobs: Workers) -> None:
        """Some windows can only raise a doubt. Reading them all, without drawing, settles it."""
        doubted = []
        for number, part in evidence.items():
            try:
                self._checked({number: part}, whose)
            except InputError:
                doubted.append(number)
        if doubted:
            whole: dict[int, Evidence] = {}
            for found in spread(partial(self._survey, doubted), self.windows, jobs):
                _add(whole, found)
            self._checked(whole, whose)

    def _survey(self, numbers: Sequence[int], window: Window) -> dict[int, Evidence]:
        cells, found = Cells(self.layers, window), {}
        for number in numbers:
            subject = self.subjects[number]
            positions, X = cells.encoded(subject.schema)
            if len(positions):
                found[number] = self._evidence(subject, subject.model(), window, positions, X)
        return found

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

    def _tags(self, file: MapFile, units: Mapping[int, str]) -> dict[str, str]:
        if file.subject is None:
            tags = {"species": str(len(self.subjects)), "threshold": str(self.recipe.threshold)}
            tags |= {"left_out": listed(self.failed, 100)} if self.failed else {}
            return tags | {UNITS: min(units.values(), key=(TRUSTED, UNPAIRED, PAIRED).index)}
        tags = {**self.subjects[file.subject].tags, UNITS: units.get(file.subject, UNPAIRED)}
        return tags | ({"change": CHANGES} if file.baseline else {})

    def _window(self, number: int) -> dict[int, Evidence]:
        """Draw a window unless it is finished or empty. Returns the evidence of each model."""
        if not self.spool.has(number):
            cells = Cells(self.layers, self.windows[number])
            if not any(len(cells.encoded(self.subjects[n].schema)[0]) for n in self._needed):
                return {}
            self.spool.write(number, self._arrays(self.windows[number], cells))
        found = {}
        stored = self.spool.read_from(number, self._starts[-1], np.float64)
        for subject, flat in zip(self._needed, stored, strict=True):
            if len(flat):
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
            seen = self._evidence(subject, projector.model, window, positions, X)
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

    def _evidence(
        self, subject: Subject, model: FittedModel, window: Window, positions: Indices, X: Floats
    ) -> Evidence:
        """Of a window's valid cells, and of the training rows whose places are among those."""
        rows, cells = subject.landmarks
        row, column = np.divmod(cells, self.layers.grid.width)
        inside = (window.column <= column) & (column < window.column + window.width)
        wanted = (row - window.row) * window.width + column - window.column
        at = np.searchsorted(positions, wanted).clip(max=len(positions) - 1)
        inside &= positions[at] == wanted
        return Evidence.of(X, model.X[rows[inside]], X[at[inside]])


def _add(total: dict[int, Evidence], more: Mapping[int, Evidence]) -> None:
    for subject, one in more.items():
        total[subject] = total[subject] + one if subject in total else one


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
