"""How far the predictors' spatial autocorrelation reaches."""

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import as_vectors, over_ground
from rangecast.data.sites import Sites
from rangecast.folds.spaces import (
    sample_of,
    settled_order,
    standardised,
    varying_predictors,
)

_SAMPLE, _LAGS = 600, 20
_LEAST_STRUCTURE = 0.2


def autocorrelation_ranges(sites: Sites, coordinates: Floats) -> tuple[dict[str, float], float]:
    """Each continuous predictor's range, and the greatest distance among the sampled sites.

    A spherical variogram with a nugget is fitted to the predictor's ranks, out to half that
    distance. The range is infinite if there is no sill by then, and 0 if there is only a nugget.
    """
    names = varying_predictors(sites)
    sample = sample_of(settled_order(sites), _SAMPLE)
    ranks = rankdata(standardised(sites, sites, names)[sample], axis=0)
    distances = over_ground(pdist(as_vectors(coordinates[sample], sites.crs)), sites.crs)
    extent = float(distances.max(initial=0))
    if not extent:
        return dict.fromkeys(names, 0.0), 0.0
    # Short lags are narrow, since they decide the range. Repeat visits say nothing of space.
    lags = np.minimum(_LAGS * np.sqrt(2 * distances / extent), _LAGS).astype(np.intp)
    lags[distances == 0] = _LAGS
    pairs = np.bincount(lags, minlength=_LAGS + 1)[:_LAGS]
    filled = np.flatnonzero(pairs)
    if len(filled) < 3:
        return dict.fromkeys(names, 0.0), extent

    def by_lag(values: Floats) -> Floats:
        return np.asarray(np.bincount(lags, values)[filled] / pairs[filled])

    variances = np.array([by_lag(pdist(column[:, None], "sqeuclidean")) for column in ranks.T])
    ranges = _spherical_ranges(by_lag(distances), variances, pairs[filled], extent / 2)
    return dict(zip(names, ranges.tolist(), strict=True)), extent


def _spherical_ranges(lags: Floats, variances: Floats, pairs: Indices, cutoff: float) -> Floats:
    """Weighted least squares for every trial range at once. A row of variances is a predictor."""
    trials = np.geomspace(cutoff / 100, 1.5 * cutoff, 100)
    reach = np.minimum(lags / trials[:, None], 1)
    shapes = 1.5 * reach - 0.5 * reach**3
    weights = pairs / lags / (pairs / lags).sum()
    centred = shapes - (shapes @ weights)[:, None]
    covariances = np.maximum(variances @ (centred * weights).T, 0)
    rises = covariances / np.maximum(centred**2 @ weights, 1e-12)
    best = np.argmax(rises * covariances, axis=1)
    rise = rises[np.arange(len(best)), best]
    sill = variances @ weights + rise * (1 - shapes[best] @ weights)
    ranges = np.where(trials[best] > cutoff, np.inf, trials[best])
    return np.where(rise > _LEAST_STRUCTURE * sill, ranges, 0.0)
