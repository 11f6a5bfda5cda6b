"""The final model: one that is named, or a choice among several."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.comparison import Protocol
from rangecast.evaluation.fitting import Procedure, fit_sites, unwrapped
from rangecast.evaluation.ranking import deciding_design
from rangecast.folds.audit import audit_folds
from rangecast.folds.base import Design
from rangecast.folds.independent import Independent
from rangecast.folds.names import make_design
from rangecast.models.predictors import Predictors
from rangecast.parallel import Progress, choose_workers, counting, derive_seed, one_thread
from rangecast.report.fit_page import SELECTED
from rangecast.selection.selected import Selected
from rangecast.settings import DEFAULT_SEED, check_number
from rangecast.storage.encoding import encode
from rangecast.storage.fitted_model import FittedModel
from rangecast.storage.run_folder import RunFolder
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.candidates import as_list, candidate_models, labelled
from rangecast.workflows.expectation import with_expectation
from rangecast.workflows.final import Fit
from rangecast.workflows.preparation import Announce, prepare_sites
from rangecast.workflows.repeating import repeatable
from rangecast.workflows.validation import MOST_REPEATS, aimed, aimed_run


def fit(
    sites: Sites,
    models: Any = None,
    designs: Any = None,
    *,
    metrics: str | Sequence[str] | None = None,
    rule: str | None = None,
    omission: float = 0.1,
    forward: bool = False,
    target: Any = None,
    test: Sites | Source | None = None,
    test_response: str | None = None,
    formulas: str | Sequence[str] | None = None,
    shapes: Mapping[str, str] | None = None,
    rank_by: str | None = None,
    repeats: int = 1,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    figure_format: str = "svg",
    announce: Announce | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Fit a model to all the sites. Given several, choose among them and score the choice itself.

    Parameters
    ----------
    sites : Sites
    models : spec, estimator, list or mapping, optional
        The ensemble by default. A spec such as "maxent:lq/lqh,rm=1/2/4" is a grid.
    designs : list, optional
        What several models are chosen by: bands:5 by default. A single model is validated only
        if a design, `target` or `test` is given.
    rule, omission, forward
        How to choose; see `rangecast.selection.Selected`.
    metrics, target, test, test_response, formulas, shapes, rank_by, repeats, seed, jobs, scheduler
        As for `assess`, and so are `out`, `overwrite`, `figure_format`, `announce` and `progress`.
    """
    given = dict(locals())
    check_number("repeats", repeats, 1, MOST_REPEATS, whole=True)
    candidates = candidate_models(
        models or "ensemble", prepare_sites(sites, {}, None, None), formulas, shapes
    )
    for label, candidate in candidates.items():
        if isinstance(candidate, Procedure) or label == SELECTED:
            raise InputError(
                f"{label} can be scored by assess, but is no candidate for fit. Leave it out."
            )
        if out is not None:
            encode(candidate, [])  # Refuses a model that cannot be saved, before any work is done.
    choosing = forward or len(candidates) > 1
    splitters: dict[str, Design] = labelled(
        designs or ["bands:5"] * (choosing or target is not None), make_design, "design"
    )
    sites = prepare_sites(sites, splitters, test, test_response)
    if announce:
        announce(sites.summary())
    splitters, aim = aimed(splitters, target, sites, seed)
    first, *more = as_list(metrics) or [None]
    selector = Selected(
        candidates, metric=first, rule=rule, omission=omission, forward=forward, repeats=repeats
    )
    within = {n: d for n, d in splitters.items() if not isinstance(d.unbuffered, Independent)}
    folded = deciding_design(within, rank_by if rank_by in within else None)
    if choosing and rank_by is None:
        rank_by = folded  # Test records that made the choice could no longer judge it.
    protocol = Protocol.draw(
        sites, splitters, selector.metrics(sites, more), rank_by, repeats, seed
    )
    protocol = replace(protocol, shuffles=True)
    selector.set_params(design=splitters.get(str(protocol.design)))
    rule = selector.rule_for(sites)
    settings = {"models": candidates, "rule": rule, "omission": omission, "forward": forward}
    settings |= protocol.settings()
    run = repeatable(aimed_run("fit", settings, protocol.sites, splitters, aim), given)
    folder = None if out is None else RunFolder(out, run, overwrite, figure_format)

    subsets = selector.count_subsets(sites.predictors.shape[1])
    total = 1 + subsets * protocol.count_fits(candidates)
    total += protocol.count_fits({SELECTED: selector}) if choosing else 0
    audit = audit_folds(sites, protocol.draws, aim)
    if announce and total > 1:
        announce({**audit.facts(), "Fits": f"{'at most ' * forward}{total:,}"})

    workers = choose_workers(jobs, scheduler)
    advance = counting(progress if total > 1 else None, total)
    records = sites.take(sites.sources != "test")
    (label, estimator), selection = next(iter(candidates.items())), pd.DataFrame()
    comparison = None
    if choosing:
        decision = selector.decide(protocol, workers, advance)
        label, estimator, selection = decision.label, decision.estimator, decision.table
        for failed in candidates.keys() & set(selection["candidate"][selection["score"].isna()]):
            # A candidate that is bad input, such as a mistyped formula, must not just lose.
            with suppress(RuntimeError):
                _fit_to_all(failed, candidates[failed], records, seed)
        nested = protocol.run({SELECTED: selector}, jobs=workers, progress=advance)
        comparison = decision.comparison.joined(nested)
    try:
        model = _fit_to_all(label, estimator, records, seed)
    except RuntimeError as error:
        raise InputError(f"Model {label}: {error}") from error
    if splitters:
        comparison = comparison or protocol.run(candidates, jobs=workers, progress=advance)
        model = with_expectation(model, comparison, SELECTED if choosing else label, folded)
    if advance:
        advance(total)
    assessment = None if comparison is None else Assessment(sites, audit, comparison, run)
    result = Fit(sites, model, assessment, selection, run)
    if folder:
        result.write(folder)
    return result


def _fit_to_all(label: str, estimator: Any, sites: Sites, seed: int) -> FittedModel:
    # Another library's estimator must see categories now as it will in new tables.
    schema = Predictors.learn(sites.predictors, None)
    sites = replace(sites, predictors=schema.decode(schema.encode(sites.predictors, label)))
    with one_thread():
        try:
            fitted = fit_sites(estimator, sites, derive_seed(seed, label, "final"))
        except InputError as error:
            raise InputError(f"Model {label}: {error}") from error
        return FittedModel.of(label, *unwrapped(fitted, sites))
