"""Estimators made of other estimators."""

from rangecast.selection.best_subsets import BestSubsets
from rangecast.selection.ensemble import Ensemble, EnsembleRegressor
from rangecast.selection.selected import Selected

__all__ = ["BestSubsets", "Ensemble", "EnsembleRegressor", "Selected"]
