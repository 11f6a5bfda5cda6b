"""The exact minimum of a quadratic plus an L1 penalty, by an active-set method.

Coordinate descent crawls on features as alike as neighbouring hinges. This method keeps a Cholesky
factor of the non-zero coefficients' curvature, and lets one coefficient enter or leave at a time.
"""

import math

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.kernels import kernel, part, step

DAMPING = 1e-10
"""Added to the curvature's diagonal, as a share of it. It bounds steps and moves no optimum."""


@kernel()
def minimise_quadratic(
    curvature: Floats, slope: Floats, penalties: Floats, start: Floats
) -> Floats:
    """Minimise `slope @ d + d @ curvature @ d / 2 + penalties @ abs(start + d)`; give start + d."""
    size = len(start)
    point, slope = start.copy(), slope.copy()
    factor, move, signs = np.empty((size, size)), np.empty(size), np.zeros(size)
    active, count = np.empty(size, dtype=np.intp), 0
    for j in range(size):
        if point[j] != 0 or penalties[j] == 0:
            signs[j] = 1.0 if point[j] >= 0 else -1.0
            active[count] = j
            count += 1
            _extend(factor, curvature[j], active, count)

    for _ in range(100 + 20 * size):
        for a in range(count):
            move[a] = -slope[active[a]] - penalties[active[a]] * signs[active[a]]
        _solve_forward(factor, move, count)
        for a in range(count - 1, -1, -1):
            move[a] /= factor[a, a]
            _add(move, factor[a], -move[a], a)

        length, leaving = 1.0, -1
        for a in range(count):
            j = active[a]
            if penalties[j] > 0 and (point[j] + length * move[a]) * signs[j] < 0:
                length, leaving = -point[j] / move[a], a
        for a in range(count):
            j = active[a]
            point[j] += length * move[a]
            _add(slope, curvature[j], length * move[a], size)
            slope[j] += length * move[a] * _damping(curvature[j, j])

        if leaving >= 0:
            point[active[leaving]] = signs[active[leaving]] = 0.0
            count -= 1
            _shrink(factor, active, leaving, count)
            continue
        entering, most = -1, 0.0
        for j in range(size):
            excess = abs(slope[j]) - penalties[j] * (1 + 1e-8)
            if signs[j] == 0 and excess > 0 and excess**2 > most * curvature[j, j]:
                entering, most = j, excess**2 / curvature[j, j]
        if entering < 0:
            break
        signs[entering] = -1.0 if slope[entering] > 0 else 1.0
        active[count] = entering
        count += 1
        _extend(factor, curvature[entering], active, count)
    return point


@step
def _damping(diagonal: float) -> float:
    return DAMPING * diagonal + 1e-280


@step
def _add(target: Floats, source: Floats, multiple: float, count: int) -> None:
    for i in range(count):
        target[i] += multiple * source[i]


@part(fastmath={"reassoc", "contract"})
def _solve_forward(factor: Floats, values: Floats, count: int) -> None:
    for a in range(count):
        known = 0.0
        for b in range(a):
            known += factor[a, b] * values[b]
        values[a] = (values[a] - known) / factor[a, a]


@part()
def _extend(factor: Floats, curvature: Floats, active: Indices, count: int) -> None:
    """Add the factor's row for the last active coefficient, given its row of the curvature."""
    last = count - 1
    row = factor[last]
    for a in range(count):
        row[a] = curvature[active[a]]
    _solve_forward(factor, row, last)
    rest = row[last]
    for a in range(last):
        rest -= row[a] ** 2
    row[last] = math.sqrt(max(rest, 0.0) + _damping(row[last]))


@part()
def _shrink(factor: Floats, active: Indices, leaving: int, count: int) -> None:
    """Take a coefficient out, leaving `count`, and make the factor triangular by rotations."""
    for a in range(leaving, count):
        active[a] = active[a + 1]
        for b in range(a + 2):
            factor[a, b] = factor[a + 1, b]
    for b in range(leaving, count):
        radius = math.hypot(factor[b, b], factor[b, b + 1])
        cosine, sine = factor[b, b] / radius, factor[b, b + 1] / radius
        for a in range(b, count):
            left, right = factor[a, b], factor[a, b + 1]
            factor[a, b] = cosine * left + sine * right
            factor[a, b + 1] = cosine * right - sine * left
