"""Maxent, with the features, penalties and outputs of the R package maxnet."""

from rangecast.models.maxent.estimator import Maxent

__all__ = ["Maxent"]
