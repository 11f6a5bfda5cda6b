"""Generalised linear models, with and without random intercepts."""

from rangecast.models.linear.estimators import GLM, GLMM, GLMMRegressor, GLMRegressor

__all__ = ["GLM", "GLMM", "GLMMRegressor", "GLMRegressor"]
