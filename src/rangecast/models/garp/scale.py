"""The scale that turns each predictor into levels from 1 to 253.

A continuous layer's scale is kept as knots, with the same number of equal steps between each two.
A category's level is its share of presences in the run's sample, and 0 if it is not in the sample.
"""

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel, step
from rangecast.models.garp.rules import BYTE

TOP_LEVEL = 253
PIECES = 21
STEPS = (TOP_LEVEL - 1) // PIECES
QUANTILE_ROWS = 256
NARROW_PIECE = 1 / 128
"""A share of the range. Equal steps would give the rows between two such quantiles two levels."""


def learn_knots(columns: Floats) -> Floats:
    """Each layer's knots: evenly spaced, or at quantiles if most rows would share a few levels.

    The rows must be distinct, and in an order that is as good as random.
    """
    picked = columns[:, :: -(-columns.shape[1] // QUANTILE_ROWS)].copy()
    picked.sort()
    knots = np.empty((len(columns), PIECES + 1))
    _place_knots(picked, columns.min(axis=1), columns.max(axis=1), knots)
    return knots


@kernel(_nrt=False)
def _place_knots(picked: Floats, lows: Floats, highs: Floats, knots: Floats) -> None:
    for layer in range(len(knots)):
        values, own, low, high = picked[layer], knots[layer], lows[layer], highs[layer]
        last = 0
        for value in values:
            last += value != values[last]
            values[last] = value
        own[0], own[PIECES] = low, high
        narrow = 0
        for piece in range(1, PIECES):
            place = last * piece / PIECES
            under, share = int(place), place % 1
            own[piece] = values[under] * (1 - share) + values[min(under + 1, last)] * share
            narrow += own[piece] - own[piece - 1] < (high - low) * NARROW_PIECE
        if 2 * narrow < PIECES or last == 0:
            for piece in range(1, PIECES):
                own[piece] = low + (high / PIECES - low / PIECES) * piece


@kernel(_nrt=False)
def fill_edges(knots: Floats, edges: Floats) -> None:
    """Write the lowest value of each level from 0 to 255, for one layer.

    Edges are rounded to a tenth of a step or less, so that rules print short and exact.
    """
    edges[0] = edges[1] = -np.inf
    for piece in range(PIECES):
        low, high, beyond = knots[piece], knots[piece + 1], knots[min(piece + 2, PIECES)]
        step = high / STEPS - low / STEPS
        first = 1 + piece * STEPS
        for k in range(1, STEPS):
            edges[first + k] = low + step * k
        _round(edges[first + 1 : first + STEPS], step)
        # A knot also bounds the next piece, whose steps may be far smaller.
        edges[first + STEPS] = high
        finer = step if piece == PIECES - 1 else min(step, beyond / STEPS - high / STEPS)
        _round(edges[first + STEPS : first + STEPS + 1], finer)
    for level in range(2, TOP_LEVEL + 1):
        edges[level] = max(edges[level], edges[level - 1])
    for level in range(TOP_LEVEL + 1, BYTE + 1):
        edges[level] = np.inf


@step
def _round(edges: Floats, step: float) -> None:
    if 1e-20 < step < 1e20:
        decimals = 1 - int(np.floor(np.log10(step)))
        up, down = 10.0 ** max(decimals, 0), 10.0 ** max(-decimals, 0)
        for k in range(len(edges)):
            edges[k] = np.rint(edges[k] * up / down) * down / up


@step
def _nearest_edge(value: float, start: float, per_unit: float) -> int:
    """The level whose lowest value is nearest, if the steps from level 2 at `start` are equal."""
    place = (value - start) * per_unit + 2.5
    place = place if place > 2 else 2.0
    return int(place if place < TOP_LEVEL else float(TOP_LEVEL))


@kernel(_nrt=False)
def fill_levels(values: Floats, edges: Floats, levels: Array) -> None:
    """Find each value's level: by one comparison if the steps are equal, or else by bisection."""
    start, per_unit = edges[2], (TOP_LEVEL - 2) / (edges[TOP_LEVEL] - edges[2])
    misses = 0
    for level in range(2, TOP_LEVEL + 1):
        misses += _nearest_edge(edges[level], start, per_unit) != level
    if misses == 0:
        for row in range(len(values)):
            levels[row] = np.int32(_nearest_edge(values[row], start, per_unit))
        for row in range(len(values)):
            levels[row] -= values[row] < edges[levels[row]]
        return
    for row in range(len(values)):
        levels[row] = 128 * (values[row] >= edges[128])
    for shift in range(6, -1, -1):
        step = np.uintp(1 << shift)
        for row in range(len(values)):
            levels[row] += np.uintp(values[row] >= edges[levels[row] + step]) << np.uintp(shift)
