"""What all validation designs share."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.model_selection import BaseCrossValidator

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import as_vectors, coordinate_columns, implied_crs
from rangecast.data.sites import Sites, same_source
from rangecast.data.tables import Table
from rangecast.errors import InputError
from rangecast.settings import check_choice


@dataclass(frozen=True)
class Fold:
    """The sites that one fit is tested on, and those kept out of its training.

    Training rows are worked out on demand, and `kept_out` may be a function of the test sites,
    so leave-one-out needs no n × n memory. `note` says what the design chose for itself.
    """

    name: str
    test: Indices
    kept_out: Indices | Callable[[Indices], Indices]
    note: str = ""

    @property
    def withheld(self) -> Indices:
        """The positions of the sites that do not train, each once."""
        return self.kept_out(self.test) if callable(self.kept_out) else self.kept_out

    def train(self, n_sites: int) -> Indices:
        """The positions of the training sites."""
        training = np.ones(n_sites, dtype=bool)
        training[self.withheld] = False
        return np.flatnonzero(training)


class Design(BaseCrossValidator):
    """A way to divide sites into folds, and a scikit-learn splitter. Subclasses supply `folds`.

    As a splitter it finds the places in `groups`, since `X` is for predictors. Give it `Sites`,
    an array of (x, y) on a plane, one value a site (a latitude, a label or a year), or a
    DataFrame with coordinates under their usual names and any columns that the design names.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    kind: str = "transfer"
    """One of in-sample, random, or transfer (held-out sites differ from training ones)."""

    imitates: str = "places that the sites do not cover"
    """What the held-out sites stand for, in the words of the audit."""

    @property
    def redrawn(self) -> bool:
        """Whether each repeat gets other folds."""
        return False

    @property
    def columns(self) -> list[str]:
        """The columns of the input that the design needs at every site."""
        return []

    @property
    def unbuffered(self) -> "Design":
        """This design without any buffer around it."""
        return self

    def aimed_at(self, target: Sites | None) -> "Design":
        """A copy with this target, if the design uses one and has none; otherwise itself."""
        return self

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Divide the sites."""
        raise NotImplementedError

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield the positions of the training and test rows of each fold."""
        sites = self._as_sites(X, y, groups)
        rng = np.random.default_rng(getattr(self, "random_state", None))
        for fold in self.folds(sites, rng):
            yield fold.train(len(sites)), fold.test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        stated = getattr(self, "n_splits", None)
        return int(stated or sum(1 for _ in self.split(X, y, groups)))

    def _coordinates(self, sites: Sites) -> Floats:
        if sites.coordinates is None:
            raise InputError(
                "This design needs coordinates, and none were found. Name their columns with --x "
                "and --y (for a splitter, pass them as groups), or choose designs that need none, "
                "such as --design random:5 or --design group:COLUMN."
            )
        return sites.coordinates

    def _as_sites(self, X: Any, y: Any, groups: Any) -> Sites:
        n = np.shape(groups if X is None else X)[0]
        if groups is not None and len(groups) != n:
            raise InputError(f"X has {n} rows but groups has {len(groups)}.")
        if isinstance(groups, Sites):
            return groups
        coordinates, crs, columns = None, None, pd.DataFrame()
        if isinstance(groups, pd.DataFrame):
            table = Table.of(groups, "groups")
            columns = table.cells
            if pair := coordinate_columns(table, None, None, (), ()):
                coordinates = np.column_stack([table.column(c, "places").numbers() for c in pair])
                crs = implied_crs(pair, coordinates)
        elif np.ndim(groups) == 2:
            coordinates = np.asarray(groups, dtype=np.float64)
        elif groups is not None:
            values = pd.Series(np.asarray(groups))
            columns = pd.DataFrame(dict.fromkeys(self.columns, values))
            if pd.api.types.is_numeric_dtype(values):
                coordinates = np.column_stack([values, values]).astype(np.float64)
        if coordinates is not None and not np.isfinite(coordinates).all():
            raise InputError("groups has missing coordinates. Leave those rows out.")
        classes, response = np.unique(np.zeros(n) if y is None else y, return_inverse=True)
        return Sites(
            pd.DataFrame(X),
            response.astype(np.float64),
            "binomial" if len(classes) == 2 else "gaussian",
            np.arange(1, n + 1),
            same_source("records", n),
            coordinates,
            crs,
            columns=columns,
        )


class Variable(Design):
    """A design that is fixed, unless `vary` asks for other assignments at each repeat."""

    vary: bool
    random_state: int | None

    @property
    def redrawn(self) -> bool:
        """Whether each repeat gets other folds."""
        return self._varies() and self.random_state is None

    def _varies(self) -> bool:
        check_choice("vary", self.vary, (True, False))
        if self.random_state is not None and not self.vary:
            raise InputError("A seed does nothing to a fixed design. Add vary=true, or drop it.")
        return bool(self.vary)

    def _generator(self, rng: np.random.Generator) -> np.random.Generator:
        """The repeat's generator, or one that is always the same."""
        return rng if self._varies() else np.random.default_rng(0)


def partition(labels: Indices, names: Sequence[str] | None = None, note: str = "") -> list[Fold]:
    """A fold for each label from 0 up, which holds out the sites with that label."""
    order = np.argsort(labels, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(labels))[:-1])
    return [
        Fold(names[label] if names is not None else str(label + 1), test, test, note)
        for label, test in enumerate(members)
        if len(test)
    ]


def with_background_following(labels: Indices, sites: Sites) -> Indices:
    """Give each background point that has no label (-1) that of the nearest presence."""
    followers = (labels < 0) & (sites.sources == "background")
    if not followers.any() or sites.coordinates is None:
        return labels
    points = as_vectors(sites.coordinates, sites.crs)
    leaders = np.flatnonzero(sites.response > 0)
    # In the order of their places, so that ties do not depend on the order of rows.
    leaders = leaders[np.lexsort((labels[leaders], *points[leaders].T))]
    followed = labels.copy()
    followed[followers] = labels[leaders[KDTree(points[leaders]).query(points[followers])[1]]]
    return followed


def deal_evenly(order: Indices, presences: Indices, counts: Indices, n_folds: int) -> Indices:
    """The fold of each unit, such as a block, when they are dealt in an order.

    Units with presences go to the fold with fewest, and the rest to the fold with fewest sites.
    """
    folds = np.empty(len(order), dtype=np.intp)
    loads = [(0, 0, fold) for fold in range(n_folds)]
    for part in (order[presences[order] > 0], order[presences[order] == 0]):
        dealt = []
        for present, count in zip(presences[part].tolist(), counts[part].tolist(), strict=True):
            had, held, fold = loads[0]
            heapq.heapreplace(loads, (had + present, held + count, fold))
            dealt.append(fold)
        folds[part] = dealt
        loads = sorted((0, held, fold) for _, held, fold in loads)
    return folds


def require_enough(n_splits: int, found: int, what: str) -> None:
    """Refuse more folds than there are things to put in them."""
    if found < n_splits:
        remedy = (
            f"Give a design of at most {found} folds." if found > 1 else "Choose another design."
        )
        raise InputError(
            f"{n_splits:,} folds were asked for, but there are only {found:,} {what}. {remedy}"
        )
