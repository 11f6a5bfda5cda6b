"""Agreement with R on real data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor

SWISS = ["ddeg", "precyy", "swb", "sradyy", "slope", "topo"]
TROUT = ["meanJulyTemp", "prcp", "area", "slope_pcnt", "forest", "allonnet"]
SHORT = "ddeg + I(ddeg^2) + precyy + sradyy + slope"
CHOSEN = " + ".join(SWISS) + " + I(ddeg^2) + I(precyy^2) + I(sradyy^2) + I(topo^2)"


@pytest.fixture(scope="module")
def scaled(swiss):
    return (swiss[SWISS] - swiss[SWISS].mean()) / swiss[SWISS].std()


def assert_agrees(model, expected):
    table = model.summary()
    assert list(table.index) == list(expected["coef"])
    assert_allclose(table.estimate, list(expected["coef"].values()), atol=1e-4, rtol=0)
    assert_allclose(table.std_error, list(expected["se"].values()), rtol=5e-4)
    assert model.loglik_ == pytest.approx(expected["loglik"], abs=1e-4)
    assert model.aic_ == pytest.approx(expected["aic"], abs=2e-4)
    assert model.bic_ == pytest.approx(model.aic_ + expected["df"] * (np.log(10_013) - 2))


@pytest.mark.parametrize(
    ("case", "model", "response"),
    [
        ("binomial", GLM("quadratic"), "presence"),
        ("cloglog", GLM(SHORT, link="cloglog"), "presence"),
        ("poisson", GLMRegressor(SHORT, family="poisson"), "richness"),
        ("gaussian", GLMRegressor(SHORT), "nutri"),
    ],
)
def test_glm(shared, swiss, scaled, case, model, response):
    expected = json.loads((shared / "reference/glm.json").read_text())[case]
    assert_agrees(model.fit(scaled, swiss[response]), expected)
    assert model.notes_ == []


@pytest.mark.parametrize(
    ("case", "entry", "model", "groups"),
    [
        ("binomial", "glmer_tight", GLMM("quadratic"), "group"),
        ("binomial_nested", "glmer_tight", GLMM(SHORT), ["region", "group"]),
        ("binomial_boundary", "glmer_tight", GLMM(SHORT), "random5"),
        ("poisson", "glmer_tight", GLMMRegressor(SHORT, family="poisson"), "group"),
        ("gaussian", "lmer_ml", GLMMRegressor(SHORT), "group"),
        ("gaussian", "lmer_reml", GLMMRegressor(SHORT, reml=True), "group"),
    ],
)
def test_glmm(shared, swiss, scaled, case, entry, model, groups):
    case = json.loads((shared / "reference/glmm.json").read_text())[case]
    expected = case[entry]
    model.fit(scaled, swiss[case["formula"].split()[0]], groups=swiss[groups])
    assert_agrees(model, expected)
    assert_allclose(model.random_sd_, list(expected["random_sd"].values())[::-1], rtol=1e-4)
    assert (model.residual_sd_ or 0) == pytest.approx(expected.get("residual_sd", 0), rel=1e-5)
    assert len(model.notes_) == len(expected["warnings"])


def test_modes_and_fitted_values_from_unscaled_predictors(shared, swiss):
    model = GLMM("quadratic").fit(swiss[SWISS], swiss.presence, groups=swiss.group)
    effects = model.random_effects().astype({"group": int}).set_index("group").sort_index()
    expected = pd.read_csv(shared / "reference/glmm_modes.csv")
    assert_allclose(effects[["mode", "sd"]], expected[["mode", "sd"]], atol=1e-4)

    fitted = pd.read_csv(shared / "reference/fitted.csv")
    rows = swiss.iloc[fitted.row - 1]
    fixed = model.predict_proba(rows[SWISS])[:, 1]
    assert_allclose(fixed, fitted.glmm_fixed, atol=1e-5)
    conditional = expit(logit(fixed) + effects["mode"][rows.group])
    assert_allclose(conditional, fitted.glmm_conditional, atol=1e-4)
    glm = GLM("quadratic").fit(swiss[SWISS], swiss.presence)
    assert_allclose(glm.predict_proba(rows[SWISS])[:, 1], fitted.glm, atol=1e-7)


def test_selection_follows_the_same_path(shared, swiss):
    model = GLMM().fit(swiss[SWISS], swiss.presence, groups=swiss.group)
    expected = pd.read_csv(shared / "reference/glmm_aic_selection.csv").fillna("")
    trace = model.selection()
    assert model.formula_ == CHOSEN
    same = ["step", "dropped", "terms", "accepted"]
    assert trace[same].to_numpy().tolist() == expected[same].to_numpy().tolist()
    assert trace.exact[trace.accepted].all()
    assert_allclose(trace.aic[trace.exact], expected.aic[trace.exact], atol=1e-3, rtol=0)


def held_out_aucs(model, X, y, groups, folds):
    """Pooled and mean AUC. A single fold stands for the in-sample score."""
    predicted, scores = np.empty(len(y)), []
    for fold in np.unique(folds):
        test = folds == fold
        train = test if test.all() else ~test
        model.fit(X[train], y[train], groups=groups[train])
        assert model.notes_ == []
        predicted[test] = model.predict_proba(X[test])[:, 1]
        scores.append(roc_auc_score(y[test], predicted[test]))
    return roc_auc_score(y, predicted), np.mean(scores)


@pytest.mark.parametrize("design", ["in_sample", "band2", "band5", "band10"])
def test_swiss_table(shared, swiss, design):
    table = pd.read_csv(shared / "reference/table1.csv", index_col=[0, 1])
    folds = swiss.get(design, np.zeros(len(swiss)))
    for name, model in (("glmm", GLMM(CHOSEN)), ("glm", GLM(CHOSEN))):
        found = held_out_aucs(model, swiss[SWISS], swiss.presence, swiss.group, folds)
        assert_allclose(found, table.loc[name, design].iloc[:2], atol=5e-4)


@pytest.mark.parametrize("bands", [1, 2, 5, 10])
def test_trout_table(shared, bands):
    trout = pd.read_csv(shared / "data/brook-trout/sites.csv.gz", dtype={"huc10": str})
    table = pd.read_csv(shared / "reference/brook_trout_table.csv", index_col=[0, 1])
    folds = (trout.latitude.rank(method="min") - 1) * bands // len(trout)
    found = held_out_aucs(GLMM("quadratic"), trout[TROUT], trout.pres, trout.huc10, folds)
    assert_allclose(
        found, table.loc["glmm", f"band{bands}" if bands > 1 else "in_sample"], atol=5e-4
    )
