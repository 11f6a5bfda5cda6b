"""Products with a design matrix that is stored transposed, one of its columns to a row.

For a few dozen columns these beat BLAS, and their sums do not depend on its threads.
"""

import numpy as np

from rangecast.arrays import Floats
from rangecast.kernels import kernel, part

REORDER = {"reassoc", "contract"}
"""Lets sums be vectorised while NaN and infinity keep their meaning."""

BLOCK = 512


@kernel(fastmath=REORDER)
def combine(columns: Floats, coefficients: Floats) -> Floats:
    """The sum of the columns, each times its coefficient."""
    total = np.zeros(columns.shape[1])
    for j in range(columns.shape[0]):
        column, coefficient = columns[j], coefficients[j]
        for i in range(len(total)):
            total[i] += coefficient * column[i]
    return total


@part(fastmath=REORDER)
def add_products(out: Floats, columns: Floats, values: Floats) -> None:
    """Add each column's inner product with `values` to `out`."""
    for j in range(columns.shape[0]):
        column, total = columns[j], 0.0
        for i in range(len(values)):
            total += column[i] * values[i]
        out[j] += total


@part()
def add_cross(out: Floats, left: Floats, right: Floats, weights: Floats) -> None:
    """Add the lower triangle of `left @ diag(weights) @ right.T` to `out`, and mirror it."""
    add_cross_from(out, left, right, weights, 0)


@part(fastmath=REORDER)
def add_cross_from(out: Floats, left: Floats, right: Floats, weights: Floats, first: int) -> None:
    """`add_cross` for the rows of the triangle from `first` on."""
    last = left.shape[0] - 1
    for start in range(0, len(weights), BLOCK):
        rows = slice(start, start + BLOCK)
        w = weights[rows]
        for j in range(first, last + 1, 2):
            a, b = left[j][rows], left[min(j + 1, last)][rows]
            for k in range(0, min(j + 1, last) + 1, 4):
                r0, r1 = right[k][rows], right[min(k + 1, last)][rows]
                r2, r3 = right[min(k + 2, last)][rows], right[min(k + 3, last)][rows]
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
                for i in range(len(w)):
                    wa, wb = w[i] * a[i], w[i] * b[i]
                    a0, a1, a2, a3 = (
                        a0 + wa * r0[i],
                        a1 + wa * r1[i],
                        a2 + wa * r2[i],
                        a3 + wa * r3[i],
                    )
                    b0, b1, b2, b3 = (
                        b0 + wb * r0[i],
                        b1 + wb * r1[i],
                        b2 + wb * r2[i],
                        b3 + wb * r3[i],
                    )
                tile = (a0, a1, a2, a3, b0, b1, b2, b3)
                for cell in range(8):
                    row, column = j + cell // 4, k + cell % 4
                    if column <= row <= last:
                        out[row, column] += tile[cell]
                        out[column, row] = out[row, column]
