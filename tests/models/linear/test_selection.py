"""Selection against a search that refits every model from scratch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from rangecast.models.linear import GLM, GLMM, GLMMRegressor, GLMRegressor


def exhaustive(model, X, y, groups):
    def score(terms):
        fitted = clone(model).set_params(terms=" + ".join(terms) or "1").fit(X, y, groups=groups)
        return getattr(fitted, model.criterion + "_")

    terms = [*X, *(f"I({name}^2)" for name in X.select_dtypes("number"))]
    while True:
        smaller = [[t for t in terms if t != one] for one in terms if f"I({one}^2)" not in terms]
        best = min([terms, *smaller], key=score)
        if best is terms:
            return " + ".join(terms) or "1"
        terms = best


@pytest.mark.parametrize("rows", [60, 600])
@pytest.mark.parametrize(
    ("model", "response"),
    [
        (GLM(), "present"),
        (GLM(criterion="bic", link="cloglog"), "present"),
        (GLMM(), "present"),
        (GLMRegressor(), "amount"),
        (GLMMRegressor(criterion="bic"), "amount"),
        (GLMMRegressor(family="poisson"), "tally"),
    ],
)
def test_screening_changes_nothing(sites, model, response, rows):
    sites = sites[:rows]
    X, y = sites[["a", "b", "c", "area", "soil"]], sites[response]
    assert model.fit(X, y, groups=sites.region).formula_ == exhaustive(model, X, y, sites.region)


def test_units_do_not_matter(sites):
    X = sites[["a", "b", "c", "area"]]
    other = X * [10, 1e-9, -1e4, 1e12] + [5e6, 0, 3e4, 0]
    first, second = (GLMM().fit(one, sites.present, groups=sites.region) for one in (X, other))
    assert first.formula_ == second.formula_
    assert_allclose(first.predict_proba(X), second.predict_proba(other), atol=1e-8)
    assert_allclose(first.summary().z["I(a^2)"], second.summary().z["I(a^2)"])


def test_candidates_are_ranked_by_the_criterion(sites):
    X, candidates = sites[["a", "b", "c"]], ["a", "a + a^2 + b", "quadratic"]
    model = GLM(candidates, criterion="bic").fit(X, sites.present)
    assert model.formula_ == "a + I(a^2) + b"
    alone = [GLM(one).fit(X, sites.present).bic_ for one in candidates]
    assert_allclose(model.selection().bic, alone)
    assert list(model.selection().accepted) == [False, True, False]


def test_a_saturated_candidate_does_not_win(sites):
    model = GLMRegressor(["(a + b + c)^3", "a"]).fit(sites[:8], sites.amount[:8])
    assert model.formula_ == "a"
    assert "ranked last" in model.notes_[-1]


def test_separation_keeps_the_separating_term_alone(sites):
    model = GLMM().fit(sites[["a", "b", "c"]], sites.b > 0, groups=sites.region)
    assert model.formula_ == "b"
    assert any(note.startswith("separation") for note in model.notes_)


def test_an_exact_response_keeps_its_own_terms(sites):
    model = GLMMRegressor().fit(sites[["a", "b", "c"]], 3 + 2 * sites.b, groups=sites.region)
    assert model.formula_ == "b"
    assert_allclose([model.intercept_, *model.coef_], [3, 2])
    assert any("exactly" in note for note in model.notes_)


def test_more_predictors_than_rows_still_finds_the_signal():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(1030, 40))).add_prefix("x")
    y = 3 * X.x39 + rng.normal(size=1030)
    model = GLMRegressor().fit(X[:30], y[:30])
    assert "x39" in model.summary().index
    assert model.score(X[30:], y[30:]) > 0.6
    assert "too many for 30 rows" in model.notes_[0]
