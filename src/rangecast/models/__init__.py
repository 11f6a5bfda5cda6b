"""Estimators that follow scikit-learn's contract."""

from rangecast.models.forest import RandomForest, RandomForestRegressor
from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor
from rangecast.models.network import NeuralNetwork, NeuralNetworkRegressor

__all__ = [
    "GLM",
    "GLMM",
    "GLMMRegressor",
    "GLMRegressor",
    "NeuralNetwork",
    "NeuralNetworkRegressor",
    "RandomForest",
    "RandomForestRegressor",
]
