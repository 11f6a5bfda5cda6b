"""The best-subsets procedure of Anderson, Lew & Peterson (2003), from sites to a map."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from rangecast.cluster import Cluster
from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.fitting import encoded_rows
from rangecast.evaluation.plan import draw_folds
from rangecast.folds.audit import audit_folds
from rangecast.folds.base import Design, Fold
from rangecast.folds.independent import Independent
from rangecast.folds.names import make_design
from rangecast.mapping.votes import map_votes
from rangecast.metrics.confusion import area_tests
from rangecast.parallel import Progress, Workers, choose_workers, one_thread
from rangecast.selection.best_subsets import BestSubsets, Search
from rangecast.selection.runs import HoldOut, count_votes
from rangecast.settings import DEFAULT_SEED, check_number
from rangecast.storage.run_folder import Run, RunFolder
from rangecast.workflows.candidates import candidate_models
from rangecast.workflows.preparation import Announce, layer_files, prepare_sites
from rangecast.workflows.repeating import repeatable
from rangecast.workflows.subsets import Subsets

_FIRST_COLUMNS = ["run", "omission", "commission", "area", "test_omission", "selected", "reason"]


def best_subsets(
    sites: Sites,
    model: Any = "garp",
    *,
    runs: int | None = None,
    omission: float = 0.05,
    keep: int | None = None,
    soft: float | None = None,
    centre: str = "median",
    band: tuple[float, float] | None = None,
    until: int | None = None,
    extrinsic: bool = False,
    test: Sites | Source | None = None,
    test_response: str | None = None,
    test_share: float = 0.0,
    design: Any = None,
    consensus: tuple[int, int] | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    figure_format: str = "svg",
    announce: Announce | None = None,
    progress: Progress | None = None,
) -> Subsets:
    """Make many runs of a model, select by omission and commission, and map their votes.

    Parameters
    ----------
    sites : Sites
        Presences with background or real absences. There is a map if they were read with layers.
    model : spec or estimator
    runs, omission, keep, soft, centre, band, until, extrinsic
        The rule of selection; see `rangecast.selection.BestSubsets`. The published setting is
        `runs=100, keep=10`.
    test, test_share, design
        At most one source of test records: independent records, a random share drawn anew for
        each run, or a design whose folds the runs hold out in turn.
    consensus : (int, int), optional
        Also map where at least k of the first n runs predict presence, without selection.
    test_response, seed, jobs, scheduler, out, overwrite, figure_format, announce, progress
        As for `assess`.
    """
    given = dict(locals())
    if (test is not None) + bool(test_share) + (design is not None) > 1:
        raise InputError(
            "Test records have one source. Give one of --test, --test-share and --design."
        )
    designs = dict([make_design(design)]) if design is not None else {}
    sites = prepare_sites(sites, designs, test, test_response)
    if sites.family != "binomial":
        raise InputError(f"Best subsets models presence, but the response is {sites.family}.")
    sites = _without_occupied_background(sites)
    ((label, estimator),) = candidate_models([model], sites, None, None).items()
    if announce:
        announce(sites.summary())
    procedure = BestSubsets(
        estimator, runs=runs, omission=omission, soft=soft, keep=keep, centre=centre, band=band,
        until=until, test_share=test_share, extrinsic=extrinsic, random_state=seed,
    )  # fmt: skip
    hold_out = _hold_out(sites, designs, seed, announce)
    procedure.check_settings(tested=hold_out is not None)
    if consensus is not None:
        check_number("The n of a consensus", consensus[1], 1, until or procedure.n_runs, whole=True)
        check_number("The k of a consensus", consensus[0], 1, consensus[1], whole=True)
    settings = procedure.get_params(deep=False) | {"seed": seed, "consensus": consensus}
    run = Run.of("best-subsets", settings, sites, designs)
    run = repeatable(run, given)
    folder = None if out is None else RunFolder(out, run, overwrite, figure_format)

    maps = TemporaryDirectory(prefix="rangecast-")
    workers = choose_workers(jobs, scheduler)
    if isinstance(workers, Cluster):
        workers.require_files(layer_files(sites.layers))
    procedure.set_params(n_jobs=workers)
    with one_thread():
        search = procedure.search(*encoded_rows(sites), hold_out, progress)
        table = _with_areas(search, sites, consensus, Path(maps.name), workers)
    spatial = sites.background and any(
        one.kind == "transfer" and not isinstance(one, Independent) for one in designs.values()
    )
    # Records held out of one region are compared with that region's own share predicted present.
    expected = table["test_commission"].fillna(table["area"]) if spatial else table["area"]
    table = table.assign(**area_tests(table["test_inside"], table["test_records"], expected))
    table = table[[*_FIRST_COLUMNS, *table.columns.drop([*_FIRST_COLUMNS, "note"]), "note"]]
    result = Subsets(sites, table, label, procedure, search, maps, run)
    if folder:
        result.write(folder)
    return result


def _without_occupied_background(sites: Sites) -> Sites:
    """The paper draws background from the cells that hold no record."""
    if sites.layers is None or sites.coordinates is None or not sites.background:
        return sites
    cells = sites.layers.grid.cells_at(sites.coordinates)
    occupied = np.isin(cells, cells[sites.sources == "records"]) & (sites.sources == "background")
    return sites.drop(occupied, "in the cell of a presence")


def _hold_out(
    sites: Sites, designs: dict[str, Design], seed: int, announce: Announce | None
) -> HoldOut | None:
    if not designs:
        return None
    ((label, design),) = designs.items()
    if isinstance(design, Independent):
        test = np.flatnonzero(sites.sources == "test")
        design.folds(sites, np.random.default_rng(seed))  # Refuses sites with no test records.
        return lambda number: Fold("test", test, test)
    if design.kind == "in-sample":
        raise InputError("In-sample measures are always reported. Leave out --design in-sample.")
    draws = draw_folds(sites, designs, 1, seed)
    if announce:
        announce(audit_folds(sites, draws).facts())
    folds = draws[label][0].folds
    return lambda number: folds[(number - 1) % len(folds)]


def _with_areas(
    search: Search, sites: Sites, consensus: tuple[int, int] | None, folder: Path, jobs: Workers
) -> pd.DataFrame:
    """The table of runs with the choice, and each run's share of the map or else of the sites."""
    table = search.table.assign(selected=search.choice.selected, reason=search.choice.reasons)
    table[["area", "undecided"]] = np.nan
    fitted = (table["note"] == "").to_numpy()
    if not fitted.any():
        return table
    models = [run.model for run in search.runs if run.model is not None]
    chosen = search.choice.selected[fitted]
    if sites.layers is not None and sites.layers.names == list(sites.predictors):
        shares = map_votes(models, chosen, consensus, sites.layers, sites.categorical, folder, jobs)
    else:
        region = sites.take(sites.sources == ("background" if sites.background else "records"))
        weights = np.ones(len(region)) if region.weights is None else region.weights
        shares = count_votes(models, region.predictors, weights / weights.sum(), chosen)[2:]
    table.loc[fitted, ["area", "undecided"]] = np.column_stack(shares)
    return table
