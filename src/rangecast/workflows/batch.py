"""One procedure for each of many species."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from rangecast.cluster import Cluster
from rangecast.data.doubts import few_presences
from rangecast.data.request import split_names
from rangecast.data.sites import Sites
from rangecast.data.species import Species
from rangecast.data.study_area import is_buffer
from rangecast.data.tables import matching_names
from rangecast.errors import InputError
from rangecast.folds.names import make_design
from rangecast.parallel import Progress, choose_workers, spread
from rangecast.storage.batches import finished_row, list_finished, mark_finished
from rangecast.storage.files import clear_scratch, scratch_prefix, write_csv
from rangecast.storage.names import file_names
from rangecast.storage.run_folder import (
    FINISHED,
    Run,
    RunFolder,
    contents,
    discard_results,
    fingerprint,
)
from rangecast.workflows.batch_inputs import (
    SharedReading,
    absolute,
    with_absolute_paths,
    with_columns,
)
from rangecast.workflows.candidates import as_list, labelled
from rangecast.workflows.preparation import Announce, layer_files
from rangecast.workflows.repeating import NOT_SETTINGS, repeatable
from rangecast.workflows.result import Result

# Below this many species a worker, starting processes costs more than it saves.
_SPECIES_A_WORKER = 4
_READING = (
    *("background", "area", "bias", "seed", "family", "duplicates", "time", "thin"),
    *("max_correlation", "max_vif"),
)


def each_species(
    procedure: Callable[..., Result],
    species: Species,
    *,
    out: str | os.PathLike[str],
    overwrite: bool = False,
    figure_format: str = "svg",
    jobs: int | None = None,
    scheduler: str | None = None,
    announce: Announce | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Run `assess`, `best_subsets` or `fit` for each species, into a folder each, and sum them up.

    A species that fails is a row with its reason, and the rest finish. One that was finished
    before, from the same inputs and settings, is not run again, so a run that was cut off resumes.
    Returns the table that is written to species.csv.

    Parameters
    ----------
    procedure : function
    species : Species
        From `read_species`.
    out, overwrite, figure_format, jobs, scheduler, announce
        As for `assess`.
    progress : callable, optional
        Called with the number of species done and the number in all.
    **options
        Passed to the procedure.
    """
    if not len(species):
        raise InputError("No row names a species. Check --species and --where.")
    options = _in_full(procedure, options)
    out, folders = Path(out).absolute(), dict(zip(species, file_names(species), strict=True))
    everyone, command = species.described(), f"{procedure.__name__} each species"
    files = {name: contents(options.get(name)) for name in ("test", "target")}
    divisions, area = _design_columns(options), species.request.area
    read = fingerprint([files, _reading(species, divisions)])
    run = Run.of(command, {**options, "read": read, "folders": folders}, everyone, {})
    run = repeatable(run, {"sites": everyone, **options}, procedure.__name__)
    existed, folder = out.exists(), RunFolder(out, run, overwrite, figure_format)
    workers = choose_workers(jobs, scheduler)
    remote = isinstance(workers, Cluster)
    sent = {name: absolute(options[name]) for name in files.keys() & options.keys() if remote}
    if isinstance(workers, Cluster):
        paths = [one for value in sent.values() for one in as_list(value) if isinstance(one, Path)]
        workers.require_files([out, *paths, *layer_files(everyone.layers)])
    if announce:
        announce({"Species": f"{len(species):,}", **_shared_facts(everyone)})
    shared = fingerprint([command, options | files, figure_format, everyone.layers, contents(area)])

    rows: dict[str, dict[str, Any]] = {}
    keys: dict[str, str] = {}
    faults: list[Exception] = []
    started, unclaimed = False, species.unclaimed()

    def record(name: str, row: dict[str, Any], fault: Exception | None = None) -> None:
        nonlocal started
        rows[name] = {"species": name, "status": "failed", "message": "", "folder": "", **row}
        faults.extend([fault] if fault else [])
        # Only a first result shows that the request is sound, and that old ones may be replaced.
        if not started and not fault:
            started = True
            with folder.writing() as staging:
                write_csv(staging / "dropped.csv", unclaimed)
        if progress:
            progress(len(rows), len(species))

    def tasks() -> Iterator[_Task]:
        for name, place in folders.items():
            try:
                sites = species[name]
            except InputError as error:
                record(name, {"message": str(error)}, error)
                continue
            sites = with_columns(sites, divisions)
            key = keys[name] = fingerprint(
                [shared, name, sites.checksum(), sites.columns, sites.dropped]
            )
            if row := finished_row(out / place, key):
                record(name, row)
            else:
                yield _Task(name, with_absolute_paths(sites) if remote else sites, out / place, key)

    apart = isinstance(workers, Cluster) or len(species) >= _SPECIES_A_WORKER * workers
    running = {"jobs": 1 if apart else workers, "figure_format": figure_format}
    reading = SharedReading(own_areas=area is not None and is_buffer(area))
    work = _Work(procedure, options | sent | running, overwrite, reading)
    outcomes = spread(work, tasks(), workers if apart else 1, apart=True)
    with closing(reading), closing(outcomes) as results:
        for outcome in results:
            record(*outcome)
    reasons = Counter(map(str, faults))
    # The fault is then in the request. A run without any result never replaces an earlier one's.
    if not started and (len(reasons) == 1 or any(out.glob(f"*/{FINISHED}"))):
        if not existed and not any(out.iterdir()):
            out.rmdir()
        raise max(faults, key=lambda fault: reasons[str(fault)])

    for name, place in folders.items():
        if overwrite and not rows[name]["folder"]:
            discard_results(out / place)  # Or an earlier run's would pass for this one's.
    table = pd.DataFrame([rows[name] for name in species]).convert_dtypes()
    with folder.writing() as staging:
        write_csv(staging / "species.csv", table)
        list_finished(staging, {name: key for name, key in keys.items() if rows[name]["folder"]})
        write_csv(staging / "dropped.csv", unclaimed)
    clear_scratch(out, [out / place for place in folders.values()])
    return table


@dataclass(frozen=True)
class _Task:
    name: str
    sites: Sites
    folder: Path
    key: str


@dataclass(frozen=True)
class _Work:
    procedure: Callable[..., Result]
    options: Mapping[str, Any]
    overwrite: bool
    reading: SharedReading

    def __call__(self, task: _Task) -> tuple[str, dict[str, Any], Exception | None]:
        # A worker may have died between finishing and saying so.
        if row := finished_row(task.folder, task.key):
            return task.name, row, None
        try:
            if task.folder.exists():
                return task.name, self._run(task, task.folder), None
            with TemporaryDirectory(None, scratch_prefix(task.folder), task.folder.parent) as new:
                row = self._run(task, Path(new, "results"))
                Path(new, "results").rename(task.folder)
            return task.name, row, None
        except (OSError, MemoryError):
            raise
        except Exception as error:
            fault = error if isinstance(error, InputError) else RuntimeError(repr(error))
            return task.name, _counts(task.sites) | {"message": str(fault)}, fault

    def _run(self, task: _Task, folder: Path) -> dict[str, Any]:
        sites, options = self.reading.applied(task.sites, self.options)
        result = self.procedure(sites, out=folder, overwrite=self.overwrite, **options)
        row = {**_counts(task.sites), "folder": task.folder.name, **result.headline()}
        if result.succeeded:
            few = few_presences(task.sites)
            remarks = filter(None, [few and f"{few}.", row.get("message")])
            row |= {"status": "done", "message": " ".join(remarks)}
        else:
            row["message"] = result.findings[0]
        mark_finished(folder, task.key, row)
        return row


def _in_full(procedure: Callable[..., Result], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with their defaults, in one spelling, so that the same run is known again."""
    bound = inspect.signature(procedure).bind(None, **options)
    bound.apply_defaults()
    _, *names = bound.arguments
    full = {name: bound.arguments[name] for name in names if name not in NOT_SETTINGS}
    for name in full.keys() & {"models", "designs", "metrics", "formulas", "shapes"}:
        full[name] = (
            full[name] if isinstance(full[name], Mapping) else as_list(full[name])
        ) or None
    return full


def _reading(species: Species, divisions: list[str]) -> list[Any]:
    """What decides each species' sites, beyond the predictors and places of all the rows."""
    request, everyone = species.request, species.everyone
    own = [request.species] if request.species else []
    own += split_names(request.response, list(everyone.columns))
    columns = [name for name in (*own, *divisions) if matching_names(name, list(everyone.columns))]
    return [everyone.checksum(columns), *(contents(getattr(request, name)) for name in _READING)]


def _design_columns(options: Mapping[str, Any]) -> list[str]:
    designs = options.get("designs") or options.get("design")
    made = labelled(designs, make_design, "design") if designs else {}
    return [column for design in made.values() for column in design.columns]


def _shared_facts(everyone: Sites) -> dict[str, str]:
    return {name: text for name, text in everyone.summary().items() if name != "Sites"}


def _counts(sites: Sites) -> dict[str, Any]:
    counts = {"records": int((sites.sources == "records").sum()), "dropped": len(sites.dropped)}
    return counts | ({"presences": int(sites.response.sum())} if sites.family == "binomial" else {})
