import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from rangecast.models.network.inputs import blocks_of, input_blocks
from rangecast.models.network.kernels import (
    BINOMIAL,
    GAUSSIAN,
    POISSON,
    Penalty,
    Rows,
    Scratch,
    minimise,
    objective,
)

PREDICTORS = ["ddeg", "precyy", "swb", "sradyy", "slope", "topo"]


def as_rows(X, y, shares, dtype):
    unscaled = [(j, 0.0, 0.0, 0.0, 1.0) for j in range(X.shape[1])]
    return Rows(input_blocks(X, unscaled, [], dtype), blocks_of(y, dtype), blocks_of(shares, dtype))


def evaluate(point, X, y, shares, family, penalty, dtype):
    gradient = np.empty(len(point))
    scratch = Scratch.make(len(point) // (X.shape[1] + 2), len(point), dtype)
    value = objective(point, as_rows(X, y, shares, dtype), family, penalty, scratch, gradient)
    return value, gradient


def plain_objective(point, X, y, shares, family, penalty):
    hidden = len(point) // (X.shape[1] + 2)
    first, second = point[: -hidden - 1].reshape(hidden, -1), point[-hidden - 1 :]
    output = second[0] + expit(first[:, 0] + X @ first[:, 1:].T) @ second[1:]
    losses = {
        BINOMIAL: np.logaddexp(0, output) - y * output,
        GAUSSIAN: (output - y) ** 2,
        POISSON: np.exp(output) - y * output,
    }
    relative = (point / penalty.elimination_scale) ** 2
    eliminated = penalty.elimination * np.sum(relative / (1 + relative))
    return shares @ losses[family] + penalty.decay * point @ point + eliminated


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-6)])
def test_the_objective_is_nnets_at_its_starting_weights(shared, swiss, dtype, tolerance):
    reference = json.loads((shared / "reference" / "nnet.json").read_text())
    X = ((swiss[PREDICTORS] - swiss[PREDICTORS].mean()) / swiss[PREDICTORS].std()).to_numpy()
    runs = [run for run in reference["runs"] if run["maxit"] == 0]
    assert [run["decay"] for run in runs] == [0, 0.1]
    for run in runs:
        data = X, swiss["presence"].to_numpy(), np.ones(len(X))
        penalty = Penalty(float(run["decay"]), 0.0, 1.0)
        value, _ = evaluate(np.array(reference["start_weights"]), *data, BINOMIAL, penalty, dtype)
        assert value == pytest.approx(run["objective"], rel=tolerance)


@given(
    family=st.sampled_from([BINOMIAL, GAUSSIAN, POISSON]),
    n_rows=st.sampled_from([1, 63, 64, 65, 200, 2048, 2100]),
    width=st.integers(1, 9),
    hidden=st.integers(1, 5),
    seed=st.integers(0, 1000),
)
def test_value_and_gradient_agree_with_numpy_and_finite_differences(
    family, n_rows, width, hidden, seed
):
    random = np.random.default_rng(seed)
    point = random.normal(size=hidden * (width + 2) + 1)
    y = random.integers(2 if family == BINOMIAL else 6, size=n_rows).astype(float)
    X, shares = 3 * random.normal(size=(n_rows, width)), random.dirichlet(np.ones(n_rows))
    problem = X, y, shares, family, Penalty(*random.uniform(0.01, 0.1, 2), random.uniform(0.3, 2))
    differences = [
        (plain_objective(point + step, *problem) - plain_objective(point - step, *problem)) / 2e-6
        for step in 1e-6 * np.eye(len(point))
    ]
    for dtype, close, near in ((np.float64, 1e-12, 1e-7), (np.float32, 1e-5, 1e-5)):
        value, gradient = evaluate(point, *problem, dtype)
        assert value == pytest.approx(plain_objective(point, *problem), rel=close)
        assert gradient == pytest.approx(differences, abs=near * (1 + np.abs(differences).max()))


@pytest.mark.parametrize("family", [BINOMIAL, GAUSSIAN, POISSON])
def test_the_optimiser_ends_where_scipy_can_gain_no_more(family):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 2))
    y = (X[:, 0] ** 2 + X[:, 1] + random.normal(size=300) > 1).astype(float)
    shares, penalty = np.full(300, 1 / 300), Penalty(1e-3, 1e-3, 1.0)
    point = random.uniform(-0.7, 0.7, 13)
    rows, none = (as_rows(X[:n], y[:n], shares[:n], np.float32) for n in (300, 0))
    iterations = minimise(point, rows, none, family, penalty, Scratch.make(3, 13, np.float32), 999)
    problem = X, y, shares, family, penalty
    assert iterations < 999
    assert plain_objective(point, *problem) < minimize(plain_objective, point, problem).fun + 1e-5
