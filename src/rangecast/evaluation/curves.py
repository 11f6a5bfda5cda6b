"""The shape of a fitted model's response to each predictor."""

from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.evaluation.fitting import predict_response

_STEPS = 40
_SITES_AVERAGED = 100
_MOST_CATEGORIES = 12


def response_curves(fitted: Any, predictors: pd.DataFrame) -> pd.DataFrame:
    """Response curves and partial dependence, as in Figures 2 and 3 of Wenger & Olden (2012).

    Returns a row for each `predictor` and `value` (or `category`), with the prediction when the
    other predictors are `at_means` (categories at their commonest), and the `partial_dependence`:
    the mean prediction over a sample of real sites given that value.
    """
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(predictors))[:_SITES_AVERAGED]
    # The first row becomes the site at the means, so one prediction serves both curves.
    sample = predictors.iloc[np.append(chosen[:1], chosen)].reset_index(drop=True)
    grids = {}
    for name, column in predictors.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            counts = column.value_counts()
            commonest = counts.index[counts > 0][:_MOST_CATEGORIES]
            sample.loc[0, name], grids[name] = commonest[0], commonest.sort_values().array
        else:
            # The outermost sites would squeeze the part where the data are into a corner.
            low, high = np.quantile(column, [0.005, 0.995], method="nearest")
            sample.loc[0, name] = column.mean()
            grids[name] = np.unique(np.linspace(low, high, _STEPS))
    curves = []
    for name, grid in grids.items():
        sites = sample.iloc[np.tile(sample.index, len(grid))].copy()
        sites[name] = grid.repeat(len(sample))
        predicted = predict_response(fitted, sites).reshape(len(grid), -1)
        numeric = isinstance(grid, np.ndarray)
        curve = {
            "predictor": name,
            "value": grid if numeric else np.nan,
            "category": "" if numeric else list(grid),
            "at_means": predicted[:, 0],
            "partial_dependence": predicted[:, 1:].mean(axis=1),
        }
        curves.append(pd.DataFrame(curve))
    return pd.concat(curves, ignore_index=True)


def permuted_predictions(fitted: Any, predictors: pd.DataFrame, seed: int) -> Floats:
    """A row of predictions for each predictor, with its values shuffled among the sites."""
    order = np.random.default_rng(seed).permutation(len(predictors))
    rows = []
    for name in predictors:
        shuffled = predictors.copy(deep=False)
        shuffled[name] = predictors[name].array[order]
        rows.append(predict_response(fitted, shuffled))
    return np.array(rows)
