"""The conventional designs, in which held-out sites are like the training sites."""

from typing import Any

import numpy as np

from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Design, Fold, partition, require_enough
from rangecast.folds.spaces import settled_order
from rangecast.settings import check_number

_RANDOM_SPLITTERS = (
    *("KFold", "StratifiedKFold", "RepeatedKFold", "RepeatedStratifiedKFold"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "LeaveOneOut", "LeavePOut"),
)


class InSample(Design):
    """Score a model on the sites that trained it. This flatters every model."""

    kind = "in-sample"

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """One fold, with nothing withheld."""
        return [Fold("1", np.arange(len(sites)), np.arange(0))]


class RandomFolds(Design):
    """Ordinary k-fold cross-validation, with presences spread evenly over the folds.

    Parameters
    ----------
    n_splits : int
    random_state : int, optional
        Fixes the folds. Otherwise `assess` draws them from its seed, anew at each repeat.
    """

    kind = "random"
    imitates = "more sites among those sampled"

    def __init__(self, n_splits: int = 5, *, random_state: int | None = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    @property
    def redrawn(self) -> bool:
        """Whether each repeat gets other folds."""
        return self.random_state is None

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Shuffle the sites and deal them out."""
        check_number("The number of folds", self.n_splits, 2, whole=True)
        require_enough(self.n_splits, len(sites), "sites")
        order = rng.permutation(len(sites))
        if sites.family == "binomial":
            order = order[np.argsort(sites.response[order], kind="stable")]
        labels = np.empty(len(sites), dtype=np.intp)
        labels[order] = np.arange(len(sites)) % self.n_splits
        return partition(labels)


class LeaveOneOut(Design):
    """Hold out one site at a time, or one presence with an equal share of the background."""

    kind = "random"
    imitates = "more sites among those sampled"

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """A fold for each site or presence."""
        if not sites.background:
            return partition(np.arange(len(sites)))
        order = settled_order(sites)
        present = sites.response[order] > 0
        turns = np.empty(len(sites), dtype=np.intp)
        turns[order] = np.where(present, np.cumsum(present), np.cumsum(~present)) - 1
        return partition(turns % present.sum())


class Borrowed(Design):
    """Any scikit-learn splitter as a design. One of groups gets the sites' outermost group."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter
        self.kind = "random" if type(splitter).__name__ in _RANDOM_SPLITTERS else "transfer"

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """The splitter's own folds."""
        if len(getattr(self.splitter, "test_fold", sites)) != len(sites):
            raise InputError(
                f"It lists {len(self.splitter.test_fold):,} rows, but {len(sites):,} are used. "
                "Put the folds in a column, and give the design group:COLUMN."
            )
        grouped = sites.groups is not None and "Group" in type(self.splitter).__name__
        groups = sites.groups.iloc[:, 0].cat.codes if grouped and sites.groups is not None else None
        everything = np.arange(len(sites))
        try:
            splits = list(self.splitter.split(sites.predictors, sites.response, groups))
        except ValueError as error:
            raise InputError(str(error)) from error
        return [
            Fold(str(number), np.asarray(test), np.setdiff1d(everything, train))
            for number, (train, test) in enumerate(splits, 1)
        ]
