"""From held-out predictions to the scores of each fold, and of each model under each design."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.evaluation.plan import OUT_OF_BAG, Draw, Trial
from rangecast.metrics.names import HeldOut, Metric

SCORE_COLUMNS = [
    *("model", "design", "metric", "fold_mean", "pooled", "low", "high"),
    *("folds_scored", "folds_total", "repeats", "note", "mc_error", "headline", "basis"),
    "variant",
]
_FEWEST_TO_SCORE = 3
_MANY_FOLDS = 50
_Rows = list[dict[str, Any]]


def score_trials(
    sites: Sites, trials: Sequence[Trial], metrics: Sequence[Metric], ranks_only: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of scores, and the table of each fold's counts, means and scores.

    Models in `ranks_only` order the sites but give no probabilities.
    """
    by_cell: dict[tuple[str, str], list[Trial]] = {}
    for trial in trials:
        by_cell.setdefault((trial.model, trial.draw.design), []).append(trial)
    scores, details = [], []
    for (model, design), repeats in by_cell.items():
        usable = [m for m in metrics if not (m.needs_probabilities and model in ranks_only)]
        tables = [_score_folds(sites, trial, usable) for trial in repeats]
        details += [row for table in tables for row in table]
        pools = [held_out(sites, trial, list(trial.predicted)) for trial in repeats]
        for metric in metrics:
            row = {"model": model, "design": design, "metric": metric.name, "folds_scored": 0}
            row |= {"folds_total": len(repeats[0].draw.folds), "repeats": len(repeats), "basis": ""}
            row["variant"] = metric.variant
            if metric not in usable:
                row["note"] = "this model gives no probabilities"
            elif failure := _failure(repeats):
                row["note"] = failure
            else:
                row |= _summarise(sites, repeats[0].draw, tables, pools, metric)
            scores.append(row)
    table = pd.DataFrame(scores, columns=SCORE_COLUMNS)
    numbers = ["fold_mean", "pooled", "low", "high", "mc_error", "headline"]
    return table.astype(dict.fromkeys(numbers, float)), pd.DataFrame(details)


def folds_too_small(sites: Sites, draw: Draw) -> bool:
    """Whether most folds are too small to be scored alone, as in leave-one-out."""
    if len(draw.folds) == 1:
        return False
    if len(draw.folds) >= _MANY_FOLDS:
        mixed = [np.ptp(sites.response[fold.test]) > 0 for fold in draw.folds]
        if 2 * sum(mixed) < len(mixed):
            return True
    if sites.background:
        sizes = [sites.response[fold.test].sum() for fold in draw.folds]
        return len(sizes) > 10 and max(sizes) <= 1
    return bool(np.median([len(fold.test) for fold in draw.folds]) < _FEWEST_TO_SCORE)


def held_out(sites: Sites, trial: Trial, numbers: Sequence[int]) -> HeldOut | None:
    """The predictions of some folds. A site that was never out of bag has none."""
    if not numbers:
        return None
    tests = [trial.draw.folds[number].test for number in numbers]
    test, sizes = np.concatenate(tests), [len(one) for one in tests]
    predicted = np.concatenate([trial.predicted[number] for number in numbers])
    training = {"mean": np.repeat(trial.draw.training_means[numbers], sizes)}
    for rule in trial.thresholds.get(numbers[0], ()):
        training[rule] = np.repeat([trial.thresholds[number][rule] for number in numbers], sizes)
    weights = None if sites.weights is None else sites.weights[test]
    held, known = (
        HeldOut(test, sites.response[test], predicted, weights, training, sites.family),
        ~np.isnan(predicted),
    )
    return held if known.all() else held.take(known) if known.any() else None


def _score_folds(sites: Sites, trial: Trial, metrics: Sequence[Metric]) -> _Rows:
    draw = trial.draw
    alone = not folds_too_small(sites, draw)
    rows = []
    for number, fold in enumerate(draw.folds):
        observed = sites.response[fold.test]
        weights = None if sites.weights is None else sites.weights[fold.test]
        row: dict[str, Any] = {
            "model": trial.model,
            "design": draw.design,
            "repeat": trial.repeat,
            "fold": fold.name,
            "sites": len(observed),
            "training_mean": draw.training_means[number],
            "observed_mean": np.average(observed, weights=weights),
            "predicted_mean": np.nan,
            **{metric.name: np.nan for metric in metrics},
            "note": trial.failures.get(number, ""),
        }
        if np.isnan(draw.training_means[number]):
            row["note"] = "the training response does not vary"
        elif alone and np.ptp(observed) == 0 and not row["note"]:
            row["note"] = "one class only" if sites.family == "binomial" else "one value only"
        if number in trial.predicted and (held := held_out(sites, trial, [number])):
            row["predicted_mean"] = np.average(held.predicted, weights=held.weights)
            row |= {metric.name: metric.score(held) for metric in metrics if alone}
        rows.append(row | trial.statistics.get(number, {}))
    return rows


def _failure(repeats: Sequence[Trial]) -> str:
    """A model that fails in one fold gets no score, or it would be judged on easier folds."""
    failures = [
        (trial.draw.folds[number].name, reason)
        for trial in repeats
        for number, reason in trial.failures.items()
    ]
    if not failures:
        return ""
    fits = len(failures) + sum(len(trial.predicted) for trial in repeats)
    return f"{len(failures)} of {fits} fits failed; in fold {failures[0][0]}, {failures[0][1]}"


def _summarise(
    sites: Sites,
    draw: Draw,
    tables: Sequence[_Rows],
    pools: Sequence[HeldOut | None],
    metric: Metric,
) -> dict[str, Any]:
    by_fold = [np.array([fold[metric.name] for fold in table]) for table in tables]
    pooled = np.array([np.nan if pool is None else metric.score(pool) for pool in pools])
    scored, total = min(int((~np.isnan(scores)).sum()) for scores in by_fold), len(draw.folds)
    row: dict[str, Any] = {"pooled": pooled.mean(), "folds_scored": scored}
    reasons = [Counter(f["note"] for f in table if np.isnan(f[metric.name])) for table in tables]
    notes = [f"{n} of {total} folds not scored: {why}" for why, n in reasons[0].items() if why]
    if draw.design == OUT_OF_BAG:
        notes.append("each site is predicted by the trees that did not draw it")
    if folds_too_small(sites, draw):
        notes.append("folds are too small to be scored alone, so the pooled score is the headline")
        if metric.name == "auc":
            notes.append("it is biased low, since holding out a presence lowers its own prediction")
        row |= {"headline": pooled.mean(), "basis": "pooled", "mc_error": _standard_error(pooled)}
    elif undefined := max(counts[""] for counts in reasons):
        # Other models have a score there, so a mean of the rest would not compare with theirs.
        notes.append(f"undefined in {undefined} of {total} folds: the predictions hardly vary")
    elif scored == total or (scored >= 2 and 2 * scored >= total):
        means = np.array([np.nanmean(scores) for scores in by_fold])
        row |= {"fold_mean": means.mean(), "headline": means.mean(), "basis": "fold_mean"}
        row["mc_error"] = _standard_error(means)
    elif total > 1:
        notes.append("no fold mean: it needs two folds, and half of them")
    return row | {"note": "; ".join(notes)}


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
