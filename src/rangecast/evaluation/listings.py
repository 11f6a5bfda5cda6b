"""Site-by-site tables: the fold of each site, and its held-out predictions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from rangecast.arrays import Indices
from rangecast.data.sites import Sites
from rangecast.evaluation.plan import Draw, Trial


def site_folds(sites: Sites, draws: Mapping[str, Sequence[Draw]]) -> pd.DataFrame:
    """A row a site and a column a draw, with the fold in which the site is tested, if any."""
    everything = np.arange(len(sites))
    columns = {"row": _rows(sites, everything), "source": sites.sources, "site": everything + 1}
    if sites.coordinates is not None:
        columns["x"], columns["y"] = sites.coordinates.T
    columns["observed"] = sites.response
    for design, drawn in draws.items():
        for repeat, draw in enumerate(drawn, 1):
            codes = np.full(len(sites), -1)
            for number, fold in enumerate(draw.folds):
                codes[fold.test] = number
            name = design if repeat == 1 else f"{design} repeat {repeat}"
            columns[name] = pd.Categorical.from_codes(codes, [fold.name for fold in draw.folds])
    return pd.DataFrame(columns)


def site_predictions(sites: Sites, trials: Sequence[Trial]) -> Iterator[pd.DataFrame]:
    """A table for each trial, so that a hundred repeats can be written without holding them all."""
    for trial in trials:
        folds = [trial.draw.folds[number] for number in trial.predicted]
        test = np.concatenate([np.arange(0), *(fold.test for fold in folds)])
        order = np.argsort(test, kind="stable")
        numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        first = np.zeros(len(test), dtype=np.intp)
        yield pd.DataFrame(
            {
                "row": _rows(sites, test[order]),
                "site": test[order] + 1,
                "model": _labels(first, [trial.model]),
                "design": _labels(first, [trial.draw.design]),
                "repeat": trial.repeat,
                "fold": _labels(numbers[order], [fold.name for fold in folds]),
                "observed": sites.response[test[order]],
                "prediction": np.concatenate([np.empty(0), *trial.predicted.values()])[order],
            }
        )


def _rows(sites: Sites, which: Indices) -> pd.arrays.IntegerArray:
    rows = sites.rows[which].astype(np.int64)
    return pd.arrays.IntegerArray(rows, mask=rows == 0)


def _labels(codes: Indices, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"))
