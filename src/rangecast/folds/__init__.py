"""Validation designs. Each is also a scikit-learn splitter."""

from rangecast.folds.bands import Bands
from rangecast.folds.base import Design, Fold
from rangecast.folds.columns import Forward, Groups
from rangecast.folds.conventional import InSample, LeaveOneOut, RandomFolds

__all__ = ["Bands", "Design", "Fold", "Forward", "Groups", "InSample", "LeaveOneOut", "RandomFolds"]
