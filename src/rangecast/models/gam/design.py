"""From training rows to the columns and penalties of each term. Every penalty is diagonal."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from rangecast.arrays import Floats
from rangecast.errors import InputError
from rangecast.models.gam.bands import Bands
from rangecast.models.gam.splines import WIDTH, locate, spline_basis
from rangecast.models.gam.terms import Axis, Term
from rangecast.models.predictors import Predictors

INTERACTION_KNOTS = 5
MOST_COEFFICIENTS = 2000
EXTREME = 100.0
"""A predictor that reaches this many spreads from its median is put on an asinh scale."""


@dataclass(frozen=True)
class Block:
    """A term's part of the design.

    `tables` turns its coefficients into the term's table. `roughness` has a row for each axis:
    the penalty on each coefficient at a smoothing of 1.
    """

    axes: tuple[Axis, ...]
    bands: Bands
    tables: Floats
    roughness: Floats

    @property
    def has_slope(self) -> bool:
        """Whether the first column is a straight line, or a product of two, and so unpenalised."""
        return all(len(axis.knots) for axis in self.axes)

    def without_slope(self) -> "Block":
        """The term without its first column."""
        bands = replace(self.bands, basis=self.bands.basis[:, 1:])
        return Block(self.axes, bands, self.tables[:, 1:], self.roughness[:, 1:])

    def column(self, j: int) -> Floats:
        """One column of the design."""
        return self.bands.times(np.eye(1, self.tables.shape[1], j)[0])

    def term(self, coefficients: Floats, predictors: Predictors) -> Term:
        """The fitted term."""
        shape = [axis.size(predictors) for axis in self.axes]
        return Term(self.axes, (self.tables @ coefficients).reshape(shape))


def make_blocks(
    X: Floats,
    weights: Floats,
    predictors: Predictors,
    limits: list[int],
    pairs: list[tuple[int, ...]],
) -> list[Block]:
    """A block for each predictor that varies, and then for each pair of those."""
    distinct = {j: values for j, x in enumerate(X.T) if len(values := np.unique(x)) > 1}

    def axis(j: int, most: int) -> Axis:
        numeric = predictors.categories[j] is None
        return _numeric_axis(j, distinct[j], most) if numeric else Axis(j, np.empty(0))

    def width(axis: Axis) -> int:
        return len(axis.knots) - 1 if len(axis.knots) else len(distinct[axis.predictor])

    pairs = [pair for pair in pairs if distinct.keys() >= set(pair)]
    mains = [axis(j, limits[j]) for j in distinct]
    sides = {j: axis(j, min(limits[j], INTERACTION_KNOTS)) for j in set().union(*pairs)}
    count = 1 + sum(map(width, mains)) + sum(width(sides[j]) * width(sides[k]) for j, k in pairs)
    if count > MOST_COEFFICIENTS:
        raise InputError(
            f"The GAM would have {count:,} coefficients, and the limit is {MOST_COEFFICIENTS:,}. "
            "Use fewer predictors, knots or interactions, or merge categories."
        )
    margins = {j: _main_effect(side, X, weights, predictors) for j, side in sides.items()}
    blocks = [_main_effect(main, X, weights, predictors) for main in mains]
    return blocks + [_interaction(margins[j], margins[k]) for j, k in pairs]


def join(blocks: list[Block], n_rows: int) -> tuple[Bands, list[slice]]:
    """The design of an intercept and all the blocks, and each block's columns in it."""
    if not blocks:
        return _dense(np.ones((n_rows, 1))), []
    parts = [block.bands for block in blocks]
    rows, columns = np.cumsum([(0, 1), *(part.basis.shape for part in parts)], axis=0).T
    basis = block_diag(np.zeros((0, 1)), *(part.basis for part in parts))
    # The first term's table can hold a constant, which saves the intercept a band of its own.
    basis[: rows[1] : _step(blocks[0].axes[0]), 0] = 1.0
    design = Bands(
        np.concatenate([part.pieces for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.starts + rows[k] for k, part in enumerate(parts)]),
        np.cumsum(np.concatenate([[0], *(np.diff(part.limits) for part in parts)])),
        basis,
    )
    return design, [slice(*ends) for ends in pairwise(columns)]


def _step(axis: Axis) -> int:
    """How far apart the effects lie in a table: a spline has second derivatives between them."""
    return 2 if len(axis.knots) else 1


def _numeric_axis(predictor: int, distinct: Floats, most: int) -> Axis:
    """Put knots at even quantiles of the distinct values."""
    ranks = np.arange(len(distinct))
    low, centre, high = np.interp(np.array([0.25, 0.5, 0.75]) * ranks[-1], ranks, distinct)
    spread = float(high - low) / 1.35 or float(distinct[-1] - distinct[0])
    extreme = max(centre - distinct[0], distinct[-1] - centre) > EXTREME * spread
    axis = Axis(0, np.empty(0), float(centre), spread, bool(extreme))
    places = np.linspace(0, ranks[-1], min(most, len(distinct)))
    knots = np.interp(places, ranks, axis.scaled(distinct[:, None]))
    # Values that differ by rounding alone must not get a knot each.
    apart = np.diff(knots, prepend=-np.inf) > 1e-6 * (knots[-1] - knots[0])
    return replace(axis, predictor=predictor, knots=knots[apart])


def _main_effect(axis: Axis, X: Floats, weights: Floats, predictors: Predictors) -> Block:
    size, step = axis.size(predictors), _step(axis)
    pieces, values = np.empty((1, len(X)), np.uint32), np.empty((1, len(X), WIDTH))
    locate(axis.scaled(X), axis.knots, size, pieces[0], values[0])
    starts = np.arange(0, size - WIDTH + 1, step)
    bands = Bands(pieces, values, starts, np.array([0, len(starts)]), np.eye(size))
    sums = bands.products(weights)
    if len(axis.knots):
        basis, roughness = spline_basis(axis.knots, sums)
    else:
        # The effects average to 0, which is also what a category without rows gets.
        seen = np.flatnonzero(sums)
        basis, roughness = np.zeros((len(sums), len(seen))), np.ones(len(seen))
        basis[seen] = np.eye(len(seen)) - sums[seen] / sums.sum()
    return Block((axis,), replace(bands, basis=basis), basis, roughness[None])


def _interaction(first: Block, second: Block) -> Block:
    """The products of two terms' columns, which hold neither main effect."""
    tables = np.asarray(np.kron(first.tables, second.tables), dtype=np.float64)
    roughness = np.stack(np.broadcast_arrays(first.roughness.T, second.roughness)).reshape(2, -1)
    left, right = (
        np.column_stack([side.column(j) for j in range(side.tables.shape[1])])
        for side in (first, second)
    )
    # A table of two dimensions is far longer than the list of its coefficients.
    bands = _dense((left[:, :, None] * right[:, None, :]).reshape(len(left), -1))
    return Block(first.axes + second.axes, bands, tables, roughness)


def _dense(matrix: Floats) -> Bands:
    """A matrix written out in full, four columns to a band."""
    n_rows, width = matrix.shape
    padded = np.pad(matrix, [(0, 0), (0, -width % WIDTH)])
    values = np.ascontiguousarray(padded.reshape(n_rows, -1, WIDTH).swapaxes(0, 1))
    limits, pieces = np.arange(len(values) + 1), np.zeros((len(values), n_rows), np.uint32)
    return Bands(pieces, values, WIDTH * limits[:-1], limits, np.eye(padded.shape[1], width))
