"""k-fold nearest neighbour distance matching (Linnenbrink et al. 2024)."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.stats import ks_2samp, wasserstein_distance

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import as_vectors, over_ground
from rangecast.data.sites import Sites
from rangecast.data.target import layers_as_target
from rangecast.errors import InputError
from rangecast.folds.base import Design, Fold, Variable, partition, require_enough
from rangecast.folds.spaces import (
    counted_sites,
    sample_of,
    settled_order,
    squared_distances,
    standardised,
    steps_to_training,
    varying_predictors,
)
from rangecast.settings import check_choice, check_number

_MOST_LEAVES, _MOST_PROBES, _CUTS = 1_000, 1_000, 100


class Knndm(Variable):
    """Folds whose test sites are as far from training as the target is from the sites.

    Sites are clustered at many scales, and the clusters are dealt to folds. The scale is kept whose
    distances match best. Sites that are not clustered within the area get random folds. With
    background, presences are matched and each background point goes with the nearest.

    Parameters
    ----------
    n_splits : int
    target : Sites, DataFrame or array, optional
        The places to be predicted, in any form that `groups` takes. By default, the sites' layers.
    space : {"geography", "environment"}
        Match distances over the ground or, as for another climate, in standardised predictors.
    vary : bool
        Cluster another sample of the sites, and deal the clusters anew, at each repeat.
    random_state : int, optional
        With `vary`, fixes one such assignment.
    """

    imitates = "the step to the target"

    def __init__(
        self,
        n_splits: int = 10,
        *,
        target: Any = None,
        space: str = "geography",
        vary: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.target = target
        self.space = space
        self.vary = vary
        self.random_state = random_state

    def __repr__(self) -> str:
        if self.target is None:
            return str(super().__repr__())
        target = self._as_target()
        named = f"target=<{len(target)} points {target.checksum()[:8]}>"
        return " ".join(repr(self.with_target(None)).split()).replace("target=None", named)

    def with_target(self, target: Sites | None) -> "Knndm":
        """A copy with another target."""
        aimed = copy(self)
        aimed.target = target
        return aimed

    def aimed_at(self, target: Sites | None) -> Design:
        """A copy with this target, unless the design has one."""
        return self if target is None or self.target is not None else self.with_target(target)

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """The folds that match best."""
        check_number("The number of folds", self.n_splits, 2, whole=True)
        check_choice("space", self.space, ("geography", "environment"))
        everyone, goals, crs = self._points(sites)
        order = settled_order(sites)
        order = self._generator(rng).permutation(order[counted_sites(sites)[order]])
        points, held = everyone[order], "presences" if sites.background else "sites"
        require_enough(self.n_splits, len(points), held)
        tree = KDTree(points)
        wanted = over_ground(tree.query(goals)[0], crs)
        spacing = over_ground(tree.query(points[: 2 * _MOST_PROBES], 2)[0][:, 1], crs)
        if ks_2samp(spacing, wanted, alternative="greater", method="asymp").pvalue >= 0.05:
            dealt = np.empty(len(points), dtype=np.intp)
            classes = sites.response[order] * (sites.family == "binomial")
            dealt[np.argsort(classes, kind="stable")] = np.arange(len(points)) % self.n_splits
            note = (
                f"The target is no further from the {held} than they are from one another, so the "
                "folds are random."
            )
        else:
            dealt, note = self._best_match(points, wanted, crs, rng), ""
        labels = np.full(len(sites), -1)
        labels[order] = dealt
        labels[labels < 0] = dealt[tree.query(everyone[labels < 0])[1]]
        return partition(labels, note=note)

    def _best_match(
        self, points: Floats, wanted: Floats, crs: str | None, rng: np.random.Generator
    ) -> Indices:
        best, least = None, np.inf
        for labels, steps in _candidates(points, self.n_splits, rng if self.vary else None):
            if (mismatch := wasserstein_distance(over_ground(steps, crs), wanted)) < least:
                best, least = labels, mismatch
        if best is None:
            raise InputError(
                f"No clustering of these sites fills {self.n_splits} folds without crowding one. "
                "Ask for fewer folds, or choose another design, such as bands:2."
            )
        return best

    def _as_target(self) -> Sites:
        if isinstance(self.target, Sites):
            return self.target
        if np.ndim(self.target) != 2:
            raise InputError("target must be sites or a table of places. For a file, use --target.")
        columns = self.target if isinstance(self.target, pd.DataFrame) else None
        return self._as_sites(columns, None, self.target)

    def _points(self, sites: Sites) -> tuple[Floats, Floats, str | None]:
        """The sites and the target in the space of matching, and the system of its distances."""
        if self.target is not None:
            target = self._as_target()
        elif sites.layers is not None:
            target = layers_as_target(sites.layers, sites)
        else:
            raise InputError(
                "It needs the area to be predicted, and the sites have no layers. Give --target "
                "with layers or a table of places."
            )
        sample = sample_of(settled_order(target), 2 * _MOST_PROBES)
        if self.space == "environment":
            names = [name for name in varying_predictors(sites) if name in target.predictors]
            if not names:
                raise InputError("The target has no continuous predictor of the sites. Add them.")
            return (
                standardised(sites, sites, names),
                standardised(target, sites, names)[sample],
                None,
            )
        points = as_vectors(self._coordinates(sites), sites.crs)
        if target.coordinates is None or (target.crs is None) != (sites.crs is None):
            raise InputError(
                "The target has no coordinates in a system like that of the sites. Add them, or "
                "match on the predictors with knndm:K,space=environment."
            )
        return points, as_vectors(target.coordinates[sample], target.crs), sites.crs


def _candidates(
    points: Floats, n_folds: int, vary: np.random.Generator | None
) -> Iterator[tuple[Indices, Floats]]:
    """Assignments of shuffled points, each with the steps to training from the first points."""
    distinct = np.sort(np.unique(points, axis=0, return_index=True)[1])
    require_enough(n_folds, len(distinct), "distinct places")
    centred = points - points.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    position = centred @ (axis * np.sign(axis[np.argmax(np.abs(axis))]))
    probes = np.arange(min(len(points), _MOST_PROBES))

    # Ward's tree is grown on a sample of leaves, and every other point joins the nearest.
    count = max(n_folds, min(_MOST_LEAVES, len(distinct) * 2 // 3 if vary else len(distinct)))
    leaves = KDTree(points[distinct[:count]]).query(points)[1]
    by_leaf = np.argsort(leaves, kind="stable")
    starts = np.searchsorted(leaves[by_leaf], np.arange(count))
    to_leaves = np.empty((count, len(probes)))
    for rows, squares in squared_distances(points[probes], points[by_leaf]):
        to_leaves[:, rows] = np.minimum.reduceat(squares, starts, axis=1).T
    merges = linkage(points[distinct[:count]], "ward")
    merges[:, 2] = np.arange(1, count)  # Without ties, every number of groups can be cut.
    for size in np.unique(np.geomspace(n_folds, max(n_folds, count - 2), _CUTS).round()):
        groups = fcluster(merges, count - size, "distance") - 1
        if (folds := _deal(groups[leaves], position, n_folds, vary)) is not None:
            of_leaf = folds[groups]
            to_folds = np.array([to_leaves[of_leaf == f].min(axis=0) for f in range(n_folds)])
            to_folds[of_leaf[leaves[probes]], probes] = np.inf
            yield of_leaf[leaves], np.sqrt(to_folds.min(axis=0))

    # Scales finer than the leaves.
    finer = []
    while count < len(distinct):
        count = min(2 * count, len(distinct))
        groups = KDTree(points[distinct[:count]]).query(points)[1]
        if (folds := _deal(groups, position, n_folds, vary)) is not None:
            finer.append(folds[groups])
    if finer:
        draws = [partition(labels) for labels in finer]
        steps = steps_to_training(points, np.ones(len(points), dtype=bool), probes, draws)
        yield from zip(finer, steps, strict=True)


def _deal(
    groups: Indices, position: Floats, n_folds: int, vary: np.random.Generator | None
) -> Indices | None:
    """The fold of each group, unless a fold would be empty or crowded."""
    sizes = np.bincount(groups)
    large = sizes * n_folds >= len(groups)
    rest = np.flatnonzero(~large)
    rest = rest[np.argsort(np.bincount(groups, position)[rest] / sizes[rest], kind="stable")]
    folds = np.cumsum(large) - 1
    rounds, turns = np.divmod(np.arange(len(rest)), max(1, n_folds - large.sum()))
    if vary:
        rest = rest[np.lexsort((vary.random(len(rest)), rounds))]
    folds[rest] = large.sum() + turns
    loads = np.bincount(folds, sizes, n_folds)
    # Half the sites is the limit, which two folds could hardly ever meet.
    limit = 0.5 if n_folds > 2 else 0.75
    return folds if loads.all() and loads.max() <= limit * len(groups) else None
