"""Estimators made of other estimators."""

from rangecast.selection.best_subsets import BestSubsets
from rangecast.selection.ensemble import Ensemble, EnsembleRegressor

__all__ = ["BestSubsets", "Ensemble", "EnsembleRegressor"]
