"""From training rows to the columns and penalties of each term. Every penalty is diagonal."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.errors import InputError
from rangecast.models.gam.bands import Bands, totals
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

    `tables` turns its coefficients into the term's table, and `basis` into what its bands index.
    `roughness` has a row for each axis: the penalty on each coefficient at a smoothing of 1.
    """

    axes: tuple[Axis, ...]
    starts: Array
    values: Floats
    basis: Floats
    tables: Floats
    roughness: Floats

    @property
    def bands(self) -> Bands:
        """The term's columns."""
        return Bands(self.starts, self.values, self.basis)

    @property
    def has_slope(self) -> bool:
        """Whether the first column is a straight line, or a product of two, and so unpenalised."""
        return all(len(axis.knots) for axis in self.axes)

    def without_slope(self) -> "Block":
        """The term without its first column."""
        basis, tables, roughness = self.basis[:, 1:], self.tables[:, 1:], self.roughness[:, 1:]
        return replace(self, basis=basis, tables=tables, roughness=roughness)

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
    n_bands = 1 + sum(len(block.starts) for block in blocks)
    starts, values = np.zeros((n_bands, n_rows), np.uint32), np.empty((n_bands, n_rows, WIDTH))
    basis = np.zeros(reduce(np.add, (block.basis.shape for block in blocks), np.array([WIDTH, 1])))
    values[0], basis[0, 0] = np.eye(WIDTH)[0], 1.0
    band, row, column, spans = 1, WIDTH, 1, []
    for block in blocks:
        own, (height, width) = slice(band, band + len(block.starts)), block.basis.shape
        starts[own], values[own] = block.starts + row, block.values
        spans.append(slice(column, column + width))
        basis[row : row + height, spans[-1]] = block.basis
        band, row, column = own.stop, row + height, column + width
    return Bands(starts, values, basis), spans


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
    starts, values = np.empty((1, len(X)), np.uint32), np.empty((1, len(X), WIDTH))
    locate(axis.scaled(X), axis.knots, starts[0], values[0])
    sums = totals(starts, values, weights, axis.size(predictors))
    if len(axis.knots):
        basis, roughness = spline_basis(axis.knots, sums)
    else:
        # The effects average to 0, which is also what a category without rows gets.
        seen = np.flatnonzero(sums)
        basis, roughness = np.zeros((len(sums), len(seen))), np.ones(len(seen))
        basis[seen] = np.eye(len(seen)) - sums[seen] / sums.sum()
    return Block((axis,), starts, values, basis, basis, roughness[None])


def _interaction(first: Block, second: Block) -> Block:
    """The products of two terms' columns, which hold neither main effect."""
    tables = np.asarray(np.kron(first.basis, second.basis), dtype=np.float64)
    roughness = np.stack(np.broadcast_arrays(first.roughness.T, second.roughness)).reshape(2, -1)
    left, right = (
        np.column_stack([side.bands.times(unit) for unit in np.eye(side.basis.shape[1])])
        for side in (first, second)
    )
    n_rows, width = len(left), tables.shape[1]
    # A table of two dimensions is far longer than the list of its coefficients, so the columns
    # are written out in full, four to a band.
    offsets = np.arange(0, width, WIDTH, dtype=np.uint32)
    columns = np.zeros((n_rows, WIDTH * len(offsets)))
    columns[:, :width] = (left[:, :, None] * right[:, None, :]).reshape(n_rows, width)
    values = np.ascontiguousarray(columns.reshape(n_rows, -1, WIDTH).swapaxes(0, 1))
    starts, basis = np.repeat(offsets[:, None], n_rows, axis=1), np.eye(columns.shape[1], width)
    return Block(first.axes + second.axes, starts, values, basis, tables, roughness)
