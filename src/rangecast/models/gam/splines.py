"""Natural cubic splines, held as their value and second derivative at each knot in turn.

Any point then depends on four neighbouring numbers of that table. A category is looked up in the
same way: it has no knots, and the entry after its code is its effect.
"""

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel

WIDTH = 4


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


@kernel(inline="always")
def _place(x: float, knots: Floats) -> tuple[int, float, float, float, float]:
    """The first entry of a table that a value depends on, and the weights of the four."""
    if len(knots) == 0:
        return int(x) + 1, 1.0, 0.0, 0.0, 0.0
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


@kernel()
def locate(x: Floats, knots: Floats, pieces: Array, values: Floats) -> None:
    """Fill in each row's piece of the spline, or its category's entry, and its four weights."""
    for i in range(len(x)):
        first, values[i, 0], values[i, 1], values[i, 2], values[i, 3] = _place(x[i], knots)
        pieces[i] = first >> 1 if len(knots) else first


@kernel(inline="always")
def _look_up(table: Floats, place: tuple[int, float, float, float, float]) -> float:
    j, a, b, c, d = place
    return float(a * table[j] + b * table[j + 1] + c * table[j + 2] + d * table[j + 3])


@kernel()
def add_curve(eta: Floats, table: Floats, x: Floats, knots: Floats) -> None:
    """Add the effect of one predictor."""
    for i in range(len(eta)):
        eta[i] += _look_up(table, _place(x[i], knots))


@kernel()
def add_surface(
    eta: Floats, table: Floats, x: Floats, x_knots: Floats, z: Floats, z_knots: Floats
) -> None:
    """Add the joint effect of two predictors."""
    for i in range(len(eta)):
        j, a, b, c, d = _place(x[i], x_knots)
        place = _place(z[i], z_knots)
        eta[i] += a * _look_up(table[j], place) + b * _look_up(table[j + 1], place)
        eta[i] += c * _look_up(table[j + 2], place) + d * _look_up(table[j + 3], place)
