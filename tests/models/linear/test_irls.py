"""The shared solver and its products, against other libraries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from sklearn.linear_model import LogisticRegression

from rangecast.models.linear import GLM, GLMM, newton
from rangecast.models.linear.families import GAUSSIAN, LOGIT, Response
from rangecast.models.linear.irls import fit_glm
from rangecast.models.linear.products import add_cross


@given(st.integers(1, 14), st.integers(1, 1200))
def test_cross_products(size, rows):
    rng = np.random.default_rng(rows)
    columns, weights, out = rng.normal(size=(size, rows)), rng.random(rows), np.ones((size, size))
    add_cross(out, columns, columns, weights)
    assert_allclose(out, 1 + (columns * weights) @ columns.T, atol=1e-10)


@pytest.mark.parametrize("start", [None, np.array([5.0, -5.0, 5.0])])
def test_penalty_is_a_ridge(sites, start):
    X = sites[["a", "b"]].to_numpy()
    response = Response.of(LOGIT, sites.present, sites.area)
    found = fit_glm(np.column_stack([np.ones(600), X]), response, start, np.diag([0, 20.0, 20.0]))
    peer = LogisticRegression(C=1 / 20, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, sites.present, sites.area)
    assert_allclose(found.optimum.point, [*peer.intercept_, *peer.coef_[0]], atol=1e-7)


@given(st.integers(0, 1000))
def test_bounds_give_constrained_least_squares(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(30, 5)) + rng.normal(size=(30, 1)), rng.normal(size=30)
    bounds = np.array([[0, 0, -np.inf, -np.inf, -np.inf], [np.inf, np.inf, 0, 0, np.inf]])
    found = fit_glm(X, Response.of(GAUSSIAN, y, np.ones(30)), bounds=bounds).optimum
    expected = lsq_linear(X, y, bounds, "bvls")
    assert_allclose(found.point, expected.x, atol=1e-8)
    assert (found.free == (expected.active_mask == 0)).all()


@pytest.mark.parametrize("model", [GLM("linear"), GLMM("linear"), GLMM()])
def test_failure_to_converge_is_said(sites, monkeypatch, model):
    monkeypatch.setattr(newton, "MOST_ITERATIONS", 1)
    model.fit(sites[["a", "b"]], sites.present, groups=sites.region)
    assert not model.converged_
    assert any("did not converge" in note for note in model.notes_)
