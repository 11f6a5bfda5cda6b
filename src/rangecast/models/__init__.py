"""Estimators that follow scikit-learn's contract."""

from rangecast.models.forest import RandomForest, RandomForestRegressor
from rangecast.models.garp import GARP
from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor
from rangecast.models.network import NeuralNetwork, NeuralNetworkRegressor

__all__ = [
    "GARP",
    "GLM",
    "GLMM",
    "GLMMRegressor",
    "GLMRegressor",
    "NeuralNetwork",
    "NeuralNetworkRegressor",
    "RandomForest",
    "RandomForestRegressor",
]
