"""Scores that need no absences, only presences and what was available."""

import numpy as np
from numpy.typing import ArrayLike

from rangecast.arrays import Floats
from rangecast.metrics.scores import as_floats, correlation

_WINDOWS = 100


def boyce_ratios(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """The share of presences over the share of all sites, in each window that holds any site.

    As in ecospat, closed windows a tenth of the range wide advance in 100 even steps. Presences
    count among the sites, so the windows span the ranges of both presences and background.
    """
    observed, predicted, weights = as_floats(observed, predicted, weights)
    order = np.argsort(predicted)
    scores = predicted[order]
    width = (scores[-1] - scores[0]) / 10
    starts = scores[0] + np.arange(_WINDOWS) * ((scores[-1] - scores[0] - width) / _WINDOWS)
    first, last = np.searchsorted(scores, starts), np.searchsorted(scores, starts + width, "right")
    first, last = first[last > first], last[last > first]
    presences, sites = (
        np.append(0, np.cumsum(w[order])) for w in (weights * (observed > 0), weights)
    )
    if not 0 < presences[-1] < sites[-1]:
        return np.empty(0)
    ratios = (presences[last] - presences[first]) / (sites[last] - sites[first])
    return np.asarray((ratios * sites[-1] / presences[-1]).round(10))


def boyce(
    observed: ArrayLike,
    predicted: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    drop_repeats: bool = True,
) -> float:
    """The continuous Boyce index: Spearman's correlation of `boyce_ratios` with the score.

    With `drop_repeats`, as in ecospat, a run of equal ratios counts once.
    """
    ratios = boyce_ratios(observed, predicted, weights)
    if drop_repeats:
        ratios = ratios[np.diff(ratios, append=np.nan) != 0]
    if len(ratios) < 2:
        return np.nan
    _, levels, counts = np.unique(ratios, return_inverse=True, return_counts=True)
    return correlation(np.arange(len(ratios)), (np.cumsum(counts) - counts / 2)[levels])


def partial_roc(
    observed: ArrayLike,
    predicted: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    omission: float = 0.05,
) -> float:
    """The partial ROC ratio of Peterson, Papeş & Soberón (2008), from 1 (chance) to 2.

    It is the area under sensitivity against the share of the background predicted present, where
    omission is at most `omission`, over the area under the diagonal there. Scores are not binned,
    and the curve is interpolated at the cut.
    """
    observed, predicted, weights = as_floats(observed, predicted, weights)
    _, levels = np.unique(-predicted, return_inverse=True)
    found, area = (
        np.append(0, np.bincount(levels, weights * rows).cumsum())
        for rows in (observed > 0, observed <= 0)
    )
    if not (found[-1] and area[-1]):
        return np.nan
    found, area, least = found / found[-1], area / area[-1], 1 - omission
    cut = int(np.searchsorted(found, least - 1e-12))
    start = np.interp(least, found[cut - 1 : cut + 1], area[cut - 1 : cut + 1])
    if start >= 1:
        return 1.0  # All of the background is needed, which is the limit of the ratio there.
    under = np.trapezoid(np.append(least, found[cut:]), np.append(start, area[cut:]))
    return float(under / ((1 - start**2) / 2))
