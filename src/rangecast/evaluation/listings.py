"""Site-by-site tables: the fold of each site, and its held-out predictions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from rangecast.arrays import Indices
from rangecast.data.sites import Sites
from rangecast.evaluation.plan import Draw, Trial

_ROWS_AT_ONCE = 200_000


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
    """Tables of a few trials each, so that a hundred repeats can be written without holding all."""
    step = max(1, _ROWS_AT_ONCE // len(sites))
    for start in range(0, len(trials), step):
        some = trials[start : start + step]
        parts = [(n, trial, f) for n, trial in enumerate(some) for f in trial.predicted]
        folds = [trial.draw.folds[number] for _, trial, number in parts]
        test = np.concatenate([np.arange(0), *(fold.test for fold in folds)])
        part = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        which = np.array([n for n, _, _ in parts], dtype=np.intp)[part]
        order = np.argsort(which * len(sites) + test, kind="stable")
        test, part, which = test[order], part[order], which[order]
        predicted = np.concatenate([np.empty(0), *(trial.predicted[f] for _, trial, f in parts)])
        yield pd.DataFrame(
            {
                "row": _rows(sites, test),
                "site": test + 1,
                "model": _labels(which, [trial.model for trial in some]),
                "design": _labels(which, [trial.draw.design for trial in some]),
                "repeat": np.array([trial.repeat for trial in some])[which],
                "fold": _labels(part, [fold.name for fold in folds]),
                "observed": sites.response[test],
                "prediction": predicted[order],
            }
        )


def _rows(sites: Sites, which: Indices) -> pd.arrays.IntegerArray:
    rows = sites.rows[which].astype(np.int64)
    return pd.arrays.IntegerArray(rows, mask=rows == 0)


def _labels(codes: Indices, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical(pd.Index(names, dtype="str")).take(codes)
