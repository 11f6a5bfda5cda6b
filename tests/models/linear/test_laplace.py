"""The Laplace likelihood against dense algebra, and its derivatives against differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rangecast.errors import InputError
from rangecast.models.linear import GLM, GLMM, GLMMRegressor
from rangecast.models.linear.families import FAMILIES, Response
from rangecast.models.linear.groups import Tree, read_levels
from rangecast.models.linear.irls import fit_glm
from rangecast.models.linear.laplace import Laplace

LEVELS = ["region", "basin", "reach"]
RESPONSES = {"logit": "present", "cloglog": "present", "poisson": "tally", "gaussian": "amount"}


def indicators(sites, depth):
    codes = sites.groupby(LEVELS[: depth + 1], sort=False).ngroup()
    return pd.get_dummies(codes).to_numpy(float)


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("name", FAMILIES)
def test_derivatives_are_exact(sites, name, depth):
    family = FAMILIES[name]
    tree, order = Tree.of(read_levels(sites[LEVELS[:depth]], np.arange(600), family))
    sites = sites.iloc[order]
    design = np.column_stack([np.ones(600), sites.a, sites.b])
    response = Response.of(family, sites[RESPONSES[name]], np.sqrt(sites.area))
    laplace = Laplace(response, tree, design, fit_glm(design, response))
    penalty, columns = np.diag([0, 2.0, 1.0]), design.T.copy()

    def evaluate(point):
        return laplace.evaluate(columns, penalty, point, False)

    point = np.array([0.2, 0.4, -0.3, 1.5, 0.7, 1.1][: 3 + depth])
    _, gradient, information = evaluate(point)
    for k, step in enumerate(1e-4 * np.eye(len(point))):
        above, below = evaluate(point + step), evaluate(point - step)
        assert (above[0] - below[0]) / 2e-4 == pytest.approx(gradient[k], abs=1e-3)
        # The Gaussian information leaves out a term that is 0 at the best coefficients.
        if name != "gaussian" or k >= 3:
            own = slice(3 if name == "gaussian" else 0, None)
            assert_allclose((below[1] - above[1])[own] / 2e-4, information[k, own], atol=1e-3)


def test_three_levels_agree_with_dense_laplace(sites):
    model = GLMM("a + b").fit(sites[["a", "b"]], sites.present, groups=sites[LEVELS])
    blocks = [indicators(sites, depth) for depth in range(3)]
    sds = np.repeat(model.random_sd_, [block.shape[1] for block in blocks])
    Z, effects = np.hstack(blocks) * sds, model.random_effects()
    unit = effects["mode"].to_numpy() / sds
    p = 1 / (1 + np.exp(-(model.intercept_ + sites[["a", "b"]] @ model.coef_ + Z @ unit)))
    precision = np.eye(len(sds)) + (Z.T * (p * (1 - p)).to_numpy()) @ Z
    joint = stats.bernoulli.logpmf(sites.present, p).sum() - unit @ unit / 2
    assert_allclose(Z.T @ (sites.present - p), unit, atol=1e-6)
    assert model.loglik_ == pytest.approx(joint - np.linalg.slogdet(precision)[1] / 2, abs=1e-6)
    assert_allclose(effects.sd, sds * np.sqrt(np.linalg.inv(precision).diagonal()), rtol=1e-6)
    assert effects.group.iloc[-1].count("/") == 2


def test_gaussian_likelihood_is_the_multivariate_normal(sites):
    model = GLMMRegressor("a").fit(sites[["a"]], sites.amount, groups=sites[LEVELS])
    covariance = model.residual_sd_**2 * np.eye(600)
    for depth, sd in enumerate(model.random_sd_):
        covariance += sd**2 * indicators(sites, depth) @ indicators(sites, depth).T
    expected = stats.multivariate_normal.logpdf(
        sites.amount, model.predict(sites[["a"]]), covariance
    )
    assert model.loglik_ == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n_groups", [2, 3, 20])
@pytest.mark.parametrize("sd", [3, 1000])
def test_reml_gives_the_anova_estimates_for_balanced_groups(n_groups, sd):
    rng = np.random.default_rng(1)
    y = sd * np.linspace(-1, 1, n_groups)[:, None] + rng.normal(size=(n_groups, 8))
    groups = np.repeat(np.arange(n_groups), 8)
    model = GLMMRegressor("1", reml=True).fit(rng.random((y.size, 1)), y.ravel(), groups=groups)
    within = y.var(axis=1, ddof=1).mean()
    assert model.residual_sd_**2 == pytest.approx(within, rel=1e-4)
    assert model.random_sd_[0] ** 2 == pytest.approx(y.mean(axis=1).var(ddof=1) - within / 8, 1e-3)


def test_labels_may_be_anything_and_repeat_across_outer_groups(sites):
    X, y = sites[["a", "b"]], sites.present
    unique = np.column_stack([sites.region, sites.region * 5 + sites.basin])
    texts = [[f"r{r}", "uvwxy"[b]] for r, b in zip(sites.region, sites.basin, strict=True)]
    first, second = (GLMM("linear").fit(X, y, groups=groups) for groups in (unique, texts))
    assert_allclose(first.random_sd_, second.random_sd_)
    assert len(second.random_effects()) == 6 + 30


@pytest.mark.parametrize(
    ("groups", "note"),
    [(None, "no groups"), (["x"] * 600, "one group only"), (np.arange(600), "one row in each")],
)
def test_groups_that_say_nothing_give_the_glm(sites, groups, note):
    X, y = sites[["a", "b"]], sites.present
    model, glm = GLMM().fit(X, y, groups=groups), GLM().fit(X, y)
    assert_allclose(model.summary(), glm.summary())
    assert model.aic_ == pytest.approx(glm.aic_)
    assert not model.random_sd_.any()
    assert note in model.notes_[0]


def test_a_useless_level_leaves_the_others(sites):
    X, y = sites[["a"]], sites.present
    groups = pd.DataFrame({"all": 1, "region": sites.region, "again": -sites.region})
    model = GLMM("a").fit(X, y, groups=groups)
    assert_allclose(model.random_sd_, [0, *GLMM("a").fit(X, y, groups=sites.region).random_sd_, 0])
    assert "again has the same groups as region" in model.notes_[1]


def test_one_count_a_group_models_overdispersion():
    rng = np.random.default_rng(2)
    y = rng.poisson(np.exp(3 + rng.normal(0, 0.7, 2000)))
    model = GLMMRegressor("1", family="poisson").fit(rng.random((2000, 1)), y, groups=range(2000))
    assert model.random_sd_[0] == pytest.approx(0.7, abs=0.04)
    assert "overdispersion" in model.notes_[0]


def test_an_amount_that_is_constant_within_groups_is_noted(sites):
    model = GLMMRegressor("a").fit(sites[["a"]], sites.region % 2, groups=sites.region)
    assert np.isfinite(model.summary()).all(axis=None)
    assert "nothing is left to explain within the groups of region" in model.notes_[0]


@pytest.mark.parametrize("terms", ["select", "linear"])
def test_a_level_whose_sd_runs_away_is_left_out(sites, terms):
    sites = pd.concat([sites.assign(plot=range(600)), sites[:40].assign(plot=range(40))])
    X, y = sites[["a", "b"]], sites.present
    model = GLMM(terms).fit(X, y, groups=sites[["region", "plot"]])
    assert_allclose(model.summary(), GLMM(terms).fit(X, y, groups=sites.region).summary())
    assert model.notes_[0].startswith("plot has groups too small or too uniform")


def test_a_missing_group_is_refused(sites):
    with pytest.raises(InputError, match="'region' is missing in row 4"):
        GLMM().fit(sites[["a"]], sites.present, groups=sites.region.where(sites.index != 3))
