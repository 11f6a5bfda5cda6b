"""One fit and one prediction, the same for our models and any other scikit-learn estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.models.base import Model, Training
from rangecast.models.predictors import Predictors


def free_seeds(estimator: Any) -> list[str]:
    """The estimator's `random_state` settings that the user left open."""
    settings = estimator.get_params()
    return [name for name in settings if name.endswith("random_state") and settings[name] is None]


def gives_probabilities(estimator: Any) -> bool:
    """Whether predictions are on the response's scale, and not just a ranking of sites."""
    return not is_classifier(estimator) or hasattr(estimator, "predict_proba")


def seeded_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with this seed wherever the user left one open."""
    return clone(estimator).set_params(**dict.fromkeys(free_seeds(estimator), seed))


def unseeded(estimator: Any) -> Any:
    """An unfitted copy with every seed left open."""
    seeds = [name for name in estimator.get_params() if name.endswith("random_state")]
    return clone(estimator).set_params(**dict.fromkeys(seeds))


def fit_sites(estimator: Any, sites: Sites, seed: int) -> Any:
    """Fit a fresh copy of the estimator to these sites."""
    fitted = seeded_copy(estimator, seed)
    if not isinstance(fitted, Model):
        return fit_other(fitted, sites.predictors, sites.response, sites.weights)
    y = sites.response.astype(np.int64) if is_classifier(fitted) else sites.response
    return fitted.fit(
        sites.predictors, y, sites.weights, groups=sites.groups, background=sites.background
    )


def fit_other(estimator: Any, predictors: pd.DataFrame, y: Floats, weights: Floats | None) -> Any:
    """Fit an estimator that is not one of ours."""
    weighting = {} if weights is None else {_weight_argument(estimator): weights}
    labels = y.astype(np.int64) if is_classifier(estimator) else y
    estimator.fit(_inputs(estimator, predictors), labels, **weighting)
    return estimator


def encoded_rows(sites: Sites) -> tuple[Predictors, Training]:
    """The sites as a model holds them, for a procedure that fits many models to the same rows."""
    predictors = Predictors.learn(sites.predictors, None)
    weights = np.ones(len(sites)) if sites.weights is None else sites.weights
    X = predictors.encode(sites.predictors, "the model")
    return predictors, Training(X, sites.response, weights, sites.groups, sites.background)


def predict_response(fitted: Any, predictors: pd.DataFrame) -> Floats:
    """The expected response, or the decision value of a classifier that has no probabilities."""
    X = predictors if isinstance(fitted, Model) else _inputs(fitted, predictors)
    if is_classifier(fitted) and hasattr(fitted, "predict_proba"):
        predicted = fitted.predict_proba(X)[:, 1]
    elif is_classifier(fitted) and hasattr(fitted, "decision_function"):
        predicted = fitted.decision_function(X)
    else:
        predicted = fitted.predict(X)
    return np.array(predicted, dtype=np.float64).reshape(len(predictors))


def _inputs(estimator: Any, predictors: pd.DataFrame) -> pd.DataFrame:
    """Categories as indicators, lest codes be read as numbers, unless the estimator has a way."""
    if not any(isinstance(dtype, pd.CategoricalDtype) for dtype in predictors.dtypes):
        return predictors
    kinds = [type(part).__name__ for part in estimator.get_params().values()]
    if any(kind.endswith(("ColumnTransformer", "Encoder")) for kind in kinds):
        return predictors
    return pd.get_dummies(predictors, dtype=np.float64)


def _weight_argument(estimator: Any) -> str:
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"The sites have weights, but {type(estimator).__name__} takes none. "
            "Leave out the weights or this model."
        )
    return "sample_weight"
