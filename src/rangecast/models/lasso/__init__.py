"""Generalised linear models with an L1 penalty, and the solver that Maxent shares with them."""

from rangecast.models.lasso.estimators import Lasso, LassoRegressor

__all__ = ["Lasso", "LassoRegressor"]
