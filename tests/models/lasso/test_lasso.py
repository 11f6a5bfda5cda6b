from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.models import Lasso, LassoRegressor
from rangecast.models.lasso.quadratic import minimise_quadratic


def sample(n=400, width=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.gamma(4, 0.5, (n, width))
    return rng, X * 10 + 100, X[:, 0] - 1.5 - 0.6 * (X[:, 1] - 2) ** 2


def orthogonal_terms(X):
    blocks = [np.linalg.qr(np.vander(x - x.mean(), 3, increasing=True))[0][:, 1:] for x in X.T]
    return np.hstack(blocks) * np.sqrt(len(X))


@pytest.mark.parametrize("penalty", [0.1, 0.02, 0.001])
def test_agrees_with_scikit_learn(penalty):
    rng, X, eta = sample()
    terms, amounts = orthogonal_terms(X), eta + rng.normal(size=len(X))
    peer = linear_model.Lasso(penalty, tol=1e-12).fit(terms, amounts)
    model = LassoRegressor(penalty).fit(X, amounts)
    np.testing.assert_allclose(model.predict(X), peer.predict(terms), atol=1e-7)
    assert model.n_coefficients_ == np.count_nonzero(peer.coef_)

    y = rng.random(len(X)) < expit(eta)
    peer = linear_model.LogisticRegression(
        C=1 / (penalty * len(X)),
        l1_ratio=1,
        solver="saga",
        tol=1e-10,
        max_iter=10**5,
        random_state=0,
    )
    expected = peer.fit(terms, y).predict_proba(terms)
    np.testing.assert_allclose(Lasso(penalty).fit(X, y).predict_proba(X), expected, atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.02, 1e-4]), st.sampled_from([12, 300]))
def test_poisson_fit_is_optimal(seed, penalty, n):
    rng, X, eta = sample(n, seed=seed)
    y, terms = rng.poisson(np.exp(eta + 1)), orthogonal_terms(X)
    expected = LassoRegressor(penalty, family="poisson").fit(X, y).predict(X)
    pull = terms.T @ (y - expected) / n
    coefficients = np.linalg.lstsq(terms, np.log(expected), rcond=None)[0]
    used = np.abs(coefficients) > 1e-6
    assert expected.mean() == pytest.approx(y.mean())
    assert np.abs(pull).max() <= penalty * 1.001
    np.testing.assert_allclose(pull[used], penalty * np.sign(coefficients[used]), rtol=1e-3)


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(2, 30))
def test_quadratic_minimum_even_with_more_columns_than_rows(seed, n, width):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(n, width)).cumsum(axis=1), rng.normal(size=n)
    penalties, start = (
        rng.uniform(0.05, 1, width),
        rng.normal(size=width) * rng.integers(0, 2, width),
    )
    point = minimise_quadratic(A.T @ A, A.T @ (A @ start - b), penalties, start)
    pull = A.T @ (b - A @ point)
    assert (np.abs(pull) <= penalties + 1e-5).all()
    np.testing.assert_allclose(
        pull[point != 0], (penalties * np.sign(point))[point != 0], atol=1e-5
    )


def test_the_chosen_penalty_predicts_new_rows_nearly_as_well_as_the_best():
    rng, X, eta = sample(5300, 15)
    y = rng.random(len(X)) < expit(eta)

    def loss(penalty):
        return log_loss(y[300:], Lasso(penalty).fit(X[:300], y[:300]).predict_proba(X[300:]))

    fixed = [loss(penalty) for penalty in np.logspace(-0.5, -4, 15)]
    assert loss(None) < min(fixed) + 0.01 < min(fixed[0], fixed[-1]) - 0.02


def test_noise_is_noted_and_still_ranks_sites():
    noted = 0
    for seed in range(10):
        rng, X, _ = sample(200, seed=seed)
        model = Lasso().fit(X, rng.random(200) < 0.5)
        assert model.n_coefficients_ > 0
        noted += any("better than a constant" in note for note in model.notes_)
    assert noted >= 3


def test_background_is_balanced_unless_told_otherwise():
    rng, X, eta = sample(2000)
    y = rng.random(len(X)) < expit(eta - 3)

    def class_mean(model):
        scores = model.predict_proba(X)[:, 1]
        return (scores[y].mean() + scores[~y].mean()) / 2

    assert class_mean(Lasso().fit(X, y, background=True)) == pytest.approx(0.5)
    assert class_mean(Lasso(balanced=True).fit(X, y)) == pytest.approx(0.5)
    assert class_mean(Lasso(balanced=False).fit(X, y, background=True)) < 0.25


@pytest.mark.parametrize("presences", [1, 2, 5])
def test_few_separable_presences(presences):
    _, X, _ = sample(50)
    y = np.arange(50) < presences
    X[y, 0] += 100
    model = Lasso().fit(X, y, background=True)
    scores = model.predict_proba(X)[:, 1]
    assert scores[y].min() > scores[~y].max()
    assert any("cross-validated" in note for note in model.notes_) == (presences == 1)


def test_summary_gives_the_prediction_and_an_unseen_category_is_average(survey):
    X = survey[["temp", "soil"]].assign(flat=0.1, flag=survey["rain"] > 700)
    y = (X["temp"] - 11) ** 2 + 5 * (X["soil"] == "clay") + 2 * X["flag"]
    model = LassoRegressor(1e-6).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-5)
    table = model.summary().set_index("term")
    assert table.loc["temp^2", "coefficient"] == pytest.approx(1)
    assert table.loc["temp", "coefficient"] == pytest.approx(2 * (table.loc["temp", "centre"] - 11))
    assert not {"flat", "flat^2", "flag^2"} & set(table.index)
    assert model.predict(X.assign(soil="peat")).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("value", [0.0, 3.3])
def test_a_constant_response(family, value):
    _, X, _ = sample(30)
    model = LassoRegressor(family=family).fit(X, np.full(30, value))
    np.testing.assert_allclose(model.predict(X), value, atol=1e-6)


@pytest.mark.parametrize("settings", [{"penalty": 0}, {"folds": 1}, {"balanced": "auto"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} is"):
        Lasso(**settings).fit([[0.0], [1.0]], [0, 1])


def test_too_many_categories_are_refused():
    X = pd.DataFrame({"id": [f"site {number}" for number in range(6000)]})
    with pytest.raises(InputError, match="6,000 terms"):
        Lasso().fit(X, np.arange(6000) % 2)


@pytest.mark.parametrize("field", ["centres", "linear", "quadratic", "effects"])
def test_a_damaged_state_is_refused(survey, field):
    model = Lasso().fit(survey[["temp", "soil"]], survey["seen"])
    model.check_state()
    model.curves_ = replace(model.curves_, **{field: getattr(model.curves_, field)[:1]})
    with pytest.raises(ValueError, match="do not match"):
        model.check_state()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [Lasso(), LassoRegressor(), LassoRegressor(family="poisson")])
def test_scikit_learn_contract(model):
    check_estimator(model)
