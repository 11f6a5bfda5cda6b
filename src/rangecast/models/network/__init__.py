"""Neural networks with one hidden layer."""

from rangecast.models.network.estimators import NeuralNetwork, NeuralNetworkRegressor

__all__ = ["NeuralNetwork", "NeuralNetworkRegressor"]
