"""Fitting and predicting one model inside another, without checking the same rows again."""

from typing import Any

import numpy as np

from rangecast.arrays import Floats
from rangecast.evaluation.fitting import fit_table, predict_response, seeded_copy
from rangecast.models.base import Model, Training
from rangecast.models.predictors import Predictors


def fit_member(estimator: Any, predictors: Predictors, training: Training, seed: int) -> Any:
    """Fit a fresh copy of one of our models, or of any other estimator."""
    member = seeded_copy(estimator, seed)
    if isinstance(member, Model):
        return member.fit_encoded(predictors, training)
    weights = None if np.ptp(training.weights) == 0 else training.weights
    table = predictors.decode(training.X)
    return fit_table(member, table, training.y, weights, training.groups, training.background)


def predict_member(member: Any, predictors: Predictors, X: Floats) -> Floats:
    """A member's expected response for each row of an encoded matrix."""
    if isinstance(member, Model):
        return member.predict_encoded(X)
    return predict_response(member, predictors.decode(X))
