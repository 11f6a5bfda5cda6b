"""The transferability assessment of Wenger & Olden (2012)."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.evaluation.fitting import gives_probabilities
from rangecast.evaluation.loop import Progress, run_trials
from rangecast.evaluation.plan import draw_folds, plan_trials
from rangecast.evaluation.ranking import Ranking, deciding_design
from rangecast.evaluation.scoring import score_trials
from rangecast.folds.base import Design
from rangecast.folds.conventional import InSample
from rangecast.folds.names import DEFAULT_DESIGNS, make_design
from rangecast.metrics.names import choose_metrics
from rangecast.settings import DEFAULT_SEED, check_number
from rangecast.storage.run_folder import Run, RunFolder
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.candidates import as_list, candidate_models, labelled
from rangecast.workflows.preparation import prepare_sites

MOST_REPEATS = 10_000


def assess(
    sites: Sites,
    models: Any = None,
    designs: Any = None,
    *,
    metrics: str | Sequence[str] | None = None,
    test: Sites | Source | None = None,
    test_response: str | None = None,
    formulas: str | Sequence[str] | None = None,
    shapes: Mapping[str, str] | None = None,
    rank_by: str | None = None,
    repeats: int = 5,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    announce: Callable[[Sites], None] | None = None,
    progress: Progress | None = None,
) -> Assessment:
    """Score models under random and non-random validation, and rank them by how they transfer.

    Parameters
    ----------
    sites : Sites
        From `read_sites`.
    models : list or mapping, optional
        Specs such as "ann:6", or any scikit-learn estimators; a mapping gives them labels.
        By default the paper's: glmm (glm without groups), ann:6, ann:12, ann:18 and rf. For
        presences with background: maxent, garp, rf, brt and ensemble.
    designs : list or mapping, optional
        Specs such as "bands:5", or splitters. By default in-sample, random:5, bands:10, bands:5
        and bands:2.
    metrics : list of str, optional
        The first ranks the models.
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
    seed : int
        The same seed gives the same results with any number of `jobs`.
    jobs : int, optional
        The number of cores; all by default.
    out : path, optional
        A folder for the tables, run.json and report.html. A different run's results there are
        replaced only with `overwrite`.
    announce, progress : callable, optional
        Called with the final sites before the first fit, and with (done, total) after each.
    """
    check_number("repeats", repeats, 1, MOST_REPEATS, whole=True)
    splitters: dict[str, Design] = labelled(designs or DEFAULT_DESIGNS, make_design, "design")
    sites = prepare_sites(sites, splitters, test, test_response)
    estimators = candidate_models(models, sites, formulas, shapes)
    chosen = choose_metrics(as_list(metrics), "background" if sites.background else sites.family)
    kinds = {label: design.kind for label, design in splitters.items()}
    rank_by = deciding_design(splitters, rank_by)
    if announce:
        announce(sites)

    draws = draw_folds(sites, splitters, repeats, seed)
    trials = plan_trials(estimators, draws, repeats)
    if "in-sample" not in kinds.values():
        # Coefficients and curves come from a fit to all sites, even if that is not scored.
        trials += plan_trials(estimators, draw_folds(sites, {"in-sample": InSample()}, 1, seed), 1)
    settings = {
        "models": estimators,
        "metrics": [metric.name for metric in chosen],
        "rank_by": rank_by,
        "repeats": repeats,
        "seed": seed,
    }
    run = Run.of("assess", settings, sites, splitters)
    folder = None if out is None else RunFolder(out, run, overwrite)

    results = run_trials(sites, estimators, trials, seed=seed, jobs=jobs, progress=progress)
    if "in-sample" not in kinds.values():
        results.trials = [trial for trial in results.trials if trial.draw.design in kinds]
    ranks_only = [label for label, model in estimators.items() if not gives_probabilities(model)]
    scores, fold_scores = score_trials(sites, results.trials, chosen, ranks_only)
    rankings = [Ranking(scores, fold_scores, metric, kinds, rank_by) for metric in chosen]
    assessment = Assessment(sites, scores, fold_scores, rankings, draws, results, run)
    if folder:
        assessment.write(folder)
    return assessment
