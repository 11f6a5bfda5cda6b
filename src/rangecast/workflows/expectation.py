"""What a final model keeps of its validation: the score to expect, and where that holds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rangecast.arrays import Mask
from rangecast.evaluation.comparison import Comparison
from rangecast.evaluation.scoring import held_out
from rangecast.mapping.applicability import learn_applicability
from rangecast.parallel import one_thread
from rangecast.storage.fitted_model import FittedModel

_MOST_FOLDS_KEPT = 20


def with_expectation(
    model: FittedModel, comparison: Comparison, label: str, folded: str | None
) -> FittedModel:
    """The model with the score to expect of it, and where that of the design `folded` holds."""
    ranking = comparison.rankings[0]
    if (design := ranking.design) is None:
        return model
    values = {"score": "headline", "low": "low", "high": "high"}
    numbers = {name: float(ranking.column(design, value)[label]) for name, value in values.items()}
    validation = {"design": design, "metric": ranking.metric.name, **numbers}
    if folded is None:
        return replace(model, validation=validation)
    draw = comparison.protocol.draws[folded][0]
    folds = [
        f for f, mean in zip(draw.folds, draw.training_means, strict=True) if np.isfinite(mean)
    ]
    if not folds:
        return replace(model, validation=validation)
    with one_thread():
        weights, threshold, dissimilarity = learn_applicability(
            model, ((draw.train(fold), fold.test) for fold in folds)
        )
    kept = folds[:: -(-len(folds) // _MOST_FOLDS_KEPT)]
    trains = np.zeros((len(kept), draw.n_records), dtype=bool)
    for row, fold in zip(trains, kept, strict=True):
        row[draw.train(fold)] = True
    inside = _score_among(dissimilarity <= threshold, comparison, label, folded)
    return replace(
        model, validation=validation | {"inside": inside}, folds=trains,
        applicability={"weights": weights, "threshold": threshold, "design": folded},
    )  # fmt: skip


def _score_among(rows: Mask, comparison: Comparison, label: str, design: str) -> float:
    """The deciding score of the first repeat, over some of the held-out sites."""
    protocol, ranking = comparison.protocol, comparison.rankings[0]
    trial = next(
        one for one in comparison.results.trials
        if (one.model, one.draw.design) == (label, design)
    )  # fmt: skip
    basis, numbers = ranking.column(trial.draw.design, "basis")[label], list(trial.predicted)
    scores = [
        ranking.metric.score(held.take(rows[held.sites]))
        for part in ([numbers] if basis == "pooled" else [[n] for n in numbers] if basis else [])
        if (held := held_out(protocol.sites, trial, part)) and rows[held.sites].any()
    ]
    return float(pd.Series(scores, dtype=float).mean())
