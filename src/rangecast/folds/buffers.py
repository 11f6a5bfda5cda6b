"""Keeping the sites near a test site out of training."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import EARTH_RADIUS, as_vectors, straight_reach
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Design, Fold, partition, with_background_following
from rangecast.folds.spaces import counted_sites, settled_order

_MOST_FOLDS_STORED = 100
_FEW_TESTS = 16


class Buffered(Design):
    """Any design, with no training site within a distance of a test site.

    Parameters
    ----------
    design : Design
    distance : distance
        Such as "20km", or a bare number if the coordinates' system is not known.
    """

    def __init__(self, design: Design, distance: str | float) -> None:
        self.design = design
        self.distance = distance

    @property
    def redrawn(self) -> bool:
        """Whether each repeat gets other folds."""
        return self.design.redrawn

    @property
    def random_state(self) -> int | None:
        """The design's own seed, if it has one."""
        return getattr(self.design, "random_state", None)

    @property
    def n_splits(self) -> int | None:
        """The design's number of folds, if it states one."""
        return getattr(self.design, "n_splits", None)

    @property
    def columns(self) -> list[str]:
        """The columns that the design needs."""
        return self.design.columns

    @property
    def unbuffered(self) -> Design:
        """The design inside."""
        return self.design.unbuffered

    def aimed_at(self, target: Sites | None) -> Design:
        """The same buffer around the design, once that is aimed."""
        aimed = self.design.aimed_at(target)
        return self if aimed is self.design else Buffered(aimed, self.distance)

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """The design's folds, with the same test sites and fewer to train on."""
        if self.design.kind == "in-sample":
            raise InputError("It holds nothing out, so it takes no buffer. Try buffer:DISTANCE.")
        around = Surroundings(self._coordinates(sites), sites, self.distance)
        return around.withhold(self.design.folds(sites, rng))


class BufferedLeaveOneOut(Design):
    """Hold out one site at a time, and train on those beyond a distance from it.

    With background, a fold is one presence and the background that is nearest to it.

    Parameters
    ----------
    distance : distance
        Such as "20km", or a bare number if the coordinates' system is not known.
    """

    def __init__(self, distance: str | float) -> None:
        self.distance = distance

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """A fold for each site or presence."""
        around = Surroundings(self._coordinates(sites), sites, self.distance)
        counted = counted_sites(sites)
        labels = np.where(counted, np.cumsum(counted) - 1, -1)
        if sites.background:
            # Numbered by place, so that ties for the background do not depend on the rows' order.
            order = settled_order(sites)
            labels[order[counted[order]]] = np.arange(counted.sum())
        return around.withhold(partition(with_background_following(labels, sites)))


class Surroundings:
    """Finds the records within a distance of some sites."""

    def __init__(self, coordinates: Floats, sites: Sites, distance: str | float) -> None:
        if not np.isfinite(coordinates).all():
            raise InputError("A buffer needs coordinates for the test records too. Add them.")
        self.distance = distance
        self.points = as_vectors(coordinates, sites.crs)
        self.records = KDTree(self.points[sites.sources != "test"])
        reach = straight_reach(distance, sites.crs)
        # The Earth is flatter in places than the mean sphere, so a long chord may be longer.
        self.reach = reach * (1 + 1e-9 + (1e-3 * (reach / EARTH_RADIUS) ** 2 if sites.crs else 0))

    def __call__(self, test: Indices) -> Indices:
        if len(test) == 1:
            near = self.records.query_ball_point(self.points[test[0]], self.reach)
            return np.array(near, dtype=np.intp)
        if len(test) <= _FEW_TESTS:
            return np.unique(np.concatenate([self(one) for one in test[:, None]]))
        bound = max(self.reach, 1e-100)  # The tree's bound is open, and is squared.
        steps = KDTree(self.points[test]).query(self.records.data, distance_upper_bound=bound)[0]
        return np.flatnonzero(np.isfinite(steps))

    def withhold(self, folds: list[Fold]) -> list[Fold]:
        """The folds without their surroundings, which are found on demand if folds are many."""
        buffered = [
            replace(fold, kept_out=self)
            if len(folds) > _MOST_FOLDS_STORED and fold.kept_out is fold.test
            else replace(fold, kept_out=np.union1d(fold.withheld, self(fold.test)))
            for fold in folds
        ]
        if all(len(fold.withheld) == self.records.n for fold in buffered):
            raise InputError(
                f"A buffer of {self.distance} leaves no site to train on in any fold. Give a "
                "shorter distance, or a design with compact folds such as clusters:5."
            )
        return buffered
