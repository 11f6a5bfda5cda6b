"""The transferability assessment of Wenger & Olden (2012)."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.evaluation.comparison import Protocol
from rangecast.evaluation.procedures import NullModel
from rangecast.folds.audit import audit_folds
from rangecast.folds.base import Design
from rangecast.folds.names import DEFAULT_DESIGNS, make_design
from rangecast.metrics.names import choose_metrics
from rangecast.parallel import Progress, choose_workers, counting
from rangecast.settings import DEFAULT_SEED, check_number
from rangecast.storage.run_folder import RunFolder
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.candidates import as_list, candidate_models, labelled, with_members
from rangecast.workflows.preparation import Announce, prepare_sites
from rangecast.workflows.repeating import repeatable
from rangecast.workflows.validation import MOST_REPEATS, aimed, aimed_run


def assess(
    sites: Sites,
    models: Any = None,
    designs: Any = None,
    *,
    metrics: str | Sequence[str] | None = None,
    target: Any = None,
    test: Sites | Source | None = None,
    test_response: str | None = None,
    formulas: str | Sequence[str] | None = None,
    shapes: Mapping[str, str] | None = None,
    rank_by: str | None = None,
    repeats: int = 5,
    nulls: int = 0,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    figure_format: str = "svg",
    announce: Announce | None = None,
    progress: Progress | None = None,
) -> Assessment:
    """Score models under random and non-random validation, and rank them by how they transfer.

    Parameters
    ----------
    sites : Sites
        From `read_sites`.
    models : list or mapping, optional
        Specs such as "ann:6" or "ann:3/6/12", or any scikit-learn estimators; a mapping gives
        them labels. "coordinates" is a baseline that knows only where each site is.
        By default the paper's: glmm (glm without groups), ann:6, ann:12, ann:18 and rf. For
        presences with background: maxent, garp, rf, brt and ensemble.
    designs : list or mapping, optional
        Specs such as "bands:5", or splitters. By default in-sample, random:5, bands:10, bands:5
        and bands:2.
    metrics : list of str, optional
        The first ranks the models.
    target : path, DataFrame, Sites or layers, optional
        What the model is meant for. The audit says which design suits it, and kNNDM imitates it.
    test : Sites, path or DataFrame, optional
        Independent records, which add the design "test". `test_response` names their response
        if it differs from that of the sites.
    formulas : list of str, optional
        The candidates that glm and glmm choose among in each training fold.
    shapes : mapping, optional
        "rising", "falling" or "hump" for some predictors of glm and glmm.
    rank_by : str, optional
        The design that ranks the models: bands:5 if it is there, else the first non-random one.
    repeats : int
        How often random folds are redrawn and random fits rerun. The paper used 100.
    nulls : int
        Also refit each model this often to presences at random sites, under the deciding design.
    seed : int
        The same seed gives the same results with any number of `jobs`.
    jobs : int, optional
        The number of cores; all by default.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the fits.
    out : path, optional
        A folder for the tables, run.json and report.html. A different run's results there are
        replaced only with `overwrite`.
    figure_format : {"svg", "pdf", "png", "tiff"}
        The figures are always written as SVG, and also in this format.
    announce, progress : callable, optional
        Called with lines to show before the first fit, and with (done, total) after each.
    """
    given = dict(locals())
    check_number("repeats", repeats, 1, MOST_REPEATS, whole=True)
    check_number("nulls", nulls, 0, MOST_REPEATS, whole=True)
    splitters: dict[str, Design] = labelled(designs or DEFAULT_DESIGNS, make_design, "design")
    sites = prepare_sites(sites, splitters, test, test_response)
    estimators = candidate_models(models, sites, formulas, shapes)
    estimators = with_members(estimators, sites) if models else estimators
    chosen = choose_metrics(as_list(metrics), sites.kind)
    if announce:
        announce(sites.summary())

    splitters, aim = aimed(splitters, target, sites, seed)
    protocol = Protocol.draw(sites, splitters, chosen, rank_by, repeats, seed)
    null_protocol = protocol.for_nulls(nulls) if nulls else None
    null_models = {label: NullModel(model) for label, model in estimators.items()}
    settings = {"models": estimators, "nulls": nulls, **protocol.settings()}
    run = repeatable(aimed_run("assess", settings, protocol.sites, splitters, aim), given)
    folder = None if out is None else RunFolder(out, run, overwrite, figure_format)
    total = protocol.count_fits(estimators, describe=True)
    total += null_protocol.count_fits(null_models) if null_protocol else 0
    audit = audit_folds(sites, protocol.draws, aim)
    if announce:
        announce({**audit.facts(), "Fits": f"{total:,}"})

    workers, advance = choose_workers(jobs, scheduler), counting(progress, total)
    comparison = protocol.run(estimators, describe=True, jobs=workers, progress=advance)
    if null_protocol:
        comparison = comparison.against(
            null_protocol.run(null_models, jobs=workers, progress=advance)
        )
    assessment = Assessment(sites, audit, comparison, run)
    if folder:
        assessment.write(folder)
    return assessment
