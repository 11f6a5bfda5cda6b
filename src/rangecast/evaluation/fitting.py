"""One fit and one prediction, the same for our models and any other scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.metrics.thresholds import find_thresholds
from rangecast.models.base import Model, Training
from rangecast.models.linear import GLMM, GLMMRegressor
from rangecast.models.predictors import Predictors


class Procedure(BaseEstimator):
    """A model fitted to whole sites, since it chooses an estimator or changes their data."""

    def fit_sites(self, sites: Sites, seed: int) -> Self:
        """Fit to these sites. `training_` is what the estimator `fitted_` then saw."""
        own = getattr(self, "random_state", None)
        seed = seed if own is None else own
        estimator, self.training_ = self.prepare(sites, seed)
        self.fitted_ = fit_sites(estimator, self.training_, seed)
        return self

    def prepare(self, sites: Sites, seed: int) -> tuple[Any, Sites]:
        """The estimator to fit, and the sites to fit it to."""
        raise NotImplementedError

    def view(self, sites: Sites) -> Sites:
        """New sites as the estimator must see them."""
        return sites

    def count_fits(self, n_folds: int, n_predictors: int) -> int:
        """How many fits this one stands for."""
        return 1


def unwrapped(fitted: Any, sites: Sites) -> tuple[Any, Sites]:
    """The estimator inside any procedures, and the sites as it must see them."""
    while isinstance(fitted, Procedure):
        fitted, sites = fitted.fitted_, fitted.view(sites)
    return fitted, sites


def training_thresholds(fitted: Any, sites: Sites) -> dict[str, float]:
    """The thresholds that the training sites give. A forest all but memorises those, so it is
    asked for its out-of-bag predictions."""
    while isinstance(fitted, Procedure):
        fitted, sites = fitted.fitted_, fitted.training_
    if hasattr(fitted, "training_predictions"):
        sites = sites if sites.weights is None else sites.take(sites.weights > 0)
        predicted = fitted.training_predictions(sites.predictors)
    elif hasattr(fitted, "out_of_bag"):
        predicted = fitted.out_of_bag(sites.predictors)
    else:
        predicted = predict_response(fitted, sites.predictors)
    known = np.isfinite(predicted)
    weights = None if sites.weights is None else sites.weights[known]
    return find_thresholds(sites.response[known], predicted[known], weights)


def free_seeds(estimator: Any) -> list[str]:
    """The estimator's `random_state` settings that the user left open."""
    settings = estimator.get_params()
    return [name for name in settings if name.endswith("random_state") and settings[name] is None]


def gives_probabilities(estimator: Any) -> bool:
    """Whether predictions are on the response's scale, and not just a ranking of sites."""
    if isinstance(estimator, Procedure):
        return gives_probabilities(estimator.estimator) if hasattr(estimator, "estimator") else True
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
    if isinstance(estimator, Procedure):
        return clone(estimator).fit_sites(sites, seed)
    return fit_table(
        seeded_copy(estimator, seed), sites.predictors, sites.response, sites.weights,
        sites.groups, sites.background,
    )  # fmt: skip


def fit_table(
    estimator: Any,
    predictors: pd.DataFrame,
    y: Floats,
    weights: Floats | None,
    groups: Any,
    background: bool,
) -> Any:
    """Fit any estimator, and pass on as much of what is known of the rows as it takes."""
    prefix, last = last_step(estimator)
    known: dict[str, Any] = {}
    if isinstance(last, Model):
        known = {"groups": groups, "background": background}
    else:
        _prepare_wrapped(estimator, groups is not None, background)
    if weights is not None:
        if not has_fit_parameter(last, "sample_weight"):
            raise InputError(
                f"The sites have weights, but {type(last).__name__} takes none. Leave out this "
                "model or the weights; a smaller --background is drawn without weights."
            )
        known["sample_weight"] = weights
    labels = y.astype(np.int64) if is_classifier(estimator) else y
    estimator.fit(_inputs(estimator, predictors), labels, **{prefix + n: known[n] for n in known})
    return estimator


def last_step(estimator: Any) -> tuple[str, Any]:
    """The model at the end of any pipelines, with the prefix that addresses it."""
    if not hasattr(estimator, "steps"):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def fit_statistics(model: Any) -> dict[str, Any]:
    """A model's size and, if it is linear, its formula, likelihood and standard deviations."""
    statistics = {"parameters": count_parameters(model)}
    statistics |= {
        name: getattr(model, f"{name}_")
        for name in ("formula", "loglik", "aic", "bic", "aicc")
        if hasattr(model, f"{name}_")
    }
    deviations = enumerate(getattr(model, "random_sd_", ()), 1)
    return statistics | {f"random_sd_{level}": sd for level, sd in deviations}


def count_parameters(model: Any) -> float:
    """How many numbers a fit has learnt, or NaN if another library's model does not tell."""
    if isinstance(model, Model):
        return float(model.count_parameters())
    return float(np.count_nonzero(model.coef_) + 1) if hasattr(model, "coef_") else np.nan


def encoded_rows(sites: Sites) -> tuple[Predictors, Training]:
    """The sites as a model holds them, for a procedure that fits many models to the same rows."""
    predictors = Predictors.learn(sites.predictors, None)
    weights = np.ones(len(sites)) if sites.weights is None else sites.weights
    X = predictors.encode(sites.predictors, "the model")
    return predictors, Training(X, sites.response, weights, sites.groups, sites.background)


def predict_response(fitted: Any, predictors: pd.DataFrame) -> Floats:
    """The expected response, or the decision value of a classifier that has no probabilities."""
    X = _inputs(fitted, predictors)
    if is_classifier(fitted) and hasattr(fitted, "predict_proba"):
        predicted = fitted.predict_proba(X)[:, 1]
    elif is_classifier(fitted) and hasattr(fitted, "decision_function"):
        predicted = fitted.decision_function(X)
    else:
        predicted = fitted.predict(X)
    return np.array(predicted, dtype=np.float64).reshape(len(predictors))


def _inputs(estimator: Any, predictors: pd.DataFrame) -> pd.DataFrame:
    """Categories as indicators, lest codes be read as numbers, unless the estimator has a way."""
    if isinstance(estimator, Model) or "category" not in list(predictors.dtypes):
        return predictors
    kinds = [type(part).__name__ for part in estimator.get_params().values()]
    if any(kind.endswith(("ColumnTransformer", "Encoder")) for kind in kinds):
        return predictors
    return pd.get_dummies(predictors, dtype=np.float64)


def _prepare_wrapped(wrapper: Any, grouped: bool, background: bool) -> None:
    """Our models inside a search or a vote cannot be told about the rows when they are fitted."""
    for part in wrapper.get_params().values():
        if grouped and isinstance(part, GLMM | GLMMRegressor):
            raise InputError(
                f"{type(wrapper).__name__} cannot pass the groups on to its mixed model. Use the "
                "mixed model alone or at the end of a pipeline."
            )
        if background and isinstance(part, Model) and getattr(part, "balanced", False) is None:
            part.set_params(balanced=True)
