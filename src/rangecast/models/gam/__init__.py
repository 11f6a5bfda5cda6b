"""Generalised additive models."""

from rangecast.models.gam.estimators import GAM, GAMRegressor

__all__ = ["GAM", "GAMRegressor"]
