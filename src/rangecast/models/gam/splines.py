"""Natural cubic splines, held as their value and second derivative at each knot in turn.

Any point then depends on four neighbouring numbers of that table. A category is looked up in the
same way: it has no knots, and the entry after its code is its effect.
"""

import math

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel, part, step
from rangecast.models.linear.rows import CACHED_ROWS

WIDTH = 4
FARTHEST = 1e50
"""In units of a predictor's spread. Values are held within it so that no product overflows."""

Scale = tuple[float, float, bool]
"""A centre, a spread, and whether the asinh is taken."""


def spline_basis(knots: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """Tables of the splines that sum to zero over the data, and the integral of each f''².

    `totals` is the weight that the data put on each entry of a table. The first spline is the
    straight line. The roughness of a sum of them has no cross terms.
    """
    size, gaps = len(knots), np.diff(knots)
    differences = np.diff(np.diff(np.eye(size), axis=0) / gaps[:, None], axis=0)
    beside = np.diag(gaps[1:-1] / 6, 1)[: size - 2, : size - 2]
    root = np.linalg.cholesky(np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T)
    left, singular, right = np.linalg.svd(np.linalg.solve(root, differences), full_matrices=False)
    basis = np.zeros((2 * size, size - 1))
    basis[::2, 0] = knots / np.linalg.norm(knots - knots.mean())
    basis[::2, 1:] = right.T
    basis[3:-1:2, 1:] = np.linalg.solve(root.T, left * singular)
    basis[::2] -= totals @ basis / totals[::2].sum()
    return basis, np.concatenate([[0.0], singular**2])


@kernel()
def rescale(x: Floats, scale: Scale) -> Floats:
    """Put values on the scale of the knots."""
    (centre, spread, asinh), scaled = scale, np.empty(len(x))
    for i in range(len(x)):
        scaled[i] = min(max((x[i] - centre) / spread, -FARTHEST), FARTHEST)
    if asinh:
        for i in range(len(x)):
            scaled[i] = math.asinh(scaled[i])
    return scaled


@step
def _place(x: float, knots: Floats, size: int) -> tuple[int, float, float, float, float]:
    """The first entry of a table of `size` that a value depends on, and the weights of four."""
    if len(knots) == 0:
        return int(x) + 1 if 0 <= x < size - WIDTH else 0, 1.0, 0.0, 0.0, 0.0
    piece = 0
    for k in range(1, len(knots) - 1):
        piece += x >= knots[k]
    gap = knots[piece + 1] - knots[piece]
    after = (x - knots[piece]) / gap
    # Holding the cubes still outside the knots continues the spline as a straight line.
    inside = min(max(after, 0.0), 1.0)
    bend = gap * gap * (1 / 6)
    return (
        2 * piece,
        1 - after,
        bend * ((1 - inside) ** 3 - (1 - after)),
        after,
        bend * (inside**3 - after),
    )


@kernel(_nrt=False)
def locate(x: Floats, knots: Floats, size: int, pieces: Array, values: Floats) -> None:
    """Fill in each row's piece of the spline, or its category's entry, and its four weights."""
    for i in range(len(x)):
        first, values[i, 0], values[i, 1], values[i, 2], values[i, 3] = _place(x[i], knots, size)
        pieces[i] = first >> 1 if len(knots) else first


@step
def _look_up(table: Floats, place: tuple[int, float, float, float, float]) -> float:
    j, a, b, c, d = place
    return float(a * table[j] + b * table[j + 1] + c * table[j + 2] + d * table[j + 3])


@part(_nrt=True)
def _cubics(table: Floats, knots: Floats) -> Floats:
    """A row for each stretch that the knots leave: an origin, and the cubic about it."""
    cubics = np.zeros((len(knots) + 1, 5))
    for k in range(len(knots) - 1):
        gap, row, last = knots[k + 1] - knots[k], cubics[k + 1], cubics[-1]
        bend, next_bend = table[2 * k + 1], table[2 * k + 3]
        rise = (table[2 * k + 2] - table[2 * k]) / gap
        row[0], row[1], row[2] = knots[k], table[2 * k], rise - gap * (2 * bend + next_bend) / 6
        row[3], row[4] = bend / 2, (next_bend - bend) / (6 * gap)
        last[0], last[1] = knots[k + 1], table[2 * k + 2]
        last[2] = rise + gap * (bend + 2 * next_bend) / 6
    for column in range(3):
        cubics[0, column] = cubics[1, column]
    return cubics


@kernel()
def add_curve(eta: Floats, table: Floats, values: Floats, scale: Scale, knots: Floats) -> None:
    """Add the effect of one predictor."""
    if len(knots) == 0:
        for i in range(len(eta)):
            eta[i] += table[np.uintp(_place(values[i], knots, len(table))[0])]
        return
    cubics, stretches = _cubics(table, knots), np.empty(CACHED_ROWS, dtype=np.uintp)
    for start in range(0, len(eta), CACHED_ROWS):
        x, part = rescale(values[start : start + CACHED_ROWS], scale), eta[start:]
        for i in range(len(x)):
            stretches[i] = 0
        # Counting the knots below has no branch to mispredict, unlike a search.
        for knot in knots:
            for i in range(len(x)):
                stretches[i] += np.uintp(x[i] >= knot)
        for i in range(len(x)):
            k = stretches[i]
            t = x[i] - cubics[k, 0]
            part[i] += cubics[k, 1] + t * (cubics[k, 2] + t * (cubics[k, 3] + t * cubics[k, 4]))


@kernel(_nrt=False)
def add_surface(
    eta: Floats, table: Floats, x: Floats, x_knots: Floats, z: Floats, z_knots: Floats
) -> None:
    """Add the joint effect of two predictors, which are on the scale of their knots."""
    for i in range(len(eta)):
        j, a, b, c, d = _place(x[i], x_knots, table.shape[0])
        place = _place(z[i], z_knots, table.shape[1])
        eta[i] += a * _look_up(table[j], place) + b * _look_up(table[j + 1], place)
        eta[i] += c * _look_up(table[j + 2], place) + d * _look_up(table[j + 3], place)
