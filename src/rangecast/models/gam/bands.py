"""A design matrix whose rows are made of short runs of numbers, and products with it."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.kernels import kernel, step
from rangecast.models.gam.splines import WIDTH
from rangecast.models.gam.tiles import add_outer, add_run, between, dot_runs

TILE = WIDTH * WIDTH


@dataclass(frozen=True)
class Bands:
    """The design `B @ basis`, where B is a sum of bands.

    Band b puts the run `values[b, i]` in row i of B. It can start in only a few columns, which
    are `starts[limits[b]:limits[b + 1]]`, and `pieces[b, i]` says in which of them it does.
    """

    pieces: Array
    values: Floats
    starts: Indices
    limits: Indices
    basis: Floats

    def times(self, coefficients: Floats) -> Floats:
        """`design @ coefficients`."""
        return _times(*self._arrays(), self.basis @ coefficients)

    def products(self, vector: Floats) -> Floats:
        """`design.T @ vector`."""
        return _totals(*self._arrays(), vector, len(self.basis)) @ self.basis

    def cross(self, weights: Floats) -> Floats:
        """`design.T @ diag(weights) @ design`."""
        half = self.basis.T @ _half_cross(*self._arrays(), weights, len(self.basis)) @ self.basis
        return half + half.T

    def variances(self, covariance: Floats) -> Floats:
        """The diagonal of `design @ covariance @ design.T`."""
        return _variances(*self._arrays(), self.basis @ covariance @ self.basis.T)

    def _arrays(self) -> tuple[Array, Floats, Indices, Indices]:
        return self.pieces, self.values, self.starts, self.limits


@kernel()
def _times(
    pieces: Array, values: Floats, starts: Indices, limits: Indices, table: Floats
) -> Floats:
    total, runs = np.zeros(pieces.shape[1]), np.empty((len(starts), WIDTH))
    for piece in range(len(starts)):
        for k in range(WIDTH):
            runs[piece, k] = table[starts[piece] + k]
    for b in range(len(pieces)):
        own, band, first = pieces[b], values[b], limits[b]
        for i in range(len(total)):
            total[i] += dot_runs(runs, first + own[i], band, i)
    return total


@kernel()
def _totals(
    pieces: Array, values: Floats, starts: Indices, limits: Indices, vector: Floats, size: int
) -> Floats:
    out, runs = np.zeros(size), np.zeros((len(starts), WIDTH))
    for b in range(len(pieces)):
        own, band, first = pieces[b], values[b], limits[b]
        for i in range(len(vector)):
            add_run(runs, first + own[i], band, i, vector[i])
    for piece in range(len(starts)):
        for k in range(WIDTH):
            out[starts[piece] + k] += runs[piece, k]
    return out


@step
def _layout(limits: Indices, b: int, c: int) -> tuple[int, int]:
    """For pieces p and q of two bands the tile is `p * stride + q`. Also, how many there are."""
    across = limits[c + 1] - limits[c]
    stride = 0 if b == c else across
    return stride, (limits[b + 1] - limits[b] - 1) * stride + across


@step
def _corner(starts: Indices, limits: Indices, b: int, c: int, tile: int) -> tuple[int, int]:
    """The row and the column at which a tile lies in the cross-products of B."""
    stride = _layout(limits, b, c)[0]
    p, q = (tile // stride, tile % stride) if stride else (tile, tile)
    return starts[limits[b] + p], starts[limits[c] + q]


@kernel()
def _half_cross(
    pieces: Array, values: Floats, starts: Indices, limits: Indices, weights: Floats, size: int
) -> Floats:
    out = np.zeros((size, size))
    for b in range(len(pieces)):
        for c in range(b + 1):
            p, q, left, right = pieces[b], pieces[c], values[b], values[c]
            stride, count = _layout(limits, b, c)
            tiles, share = np.zeros((count, TILE)), 0.5 if b == c else 1.0
            for i in range(len(weights)):
                add_outer(tiles, p[i] * stride + q[i], left, i, right, i, weights[i])
            for tile in range(count):
                row, column = _corner(starts, limits, b, c, tile)
                for cell in range(TILE):
                    out[row + cell // WIDTH, column + cell % WIDTH] += share * tiles[tile, cell]
    return out


@kernel()
def _variances(
    pieces: Array, values: Floats, starts: Indices, limits: Indices, covariance: Floats
) -> Floats:
    out = np.zeros(pieces.shape[1])
    for b in range(len(pieces)):
        for c in range(b + 1):
            p, q, left, right = pieces[b], pieces[c], values[b], values[c]
            stride, count = _layout(limits, b, c)
            tiles, times = np.zeros((count, TILE)), 1.0 if b == c else 2.0
            for tile in range(count):
                row, column = _corner(starts, limits, b, c, tile)
                for cell in range(TILE):
                    entry = covariance[row + cell // WIDTH, column + cell % WIDTH]
                    tiles[tile, cell] = times * entry
            for i in range(len(out)):
                out[i] += between(tiles, p[i] * stride + q[i], left, i, right, i)
    return out
