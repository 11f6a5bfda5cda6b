"""Pure functions of observed and predicted values."""

from rangecast.metrics.scores import auc, deviance, mae, mean_squared_error, r2, rmse, skill

__all__ = ["auc", "deviance", "mae", "mean_squared_error", "r2", "rmse", "skill"]
