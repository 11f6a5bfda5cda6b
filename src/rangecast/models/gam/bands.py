"""A design matrix whose rows are made of short runs of numbers, and products with it."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel
from rangecast.models.gam.splines import WIDTH

FUSED = {"contract"}
ONE, TWO, THREE = np.uint64(1), np.uint64(2), np.uint64(3)


@dataclass(frozen=True)
class Bands:
    """The design `B @ basis`, where band b puts `values[b, i]` in row i of B from `starts[b, i]`.

    Later bands lie in later columns, and no two share one.
    """

    starts: Array
    values: Floats
    basis: Floats

    def times(self, coefficients: Floats) -> Floats:
        """`design @ coefficients`."""
        return _times(self.starts, self.values, self.basis @ coefficients)

    def products(self, vector: Floats) -> Floats:
        """`design.T @ vector`."""
        return totals(self.starts, self.values, vector, len(self.basis)) @ self.basis

    def cross(self, weights: Floats) -> Floats:
        """`design.T @ diag(weights) @ design`."""
        half = _half_cross(self.starts, self.values, weights, len(self.basis))
        half = self.basis.T @ half @ self.basis
        return half + half.T

    def variances(self, covariance: Floats) -> Floats:
        """The diagonal of `design @ covariance @ design.T`."""
        return _variances(self.starts, self.values, self.basis @ covariance @ self.basis.T)


@kernel(inline="always", fastmath=FUSED)
def _dot(vector: Floats, j: np.uint64, values: Floats, i: int) -> float:
    first = vector[j] * values[i, 0] + vector[j + ONE] * values[i, 1]
    return float(first + (vector[j + TWO] * values[i, 2] + vector[j + THREE] * values[i, 3]))


@kernel(inline="always", fastmath=FUSED)
def _add(vector: Floats, j: np.uint64, factor: float, values: Floats, i: int) -> None:
    a, b, c, d = values[i, 0], values[i, 1], values[i, 2], values[i, 3]
    vector[j] += factor * a
    vector[j + ONE] += factor * b
    vector[j + TWO] += factor * c
    vector[j + THREE] += factor * d


@kernel(fastmath=FUSED)
def _times(starts: Array, values: Floats, table: Floats) -> Floats:
    total = np.zeros(starts.shape[1])
    for b in range(len(starts)):
        band = values[b]
        for i in range(len(total)):
            total[i] += _dot(table, np.uint64(starts[b, i]), band, i)
    return total


@kernel(fastmath=FUSED)
def totals(starts: Array, values: Floats, vector: Floats, size: int) -> Floats:
    """`B.T @ vector`."""
    out = np.zeros(size)
    for b in range(len(starts)):
        band = values[b]
        for i in range(len(vector)):
            _add(out, np.uint64(starts[b, i]), vector[i], band, i)
    return out


@kernel(fastmath=FUSED)
def _half_cross(starts: Array, values: Floats, weights: Floats, size: int) -> Floats:
    out = np.zeros(size * size)
    for b in range(len(starts)):
        for c in range(b + 1):
            right, share = values[c], 0.5 if b == c else 1.0
            for i in range(len(weights)):
                corner, weight = np.int64(starts[b, i]) * size + starts[c, i], share * weights[i]
                for k in range(WIDTH):
                    _add(out, np.uint64(corner + k * size), weight * values[b, i, k], right, i)
    return out.reshape(size, size)


@kernel(fastmath=FUSED)
def _variances(starts: Array, values: Floats, covariance: Floats) -> Floats:
    out, size, flat = np.zeros(starts.shape[1]), len(covariance), covariance.ravel()
    for b in range(len(starts)):
        for c in range(b + 1):
            right, copies = values[c], 1.0 if b == c else 2.0
            for i in range(len(out)):
                corner, total = np.int64(starts[b, i]) * size + starts[c, i], 0.0
                for k in range(WIDTH):
                    total += values[b, i, k] * _dot(flat, np.uint64(corner + k * size), right, i)
                out[i] += copies * total
    return out
