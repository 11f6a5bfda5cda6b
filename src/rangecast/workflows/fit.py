"""The final model: one that is named, or a choice among several."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.comparison import Comparison, Protocol
from rangecast.evaluation.fitting import Procedure, fit_sites, unwrapped
from rangecast.folds.base import Design
from rangecast.folds.names import make_design
from rangecast.parallel import Progress, counting, derive_seed, one_thread
from rangecast.report.fit_page import SELECTED
from rangecast.selection.selected import DEFAULT_RULE, Selected
from rangecast.settings import DEFAULT_SEED, check_number
from rangecast.storage.encoding import encode
from rangecast.storage.model_file import FittedModel
from rangecast.storage.run_folder import Run, RunFolder
from rangecast.workflows.assess import MOST_REPEATS
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.candidates import as_list, candidate_models, labelled
from rangecast.workflows.final import Fit
from rangecast.workflows.preparation import Announce, prepare_sites


def fit(
    sites: Sites,
    models: Any = None,
    designs: Any = None,
    *,
    metrics: str | Sequence[str] | None = None,
    rule: str = DEFAULT_RULE,
    omission: float = 0.1,
    forward: bool = False,
    test: Sites | Source | None = None,
    test_response: str | None = None,
    formulas: str | Sequence[str] | None = None,
    shapes: Mapping[str, str] | None = None,
    rank_by: str | None = None,
    repeats: int = 1,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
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
        if a design or `test` is given.
    rule, omission, forward
        How to choose; see `rangecast.selection.Selected`.
    metrics, test, test_response, formulas, shapes, rank_by, repeats, seed, jobs, out, overwrite
        As for `assess`, and so are `announce` and `progress`.
    """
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
        designs or ["bands:5"] * choosing, make_design, "design"
    )
    sites = prepare_sites(sites, splitters, test, test_response)
    if announce:
        announce(sites.summary())
    first, *more = as_list(metrics) or [None]
    selector = Selected(
        candidates, metric=first, rule=rule, omission=omission, forward=forward, repeats=repeats
    )
    protocol = Protocol.draw(
        sites, splitters, selector.metrics(sites, more), rank_by, repeats, seed
    )
    selector.set_params(design=splitters.get(str(protocol.design)))
    settings = {"models": candidates, "rule": rule, "omission": omission, "forward": forward}
    run = Run.of("fit", settings | protocol.settings(), sites, splitters)
    folder = None if out is None else RunFolder(out, run, overwrite)

    subsets = selector.count_subsets(sites.predictors.shape[1])
    total = 1 + subsets * protocol.count_fits(candidates)
    total += protocol.count_fits({SELECTED: selector}) if choosing else 0
    if announce and total > 1:
        announce({"Fits": f"{'at most ' * forward}{total:,}"})
    advance = counting(progress if total > 1 else None, total)
    (label, estimator), selection = next(iter(candidates.items())), pd.DataFrame()
    comparison = None
    if choosing:
        decision = selector.decide(protocol, jobs, advance)
        label, estimator, selection = decision.label, decision.estimator, decision.table
        comparison = decision.comparison.joined(
            protocol.run({SELECTED: selector}, jobs=jobs, progress=advance)
        )
    model = _fit_to_all(label, estimator, sites.take(sites.sources != "test"), seed)
    if splitters:
        comparison = comparison or protocol.run(candidates, jobs=jobs, progress=advance)
        model = replace(model, validation=_expected(comparison, SELECTED if choosing else label))
    if advance:
        advance(total)
    assessment = None if comparison is None else Assessment(sites, comparison, run)
    result = Fit(sites, model, assessment, selection, run)
    if folder:
        result.write(folder)
    return result


def _fit_to_all(label: str, estimator: Any, sites: Sites, seed: int) -> FittedModel:
    try:
        with one_thread():
            fitted = fit_sites(estimator, sites, derive_seed(seed, label, "final"))
    except (InputError, RuntimeError) as error:
        raise InputError(f"Model {label}: {error}") from error
    return FittedModel.of(label, *unwrapped(fitted, sites))


def _expected(comparison: Comparison, label: str) -> dict[str, Any]:
    """The score to expect of the final model, and what that was measured on."""
    ranking = comparison.rankings[0]
    if ranking.design is None:
        return {}
    values = {"score": "headline", "low": "low", "high": "high"}
    numbers = {
        name: float(ranking.column(ranking.design, value)[label]) for name, value in values.items()
    }
    return {"design": ranking.design, "metric": ranking.metric.name, **numbers}
