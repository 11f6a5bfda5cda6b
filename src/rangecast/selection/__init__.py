"""Estimators made of other estimators."""

from rangecast.selection.best_subsets import BestSubsets

__all__ = ["BestSubsets"]
