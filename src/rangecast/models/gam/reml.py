"""Choose the smoothing by Laplace's approximation to the restricted likelihood (Wood 2011).

Each round fits the coefficients and then maximises a model of that criterion which has its
exact value and gradient but needs no pass over the rows. What the model misses of the curvature
matters near separation, and is learnt there from the gradients of successive rounds.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from rangecast.arrays import Floats
from rangecast.models.gam.bands import Bands
from rangecast.models.linear.families import (
    GAUSSIAN,
    Response,
    differentiate,
    exponentials,
    log_likelihood,
)
from rangecast.models.linear.irls import unbounded
from rangecast.models.linear.newton import Evaluation, maximise

MOST_ROUNDS = 200
TOLERANCE = 1e-5
"""The gain in the restricted log-likelihood at which to stop."""
LONGEST_STEP = 4.0
"""In the logarithm of a smoothing parameter."""


@dataclass(frozen=True)
class Penalty:
    """The diagonal penalty `ridge + smoothing @ roughness`, and the least smoothing allowed."""

    ridge: Floats
    roughness: Floats
    least: Floats

    def diagonal(self, log_smoothing: Floats) -> Floats:
        """The penalty on each coefficient."""
        return self.ridge + np.exp(log_smoothing) @ self.roughness


@dataclass(frozen=True)
class Expansion:
    """The log-likelihood to second order about some coefficients.

    `third` holds the derivative of each row's information by its linear predictor.
    """

    point: Floats
    value: float
    gradient: Floats
    information: Floats
    third: Floats


@dataclass(frozen=True)
class Estimate:
    """The coefficients that go with some smoothing, and the restricted log-likelihood there."""

    log_smoothing: Floats
    coefficients: Floats
    covariance: Floats
    dispersion: float
    value: float


@dataclass(frozen=True)
class Criterion:
    """The restricted log-likelihood near an expansion, up to a constant.

    `drift` is the gradient of the information's log-determinant by the coefficients.
    """

    response: Response
    penalty: Penalty
    expansion: Expansion
    drift: Floats

    def estimate(self, log_smoothing: Floats) -> Estimate:
        """Take one Newton step in the coefficients, and evaluate the criterion after it."""
        near, diagonal = self.expansion, self.penalty.diagonal(log_smoothing)
        covariance, log_determinant = _invert(near.information + np.diag(diagonal))
        slope = near.gradient - diagonal * near.point
        step = covariance @ slope
        value = float(near.value + (slope @ step - diagonal @ near.point**2) / 2)
        dispersion = 1.0
        if self.response.family == GAUSSIAN:
            # The added variance keeps the criterion smooth where the fit is exact.
            floor = 1e-9 * self.response.variance
            dispersion = max(-2 * value / self.residual_df, 0.0) + floor
            value = -self.residual_df / 2 * math.log(dispersion / self.response.variance)
        value += (np.log(diagonal[diagonal > 0]).sum() - log_determinant - self.drift @ step) / 2
        return Estimate(log_smoothing, near.point + step, covariance, dispersion, float(value))

    @property
    def residual_df(self) -> float:
        """The rows less the unpenalised coefficients."""
        penalised = (self.penalty.ridge > 0) | self.penalty.roughness.any(axis=0)
        return max(self.response.total_weight - np.count_nonzero(~penalised), 1.0)

    def evaluate(self, log_smoothing: Floats) -> Evaluation:
        """The value, the gradient and minus the Hessian."""
        fit = self.estimate(log_smoothing)
        parts = np.exp(log_smoothing)[:, None] * self.penalty.roughness
        diagonal = self.penalty.diagonal(log_smoothing)
        shares, pulls = parts / np.where(diagonal > 0, diagonal, 1.0), parts * fit.coefficients
        moves, sizes = pulls @ fit.covariance, pulls @ fit.coefficients / fit.dispersion
        gradient = shares.sum(axis=1) - parts @ fit.covariance.diagonal() - sizes
        gradient = (gradient + moves @ self.drift) / 2
        mixed = (parts * (fit.covariance @ self.drift)) @ moves.T
        hessian = np.diag(gradient) + moves @ pulls.T / fit.dispersion
        hessian += (parts @ fit.covariance**2 @ parts.T - shares @ shares.T - mixed - mixed.T) / 2
        if self.response.family == GAUSSIAN:
            hessian += np.outer(sizes, sizes) / (2 * self.residual_df)
        return fit.value, gradient, -hessian

    def propose(
        self, here: Floats, missed: Floats, bounds: Floats, tolerance: float
    ) -> tuple[Floats, float, bool]:
        """The best smoothing in the bounds, its value and whether it was found.

        `missed` is added to the information, about the point `here`.
        """

        def evaluate(point: Floats) -> Evaluation:
            value, gradient, information = self.evaluate(point)
            pull = missed @ (point - here)
            value, gradient = value - float(pull @ (point - here)) / 2, gradient - pull
            # The criterion is not concave, so Newton's step has to be made uphill and short.
            curvatures, axes = np.linalg.eigh(information + missed)
            least = np.abs(gradient @ axes) / LONGEST_STEP + 1e-8
            return value, gradient, (axes * np.maximum(np.abs(curvatures), least)) @ axes.T

        best = maximise(evaluate, here, bounds, tolerance)
        return np.clip(best.point, *bounds), best.value, best.converged


def fit_reml(
    design: Bands, response: Response, penalty: Penalty, start: Floats
) -> tuple[Estimate, bool]:
    """The best smoothing with its coefficients, and whether the search converged."""
    first = expand(design, response, start)
    lowest, guess, highest = _scales(first.information.diagonal(), penalty)
    exact = 1e-7 * min(1.0, response.total_weight) + 1e-14 * abs(response.constant)
    # While the smoothing is far from its best, the coefficients need only be near theirs.
    slack = exact * 1e7 if len(guess) else exact
    criterion, fit, converged = _refit(design, response, penalty, guess, first, slack)
    reach, missed = 2 * LONGEST_STEP, np.zeros((len(guess), len(guess)))
    for _ in range(MOST_ROUNDS if converged and len(guess) else 0):
        here = fit.log_smoothing
        bounds = np.array([np.maximum(lowest, here - reach), np.minimum(highest, here + reach)])
        # With very many rows, or heavy ones, the rounding of the criterion is above TOLERANCE.
        enough = max(TOLERANCE, 1e-9 * abs(fit.value + response.constant), 10 * exact)
        there, value, found = criterion.propose(here, missed, bounds, max(enough, slack) / 10)
        promised, gained, move = value - fit.value, -math.inf, there - here
        if promised >= enough:
            near = expand(design, response, criterion.estimate(there).coefficients)
            finer = max(exact, min(slack, promised / 100))
            trial = _refit(design, response, penalty, there, near, finer)
            gained = trial[1].value - fit.value if trial[2] else -math.inf
            if trial[2] and (reach < LONGEST_STEP or missed.any()):
                surprise = criterion.evaluate(there)[1] - trial[0].evaluate(there)[1]
                missed = _secant_update(missed, move, surprise)
        if gained > 0:
            criterion, fit, slack = trial[0], trial[1], finer
        elif slack > exact:
            slack, near = exact, criterion.expansion
            criterion, fit, converged = _refit(design, response, penalty, here, near, slack)
            if not converged:
                break
            continue
        elif promised < enough:
            return fit, found
        if gained < promised / 4:
            reach = float(np.abs(move).max()) / 3
        elif gained > promised * 3 / 4:
            reach = min(2 * reach, 2 * LONGEST_STEP)
    return fit, converged and not len(guess)


def expand(design: Bands, response: Response, point: Floats) -> Expansion:
    """Make one pass over the rows."""
    family, y, weights = response.family, response.y, response.weights
    eta, rows = design.times(point), np.empty((4, len(y)))
    rate = exponentials(family, eta)
    differentiate(family, y, weights, eta, rate, rows)
    value = log_likelihood(family, y, weights, eta, rate)
    return Expansion(point, value, design.products(rows[0]), design.cross(rows[1]), rows[2])


def _refit(
    design: Bands,
    response: Response,
    penalty: Penalty,
    log_smoothing: Floats,
    near: Expansion,
    tolerance: float,
) -> tuple[Criterion, Estimate, bool]:
    """Fit the coefficients at a given smoothing, starting from an expansion."""
    diagonal, drift, converged = penalty.diagonal(log_smoothing), np.zeros(len(near.point)), True

    def evaluate(point: Floats) -> Evaluation:
        nonlocal near
        if not np.array_equal(point, near.point):
            near = expand(design, response, point)
        value = near.value - float(diagonal @ point**2) / 2
        return value, near.gradient - diagonal * point, near.information + np.diag(diagonal)

    # A Gaussian log-likelihood is its own expansion.
    if response.family != GAUSSIAN:
        start, noise = near, 1e-6 + 1e-13 * abs(response.constant)
        converged = maximise(
            evaluate, start.point, unbounded(len(drift)), tolerance, noise
        ).converged
        if converged:
            covariance = _invert(near.information + np.diag(diagonal))[0]
            drift = design.products(near.third * design.variances(covariance))
        else:
            near = start
    criterion = Criterion(response, penalty, near, drift)
    return criterion, criterion.estimate(log_smoothing), converged


def _secant_update(matrix: Floats, move: Floats, change: Floats) -> Floats:
    """The symmetric update of rank one after which `matrix @ move` is `change`, if it is stable."""
    error = change - matrix @ move
    if abs(error @ move) <= 1e-2 * np.linalg.norm(error) * np.linalg.norm(move):
        return matrix
    return matrix + np.outer(error, error) / float(error @ move)


def _scales(information: Floats, penalty: Penalty) -> Floats:
    """Three rows of log smoothing: the least, a guess, and one that leaves nothing of a term."""
    scales = np.empty((3, len(penalty.least)))
    for j, (roughness, least) in enumerate(zip(penalty.roughness, penalty.least, strict=True)):
        halving = information[roughness > 0] / roughness[roughness > 0]
        halving = np.log(np.maximum(halving, least))
        scales[:, j] = math.log(least), halving.mean(), halving.max() + 20
    return scales


def _invert(matrix: Floats) -> tuple[Floats, float]:
    """The inverse and log-determinant of a matrix that is positive definite but for rounding."""
    for jitter in 10.0 ** np.arange(-16, 1, 2):
        root, failed = dpotrf(matrix + np.diag(jitter * matrix.diagonal()), lower=True)
        if not failed:
            inverse = dtrtri(root, lower=True)[0]
            return inverse.T @ inverse, 2 * float(np.log(root.diagonal()).sum())
    raise FloatingPointError("The GAM's information matrix is not finite and positive.")
