"""Estimators that follow scikit-learn's contract."""

from rangecast.models.bioclim import Bioclim
from rangecast.models.boosting import BRT, BRTRegressor
from rangecast.models.forest import RandomForest, RandomForestRegressor
from rangecast.models.gam import GAM, GAMRegressor
from rangecast.models.garp import GARP
from rangecast.models.lasso import Lasso, LassoRegressor
from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor
from rangecast.models.maxent import Maxent
from rangecast.models.network import NeuralNetwork, NeuralNetworkRegressor

__all__ = [
    "BRT",
    "GAM",
    "GARP",
    "GLM",
    "GLMM",
    "BRTRegressor",
    "Bioclim",
    "GAMRegressor",
    "GLMMRegressor",
    "GLMRegressor",
    "Lasso",
    "LassoRegressor",
    "Maxent",
    "NeuralNetwork",
    "NeuralNetworkRegressor",
    "RandomForest",
    "RandomForestRegressor",
]
