"""Newton's method within bounds, which maximises every likelihood of the linear models."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.optimize import lsq_linear

from rangecast.arrays import Floats, Mask

MOST_ITERATIONS = 200
MOST_HALVINGS = 50

Evaluation = tuple[float, Floats, Floats]
"""A function's value, its gradient and its information (minus its Hessian)."""


@dataclass(frozen=True)
class Optimum:
    """Where a search ended. `step` is the last move, and `free` marks what is not on a bound."""

    point: Floats
    value: float
    information: Floats
    step: Floats
    free: Mask
    converged: bool

    def covariance(self) -> Floats:
        """The inverse of the information, with zeros for the parameters on a bound."""
        free = np.ix_(self.free, self.free)
        covariance = np.zeros_like(self.information)
        covariance[free] = solve(self.information[free], np.eye(int(self.free.sum())))
        return covariance


def maximise(
    evaluate: Callable[[Floats], Evaluation],
    start: Floats,
    bounds: Floats,
    tolerance: float,
    noise: float = math.inf,
) -> Optimum:
    """Climb until a step promises less than `tolerance`, and take that step too.

    `bounds` has two rows: the lower and the upper limits of the parameters. A step may lose ten
    times the tolerance, but no more than `noise`: with a rough tolerance it would go in circles.
    """
    lower, upper = bounds
    bounded = bool(np.isfinite(bounds).any())
    point = np.minimum(np.maximum(start, lower), upper)
    value, gradient, information = evaluate(point)
    step, converged = np.zeros(len(point)), False
    for _ in range(MOST_ITERATIONS):
        if not np.isfinite(value + information.sum()):
            break
        if bounded:
            step = _bounded_step(gradient, information, lower - point, upper - point)
        else:
            step = solve(information, gradient)
        gain = float(gradient @ step) / 2
        if abs(gain) <= tolerance:
            point, value, converged = point + step, value + gain, True
            break
        rounding = 1e-13 * abs(value) + min(10 * tolerance, noise)
        for _ in range(MOST_HALVINGS):
            trial = evaluate(point + step)
            if trial[0] >= value - rounding:
                break
            step = step / 2
        else:
            break
        point = point + step
        value, gradient, information = trial
    # A step to an upper limit may miss it by rounding.
    free = (point > lower) & (point < upper * (1 - 1e-12))
    return Optimum(point, value, information, step, free, converged)


def solve(information: Floats, right: Floats) -> Floats:
    """Solve by the information, or by a positive definite matrix near it if it is not one."""
    if not len(right):
        return right
    _, solution, failed = dposv(information, right)
    if failed:
        scales, roots, axes = _positive_root(information)
        half = axes / scales[:, None] / roots
        solution = half @ (half.T @ right)
    return np.asarray(solution)


def _positive_root(information: Floats) -> tuple[Floats, Floats, Floats]:
    scales = np.sqrt(np.abs(information.diagonal()))
    scales[scales < 1e-100] = 1.0
    values, axes = np.linalg.eigh(information / np.outer(scales, scales))
    return scales, np.sqrt(np.maximum(np.abs(values), 1e-14)), axes


def _bounded_step(gradient: Floats, information: Floats, least: Floats, most: Floats) -> Floats:
    moving = np.where(gradient > 0, most > 0, least < 0)
    if not moving.all():
        gradient, information = gradient[moving], information[moving][:, moving]
        least, most = least[moving], most[moving]
    move = solve(information, gradient)
    if ((move < least) | (move > most)).any():
        scales, roots, axes = _positive_root(information)
        target = axes.T @ (gradient / scales) / roots
        size = np.linalg.norm(target)
        units = scales / size
        best = lsq_linear((axes * roots).T, target / size, (least * units, most * units), "bvls")
        move = np.select(
            [best.active_mask < 0, best.active_mask > 0], [least, most], best.x / units
        )
    step = np.zeros(len(moving))
    step[moving] = move
    return step
