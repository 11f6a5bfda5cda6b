import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.metrics import auc, r2
from rangecast.models import BRT, BRTRegressor
from rangecast.models.boosted_trees import BoostedTrees
from rangecast.selection.names import make_model


def truth(X):
    return 1 - X[:, 0] ** 2 + X[:, 1]


@pytest.mark.parametrize("model", [BRT(20), BRTRegressor(20), BRTRegressor(20, family="poisson")])
def test_scikit_learns_contract(model):
    check_estimator(model)


@given(st.integers(0, 10_000), st.integers(2, 40), st.sampled_from([2, 4, 12]))
def test_the_arrays_predict_what_lightgbm_does(seed, leaves, n_categories):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(600, 2)).round(1), rng.integers(0, n_categories, 600)])
    y = truth(X) + X[:, 2] % 3 + rng.normal(size=600)
    settings = {"num_leaves": leaves, "min_data_in_leaf": 2, "min_data_per_group": 2}
    booster = lightgbm.train(
        settings | {"verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(X, y, categorical_feature=[2]),
        5,
    )
    trees = BoostedTrees.of(booster.dump_model(), 0.0, [None, None, np.full(n_categories, True)])
    assert trees.in_bounds([0, 0, n_categories])
    # LightGBM reads its own thresholds beside zero, of 1e-35, as zero.
    edges = np.where(np.abs(trees.threshold) < 1e-30, 0, trees.threshold)
    new = np.column_stack([rng.choice(edges, (600, 2)), X[:, 2]])
    for rows in (X, new):
        np.testing.assert_allclose(trees.score(rows), booster.predict(rows), atol=1e-12)


def test_probabilities_are_near_the_truth_and_nothing_is_printed(capfd):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 4000, 4))
    model = BRT(random_state=0).fit(X, rng.random(4000) < expit(truth(X)))
    assert np.abs(model.predict_proba(new)[:, 1] - expit(truth(new))).mean() < 0.05
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_amounts_of_any_size(unit):
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-2, 2, (2, 1000, 3))
    model = BRTRegressor(random_state=0).fit(X, unit * (1e9 + truth(X) + rng.normal(0, 0.3, 1000)))
    assert r2(truth(new), model.predict(new) / unit - 1e9) > 0.95


def test_counts():
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-2, 2, (2, 2000, 3))
    model = BRTRegressor(family="poisson", random_state=0).fit(X, rng.poisson(np.exp(truth(X))))
    assert r2(np.exp(truth(new)), model.predict(new)) > 0.93
    assert not BRTRegressor(family="poisson").fit(X, np.zeros(2000)).predict(new).any()


@pytest.mark.parametrize("n_background", [50, 10_000])
def test_five_presences_against_background(n_background):
    rng = np.random.default_rng(0)
    presences, background = rng.normal(1.5, 0.4, (205, 3)), rng.normal(size=(n_background, 3))
    X = np.vstack([presences[:5], background])
    model = BRT(random_state=0).fit(X, np.arange(len(X)) < 5, background=True)
    predicted = model.predict_proba(np.vstack([presences[5:], rng.normal(size=(500, 3))]))[:, 1]
    assert auc(np.arange(700) < 200, predicted) > 0.9
    assert np.median(predicted[:200]) > 0.5 > np.median(predicted[200:])


def test_sampling_the_background_keeps_the_classes_balanced():
    rng = np.random.default_rng(0)
    y = np.arange(30_000) < 1500
    X = rng.normal(size=(30_000, 1)) + y[:, None]
    model = BRT(random_state=0).fit(X, y, background=True)
    # The log ratio of the two normal densities is x - 1/2.
    new = np.linspace(-1, 2, 30)
    assert np.abs(model.predict_proba(new[:, None])[:, 1] - expit(new - 0.5)).mean() < 0.04


def test_a_category_without_rows_lies_between_the_others():
    soil = np.repeat(["clay", "loam", "sand", "peat"], [300, 100, 100, 50])
    y = (soil == "clay") * 10.0
    model = BRTRegressor(random_state=0).fit(pd.DataFrame({"soil": soil}), y, soil != "peat")
    clay, loam, peat, new = model.predict(pd.DataFrame({"soil": ["clay", "loam", "peat", "?"]}))
    assert (clay, loam) == pytest.approx((10, 0), abs=0.5)
    assert peat == new == pytest.approx(6, abs=0.5)


def test_the_seed_alone_fixes_the_fit(survey):
    X, y = survey[["temp", "rain", "soil"]], survey["seen"]
    first, backwards, other = (
        BRT(30, random_state=seed).fit(X[::step], y[::step]).predict_proba(X)
        for seed, step in ((1, 1), (1, -1), (2, 1))
    )
    assert (first == backwards).all()
    assert (first != other).any()


def test_complexity_one_has_no_interactions():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y, corners = X[:, 0] * X[:, 1] + X[:, 0], [[1, 1], [-1, -1], [1, -1], [-1, 1]]
    additive, deep = (
        BRTRegressor(tree_complexity=splits, random_state=0).fit(X, y).predict(corners)
        @ [1, 1, -1, -1]
        for splits in (1, 5)
    )
    assert additive == pytest.approx(0, abs=1e-9)
    assert deep > 2


def test_the_best_threshold_finds_a_step_at_once():
    X = np.arange(100.0)[:, None]
    stump = {"learning_rate": 1, "tree_complexity": 1, "bag_fraction": 1, "random_state": 0}
    best, drawn = (
        BRTRegressor(1, random_splits=random, **stump).fit(X, X[:, 0] > 70).trees_.threshold
        for random in (False, True)
    )
    assert best == pytest.approx([70.5])
    assert drawn != pytest.approx(best)


def test_lightgbm_is_not_imported_before_a_fit():
    code = "import sys, rangecast.selection.names; sys.exit('lightgbm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_fit_without_a_split_says_so(survey):
    model = BRT(min_samples_leaf=500).fit(survey[["temp"]], survey["seen"])
    assert model.predict_proba(survey[["temp"]])[:, 1] == pytest.approx(survey["seen"].mean())
    assert "no tree found a split" in model.notes_[0]


def test_short_names_of_settings():
    model = make_model("brt:50,rate=0.1,complexity=2,bag=0.75,leaf=3", "binomial", False, {})
    same = BRT(50, learning_rate=0.1, tree_complexity=2, bag_fraction=0.75, min_samples_leaf=3)
    assert model.get_params() == same.get_params()


@pytest.mark.parametrize(
    "name",
    ["n_estimators", "learning_rate", "tree_complexity", "bag_fraction", "min_samples_leaf"],
)
def test_bad_settings_are_refused(name, survey):
    with pytest.raises(InputError, match=f"{name} is 0"):
        BRT(**{name: 0}).fit(survey[["temp"]], survey["seen"])


@pytest.mark.parametrize("part", ["source", "target", "predictor", "lookup"])
@pytest.mark.parametrize("value", [-2, 10**6])
def test_a_state_out_of_bounds_is_refused(part, value, survey):
    model = BRT(10, random_state=0).fit(survey[["temp", "soil"]], survey["seen"])
    model.check_state()
    damaged = getattr(model.trees_, part).copy()
    damaged[-1] = value
    model.trees_ = replace(model.trees_, **{part: damaged})
    with pytest.raises(ValueError, match="do not match"):
        model.check_state()
