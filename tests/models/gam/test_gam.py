from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.metrics import auc
from rangecast.models import GAM, GAMRegressor
from rangecast.models.gam.design import join, make_blocks
from rangecast.models.predictors import Predictors
from rangecast.selection.names import make_model


def sample(n, width=3, seed=0):
    """The logit bends with x0, rises with x1, and ignores the rest."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, width))
    eta = 1.5 * np.sin(2 * X[:, 0]) + 0.7 * X[:, 1]
    return rng, X, eta, rng.random(n) < expit(eta)


def presence(model, X):
    return model.predict_proba(X)[:, 1]


def test_finds_a_curve_a_line_and_nothing():
    _, X, eta, y = sample(8000)
    model = GAM().fit(X, y)
    assert np.abs(presence(model, X) - expit(eta)).mean() < 0.02
    # mgcv's figures for these rows.
    assert model.edf_ == pytest.approx({"x0": 7.937, "x1": 1.007, "x2": 3.294}, abs=0.02)
    assert model.count_parameters() == pytest.approx(1 + model.summary()["edf"].sum())


def test_finds_amounts_and_counts():
    rng, X, eta, _ = sample(4000)
    model = GAMRegressor().fit(X, 500 + 100 * eta + rng.normal(0, 30, len(X)))
    assert np.abs(model.predict(X) - 500 - 100 * eta).mean() < 3
    assert model.residual_sd_ == pytest.approx(30, rel=0.05)
    assert model.count_parameters() > 8
    model = GAMRegressor(family="poisson").fit(X, rng.poisson(np.exp(eta)))
    assert np.abs(np.log(model.predict(X)) - eta).mean() < 0.06


def test_thirty_predictors():
    _, X, eta, y = sample(6000, 30)
    model = GAM().fit(X[:3000], y[:3000])
    assert model.converged_
    assert auc(y[3000:], presence(model, X[3000:])) > auc(y[3000:], eta[3000:]) - 0.02
    assert np.median(list(model.edf_.values())) < 1.5


def test_two_knots_make_it_a_logistic_regression():
    _, X, _, y = sample(500)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
    model = GAM(2).fit(X, y)
    np.testing.assert_allclose(presence(model, 3 * X), presence(peer, 3 * X), atol=1e-6)
    assert list(model.summary()["kind"]) == ["line"] * 3


@pytest.mark.parametrize("knots", [{"x0": 4, "x2": 1}, {0: 4, 2: 2}, "x0:4 + x2:0"])
def test_knots_are_limited_for_each_predictor(knots):
    _, X, _, y = sample(1000)
    summary = GAM(knots).fit(X, y).summary()
    assert list(summary["knots"]) == [4, 10, 2]
    assert 2.5 < summary["edf"]["x0"] <= 3


@given(st.integers(0, 10**6), st.integers(3, 25))
def test_a_smooth_is_a_natural_cubic_spline_that_goes_on_straight(seed, count):
    rng = np.random.default_rng(seed)
    x = rng.gamma(2, size=200)
    model = GAMRegressor(count).fit(x[:, None], np.sin(3 * x) + rng.normal(0, 0.1, 200))
    knots = np.quantile(x, np.linspace(0, 1, count))
    spline = CubicSpline(knots, model.predict(knots[:, None]), bc_type="natural")
    new = rng.uniform(-5, 20, 2500)
    inside = new.clip(x.min(), x.max())
    expected = spline(inside) + spline(inside, 1) * (new - inside)
    np.testing.assert_allclose(model.predict(new[:, None]), expected, atol=1e-8)


@given(st.integers(0, 10**6))
def test_banded_products_and_predictions_are_those_of_the_full_matrix(seed):
    rng, X, _, _ = sample(60, seed=seed)
    table = (
        pd.DataFrame(X)
        .assign(soil=rng.choice(list("abc"), 60))
        .sample(frac=1, axis=1, random_state=seed)
    )
    predictors = Predictors.learn(table.rename(columns=str), None)
    X, weights = predictors.encode(table, "GAM"), rng.uniform(0.5, 2, 60)
    blocks = make_blocks(X, weights, predictors, [2, 4, 7, 10], [(0, 1), (3, 2)])
    design, spans = join(blocks, 60)
    size = design.basis.shape[1]
    full = np.column_stack([design.times(unit) for unit in np.eye(size)])
    point, covariance = rng.normal(size=size), np.cov(rng.normal(size=(size, 9)))
    eta = np.full(60, point[0])
    for block, span in zip(blocks, spans, strict=True):
        block.term(point[span], predictors).add_to(eta, X)
    for found, expected in [
        (eta, full @ point),
        (design.products(weights), weights @ full),
        (design.cross(weights), full.T * weights @ full),
        (design.variances(covariance), (full @ covariance * full).sum(axis=1)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("interactions", ["x0*x1", [("x1", "x0"), (0, 1)], "all"])
def test_an_interaction_finds_what_a_sum_cannot(interactions):
    rng, X, _, _ = sample(3000)
    truth = np.sin(X[:, 0]) * (X[:, 1] ** 2 - 4 / 3)
    y = truth + rng.normal(0, 0.3, len(X))
    model = GAMRegressor(interactions=interactions).fit(X, y)
    assert np.abs(model.predict(X) - truth).mean() < 0.05
    assert np.abs(GAMRegressor().fit(X, y).predict(X) - truth).mean() > 0.5
    assert len(model.edf_) == (6 if interactions == "all" else 4)


def test_a_category_has_its_own_curve_and_an_unseen_one_is_average(survey):
    X = survey[["temp", "soil"]]
    y = np.where(X["soil"] == "clay", 1, -1) * (X["temp"] - 12) + 5 * (X["soil"] == "sand")
    model = GAMRegressor(interactions="temp*soil").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=0.01)
    assert list(model.summary()["kind"]) == ["smooth", "category", "smooth by category"]
    shares = X["soil"].value_counts(normalize=True)
    average = sum(share * model.predict(X.assign(soil=soil)) for soil, share in shares.items())
    np.testing.assert_allclose(model.predict(X.assign(soil="peat")), average, atol=1e-9)


def test_weights_count_as_rows():
    rng, X, _, y = sample(400)
    counts = rng.integers(0, 4, len(y))
    repeated = GAM().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert (presence(GAM().fit(X, y, counts), X) == presence(repeated, X)).all()
    assert "counts as the sample size" in GAM().fit(X, y, counts / counts.sum()).notes_[0]


def test_units_do_not_matter():
    _, X, _, y = sample(400)
    other = X * [1e-9, -1, 1e12] + [0, 1e5, 0]
    np.testing.assert_allclose(
        presence(GAM().fit(other, y), other), presence(GAM().fit(X, y), X), atol=1e-6
    )


def test_background_is_balanced_unless_told_otherwise():
    rng, X, eta, _ = sample(3000)
    y = rng.random(len(X)) < expit(eta - 4)

    def class_mean(model):
        return (presence(model, X[y]).mean() + presence(model, X[~y]).mean()) / 2

    assert class_mean(GAM().fit(X, y, background=True)) == pytest.approx(0.5, abs=1e-4)
    assert class_mean(GAM(balanced=True).fit(X, y)) == pytest.approx(0.5, abs=1e-4)
    assert class_mean(GAM(balanced=False).fit(X, y, background=True)) < 0.2


@pytest.mark.parametrize("shape", ["step", "niche"])
def test_separation_gives_a_finite_fit_and_a_note(shape):
    _, X, _, _ = sample(300)
    y = X[:, 0] > 0.5 if shape == "step" else np.abs(X[:, 0]) < 0.7
    model = GAM().fit(X, y)
    assert model.converged_
    assert any("separation" in note for note in model.notes_)
    assert auc(y, presence(model, X)) > 0.999


def test_few_distinct_values_get_few_knots():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, count, 500) for count in (1, 2, 3)]).astype(float)
    truth = 2 * X[:, 1] + 3 * (X[:, 2] == 1)
    model = GAMRegressor(interactions="x0*x1").fit(X, truth + rng.normal(0, 0.1, 500))
    assert model.summary()["knots"].to_dict() == {"x1": 2, "x2": 3}
    assert model.notes_ == ["x0 is constant in the training rows and was ignored"]
    np.testing.assert_allclose(model.predict(X), truth, atol=0.05)
    np.testing.assert_allclose(GAMRegressor().fit(X[:, :1], truth).predict(X[:, :1]), truth.mean())


@pytest.mark.parametrize("background", [True, False])
def test_five_presences(background):
    _, X, _, _ = sample(1005, 8)
    y = np.arange(1005) < 5
    X[y, 0] = [1.2, 1.5, 1.6, 1.8, 1.9]
    model = GAM().fit(X, y, background=background)
    assert list(model.summary()["knots"]) == [3] * 8
    assert "limited to 3 knots" in model.notes_[0]
    assert "shrunk" in model.notes_[-1]
    new = sample(2000, 8, seed=1)[1]
    assert auc(new[:, 0] > 1, presence(model, new)) > 0.75


def test_a_stray_value_does_not_flatten_the_curve():
    _, X, eta, y = sample(3000)
    X[0, 0] = -9999
    model = GAM().fit(X, y)
    assert model.notes_ == ["put on an asinh scale for extreme values: x0"]
    assert np.abs(logit(presence(model, X[1:])) - eta[1:]).mean() < 0.2
    assert np.isfinite(presence(model, np.array([[1e308, -1e308, 1e308]]))).all()


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
def test_converges_on_awkward_data(family):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        n, width = rng.choice([6, 20, 60]), rng.choice([1, 3])
        X = np.column_stack([rng.standard_cauchy((n, width)), rng.integers(0, 5, n)])
        eta = np.tanh(X[:, 0]) * rng.choice([0, 2, 6]) - rng.choice([0, 3])
        settings = {"categorical": [width], "interactions": rng.choice([None, "x0*x1"])}
        if family == "binomial":
            model, y = GAM(**settings), np.append([0, 1], rng.random(n - 2) < expit(eta[2:]))
        else:
            model = GAMRegressor(family=family, **settings)
            y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + seed % 2 * X[:, -2]
        weights = rng.lognormal(0, rng.choice([0, 3]), n)
        predicted = model.fit(X, y, weights).predict_encoded(model.predictors_.encode(X, "GAM"))
        assert model.converged_, seed
        # At the maximum the intercept's score is 0.
        assert weights @ (predicted - y) / weights.sum() == pytest.approx(0, abs=0.01), seed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"knots": 101}, "knots is 101"),
        ({"knots": 2.5}, "knots is 2.5"),
        ({"knots": "temp"}, "limits such as temp:4"),
        ({"knots": {"tmep": 4}}, "knots names 'tmep'"),
        ({"knots": {"soil": 4}}, "is categorical"),
        ({"interactions": "temp*temp"}, "pairs of different predictors"),
        ({"interactions": ("temp", "rain")}, "pairs of different predictors"),
        ({"interactions": True}, "interactions is True"),
        ({"interactions": "temp*snow"}, "interactions names 'snow'"),
        ({"interactions": "temp*rain", "categorical": ["temp", "rain"]}, "the limit is 2,000"),
        ({"balanced": "auto"}, "balanced is 'auto'"),
    ],
)
def test_bad_settings_are_refused(survey, settings, message):
    with pytest.raises(InputError, match=message):
        GAM(**settings).fit(survey[["temp", "rain", "soil"]], survey["seen"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda term: replace(term, table=term.table[:-1]),
        lambda term: replace(term, table=term.table.astype(np.int8)),
        lambda term: replace(term, axes=term.axes * 2),
        lambda term: replace(term, axes=(replace(term.axes[0], predictor=3),)),
        lambda term: replace(term, axes=(replace(term.axes[0], knots=np.empty(0)),)),
    ],
)
def test_a_damaged_state_is_refused(damage):
    _, X, _, y = sample(100)
    model = GAM().fit(X, y)
    model.check_state()
    model.terms_ = (damage(model.terms_[0]),)
    with pytest.raises(ValueError, match="term of the GAM"):
        model.check_state()


def test_spec(survey):
    model = make_model("gam:temp:4+rain:3,interactions=temp*rain", "binomial", False, {})
    summary = model.fit(survey[["temp", "rain"]], survey["seen"]).summary()
    assert summary["knots"].to_dict() == {"temp": 4, "rain": 3, "temp*rain": 12}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [GAM(), GAMRegressor(), GAMRegressor(family="poisson")])
def test_scikit_learn_contract(model):
    check_estimator(model)
