"""How predictors become the scaled inputs of a network."""

from typing import Any

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.models.lanes import aligned_zeros
from rangecast.models.network.kernels import LANES

_HEAVY_TAIL = 50.0  # The standard deviation, in median deviations. A normal variable has 1.5.
_SAMPLE = 501
_FARTHEST = 1e12  # Every node is saturated long before this, and sums cannot overflow.


Amounts = list[tuple[int, float, float, float, float]]
Indicators = list[tuple[int, Indices, Floats]]


def standardise(values: Floats, shares: Floats) -> tuple[float, float]:
    """The weighted mean and standard deviation, for values of any magnitude."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return low, 0.0
    unit = max(-low, high)
    units = values / unit
    mean = float((units * shares).sum())
    units -= mean
    return mean * unit, float(np.sqrt((units * units * shares).sum())) * unit


def learn_amounts(X: Floats, shares: Floats, columns: list[int]) -> Amounts:
    """For each numeric column that varies: its position, median, bend, centre and scale.

    A few huge values would squeeze all the others into one point, so such a column first passes
    through asinh((x - median) / bend). For the rest `bend` is 0. The rows must be shuffled.
    """
    amounts: Amounts = []
    for column in columns:
        values = np.ascontiguousarray(X[:, column])
        centre, scale = standardise(values, shares)
        if scale == 0:
            continue
        median = _middle(values[:_SAMPLE])
        deviations = np.abs(values - median)
        bend = _middle(deviations[deviations > 0][:_SAMPLE])
        if scale > _HEAVY_TAIL * bend:
            centre, scale = standardise(_bent(values, median, bend), shares)
        else:
            bend = 0.0
        amounts.append((column, median, bend, centre, scale))
    return amounts


def learn_indicators(X: Floats, shares: Floats, columns: list[int]) -> Indicators:
    """For each categorical column that varies: its position, its codes and their shares."""
    indicators: Indicators = []
    for column in columns:
        totals = np.bincount(X[:, column].astype(np.intp), shares)
        codes = np.flatnonzero(totals)
        if len(codes) > 1:
            indicators.append((column, codes, totals[codes].astype(np.float64)))
    return indicators


def count_inputs(amounts: Amounts, indicators: Indicators) -> int:
    return len(amounts) + sum(len(codes) for _, codes, _ in indicators)


def input_blocks(X: Floats, amounts: Amounts, indicators: Indicators, dtype: Any) -> Array:
    """The inputs of these rows, in the shape (blocks, inputs, LANES)."""
    n_blocks = -(-len(X) // LANES)
    blocks = aligned_zeros((n_blocks, count_inputs(amounts, indicators), LANES), dtype)
    if not len(X):
        return blocks
    lines = np.zeros((len(amounts), n_blocks * LANES))
    with np.errstate(over="ignore"):
        for line, (column, median, bend, centre, scale) in zip(lines, amounts, strict=True):
            values = _bent(X[:, column], median, bend) if bend else X[:, column]
            np.subtract(values, centre, out=line[: len(X)])
            line /= scale
    lines.clip(-_FARTHEST, _FARTHEST, out=lines)
    position = len(amounts)
    blocks[:, :position] = lines.reshape(position, n_blocks, LANES).swapaxes(0, 1)
    for column, codes, shares in indicators:
        padded = blocks_of(X[:, column], np.float64).reshape(n_blocks, LANES)
        # Centred indicators are all 0 for the average category, which stands in for a new one.
        known = np.isin(padded, codes)[:, None]
        matches = padded[:, None] == codes[:, None]
        own = blocks[:, position : position + len(codes)]
        np.subtract(matches, shares[:, None], out=own, where=known)
        position += len(codes)
    return blocks


def blocks_of(values: Floats, dtype: Any) -> Array:
    """One number a row, padded with zeros to whole blocks."""
    blocks = aligned_zeros((-(-len(values) // LANES) * LANES,), dtype)
    blocks[: len(values)] = values
    return blocks


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _bent(values: Floats, median: float, bend: float) -> Floats:
    with np.errstate(over="ignore"):
        bent: Floats = np.arcsinh(((values - median) / bend).clip(-1e300, 1e300))
    return bent
