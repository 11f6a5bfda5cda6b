"""The table of models by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rangecast.errors import InputError
from rangecast.evaluation.fitting import last_step
from rangecast.models.base import Model
from rangecast.models.bioclim import Bioclim
from rangecast.models.boosting import BRT, BRTRegressor
from rangecast.models.forest import RandomForest, RandomForestRegressor
from rangecast.models.gam import GAM, GAMRegressor
from rangecast.models.garp import GARP
from rangecast.models.lasso import Lasso, LassoRegressor
from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor
from rangecast.models.maxent import Maxent
from rangecast.models.network import NeuralNetwork, NeuralNetworkRegressor
from rangecast.selection.best_subsets import BestSubsets
from rangecast.selection.ensemble import Ensemble, EnsembleRegressor
from rangecast.specs import Spec, spec_of


@dataclass(frozen=True)
class Entry:
    """A name's classes, the setting that the value after the colon gives, and short settings."""

    classifier: type[Model]
    regressor: type[Model] | None
    main: str | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)


_FOREST = {
    "trees": "n_estimators",
    "mtry": "max_features",
    "nodes": "max_leaf_nodes",
    "leaf": "min_samples_leaf",
    "depth": "max_depth",
}
_BOOSTING = {
    "trees": "n_estimators",
    "rate": "learning_rate",
    "complexity": "tree_complexity",
    "bag": "bag_fraction",
    "leaf": "min_samples_leaf",
}
MODELS = {
    "glm": Entry(GLM, GLMRegressor, "terms"),
    "glmm": Entry(GLMM, GLMMRegressor, "terms"),
    "gam": Entry(GAM, GAMRegressor, "knots"),
    "ann": Entry(NeuralNetwork, NeuralNetworkRegressor, "hidden", {"iterations": "max_iter"}),
    "rf": Entry(RandomForest, RandomForestRegressor, "n_estimators", _FOREST),
    "brt": Entry(BRT, BRTRegressor, "n_estimators", _BOOSTING),
    "bioclim": Entry(Bioclim, None),
    "maxent": Entry(Maxent, None, "features", dict.fromkeys(("rm", "regmult"), "regularization")),
    "lasso": Entry(Lasso, LassoRegressor, "penalty"),
    "garp": Entry(GARP, None),
    "ensemble": Entry(Ensemble, EnsembleRegressor, "members"),
    "best-subsets": Entry(BestSubsets, None, "estimator"),
}
LINEAR_MODELS = ("glm", "glmm")


def make_model(text: str, family: str, grouped: bool, linear: Mapping[str, Any]) -> Model:
    """The estimator for a spec and a response. `linear` holds settings for glm and glmm."""
    spec = Spec.parse(text, "model", MODELS)
    entry = MODELS[spec.name]
    maker = entry.classifier if family == "binomial" else entry.regressor
    if maker is None:
        raise InputError(f"{spec.name} models presence, but the response is {family}.")
    if spec.name == "glmm" and not grouped:
        raise InputError("glmm needs groups for its random intercepts. Give --group, or use glm.")
    shared = dict(linear) if spec.name in LINEAR_MODELS else {}
    if family != "binomial":
        shared["family"] = family
    settings = shared | spec.arguments(maker, entry.main, entry.aliases)
    if "estimator" in settings:
        settings["estimator"] = make_model(str(settings["estimator"]), family, grouped, linear)
    return maker(**settings)


def label_of(estimator: Any) -> str:
    """The spec that makes one of our estimators, or the class of any other."""
    for name, entry in MODELS.items():
        if type(estimator) in (entry.classifier, entry.regressor):
            return spec_of(name, estimator, entry.main if name == "ann" else None)
    return type(last_step(estimator)[1]).__name__
