"""Distributions of the response with their links: each row's log-likelihood and derivatives.

The kernels take both the linear predictor `eta` and `rate`, its exponential, so that a random
intercept can be changed by one multiplication a row.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from rangecast.arrays import Floats
from rangecast.kernels import kernel, part, step
from rangecast.models.elementary import exp, expm1, log1p_share

LOGIT, CLOGLOG, POISSON, GAUSSIAN = range(4)
FAMILIES = {"logit": LOGIT, "cloglog": CLOGLOG, "poisson": POISSON, "gaussian": GAUSSIAN}

LARGEST_EXPONENT = 300.0
"""Two exponentials of this size can be multiplied without overflow."""


@dataclass(frozen=True)
class Response:
    """Observed values with positive weights, and the constants that a fit needs of them."""

    family: int
    y: Floats
    weights: Floats
    total_weight: float
    mean: float
    variance: float
    constant: float

    @classmethod
    def of(cls, family: int, y: Floats, weights: Floats) -> "Response":
        """Describe `y`. The variance is that of the family at the mean, and is never 0."""
        # Copies, since a kernel is compiled anew for a read-only or strided array.
        y, weights = np.array(y, dtype=np.float64), np.array(weights, dtype=np.float64)
        total = float(weights.sum())
        mean = float((weights * y).sum()) / total
        constant = 0.0
        if family == GAUSSIAN:
            spread = float((weights * (y - mean) ** 2).sum()) / total
            variance = spread + 1e-8 * mean**2 if spread < 1e-8 * mean**2 else spread or 1.0
        elif family == POISSON:
            variance = mean = mean or 0.5 / total
            constant = -float((weights * gammaln(y + 1)).sum())
        else:
            variance = mean * (1 - mean)
        return cls(family, y, weights, total, mean, variance, constant)

    @property
    def least_dispersion(self) -> float:
        """The residual variance below which a Gaussian fit is exact but for rounding."""
        return 1e-20 * self.variance

    def profile(self, value: float, rows: float) -> tuple[float, float]:
        """The log-likelihood and the dispersion that go with a sum from `log_likelihood`."""
        if self.family != GAUSSIAN:
            return value + self.constant, 1.0
        dispersion = max(-2 * value / rows, self.least_dispersion)
        return -rows / 2 * (math.log(2 * math.pi * dispersion) + 1), dispersion


def link(family: int, mean: float) -> float:
    """The linear predictor that gives an expected value."""
    if family == LOGIT:
        return math.log(mean / (1 - mean))
    if family == CLOGLOG:
        return math.log(-math.log1p(-mean))
    return math.log(mean) if family == POISSON else mean


@step
def _held_exp(x: float, least: float) -> Any:
    """The exponential of `x` held from `least` to `LARGEST_EXPONENT`. NaN stays NaN."""
    return exp(least if x < least else LARGEST_EXPONENT if x > LARGEST_EXPONENT else x)


@kernel()
def inverse_link(family: int, eta: Floats) -> Floats:
    """Turn a linear predictor into expected values, in place."""
    if family == LOGIT:
        for i in range(len(eta)):
            eta[i] = 1 / (1 + exp(-eta[i]))
    elif family != GAUSSIAN:
        for i in range(len(eta)):
            eta[i] = _held_exp(eta[i], -700.0)
    if family == CLOGLOG:
        for i in range(len(eta)):
            eta[i] = -expm1(-eta[i])
    return eta


@kernel()
def exponentials(family: int, eta: Floats) -> Floats:
    """The `rate` that the other kernels take. The Gaussian family has no use for it."""
    rate = np.empty(len(eta))
    for i in range(len(eta)):
        rate[i] = 1.0 if family == GAUSSIAN else _held_exp(eta[i], -LARGEST_EXPONENT)
    return rate


@part(_nrt=True)
def row_likelihoods(family: int, y: Floats, eta: Floats, rate: Floats) -> Floats:
    """Each row's log-likelihood at a dispersion of 1, without its constant."""
    rows = np.empty(len(y))
    if family == LOGIT:
        for i in range(len(y)):
            rows[i] = y[i] * eta[i] - max(eta[i], 0.0) - log1p_share(min(rate[i], 1 / rate[i]))
    elif family == CLOGLOG:
        for i in range(len(y)):
            rows[i] = -(1 - y[i]) * rate[i]
            if y[i] > 0:
                rows[i] += y[i] * (eta[i] if eta[i] < -40 else math.log(-math.expm1(-rate[i])))
    elif family == POISSON:
        for i in range(len(y)):
            rows[i] = y[i] * eta[i] - rate[i]
    else:
        for i in range(len(y)):
            rows[i] = -0.5 * (y[i] - eta[i]) ** 2
    return rows


@part(_nrt=True)
def log_likelihood(family: int, y: Floats, weights: Floats, eta: Floats, rate: Floats) -> float:
    """The weighted sum of `row_likelihoods`."""
    rows, total = row_likelihoods(family, y, eta, rate), 0.0
    for i in range(len(y)):
        total += weights[i] * rows[i]
    return total


@kernel(_nrt=False)
def differentiate(
    family: int, y: Floats, weights: Floats, eta: Floats, rate: Floats, out: Floats
) -> None:
    """Fill the rows of `out`: the score, the information, and that one's next two derivatives."""
    score, information, third, fourth = out[0], out[1], out[2], out[3]
    if family == LOGIT:
        for i in range(len(y)):
            absent = 1 / (1 + rate[i])
            present = rate[i] * absent
            score[i] = weights[i] * (y[i] * absent - (1 - y[i]) * present)
            information[i] = weights[i] * present * absent
            third[i] = information[i] * (absent - present)
            fourth[i] = information[i] * (1 - 6 * present * absent)
    elif family == CLOGLOG:
        for i in range(len(y)):
            u = min(rate[i], 700.0)
            first = u / math.expm1(u) if y[i] > 0 else 0.0
            slope = 1 - u - first
            second = first * slope
            bend = second * slope - first * (u + second)
            twist = bend * slope - 2 * second * (u + second) - first * (u + bend)
            absence = (1 - y[i]) * rate[i]
            score[i] = weights[i] * (y[i] * first - absence)
            information[i] = weights[i] * max(absence - y[i] * second, 0.0)
            third[i] = weights[i] * (absence - y[i] * bend)
            fourth[i] = weights[i] * (absence - y[i] * twist)
    elif family == POISSON:
        for i in range(len(y)):
            score[i] = weights[i] * (y[i] - rate[i])
            information[i] = third[i] = fourth[i] = weights[i] * rate[i]
    else:
        for i in range(len(y)):
            score[i] = weights[i] * (y[i] - eta[i])
            information[i] = weights[i]
            third[i] = fourth[i] = 0.0
