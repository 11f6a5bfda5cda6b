"""The area of applicability: where a model's validation score can be expected to hold."""

from collections.abc import Iterable

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.mapping.novelty import Space, applicability_threshold
from rangecast.storage.fitted_model import FittedModel

_SITES_SHUFFLED = 1_000


def learn_applicability(
    model: FittedModel, folds: Iterable[tuple[Indices, Indices]] | None
) -> tuple[Floats, float, Floats]:
    """The predictors' weights, the threshold, and each training row's dissimilarity."""
    weights = _influence(model)
    dissimilarity = Space(model.schema, model.X, weights).training_dissimilarity(folds)
    return weights, applicability_threshold(dissimilarity), dissimilarity


def _influence(model: FittedModel) -> Floats:
    """How far predictions move when each predictor is shuffled, as a share of the most."""
    rng = np.random.default_rng(0)
    X = model.X[rng.permutation(len(model.X))[:_SITES_SHUFFLED]]
    predicted, moves = model.expected(X), np.empty(X.shape[1])
    for j in range(X.shape[1]):
        shuffled = X.copy()
        shuffled[:, j] = np.roll(X[:, j], 1)
        moves[j] = np.sqrt(np.mean((model.expected(shuffled) - predicted) ** 2))
    return moves / moves.max() if moves.any() else np.ones(len(moves))
