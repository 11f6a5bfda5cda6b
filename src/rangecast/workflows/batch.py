"""One procedure for each of many species."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from rangecast.cluster import Cluster
from rangecast.data.sites import Sites
from rangecast.data.species import Species
from rangecast.errors import InputError
from rangecast.parallel import Progress, choose_workers, spread
from rangecast.storage.batches import finished_row, mark_finished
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
from rangecast.workflows.candidates import as_list
from rangecast.workflows.preparation import Announce, layer_files
from rangecast.workflows.repeating import NOT_SETTINGS, repeatable
from rangecast.workflows.result import Result

# Below this many species a worker, starting processes costs more than it saves.
_SPECIES_A_WORKER = 4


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
    run = Run.of(command, {**options, "read": fingerprint(files), "folders": folders}, everyone, {})
    run = repeatable(run, {"sites": everyone, **options}, procedure.__name__)
    existed, folder = out.exists(), RunFolder(out, run, overwrite, figure_format)
    workers = choose_workers(jobs, scheduler)
    if isinstance(workers, Cluster):
        workers.require_files([out, *layer_files(everyone.layers)])
    if announce:
        announce({"Species": f"{len(species):,}", **_shared_facts(everyone)})
    shared = fingerprint(
        [command, options | files, figure_format, everyone.layers, contents(species.request.area)]
    )

    rows: dict[str, dict[str, Any]] = {}
    faults: list[Exception] = []
    started = False

    def record(name: str, row: dict[str, Any], fault: Exception | None = None) -> None:
        nonlocal started
        rows[name] = {"species": name, "status": "failed", "message": "", "folder": "", **row}
        faults.extend([fault] if fault else [])
        # Only a first result shows that the request is sound, and that old ones may be replaced.
        if not started and not fault:
            started = True
            with folder.writing() as staging:
                write_csv(staging / "dropped.csv", species.unclaimed())
        if progress:
            progress(len(rows), len(species))

    def tasks() -> Iterator[_Task]:
        for name, place in folders.items():
            try:
                sites = species[name]
            except InputError as error:
                record(name, {"message": str(error)}, error)
                continue
            key = fingerprint([shared, name, sites.checksum(), sites.columns, sites.dropped])
            if row := finished_row(out / place, key):
                record(name, row)
            else:
                yield _Task(name, sites, out / place, key)

    apart = isinstance(workers, Cluster) or len(species) >= _SPECIES_A_WORKER * workers
    running = {"jobs": 1 if apart else workers, "figure_format": figure_format}
    work = _Work(procedure, options | running, overwrite)
    with closing(spread(work, tasks(), workers if apart else 1, apart=True)) as results:
        for outcome in results:
            record(*outcome)
    if len(faults) == len(rows) and len({str(fault) for fault in faults}) == 1:
        if not existed and not any(out.iterdir()):
            out.rmdir()
        raise faults[0]  # The fault is in the request, not in any species.

    for name, place in folders.items():
        if overwrite and not rows[name]["folder"]:
            discard_results(out / place)  # Or an earlier run's would pass for this one's.
    table = pd.DataFrame([rows[name] for name in species]).convert_dtypes()
    with folder.writing() as staging:
        write_csv(staging / "species.csv", table)
        write_csv(staging / "dropped.csv", species.unclaimed())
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

    def __call__(self, task: _Task) -> tuple[str, dict[str, Any], Exception | None]:
        # A worker may have died between finishing and saying so.
        if row := finished_row(task.folder, task.key):
            return task.name, row, None
        try:
            if task.folder.exists():
                (task.folder / FINISHED).unlink(missing_ok=True)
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
        result = self.procedure(task.sites, out=folder, overwrite=self.overwrite, **self.options)
        row = {**_counts(task.sites), "folder": task.folder.name, **result.headline()}
        row |= {"status": "done"} if result.succeeded else {"message": result.findings[0]}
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


def _shared_facts(everyone: Sites) -> dict[str, str]:
    return {name: text for name, text in everyone.summary().items() if name != "Sites"}


def _counts(sites: Sites) -> dict[str, Any]:
    counts = {"records": int((sites.sources == "records").sum()), "dropped": len(sites.dropped)}
    return counts | ({"presences": int(sites.response.sum())} if sites.family == "binomial" else {})
