"""The GLM solver: iteratively reweighted least squares, with a penalty and bounds if asked."""

from dataclasses import dataclass, replace

import numpy as np

from rangecast.arrays import Floats, Mask
from rangecast.kernels import kernel
from rangecast.models.linear.families import (
    CLOGLOG,
    GAUSSIAN,
    Response,
    differentiate,
    exponentials,
    inverse_link,
    link,
    log_likelihood,
)
from rangecast.models.linear.newton import Evaluation, Optimum, maximise, solve
from rangecast.models.linear.products import add_cross, add_products, combine


@dataclass(frozen=True)
class Solution:
    """A fitted model.

    `optimum.point` holds the coefficients and then a mixed model's variance parameters.
    `optimum.value` is the penalised log-likelihood, and `loglik` is without the penalty.
    """

    optimum: Optimum
    loglik: float
    dispersion: float


def fit_glm(
    design: Floats,
    response: Response,
    start: Floats | None = None,
    penalty: Floats | None = None,
    bounds: Floats | None = None,
    tolerance: float = 2e-11,
) -> Solution:
    """Maximise the log-likelihood minus `b @ penalty @ b / (2 * dispersion)`.

    Parameters
    ----------
    design : array of shape (n_rows, n_columns)
        Of full rank, unless the penalty makes up for it. Fortran order saves a copy.
    response : Response
        The family, the observed values and their weights.
    start : array of shape (n_columns,), optional
        By default the mean response, if the first column is the intercept, and otherwise zeros.
    penalty : array of shape (n_columns, n_columns), optional
    bounds : array of shape (2, n_columns), optional
        The lower and upper limits of the coefficients.
    tolerance : float
        The gain at which to stop, for each unit of weight and of the response's variance.
    """
    columns = np.ascontiguousarray(design.T)
    size = len(columns)
    ridge = np.zeros((size, size)) if penalty is None else np.ascontiguousarray(penalty)
    if start is None:
        start = np.zeros(size)
        if (columns[0] == 1).all():
            start[0] = link(response.family, response.mean)

    def evaluate(point: Floats) -> Evaluation:
        return _evaluate(response.family, columns, response.y, response.weights, ridge, point)

    tolerance *= response.total_weight * response.variance
    optimum = maximise(evaluate, start, unbounded(size) if bounds is None else bounds, tolerance)
    value, dispersion = response.profile(optimum.value, response.total_weight)
    if response.family == GAUSSIAN:
        optimum = replace(optimum, information=optimum.information / dispersion)
    loglik = value + float(optimum.point @ ridge @ optimum.point) / (2 * dispersion)
    return Solution(replace(optimum, value=value), loglik, dispersion)


def unbounded(size: int) -> Floats:
    """Bounds that leave every parameter free."""
    return np.repeat([[-np.inf], [np.inf]], size, axis=1)


def expected_information(
    design: Floats, response: Response, solution: Solution, penalty: Floats
) -> Floats:
    """Fisher's information. It differs from the observed one for the cloglog link alone."""
    if response.family != CLOGLOG:
        return solution.optimum.information
    columns, point = np.ascontiguousarray(design.T), solution.optimum.point
    expected = inverse_link(CLOGLOG, combine(columns, point))
    return _evaluate(CLOGLOG, columns, expected, response.weights, penalty, point)[2]


def has_maximum(design: Floats, response: Response, solution: Solution) -> bool:
    """Whether the last step, even of a rough fit, was short enough to rule out separation.

    It is if no row's score would change its sign: the scores then balance with none at 0.
    """
    if response.family == GAUSSIAN:
        return True
    longest = np.abs(combine(np.ascontiguousarray(design.T), solution.optimum.step)).max()
    return solution.optimum.converged and longest < (0.01 if response.family == CLOGLOG else 0.5)


def diverging(design: Floats, response: Response, solution: Solution, penalty: Floats) -> Mask:
    """Mark the coefficients that separation sends to infinity.

    Near a true maximum Newton's steps vanish. Under separation they gain nothing, and yet each
    still moves the linear predictor of some row by about 1.
    """
    columns, optimum = np.ascontiguousarray(design.T), solution.optimum
    step = np.zeros(len(columns))
    if has_maximum(design, response, solution):
        return step > 0
    _, gradient, information = _evaluate(
        response.family, columns, response.y, response.weights, penalty, optimum.point
    )
    step[optimum.free] = solve(information[optimum.free][:, optimum.free], gradient[optimum.free])
    moves = np.abs(combine(columns, step)).max() > 0.01
    return np.asarray(moves & (np.abs(step) > 1e-4 * np.abs(step).max()))


@kernel(_nrt=False)
def penalise(penalty: Floats, point: Floats, gradient: Floats, information: Floats) -> float:
    """Add a quadratic penalty to the gradient and the information, and return its size."""
    size = 0.0
    for j in range(len(penalty)):
        for k in range(len(penalty)):
            size += point[j] * penalty[j, k] * point[k] / 2
            gradient[j] -= penalty[j, k] * point[k]
            information[j, k] += penalty[j, k]
    return size


@kernel()
def _evaluate(
    family: int, columns: Floats, y: Floats, weights: Floats, penalty: Floats, point: Floats
) -> Evaluation:
    eta = combine(columns, point)
    rate = exponentials(family, eta)
    rows = np.empty((4, len(y)))
    differentiate(family, y, weights, eta, rate, rows)
    gradient, information = np.zeros(len(point)), np.zeros((len(point), len(point)))
    add_products(gradient, columns, rows[0])
    add_cross(information, columns, columns, rows[1])
    value = log_likelihood(family, y, weights, eta, rate)
    return value - penalise(penalty, point, gradient, information), gradient, information
