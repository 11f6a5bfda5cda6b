"""Scores of predictions against observations. Each is NaN where it is undefined."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from rangecast.arrays import Floats

# A forest can predict exactly 0 or 1, which would make one site's deviance infinite.
_SMALLEST_PREDICTION = 1e-6


def auc(observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The chance that a presence outscores an absence, with ties counting a half.

    The direction is fixed, so a model that ranks sites backwards scores below 0.5.

    Examples
    --------
    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    observed, predicted, weights = as_floats(observed, predicted, weights)
    _, levels = np.unique(predicted, return_inverse=True)
    presences = np.bincount(levels, weights * (observed > 0))
    absences = np.bincount(levels, weights * (observed <= 0))
    pairs = presences.sum() * absences.sum()
    if pairs == 0 or np.isnan(predicted).any():
        return np.nan
    return float((presences * (np.cumsum(absences) - absences / 2)).sum() / pairs)


def mean_squared_error(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The mean squared error, which for presence and absence is the Brier score."""
    observed, predicted, weights = as_floats(observed, predicted, weights)
    return _mean((observed - predicted) ** 2, weights)


def rmse(observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The root mean squared error."""
    return float(np.sqrt(mean_squared_error(observed, predicted, weights)))


def mae(observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean absolute error."""
    observed, predicted, weights = as_floats(observed, predicted, weights)
    return _mean(np.abs(observed - predicted), weights)


def skill(
    observed: ArrayLike, predicted: ArrayLike, baseline: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The share of a baseline's squared error that the predictions remove.

    With the training prevalence as the baseline this is the Brier skill score.
    """
    reference = mean_squared_error(observed, baseline, weights)
    return 1 - mean_squared_error(observed, predicted, weights) / reference if reference else np.nan


def r2(observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """R² about the mean of the scored sites themselves. Biased predictions make it negative."""
    observed, predicted, weights = as_floats(observed, predicted, weights)
    if np.ptp(observed) == 0:
        return np.nan
    return skill(observed, predicted, _mean(observed, weights), weights)


def deviance(
    observed: ArrayLike, predicted: ArrayLike, family: str, weights: ArrayLike | None = None
) -> float:
    """The mean deviance of a site, under the family "binomial", "poisson" or "gaussian"."""
    if family == "gaussian":
        return mean_squared_error(observed, predicted, weights)
    observed, predicted, weights = as_floats(observed, predicted, weights)

    def divergence(seen: Floats, expected: Floats) -> Floats:
        expected = np.maximum(expected, _SMALLEST_PREDICTION)
        return np.asarray(xlogy(seen, seen / expected) - seen + expected)

    units = divergence(observed, predicted)
    if family == "binomial":
        units += divergence(1 - observed, 1 - predicted)
    return 2 * _mean(units, weights)


def log_loss(observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean negative log-likelihood of presence and absence."""
    return deviance(observed, predicted, "binomial", weights) / 2


def correlation(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """Pearson's r, which for presence and absence is the point-biserial COR."""
    observed, predicted, weights = as_floats(observed, predicted, weights)
    if np.ptp(observed) == 0 or np.ptp(predicted) == 0:
        return np.nan
    first, second = (values - _mean(values, weights) for values in (observed, predicted))
    spread = np.sqrt(_mean(first**2, weights) * _mean(second**2, weights))
    return float(_mean(first * second, weights) / spread) if spread else np.nan


def reliability(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> dict[str, Floats]:
    """The `weight`, mean `predicted` and mean `observed` in ten classes of the prediction."""
    observed, predicted, weights = as_floats(observed, predicted, weights)
    classes = np.searchsorted(np.quantile(predicted, np.arange(1, 10) / 10), predicted)
    totals, expected, seen = (
        np.bincount(classes, weights * values) for values in (1, predicted, observed)
    )
    used = totals > 0
    return {
        "weight": totals[used] / totals.sum(),
        "predicted": expected[used] / totals[used],
        "observed": seen[used] / totals[used],
    }


def calibration_error(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The mean gap between predicted and observed over the classes of `reliability`."""
    classes = reliability(observed, predicted, weights)
    return float(classes["weight"] @ np.abs(classes["predicted"] - classes["observed"]))


def as_floats(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """The three as float arrays of one shape. Missing weights are ones."""
    seen = np.asarray(observed, dtype=np.float64)
    expected = np.asarray(predicted, dtype=np.float64)
    if expected.shape != seen.shape:
        expected = np.broadcast_to(expected, seen.shape)
    counts = np.ones(seen.shape) if weights is None else np.asarray(weights, dtype=np.float64)
    return seen, expected, counts


def _mean(values: Floats, weights: Floats) -> float:
    total = weights.sum()
    return float((values * weights).sum() / total) if total else np.nan
