"""Beyond a score: importance, calibration, and skill against distance and complexity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from rangecast.arrays import Floats
from rangecast.data.coordinates import as_vectors, over_ground
from rangecast.data.sites import Sites
from rangecast.evaluation.plan import Draw, Trial
from rangecast.evaluation.scoring import folds_too_small, held_out
from rangecast.folds.spaces import counted_sites
from rangecast.metrics.names import Metric
from rangecast.metrics.scores import reliability

_DISTANCE_CLASSES = 8
_MOST_FOLDS = 50


def importance(sites: Sites, trials: Sequence[Trial], metric: Metric) -> pd.DataFrame:
    """How much worse each model scores on held-out folds when one predictor is shuffled there."""
    rows = []
    for trial in trials:
        for number, permuted in trial.permuted.items():
            if not trial.failures and (held := held_out(sites, trial, [number])):
                for name, predicted in zip(sites.predictors, permuted, strict=True):
                    loss = metric.score(held) - metric.score(replace(held, predicted=predicted))
                    rows.append((trial.model, name, loss if metric.higher_is_better else -loss))
    losses = pd.DataFrame(rows, columns=["model", "predictor", "loss"]).astype({"loss": float})
    summary = losses.groupby(["model", "predictor"], sort=False)["loss"].agg(["mean", "sem"])
    return summary.set_axis(["loss", "standard_error"], axis=1).reset_index()


def calibration(sites: Sites, trials: Sequence[Trial]) -> pd.DataFrame:
    """The mean prediction and the mean observation in ten equal classes of held-out predictions."""
    tables = {
        trial.model: pd.DataFrame(reliability(held.observed, held.predicted, held.weights))
        for trial in trials
        if not trial.failures and (held := held_out(sites, trial, list(trial.predicted)))
    }
    return pd.concat(tables, names=["model", None]).reset_index(0) if tables else pd.DataFrame()


def skill_by_distance(sites: Sites, trials: Sequence[Trial], metric: Metric) -> pd.DataFrame:
    """Each model's score in classes of distance to the nearest training site, over all designs.

    A class is scored within each fold and the scores are averaged by size, as pooling across folds
    would mix in the differences between regions.
    """
    if sites.coordinates is None or np.isnan(sites.coordinates).any():
        return pd.DataFrame()
    draws = {
        trial.draw.design: trial.draw
        for trial in trials
        if trial.draw.kind != "in-sample" and len(trial.draw.folds) <= _MOST_FOLDS
        if not folds_too_small(sites, trial.draw)
    }
    if not draws:
        return pd.DataFrame()
    points = as_vectors(sites.coordinates, sites.crs)
    distances = {design: _to_training(sites, points, draw) for design, draw in draws.items()}
    # Background can lie far beyond any presence, where there is nothing to score.
    counted = counted_sites(sites)
    everything = np.concatenate(
        [
            part[counted[fold.test]]
            for design, parts in distances.items()
            for fold, part in zip(draws[design].folds, parts, strict=True)
        ]
    )
    edges = np.unique(np.quantile(everything, np.linspace(0, 1, _DISTANCE_CLASSES + 1)[1:]))
    middles = pd.Series(everything).groupby(np.searchsorted(edges, everything)).median()
    rows = []
    for trial in trials:
        for number in trial.predicted if trial.draw.design in draws and not trial.failures else ():
            held = held_out(sites, trial, [number])
            classes = np.searchsorted(edges, distances[trial.draw.design][number])
            for one in np.intersect1d(classes, middles.index) if held else ():
                part = held.take(classes == one) if held else None
                if part is not None and np.isfinite(score := metric.score(part)):
                    size = (part.observed > 0).sum() if sites.background else len(part.observed)
                    rows.append((trial.model, middles[one], size, size * score))
    sums = pd.DataFrame(rows, columns=["model", "distance", "sites", "score"])
    sums = sums.groupby(["model", "distance"], sort=False).sum().reset_index()
    return sums.assign(score=sums["score"] / sums["sites"]).sort_values("distance", kind="stable")


def complexity_series(models: Mapping[str, Any]) -> pd.DataFrame:
    """The models that differ from one another in just one numeric `setting`, with its `value`."""
    series: dict[tuple[str, str, str], list[tuple[float, str]]] = {}
    for label, model in models.items():
        settings = model.get_params()
        for name, value in settings.items():
            if (
                isinstance(value, Real)
                and not isinstance(value, bool)
                and not name.endswith(("state", "jobs"))
            ):
                others = {
                    key: one
                    for key, one in settings.items()
                    if key != name and not hasattr(one, "fit")
                }
                series.setdefault((type(model).__name__, name, repr(others)), []).append(
                    (float(value), label)
                )
    varied = [(key, members) for key, members in series.items() if len({v for v, _ in members}) > 1]
    rows = [
        (number, kind, name, value, label)
        for number, ((kind, name, _), members) in enumerate(varied, 1)
        for value, label in sorted(members)
    ]
    return pd.DataFrame(rows, columns=["series", "kind", "setting", "value", "model"])


def _to_training(sites: Sites, points: Floats, draw: Draw) -> list[Floats]:
    """Distances in km, or map units, from each fold's sites to the nearest training record."""
    distances = []
    for fold in draw.folds:
        train = draw.train(fold)
        train = train[sites.response[train] > 0] if sites.background else train
        straight = KDTree(np.unique(points[train], axis=0)).query(points[fold.test])[0]
        distances.append(over_ground(straight, sites.crs) / (1 if sites.crs is None else 1000))
    return distances
