"""Faults that users of other packages have met, tried on every model by name."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import rangecast as rc
from rangecast.metrics import auc
from rangecast.models.predictors import UNSEEN
from rangecast.selection.names import MODELS

QUICK = {"rf": "rf:50", "best-subsets": "best-subsets,runs=10,soft=0.5,keep=3"}
pytestmark = pytest.mark.parametrize("name", MODELS)


def fitted(name, table, predictors, **asked):
    sites = rc.read_sites(table, response="seen", predictors=predictors, group="basin", **asked)
    return rc.fit(sites, QUICK.get(name, name)).model


def test_a_predictor_that_varies_in_one_band_only(name, survey):
    survey["flood"] = np.where(survey["lat"] > 47.5, survey["rain"], 0)
    survey["dam"] = (survey["lat"] > 47.5) * 1
    sites = rc.read_sites(survey, response="seen", predictors="temp,flood,dam", group="basin")
    result = rc.assess(sites, QUICK.get(name, name), "bands:3", repeats=1)
    assert result.scores["folds_scored"][0] == 3
    assert result.notes["note"].str.contains("flood is constant").any()
    assert result.notes["note"].str.contains("dam is constant").any()


@pytest.mark.parametrize("values", [[0.3], [0.3, 0.1 + 0.2]], ids=["exactly", "but for rounding"])
def test_a_constant_predictor_has_no_effect(name, values, survey):
    if name == "rf" and len(values) > 1:
        pytest.skip("a forest takes its training values exactly as they are")
    survey["flood"] = np.where(survey["seen"], values[0], values[-1])
    model = fitted(name, survey, "temp,flood")
    assert any("flood is constant" in note for note in model.estimator.notes_)
    assert (model.predict(survey.assign(flood=5.0)) == model.predict(survey)).all()


def test_a_predictor_with_two_values(name, survey):
    survey["dam"] = np.where(np.arange(len(survey)) % 10, survey["seen"], 1 - survey["seen"])
    predicted = fitted(name, survey, "dam,rain").predict(survey)
    assert predicted[survey["dam"] == 1].mean() > predicted[survey["dam"] == 0].mean()


def test_five_separable_presences(name, survey):
    survey["seen"] = (survey["temp"].rank() > 235) * 1
    predicted = fitted(name, survey, "temp,rain").predict(survey)
    assert np.isfinite(predicted).all()
    assert auc(survey["seen"], predicted) > 0.75


def test_one_predictor_and_a_row_with_a_gap(name, survey):
    model = fitted(name, survey, "temp")
    predicted = model.predict(pd.DataFrame({"temp": [8.0, None, 14.0]}))
    assert len(predicted) == 3
    assert np.isnan(predicted[1])
    assert 0 <= predicted[0] < predicted[2] <= 1


def test_columns_are_matched_by_name_also_after_saving(name, survey, tmp_path):
    model = fitted(name, survey, "temp,rain,year", categorical="year")
    assert model.estimator.count_parameters() > 1
    loaded = rc.load(model.save(tmp_path / "model.rangecast"))
    assert (loaded.predict(survey[["year", "rain", "temp"]]) == model.predict(survey)).all()
    with pytest.raises(rc.InputError, match="needs the predictors temp, year"):
        loaded.predict(survey[["rain"]])
    new = rc.predict_table(loaded, survey.head(3).assign(year=[1999, 2001.0, 3000]))
    assert new["prediction"].between(0, 1).all()
    assert list(new["prediction_note"]) == ["new category of year", "", "new category of year"]


def test_categories_and_weights_are_used(name, survey):
    # Weighted, loam is the habitat and the classes on other soils are rare; unweighted, it is not.
    survey["seen"] = np.arange(len(survey)) % 2
    survey["trust"] = np.where(survey["seen"] == (survey["soil"] == "loam"), 1, 1e-3)
    predicted = fitted(name, survey, "soil,rain", weights="trust").predict(survey)
    assert auc(survey["soil"] == "loam", predicted) > 0.9


def test_a_row_of_no_weight_has_no_say(name, survey):
    survey["trust"] = np.arange(len(survey)) % 2
    ignored = survey["trust"] == 0
    other = survey.assign(seen=survey["seen"] ^ ignored, temp=survey["temp"] + 30 * ignored)
    X = survey[["temp", "rain"]]
    first, second = (
        clone(fitted(name, survey, "temp,rain").estimator)
        .fit(table[["temp", "rain"]], table["seen"], table["trust"])
        .predict_proba(X)
        for table in (survey, other)
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_a_cell_gets_the_same_bits_in_any_window_thread_or_process(name, survey):
    survey["seen"] |= (survey["soil"] == "loam") & (survey["rain"] > 700)
    model = fitted(name, survey, "temp,soil,rain").estimator
    rng = np.random.default_rng(0)
    n = 20_000
    X = np.array([rng.normal(12, 5, n), rng.integers(UNSEEN, 3, n), rng.uniform(400, 1100, n)]).T
    before = X.copy()
    expected = model.predict_encoded(X)
    assert (before == X).all()
    assert np.ptp(expected) > 0.1
    assert (model.predict_encoded(before) == expected).all()
    ends = [0, 1, 3, 10, 43, 1300, 5555, n]
    windows = [np.asfortranarray(X[start:end]) for start, end in pairwise(ends)]
    for window in windows:
        window.flags.writeable = False
    with ThreadPoolExecutor(2) as pool:
        parts = pool.map(pickle.loads(pickle.dumps(model)).predict_encoded, windows)
    assert (np.concatenate(list(parts)) == expected).all()


def test_a_window_takes_little_more_memory_than_its_cells(name, survey):
    model = fitted(name, survey, "temp,basin,rain", categorical="basin").estimator
    X = model.predictors_.encode(survey[["temp", "basin", "rain"]], name)
    X = np.asfortranarray(np.tile(X, (400, 1)))
    model.predict_encoded(X[:9].copy("F"))
    tracemalloc.start()
    model.predict_encoded(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * X.nbytes


def test_background_is_weighted_down_unasked(name):
    rng = np.random.default_rng(0)
    background = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"]).assign(
        g=np.arange(3000) % 5
    )
    presences = pd.DataFrame(rng.normal(1, 0.5, (40, 2)), columns=["a", "b"]).assign(
        g=np.arange(40) % 5
    )
    sites = rc.read_sites(presences, predictors="a,b", background=background, group="g")
    model = rc.fit(sites, QUICK.get(name, name)).model
    # Unweighted, a presence would score about 0.06 on average.
    assert model.predict(presences).mean() - model.predict(background).mean() > 0.2
