"""Pure functions of observed and predicted values."""

from rangecast.metrics.presence import boyce, partial_roc
from rangecast.metrics.scores import (
    auc,
    calibration_error,
    correlation,
    deviance,
    log_loss,
    mae,
    mean_squared_error,
    r2,
    rmse,
    skill,
)
from rangecast.metrics.thresholds import find_thresholds, rates_at

__all__ = [
    "auc",
    "boyce",
    "calibration_error",
    "correlation",
    "deviance",
    "find_thresholds",
    "log_loss",
    "mae",
    "mean_squared_error",
    "partial_roc",
    "r2",
    "rates_at",
    "rmse",
    "skill",
]
