"""Designs that follow a column of the input: a region, a year, or folds made elsewhere."""

import numpy as np

from rangecast.arrays import Indices
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import (
    Design,
    Fold,
    deal_evenly,
    partition,
    require_enough,
    with_background_following,
)
from rangecast.folds.spaces import settled_order
from rangecast.settings import check_choice, check_number


class Groups(Design):
    """Hold out each value of a column in turn.

    Parameters
    ----------
    column : str
    n_splits : int, optional
        Deal whole groups into this many folds of about equal size, instead of one fold each.
    """

    imitates = "a group that was not sampled"

    def __init__(self, column: str = "group", n_splits: int | None = None) -> None:
        self.column = column
        self.n_splits = n_splits

    @property
    def columns(self) -> list[str]:
        """The column of groups."""
        return [self.column]

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """A fold for each group, or for each set of groups."""
        labels = sites.column(self.column, "the folds").categories()
        groups = _complete(with_background_following(labels.codes, sites), self.column)
        if self.n_splits is None:
            require_enough(2, len(labels.categories), f"values of {self.column}")
            return partition(groups, list(labels.categories))
        check_number("The number of folds", self.n_splits, 2, whole=True)
        require_enough(self.n_splits, len(labels.categories), f"values of {self.column}")
        counts = np.bincount(groups)
        sizes = np.bincount(groups, sites.response) if sites.background else counts
        order = np.lexsort((-counts, -sizes))
        return partition(deal_evenly(order, sizes, counts, self.n_splits)[groups])


class Forward(Design):
    """Test each period with a model trained on the earlier periods only.

    Parameters
    ----------
    column : str
        Years or other numbers, each of which is a period, or dates.
    period : {"year", "month", "day"}
        What dates are cut into.
    """

    imitates = "the next period"

    def __init__(self, column: str = "year", *, period: str = "year") -> None:
        self.column = column
        self.period = period

    @property
    def columns(self) -> list[str]:
        """The column of times."""
        return [self.column]

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """A fold for each period but the first."""
        check_choice("period", self.period, ("year", "month", "day"))
        periods = sites.column(self.column, "the time").periods(self.period)
        times = periods.codes.astype(np.intp)
        # Background without a time stands for every period, so each gets an equal share.
        timeless = np.flatnonzero((times < 0) & (sites.sources == "background"))
        if len(timeless):
            timeless = timeless[settled_order(sites.take(timeless))]
        times[timeless] = np.arange(len(timeless)) % max(1, len(periods.categories))
        times = _complete(times, self.column)
        if len(periods.categories) < 2:
            raise InputError(
                f"Training on the past needs two periods, but {self.column} has only "
                f"{periods.categories[0]}. For dates, add ,period=month or ,period=day."
            )
        order = np.argsort(times, kind="stable")
        starts = np.searchsorted(times[order], np.arange(len(periods.categories) + 1))
        return [
            Fold(str(name), order[start:stop], order[start:])
            for name, start, stop in zip(periods.categories, starts, starts[1:], strict=False)
        ][1:]


def _complete(labels: Indices, column: str) -> Indices:
    if (labels < 0).any():
        raise InputError(f"{column} has gaps, and every site needs a fold. Leave those rows out.")
    return np.asarray(labels, dtype=np.intp)
