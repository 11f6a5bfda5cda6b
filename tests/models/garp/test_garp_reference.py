"""Single models of Bradypus, on the split on which openModeller was measured."""

import numpy as np
import pandas as pd
import pytest
import rasterio

from rangecast.models.garp import GARP, tally


@pytest.fixture(scope="module")
def bradypus(shared):
    records = pd.read_csv(shared / "reference" / "bradypus_split.csv")
    grids = []
    for path in sorted((shared / "data" / "bradypus" / "layers").glob("bio[0-9]*.tif")):
        with rasterio.open(path) as layer:
            grids.append(layer.read(1, masked=True).astype(float).filled(np.nan))
            rows, columns = rasterio.transform.rowcol(layer.transform, records.lon, records.lat)
    stack = np.dstack(grids)
    values, train = stack[rows, columns], records["set"] == "train"
    return values[train], values[~train], stack[np.isfinite(stack).all(axis=2)]


def share_present(models, X):
    return tally(models, X, np.full(len(X), 1 / len(X)), np.zeros(len(models), bool))[2]


def test_a_thousand_models_are_no_worse_than_openmodellers(bradypus):
    train, test, cells = bradypus
    assert (len(train), len(test), len(cells)) == (58, 58, 9775)
    X, y = np.vstack([train, cells]), np.repeat([1, 0], [len(train), len(cells)])
    models = [GARP(random_state=seed).fit(X, y, background=True) for seed in range(1000)]
    omission, area = 1 - share_present(models, test), share_present(models, cells)
    assert omission.mean() <= 0.09
    assert area.mean() <= 0.35
    assert np.corrcoef(omission, area)[0, 1] < -0.7
    assert np.mean([model.confusion_[0, 1:].sum() <= 0.05 * 1250 for model in models]) > 0.3
