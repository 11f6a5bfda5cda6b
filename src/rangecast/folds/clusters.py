"""Folds that are clusters, on the ground or among the predictors."""

import numpy as np
from scipy.cluster.vq import vq

from rangecast.arrays import Floats
from rangecast.data.coordinates import as_vectors
from rangecast.data.sites import Sites
from rangecast.folds.base import Fold, Variable, partition, require_enough
from rangecast.folds.spaces import counted_sites, sample_of, standardised, varying_predictors
from rangecast.settings import check_number

_SAMPLE, _STARTS, _ROUNDS = 2_000, 5, 30


class Clusters(Variable):
    """Compact regions found by k-means, each held out in turn.

    With presences and background, the presences are clustered and the background follows.

    Parameters
    ----------
    n_splits : int
    vary : bool
        Start from other centres at each repeat. Well separated clusters will stay the same.
    random_state : int, optional
        With `vary`, fixes one such assignment.
    """

    imitates = "a neighbouring region"
    _distinct = "places"

    def __init__(
        self, n_splits: int = 5, *, vary: bool = False, random_state: int | None = None
    ) -> None:
        self.n_splits = n_splits
        self.vary = vary
        self.random_state = random_state

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Find the centres on a sample, and give each site to the nearest."""
        check_number("The number of folds", self.n_splits, 2, whole=True)
        points = self._points(sites)
        # Sorted, so that neither the sample nor any rounding depends on the order of rows.
        order = np.lexsort(points.T)
        points = points[order] - points[order[0]]
        counted = np.flatnonzero(counted_sites(sites)[order])
        firsts = counted[np.append(True, np.diff(points[counted], axis=0).any(axis=1))]
        held = "presences" if sites.background else "sites"
        require_enough(self.n_splits, len(firsts), f"distinct {self._distinct} with {held}")
        sample = np.union1d(sample_of(counted, _SAMPLE), sample_of(firsts, self.n_splits))
        rng = self._generator(rng)
        fits = [
            _k_means(points[sample], self.n_splits, rng) for _ in range(1 if self.vary else _STARTS)
        ]
        centres = min(fits, key=lambda fit: fit[0])[1]
        labels = np.empty(len(sites), dtype=np.intp)
        labels[order] = vq(points, centres[np.lexsort(centres.T)])[0]
        return partition(labels)

    def _points(self, sites: Sites) -> Floats:
        return as_vectors(self._coordinates(sites), sites.crs)


class EnvironmentalClusters(Clusters):
    """`Clusters` of the standardised continuous predictors, which force a model to extrapolate."""

    imitates = "conditions that were not sampled"
    _distinct = "environments"

    def _points(self, sites: Sites) -> Floats:
        return standardised(sites, sites, varying_predictors(sites))


def _k_means(points: Floats, count: int, rng: np.random.Generator) -> tuple[float, Floats]:
    """The squared error and centres of Lloyd's rounds from a k-means++ start. None is empty."""
    centres, squares = np.empty((count, points.shape[1])), np.ones(len(points))
    for number in range(count):
        centres[number] = points[rng.choice(len(points), p=squares / squares.sum())]
        own = ((points - centres[number]) ** 2).sum(axis=1)
        squares = np.minimum(squares, own) if number else own
    labels, distances = vq(points, centres, check_finite=False)
    for _ in range(_ROUNDS):
        sums = np.column_stack([np.bincount(labels, column, count) for column in points.T])
        moved = sums / np.maximum(np.bincount(labels, minlength=count), 1)[:, None]
        nearest, lengths = vq(points, moved, check_finite=False)
        if (moved == centres).all() or not np.bincount(nearest, minlength=count).all():
            break
        centres, labels, distances = moved, nearest, lengths
    return float(distances @ distances), centres
