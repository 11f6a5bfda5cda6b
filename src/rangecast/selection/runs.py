"""Making many runs of a model, measuring each, and counting their votes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.errors import InputError
from rangecast.folds.base import Fold
from rangecast.metrics.confusion import confusion_measures, share
from rangecast.models.base import Training
from rangecast.models.garp import GARP, tally
from rangecast.models.predictors import Predictors
from rangecast.parallel import derive_seed
from rangecast.selection.members import fit_member

HoldOut = Callable[[int], Fold]
"""Gives, for the number of a run, the rows that test it and those kept out of its training."""


@dataclass(frozen=True)
class Run:
    """A fitted model, or why there is none, and how it did on its test rows."""

    model: Any
    fold: str
    failure: str = ""
    test: Floats = field(default_factory=lambda: np.zeros(4))
    """The test rows' a, b, c and d."""


def make_run(
    template: Any,
    predictors: Predictors,
    training: Training,
    test: Training,
    fold: str,
    seed: int,
    number: int,
) -> Run:
    """Fit and test one run. Bad settings stop the first run; any other failure is recorded."""
    if not len(training.y) or np.ptp(training.y) == 0:
        return Run(None, fold, "its training rows hold one class")
    try:
        model = fit_member(template, predictors, training, derive_seed(seed, "run", number))
        if not len(test.y):
            return Run(model, fold)
        cells = 2 * (model.predict_encoded(test.X) <= 0.5) + (test.y == 0)
        # Presences are counted, since the tests of significance rest on their number.
        counts = np.bincount(cells, np.where(test.y > 0, 1, test.weights), minlength=4)
        return Run(model, fold, test=np.asarray(counts, dtype=np.float64))
    except Exception as error:
        if number == 1 and isinstance(error, InputError):
            raise
        return Run(None, fold, f"{type(error).__name__}: {str(error).strip()[:300]}")


def random_share(rows: Training, test_share: float, seed: int) -> HoldOut:
    """Hold out a fresh random share of the presences, and of real absences, in each run."""
    labels = (1,) if rows.background else (1, 0)
    classes = [np.flatnonzero(rows.y == label) for label in labels if test_share]

    def hold_out(number: int) -> Fold:
        held: list[Indices] = [np.arange(0)]
        for members in classes:
            rng = np.random.default_rng(derive_seed(seed, "test", number, len(held)))
            count = min(max(1, round(test_share * len(members))), len(members) - 1)
            held.append(rng.choice(members, count, replace=False))
        test = np.concatenate(held)
        return Fold("", test, test)

    return hold_out


def measure_runs(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run, with its intrinsic measures and those of its test rows.

    The plain columns count undecided rows as absent. Those ending in `_decided` leave them out,
    as the paper does. Both classes weigh the same in a measure, as they do in GARP's sample, or
    else kappa and the correct rate would follow the number of background points.
    """
    blank = np.full((2, 3), np.nan)
    matrices = np.array([blank if run.model is None else run.model.confusion_ for run in runs])
    (a, c_decided, c_undecided), (b, d_decided, d_undecided) = matrices.transpose(1, 2, 0)
    c, d = c_decided + c_undecided, d_decided + d_undecided
    weight = share(a + c, b + d)
    decided = {"c": c_decided, "d": d_decided}
    decided |= confusion_measures(a, b * weight, c_decided, d_decided * weight)
    test = np.array([run.test for run in runs]).T
    return pd.DataFrame(
        {
            "run": np.arange(1, len(runs) + 1),
            **confusion_measures(a, b * weight, c, d * weight),
            **{"a": a, "b": b, "c": c, "d": d},
            **{f"{name}_decided": values for name, values in decided.items()},
            "fold": [run.fold for run in runs],
            "test_records": test[0] + test[2],
            "test_inside": test[0],
            "test_omission": share(test[2], test[0] + test[2]),
            "test_commission": share(test[1], test[1] + test[3]),
            "note": [run.failure for run in runs],
        }
    )


def count_votes(
    models: Sequence[Any], X: Any, weights: Floats, chosen: Mask
) -> tuple[Array, Array, Floats, Floats]:
    """Each row's votes from all and from the chosen models, and each model's weight of rows
    predicted present and left undecided."""
    if isinstance(models[0], GARP):
        return tally(models, X, weights, chosen)
    encoded = models[0].predictors_.encode(X, "the runs")
    votes = np.zeros((2, len(encoded)), dtype=np.int32)
    areas = np.zeros(len(models))
    for position, model in enumerate(models):
        present = model.predict_encoded(encoded) > 0.5
        votes[: 1 + int(chosen[position])] += present
        areas[position] = weights[present].sum()
    return votes[0], votes[1], areas, np.zeros(len(models))
