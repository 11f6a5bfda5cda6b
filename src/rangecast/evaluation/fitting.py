"""One fit and one prediction, the same for our models and any other scikit-learn estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.models.base import Model


def free_seeds(estimator: Any) -> list[str]:
    """The estimator's `random_state` settings that the user left open."""
    settings = estimator.get_params()
    return [name for name in settings if name.endswith("random_state") and settings[name] is None]


def gives_probabilities(estimator: Any) -> bool:
    """Whether predictions are on the response's scale, and not just a ranking of sites."""
    return not is_classifier(estimator) or hasattr(estimator, "predict_proba")


def fit_sites(estimator: Any, sites: Sites, seed: int) -> Any:
    """Fit a fresh copy of the estimator to these sites."""
    fitted = clone(estimator).set_params(**dict.fromkeys(free_seeds(estimator), seed))
    y = sites.response.astype(np.int64) if is_classifier(estimator) else sites.response
    if isinstance(fitted, Model):
        groups = sites.groups
        codes = None if groups is None else np.column_stack([groups[g].array for g in groups])
        return fitted.fit(
            sites.predictors, y, sites.weights, groups=codes, background=sites.background
        )
    weighting = {} if sites.weights is None else {_weight_argument(fitted): sites.weights}
    fitted.fit(_inputs(fitted, sites.predictors), y, **weighting)
    return fitted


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
