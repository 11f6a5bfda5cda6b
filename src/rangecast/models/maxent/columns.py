"""Maxent's features as the solver's design matrix, which is never built."""

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.models.linear.products import BLOCK, add_cross
from rangecast.models.maxent import kernels
from rangecast.models.maxent.features import Features


class FeatureColumns:
    """A column of ones, then each feature less its centre, at the training sites."""

    def __init__(self, features: Features, centres: Floats, sites: Floats) -> None:
        self.features, self.centres, self.sites = features, centres, sites
        self.size = len(centres) + 1
        kinds, predictors, _ = features.table.T
        knotted = features.hinges | (kinds == kernels.THRESHOLD)
        self._follows = np.zeros(self.size, dtype=bool)
        self._follows[2:] = knotted[1:] & (np.diff(kinds) == 0) & (np.diff(predictors) == 0)

    def times(self, coefficients: Floats) -> Floats:
        used = np.flatnonzero(coefficients[1:])
        slopes = coefficients[used + 1]
        eta = self.features.take(used).combine(slopes, self.sites, clamp=False)
        eta += coefficients[0] - slopes @ self.centres[used]
        return eta

    def totals(self, scores: Floats) -> Floats:
        features, result = self.features, np.empty(self.size)
        result[0] = scores.sum()
        kernels.totals(
            features.table, features.bounds, features.ranges, self.sites, scores, result[1:]
        )
        result[1:] -= result[0] * self.centres
        return result

    def cross_products(self, chosen: Indices, weights: Floats) -> Floats:
        features, centres = self.features.take(chosen[1:] - 1), self.centres[chosen[1:] - 1]
        result = np.zeros((len(chosen), len(chosen)))
        for start in range(0, len(weights), BLOCK):
            part = weights[start : start + BLOCK]
            block = np.empty((len(chosen), len(part)))
            kernels.fill_block(features.table, features.bounds, centres, self.sites, start, block)
            add_cross(result, block, block, part)
        return result

    def shortlist(self, pull: Floats, active: int) -> Indices:
        # Neighbouring knots pull together, and the strongest of them does the work of all.
        peaks = pull > 1
        peaks[1:] &= ~self._follows[1:] | (pull[1:] > pull[:-1])
        peaks[:-1] &= ~self._follows[1:] | (pull[:-1] >= pull[1:])
        found = np.flatnonzero(peaks)
        return found[np.argsort(-pull[found], kind="stable")[: max(12, active)]]
