"""The forests as a user meets them, and their agreement with R and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.models.forest import RandomForest, RandomForestRegressor

SWISS = ["ddeg", "precyy", "swb", "sradyy", "slope", "topo"]
TROUT = ["meanJulyTemp", "prcp", "area", "slope_pcnt", "forest", "allonnet"]


def sites(n_rows=300, n_predictors=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_predictors))
    return X, (random.logistic(size=n_rows) < 2 * X[:, 0]).astype(int)


@pytest.mark.parametrize(
    "forest",
    [RandomForest(20), RandomForestRegressor(20), RandomForestRegressor(20, family="poisson")],
    ids=repr,
)
def test_scikit_learns_checks(forest):
    check_estimator(forest, on_skip=None)


def check_against_r(X, y, bands, reference):
    forest = RandomForest(random_state=0)
    out_of_bag = roc_auc_score(y, forest.fit(X, y).out_of_bag(X))
    assert out_of_bag == pytest.approx(reference["out_of_bag"], abs=0.01)
    scores = [
        roc_auc_score(y[test], forest.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1])
        for test in (bands == 1, bands == 2)
    ]
    assert np.mean(scores) == pytest.approx(reference["band2"], abs=0.01)


def test_swiss_trees_agree_with_random_forest_in_r(shared, swiss):
    table = pd.read_csv(shared / "reference" / "table1.csv", index_col=[0, 1])
    check_against_r(swiss[SWISS], swiss.presence, swiss.band2, table.loc["rf"].mean_fold_auc)


def test_brook_trout_agree_with_ranger(shared):
    trout = pd.read_csv(shared / "data" / "brook-trout" / "sites.csv.gz")
    table = pd.read_csv(shared / "reference" / "brook_trout_table.csv", index_col=[0, 1])
    bands = (trout.latitude.rank(method="min") - 1) * 2 // len(trout) + 1
    check_against_r(trout[TROUT], trout.pres, bands, table.loc["rf"].mean_fold_auc)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_regression_agrees_with_scikit_learn(family):
    X, _ = sites(3000, 6)
    random, mean = np.random.default_rng(1), np.exp(1 + np.sin(2 * X[:, 0]) + X[:, 1] / 2)
    y = random.poisson(mean) if family == "poisson" else random.normal(mean)
    peer = ensemble.RandomForestRegressor(200, max_features=2, min_samples_split=4, random_state=0)
    # scikit-learn's node size counts distinct rows, and six draws hold about four.
    ours, theirs = (
        forest.fit(X[:800], y[:800]).predict(X[800:])
        for forest in (RandomForestRegressor(family=family, random_state=0), peer)
    )
    assert r2_score(y[800:], ours) == pytest.approx(r2_score(y[800:], theirs), abs=0.02)
    assert r2_score(theirs, ours) > 0.98


def test_the_seed_alone_decides_the_result():
    X, y = sites(9000)
    X[:, 3] = X[:, 3].round()
    order = np.random.default_rng(0).permutation(len(y))

    def predicted(rows, **settings):
        return RandomForest(70, categorical=[3], **settings).fit(X[rows], y[rows]).predict_proba(X)

    first = predicted(slice(None), random_state=1)
    np.testing.assert_array_equal(first, predicted(order, random_state=1, n_jobs=2))
    assert not np.array_equal(first, predicted(order, random_state=2))


def test_a_weight_of_two_is_the_row_twice():
    X, y = sites()
    weights = np.arange(len(y)) % 3
    forest = RandomForest(30, balanced=True, random_state=0)
    weighted = forest.fit(X, y, weights).predict_proba(X)
    repeated = forest.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X)
    np.testing.assert_array_equal(weighted, repeated)


def test_equal_rows_with_conflicting_labels_give_their_share():
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    y = np.r_[np.arange(100) < 20, np.arange(100) < 70]
    forest = RandomForest(random_state=0).fit(X, y)
    np.testing.assert_allclose(forest.predict_proba([[0], [1]])[:, 1], [0.2, 0.7], atol=0.01)
    np.testing.assert_allclose(forest.out_of_bag(X), np.repeat([0.2, 0.7], 100), atol=0.02)


def test_constant_predictors_are_ignored():
    X, y = sites(n_predictors=1)
    padded = np.c_[np.ones((len(y), 15)), X]
    forest = RandomForest(50, random_state=0).fit(padded, y)
    assert forest.max_features_ == 1
    assert (forest.predict(np.c_[np.zeros((len(y), 15)), X]) == y).all()
    nothing = RandomForest(random_state=0).fit(padded[:, :2], y)
    assert nothing.predict_proba([[5, 5]])[0, 1] == pytest.approx(y.mean(), abs=0.005)


@pytest.mark.parametrize(
    "values",
    [(5e6, 5e6 + 1e-3), (1 + 2**-52, 1 + 2**-51), (-1e308, 1e308), (1e308, 1.7e308), (0, 5e-324)],
)
def test_close_and_extreme_values_are_told_apart(values):
    X, y = np.repeat(values, 20)[:, None], np.repeat([0, 1], 20)
    np.testing.assert_array_equal(
        RandomForest(9, random_state=0).fit(X, y).predict_proba(X).T[1], y
    )


def test_one_split_separates_categories_in_any_order_and_an_unseen_one_is_average():
    means = {"a": 10.0, "b": 0.0, "c": 10.0, "d": 0.0}
    X = pd.DataFrame({"depth": 1.0, "soil": list(means) * 50, "rock": list("xxxxyyyy") * 25})
    stumps = RandomForestRegressor(20, max_depth=1, max_features=2, random_state=0)
    np.testing.assert_allclose(stumps.fit(X, X.soil.map(means)).predict(X), X.soil.map(means))

    X = pd.DataFrame({"soil": list("abc") * 100})
    forest = RandomForestRegressor(400, random_state=0).fit(X, [0.0, 10.0, 5.0] * 100)
    assert forest.predict(pd.DataFrame({"soil": ["new"]}))[0] == pytest.approx(5, abs=0.5)


def test_categories_do_not_leak_into_out_of_bag_predictions():
    random = np.random.default_rng(0)
    X, y = random.integers(700, size=(2000, 1)), random.integers(2, size=2000)
    forest = RandomForest(100, categorical=[0], max_depth=2, random_state=0).fit(X, y)
    assert roc_auc_score(y, forest.predict_proba(X)[:, 1]) > 0.75
    assert roc_auc_score(y, forest.out_of_bag(X)) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("balanced", "background", "share"),
    [(None, False, 0.05), (None, True, 0.5), (True, False, 0.5), (False, True, 0.05)],
)
def test_background_is_down_sampled_by_default(balanced, background, share):
    X, y = np.zeros((400, 1)), np.arange(400) < 20
    forest = RandomForest(balanced=balanced, random_state=0).fit(X, y, background=background)
    assert forest.predict_proba(X[:1])[0, 1] == pytest.approx(share, abs=0.002)


def test_default_numbers_of_predictors():
    X, y = sites(30, 15)
    assert RandomForest(1).fit(X, y).max_features_ == 3
    assert RandomForestRegressor(1).fit(X, y).max_features_ == 5
    assert RandomForestRegressor(1).fit(X[:, :2], y).max_features_ == 1


def test_fitted_state_is_plain():
    def plain(value):
        if type(value) in (tuple, list):
            return all(map(plain, value))
        return np.asarray(value).dtype.kind in "biufU" and not isinstance(value, tuple)

    fitted = vars(RandomForest(2).fit(*sites()))
    assert [name for name in fitted if name.endswith("_") and not plain(fitted[name])] == [
        "predictors_"
    ]


def test_out_of_bag_refuses_other_rows():
    X, y = sites()
    forest = RandomForest(2).fit(X, y)
    for other in (X[::-1], X[:10]):
        with pytest.raises(InputError, match="300 training rows in their order"):
            forest.out_of_bag(other)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("n_estimators", 10**9),
        ("max_features", 5),
        ("max_features", "sqrt"),
        ("max_leaf_nodes", 1),
        ("max_depth", 0),
        ("min_samples_leaf", 0.5),
        ("min_samples_split", 1),
        ("balanced", "yes"),
        ("n_jobs", 1.5),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(InputError, match=f"{name} is {value!r}; it must be"):
        RandomForest(**{name: value}).fit(*sites())
