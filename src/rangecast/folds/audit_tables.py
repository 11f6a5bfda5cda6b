"""What each fold holds, and how much of the predictors its training sites cover."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Indices, Mask
from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.folds.base import Fold
from rangecast.folds.spaces import sample_of

TARGET = "(target)"
_MOST_COUNTED, _MOST_COVERED = 1_000, 50
_COUNTS = ("design", "repeat", "fold", "folds_total", "test", "train", "withheld")
_COVERAGE = ("design", "fold", "predictor", "covered", "outside", "low", "high", "lacking")


class Division(Protocol):
    """One draw of a design."""

    @property
    def kind(self) -> str: ...
    @property
    def folds(self) -> Sequence[Fold]: ...


def count_table(sites: Sites, draws: Mapping[str, Sequence[Division]]) -> pd.DataFrame:
    """The sites of each class that each fold tests and trains on.

    `withheld` are those that do neither, such as the sites in a buffer.
    """
    records, response, rows = sites.sources != "test", sites.response, []
    n_records, total = int(records.sum()), response[records].sum()
    for design, drawn in draws.items():
        for repeat, draw in enumerate(drawn, 1):
            for fold in some_folds(draw.folds, _MOST_COUNTED):
                out = fold.withheld
                idle = len(out) - records[fold.test].sum()
                sizes = len(fold.test), n_records - len(out), max(idle, 0)
                sums = response[fold.test].sum(), total - response[out].sum()
                rows.append((design, repeat, fold.name, len(draw.folds), *sizes, *sums))
    table = pd.DataFrame(rows, columns=[*_COUNTS, "test_sum", "train_sum"])
    for part in ("test", "train"):
        amount = table.pop(f"{part}_sum")
        if sites.family == "binomial":
            table[f"{part}_presences"] = present = amount.astype(int)
            table[f"{part}_{zeros_name(sites)}"] = table[part] - present
        else:
            table[f"{part}_mean"] = amount / table[part].where(table[part] > 0)
    return table


def zeros_name(sites: Sites) -> str:
    """What the zeros of a binomial response are."""
    return "background" if sites.background else "absences"


def coverage_table(
    sites: Sites, draws: Mapping[str, Sequence[Division]], target: Sites | None
) -> pd.DataFrame:
    """For each fold and predictor, the share of the records' range or categories that trains the
    fold, and the share of its test sites outside that. The target meets all the records."""
    records = sites.sources != "test"
    predictors = {name: _Predictor(column, records) for name, column in sites.predictors.items()}
    rows = []
    for design, drawn in draws.items():
        for fold in some_folds(drawn[0].folds, _MOST_COVERED):
            if len(train := fold.train(int(records.sum()))):
                for name, predictor in predictors.items():
                    cover = predictor.cover(train, predictor.values[fold.test])
                    rows.append((design, fold.name, name, *cover))
    for name, column in () if target is None else target.predictors.items():
        cover = predictors[name].cover(np.flatnonzero(records), predictors[name].coded(column))
        rows.append((TARGET, "", name, *cover))
    return pd.DataFrame(rows, columns=_COVERAGE)


class _Predictor:
    """A predictor's numbers, or the codes of its categories."""

    def __init__(self, column: pd.Series, records: Mask) -> None:
        self.names = pd.Index([])
        self.categorical = column.dtype == "category"
        self.values = self.coded(column)
        own = self.values[records]
        self.extent = len(np.unique(own)) if self.categorical else np.ptp(own)

    def coded(self, column: pd.Series) -> Floats:
        if not self.categorical:
            return np.asarray(column, dtype=np.float64)
        names = column.cat.categories.astype(str)
        self.names = self.names.append(names.difference(self.names, sort=False))
        return np.asarray(self.names.get_indexer(names)[column.cat.codes])

    def cover(self, train: Indices, tested: Floats) -> tuple[Any, ...]:
        trained = self.values[train]
        if self.categorical:
            seen = np.bincount(trained, minlength=len(self.names)) > 0
            codes = tested.astype(np.intp)
            unseen = codes[~seen[codes]]
            lacking = listed(self.names[np.unique(unseen)])
            return seen.sum() / self.extent, len(unseen) / len(tested), np.nan, np.nan, lacking
        low, high = trained.min(), trained.max()
        covered = (high - low) / self.extent if self.extent else 1.0
        return covered, np.mean((tested < low) | (tested > high)), low, high, ""


def some_folds(folds: Sequence[Fold], most: int) -> Iterator[Fold]:
    """At most so many folds, in order, and the same each time."""
    return (folds[number] for number in np.sort(sample_of(np.arange(len(folds)), most)))
