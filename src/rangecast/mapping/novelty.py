"""How unlike the training rows a place is: MESS, MOP and the dissimilarity index."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from rangecast.arrays import Floats, Indices
from rangecast.mapping.neighbours import Neighbours
from rangecast.models.predictors import Predictors

MOP_SHARE = 0.01
_MOST_PAIRED = 2_000
_ROWS_AT_ONCE = 16_384


def similarities(training: Floats, values: Floats) -> Floats:
    """MESS for one predictor (Elith, Kearney & Phillips 2010), from its sorted training values.

    It is 100 at the median and 0 at the edge of the range. Outside, it is minus the distance as a
    percentage of the range. As in dismo, values equal to a training value count as above it.

    Examples
    --------
    >>> similarities(np.array([0.0, 1, 2, 10]), np.array([-5, 1.5, 10, 11]))
    array([-50., 100.,   0., -10.])
    """
    low, high = training[0], training[-1]
    below = np.searchsorted(training, values, side="right") * (100 / len(training))
    beyond = 100 * np.minimum(values - low, high - values) / (high - low)
    within = 2 * np.minimum(below, 100 - below)
    return np.asarray(np.where((values < low) | (values >= high), beyond, within))


@dataclass(frozen=True, eq=False)
class Space:
    """The training rows as points: standardised, with an indicator for each category.

    Each predictor's axes are multiplied by its weight. A constant predictor has none.
    """

    schema: Predictors
    X: Floats
    weights: Floats

    def mess(self, X: Floats) -> tuple[Floats, Indices]:
        """The least similarity of each row over the continuous predictors, and the first such."""
        least, limiting = np.full(len(X), np.inf), np.zeros(len(X), dtype=np.intp)
        for j, training in self._sorted.items():
            similarity = similarities(training, X[:, j])
            limiting[similarity < least] = j
            np.minimum(least, similarity, out=least)
        return least, limiting

    def mop(self, X: Floats) -> Floats:
        """The mean distance to the nearest 1% of the training rows (Owens et al. 2013)."""
        return self._distance(self._neighbours, X, max(1, round(MOP_SHARE * len(self.X))))

    def dissimilarity(self, X: Floats) -> Floats:
        """The distance to the nearest training row, over the mean distance between such rows."""
        return self._distance(self._neighbours, X, 1) / self.mean_distance

    def training_dissimilarity(self, folds: Iterable[tuple[Indices, Indices]] | None) -> Floats:
        """That of each training row to the rows that train its fold, or else to all the others.

        `folds` yields the training and test rows of each. A row that none tests gets NaN.
        """
        if folds is None:
            # The nearest of the two is the row itself.
            return 2 * self._distance(self._neighbours, self.X, 2) / self.mean_distance
        points, distances = self._points(self.X), np.full(len(self.X), np.nan)
        for train, test in folds:
            if len(train):
                distances[test] = Neighbours.of(points[train]).mean_distance(points[test])
        return np.asarray(distances / self.mean_distance)

    @cached_property
    def mean_distance(self) -> float:
        """The mean distance between training rows, or between 2,000 of them."""
        rows = np.random.default_rng(0).permutation(len(self.X))[:_MOST_PAIRED]
        return float(pdist(self._points(self.X[rows])).mean()) or 1.0

    def _distance(self, neighbours: Neighbours, X: Floats, count: int) -> Floats:
        parts = np.split(X, range(_ROWS_AT_ONCE, len(X), _ROWS_AT_ONCE))
        return np.concatenate([neighbours.mean_distance(self._points(p), count) for p in parts])

    def _points(self, X: Floats) -> Floats:
        axes = [np.zeros((len(X), 1))]
        for j, (known, weight) in enumerate(zip(self.schema.categories, self.weights, strict=True)):
            if weight and known:
                # The last indicator is for any new category.
                indicators = X[:, [j]] == np.array([*range(len(known)), -1])
                axes.append(weight * indicators)
            elif weight and j in self._sorted:
                mean, deviation = self._moments[:, j]
                axes.append(weight * (X[:, [j]] - mean) / deviation)
        return np.hstack(axes[1:] or axes)

    @cached_property
    def _moments(self) -> Floats:
        return np.array([self.X.mean(axis=0), self.X.std(axis=0, ddof=1)])

    @cached_property
    def _sorted(self) -> dict[int, Floats]:
        return {
            j: np.sort(column)
            for j, column in enumerate(self.X.T)
            if not self.schema.categories[j] and np.ptp(column) > 0
        }

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours.of(self._points(self.X))


def applicability_threshold(training_dissimilarity: Floats) -> float:
    """The greatest dissimilarity that validation speaks for (Meyer & Pebesma 2021)."""
    lower, upper, most = np.nanquantile(training_dissimilarity, [0.25, 0.75, 1])
    return float(min(most, upper + 1.5 * (upper - lower)))
