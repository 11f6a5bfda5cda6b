"""Random forests."""

from rangecast.models.forest.estimators import RandomForest, RandomForestRegressor

__all__ = ["RandomForest", "RandomForestRegressor"]
