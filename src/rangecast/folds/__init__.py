"""Validation designs. Each is also a scikit-learn splitter."""

from rangecast.folds.bands import Bands, Quadrants
from rangecast.folds.base import Design, Fold
from rangecast.folds.blocks import Blocks, Checkerboard
from rangecast.folds.buffers import Buffered, BufferedLeaveOneOut
from rangecast.folds.clusters import Clusters, EnvironmentalClusters
from rangecast.folds.columns import Forward, Groups
from rangecast.folds.conventional import InSample, LeaveOneOut, RandomFolds
from rangecast.folds.knndm import Knndm

__all__ = [
    "Bands",
    "Blocks",
    "Buffered",
    "BufferedLeaveOneOut",
    "Checkerboard",
    "Clusters",
    "Design",
    "EnvironmentalClusters",
    "Fold",
    "Forward",
    "Groups",
    "InSample",
    "Knndm",
    "LeaveOneOut",
    "Quadrants",
    "RandomFolds",
]
