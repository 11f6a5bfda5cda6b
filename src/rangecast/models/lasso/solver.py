"""Proximal Newton steps for a likelihood with an L1 penalty, on a working set of columns."""

from typing import Protocol

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.models.lasso.quadratic import minimise_quadratic
from rangecast.models.linear.families import (
    GAUSSIAN,
    LOGIT,
    Response,
    exponentials,
    link,
    row_likelihoods,
)

MOST_STEPS = 1000
EXACT = 1e-10
"""A tolerance, as a share of the loss, after which the last Newton step leaves only rounding."""


class Columns(Protocol):
    """A design matrix, which need not exist as an array. Its first column is all ones."""

    size: int

    def times(self, coefficients: Floats) -> Floats:
        """The linear predictor of each row."""

    def totals(self, scores: Floats) -> Floats:
        """The product of each column with one value a row."""

    def cross_products(self, chosen: Indices, weights: Floats) -> Floats:
        """The weighted products of the chosen columns with each other."""

    def shortlist(self, pull: Floats, active: int) -> Indices:
        """Which columns to try next, given the slopes of unused ones over their penalties."""


class Solver:
    """A fit that starts with the intercept alone, and moves on from one penalty to the next."""

    def __init__(self, columns: Columns, response: Response) -> None:
        self.columns, self.response = columns, response
        self.coefficients = np.zeros(columns.size)
        self.coefficients[0] = link(response.family, response.mean)
        self.eta = np.full(len(response.y), self.coefficients[0])
        self.losses, self._expected = _evaluate(response, self.eta)
        self._loss = float(response.weights @ self.losses)

    def slope(self) -> Floats:
        """The derivative of the loss by each coefficient."""
        return self.columns.totals(self.response.weights * (self._expected - self.response.y))

    def minimise(self, penalties: Floats, tolerance: float) -> None:
        """Minimise `loss + penalties @ abs(coefficients)` until a step gains under `tolerance`.

        The loss is the weighted negative log-likelihood. Only the first penalty is zero.
        """
        settled = False
        for _ in range(MOST_STEPS):
            slope = self.slope()
            used = self.coefficients != 0
            used[0] = True
            pull = np.divide(np.abs(slope), penalties, out=np.zeros(len(used)), where=~used)
            wanting = pull > 1 + 1e-6
            # A shortlist cannot show that the optimum is reached, so the last step takes all.
            used[wanting if settled else self.columns.shortlist(pull, int(used.sum()))] = True
            chosen = np.flatnonzero(used)
            settled = self._step(chosen, slope[chosen], penalties[chosen]) <= tolerance
            if settled and used[wanting].all():
                return
        raise ArithmeticError(f"The penalised fit did not converge in {MOST_STEPS} steps.")

    def _step(self, chosen: Indices, slope: Floats, penalties: Floats) -> float:
        """Take a Newton step, shortened until it lowers the objective. Return its promised gain."""
        start = self.coefficients[chosen]
        curvature = self.columns.cross_products(chosen, self._information())
        move = minimise_quadratic(curvature, slope, penalties, start) - start
        gain = float(penalties @ (np.abs(start) - np.abs(start + move)) - slope @ move)
        direction = np.zeros(self.columns.size)
        direction[chosen] = move
        change = self.columns.times(direction)
        rounding = 1e-13 * float(self.response.weights @ np.abs(self.losses))
        length = 1.0
        while length > 0:
            eta, point = self.eta + length * change, start + length * move
            losses, expected = _evaluate(self.response, eta)
            loss = float(self.response.weights @ losses)
            gained = self._loss - loss + penalties @ (np.abs(start) - np.abs(point))
            if gained >= 0.1 * length * gain - rounding:
                self.coefficients[chosen] = point
                self.eta, self.losses, self._expected, self._loss = eta, losses, expected, loss
                return gain if gain > rounding else 0.0
            length /= 2
        raise ArithmeticError("The penalised fit overflowed. Rescale the predictors or weights.")

    def _information(self) -> Floats:
        if self.response.family == GAUSSIAN:
            return self.response.weights
        variance = self._expected
        if self.response.family == LOGIT:
            variance = variance * np.maximum(1 - variance, 1e-12)
        return self.response.weights * variance


def _evaluate(response: Response, eta: Floats) -> tuple[Floats, Floats]:
    """Each row's negative log-likelihood, but for a constant, and its expected value."""
    rate = exponentials(response.family, eta)
    losses = -row_likelihoods(response.family, response.y, eta, rate)
    if response.family == LOGIT:
        return losses, rate / (1 + rate)
    return losses, eta if response.family == GAUSSIAN else rate
