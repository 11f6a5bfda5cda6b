"""The four estimators: scikit-learn's contract, weights, categories, shapes and awkward data."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor

MIXED = [
    (GLMM(), "present"),
    (GLMM(link="cloglog"), "present"),
    (GLMMRegressor(family="poisson"), "tally"),
    (GLMMRegressor(reml=True), "amount"),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [GLM(), GLMM(), GLMRegressor(), GLMMRegressor(), GLM("linear"), GLMRegressor(family="poisson")],
    ids=repr,
)
def test_scikit_learn_contract(model):
    check_estimator(model)


@pytest.mark.parametrize(("model", "response"), MIXED)
def test_a_weight_is_a_repeated_row(sites, model, response):
    weights = np.random.default_rng(0).integers(4, size=600) * (sites.region > 0)
    repeated, names = sites.loc[sites.index.repeat(weights)], ["a", "b", "soil"]
    first = clone(model).fit(sites[names], sites[response], weights, groups=sites.region)
    second = clone(model).fit(repeated[names], repeated[response], groups=repeated.region)
    assert_allclose(first.summary(), second.summary(), rtol=1e-5)
    assert_allclose([first.bic_, *first.random_sd_], [second.bic_, *second.random_sd_], rtol=1e-6)


def test_small_weights_are_noted(sites):
    model = GLM("a").fit(sites, sites.present, np.full(600, 1 / 600))
    assert_allclose(model.coef_, GLM("a").fit(sites, sites.present).coef_)
    assert "add up to 1," in model.notes_[0]


@pytest.mark.parametrize(
    ("balanced", "background", "even"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_balance(sites, balanced, background, even):
    y = sites.a > 1
    model = GLM("1", balanced=balanced).fit(sites, y, background=background)
    assert expit(model.intercept_) == pytest.approx(0.5 if even else y.mean())


@pytest.mark.parametrize("formula", ["soil * a", "soil + a - 1"])
def test_an_unseen_category_gets_the_average_effect(sites, formula):
    model = GLMRegressor(formula).fit(sites[["a", "soil"]], sites.amount, sites.area)
    shares = sites.groupby("soil").area.sum() / sites.area.sum()
    predicted = model.predict(pd.DataFrame({"a": 1.5, "soil": [*shares.index, "peat"]}))
    assert predicted[3] == pytest.approx(predicted[:3] @ shares)


def test_squares_need_three_values(sites):
    model = GLM("quadratic").fit(sites[["a", "reach", "soil"]].assign(k=0.1), sites.present)
    assert model.formula_ == "a + reach + soil + I(a^2)"
    assert model.notes_ == ["k is constant in the training rows and was ignored"]


def test_collinear_columns_are_left_out(sites):
    X = sites[["a", "reach"]].assign(twice=2 * sites.a + 7, k=0.1)
    model = GLM("a + twice + twice^2 + reach + reach^2 + k").fit(X, sites.present)
    assert model.notes_[-1].endswith("collinear with earlier terms: twice, I(reach^2), k")
    expected = GLM("a + square + reach").fit(X.assign(square=X.twice**2), sites.present)
    assert_allclose(model.summary(), expected.summary(), rtol=1e-6)


def test_shapes_that_hold_change_nothing(sites):
    X = sites[["a", "b"]]
    model = GLMM(shapes={"a": "hump", "b": "falling"}).fit(X, sites.present, groups=sites.region)
    free = GLMM("a + b + a^2").fit(X, sites.present, groups=sites.region)
    assert_allclose(model.summary(), free.summary(), rtol=1e-5)
    assert model.notes_ == []


@pytest.mark.parametrize("kind", [GLM, GLMM])
def test_contradicted_shapes_are_held_and_noted(sites, kind):
    X, y = sites[["a", "b"]], 1 - sites.present
    model = kind("linear", shapes={"a": "hump", "b": "falling"}).fit(X, y, groups=sites.region)
    free = kind("a").fit(X, y, groups=sites.region)
    assert_allclose(model.coef_, [free.coef_[0], 0, 0], rtol=1e-5)
    assert_allclose(model.summary().dropna(), free.summary(), rtol=1e-3)
    assert model.aic_ == pytest.approx(free.aic_)
    assert "contradict the shape 'hump' of a" in model.notes_[0]
    assert "contradict the shape 'falling' of b" in model.notes_[1]


def test_a_hump_without_a_peak_is_noted(sites):
    model = GLMRegressor(shapes={"a": "hump"}).fit(sites[["a"]], np.log(sites.a + 10))
    assert model.notes_ == ["the hump of a peaks at or beyond the edge of the training data"]


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_perfect_separation(sites, link):
    model = GLMM("a + b", link=link).fit(sites, sites.a > 0, groups=sites.region)
    assert model.score(sites, sites.a > 0) > 0.98
    assert model.converged_
    assert (model.summary().std_error < 3).all()
    assert model.notes_[0].startswith("separation")


@pytest.mark.parametrize("model", [GLM("a + rare"), GLMRegressor("a + rare", family="poisson")])
def test_quasi_separation_shrinks_only_its_cause(sites, model):
    X = sites[["a"]].assign(rare=np.where((sites.index < 10) & (sites.present == 0), "yes", "no"))
    model.fit(X, sites.present)
    assert "coefficients of rareyes have no finite estimate" in model.notes_[0]
    assert -5 < model.coef_[1] < -1


def test_more_terms_than_rows(sites):
    model = GLMRegressor("(a + b + c + area)^4").fit(sites[:10], sites.amount[:10])
    assert len(model.coef_) == 15
    assert np.isfinite(model.summary()).all(axis=None)
    assert "16 coefficients are too many for 10 rows" in model.notes_[-1]


@given(st.integers(0, 10**6), st.sampled_from(MIXED), st.sampled_from(["select", "quadratic"]))
def test_awkward_data_gives_a_finite_converged_fit(seed, case, terms):
    rng = np.random.default_rng(seed)
    rows, size = rng.choice([3, 8, 25, 120]), rng.integers(1, 6)
    X = np.round(rng.standard_t(2, (rows, size)), rng.integers(3))
    groups = rng.integers(rng.integers(1, 8), size=(rows, rng.integers(1, 3)))
    eta = (
        rng.choice([0, 1, 10]) * X[:, 0] + rng.choice([0, 1, 4]) * rng.normal(size=8)[groups[:, 0]]
    )
    y = {
        "present": np.r_[0, 1, rng.random(rows - 2) < expit(eta[2:])],
        "tally": rng.poisson(np.exp(np.minimum(eta, 9))),
        "amount": eta + rng.normal(size=rows),
    }[case[1]]
    model = clone(case[0]).set_params(terms=terms).fit(X, y, groups=groups)
    assert model.converged_
    assert np.isfinite(model.summary()).all(axis=None)
    assert np.isfinite([model.aic_, *model.random_sd_, *model.predict(X)]).all()


def test_prediction_in_blocks(sites):
    model = GLMRegressor("a * soil").fit(sites[["a", "soil"]], sites.amount)
    many = pd.concat([sites[["a", "soil"]]] * 60)
    assert_allclose(model.predict(many), np.tile(model.predict(sites[["a", "soil"]]), 60))


def is_plain(value):
    if dataclasses.is_dataclass(value):
        return value.__dataclass_params__.frozen and is_plain(list(vars(value).values()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray):
        return value.dtype != object
    return value is None or type(value) in (str, int, float, bool)


@pytest.mark.parametrize(("model", "response"), MIXED)
def test_fitted_state_is_plain(sites, model, response):
    model = clone(model).fit(
        sites[["a", "soil"]], sites[response], groups=sites[["region", "soil"]]
    )
    odd = [name for name, value in vars(model).items() if not is_plain(value)]
    assert odd == ["feature_names_in_"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GLM([]), "terms is"),
        (GLM(2), "terms is 2"),
        (GLM("quadratc"), "Did you mean 'quadratic'"),
        (GLM(criterion="cv"), "criterion is 'cv'"),
        (GLM(link="probit"), "link is 'probit'"),
        (GLM(balanced="yes"), "balanced is 'yes'"),
        (GLM(shapes="hump"), "shapes is 'hump'"),
        (GLM(shapes={"z": "hump"}), "predictors are a, b, soil"),
        (GLM(shapes={"a": "up"}), "shape of a is 'up'"),
        (GLM(shapes={"soil": "rising"}), "categorical"),
        (GLM("a * b", shapes={"a": "rising"}), "needs its linear term and no other"),
        (GLM("a", shapes={"a": "hump"}), "needs its linear term and its square"),
        (GLM("C(a) + C(b)"), "more than 1,000 coefficients"),
        (GLMMRegressor(family="poisson", reml=True), "reml needs the gaussian"),
    ],
)
def test_bad_settings(sites, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(sites[["a", "b", "soil"]], sites.present)
