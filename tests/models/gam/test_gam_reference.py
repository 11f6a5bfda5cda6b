import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rangecast.models import GAM, GAMRegressor


def test_agrees_with_mgcv_on_the_swiss_trees(shared, swiss):
    fit = json.loads((shared / "reference" / "gam.json").read_text())["cr"]
    fitted = pd.read_csv(shared / "reference" / "fitted.csv")
    X = swiss[list(fit["edf"])]
    model = GAM().fit(X, swiss["presence"])
    predicted = model.predict_proba(X)[:, 1]
    np.testing.assert_allclose(predicted[fitted["row"] - 1], fitted["gam_cr"], atol=0.001)
    assert model.edf_ == pytest.approx(fit["edf"], abs=0.02)
    deviance = -2 * np.log(np.where(swiss["presence"], predicted, 1 - predicted)).sum()
    assert deviance == pytest.approx(fit["deviance"], abs=0.05)
    for name, term in zip(X, model.terms_, strict=True):
        (axis,) = term.axes
        knots = (axis.knots * axis.spread + axis.centre - X[name].mean()) / X[name].std()
        np.testing.assert_allclose(knots, fit["knots"][name], atol=1e-8)


@pytest.mark.parametrize("case", pd.read_csv(Path(__file__).with_name("mgcv.csv")).columns[7:])
def test_agrees_with_mgcv_within_and_beyond_the_training_range(case):
    table = pd.read_csv(Path(__file__).with_name("mgcv.csv"))
    family, _, variant = case.partition("_")
    X = table[["a", "b", "soil"] if variant == "category" else ["a", "b"]]
    y = table[{"binomial": "seen", "poisson": "count", "gaussian": "amount"}[family]]
    model = GAM() if family == "binomial" else GAMRegressor(family=family)
    model.set_params(knots={"b": 5}, interactions="all" if variant == "interaction" else None)
    model.fit(X[:-5], y[:-5], table["w"][:-5] if variant == "weights" else None)
    predicted = model.predict_proba(X)[:, 1] if family == "binomial" else model.predict(X)
    np.testing.assert_allclose(predicted, table[case], atol=0.01)
    assert model.converged_
    assert not model.notes_
