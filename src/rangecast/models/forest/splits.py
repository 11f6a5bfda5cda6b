"""The best split of one node on one predictor, found exactly and without sorting.

A row's *key* is the rank of its value among the predictor's distinct values. Its *tally* is one
integer that holds how often it was drawn (low half) and its response summed over those draws (high
half), so that one addition adds both. A node's *total* is the same in an int64. For a 0/1 response
the fall in Gini impurity is twice the fall in squared error, so one gain serves both forests.
"""

from typing import Any, NamedTuple

import numpy as np

from rangecast.arrays import Array
from rangecast.kernels import step
from rangecast.models.lanes import (
    as_float32,
    count_bits,
    high_half,
    largest,
    last,
    low_half,
    makers,
    positions,
    running_sum,
    smallest,
    store,
    where,
)

WIDTH = 16
"""Most nodes hold a handful of rows, too few for a vectorised loop but right for lanes."""
load, repeat = makers(WIDTH)

DRAWS = 2**32 - 1
"""The mask for the number of draws in an int64 tally."""
NO_SPLIT = -1.0
NO_KEY = 2**31 - 1
FEW_ROWS = 64
"""Up to here, comparing all pairs of rows is quicker than a histogram."""
SPARSE = 4
"""With more bins than this for each row, it pays to close the gaps between keys."""


class Histogram(NamedTuple):
    """Working memory. `tallies` and `occupied` are all zero between uses."""

    bins: Array
    tallies: Array
    occupied: Array
    before: Array

    @classmethod
    def allocate(cls, n_rows: int, n_keys: int, tally: np.dtype[Any]) -> "Histogram":
        """Make room for nodes of up to `n_rows` rows, with keys below `n_keys`."""
        n_words = n_keys // 64 + 1
        return cls(
            np.zeros(n_rows + WIDTH, np.int32),
            np.zeros(min(n_keys, SPARSE * n_rows) + WIDTH, tally),
            np.zeros(n_words, np.uint64),
            np.zeros(n_words, np.uint32),
        )


@step
def _gains(draws: Any, amounts: Any, total: int, min_leaf: int) -> Any:
    """The fall in squared error, up to a factor, for each of these halves of tallies going left."""
    size = np.float32(total & DRAWS)
    left = as_float32(draws)
    right = size - left
    excess = as_float32(amounts) - left * (np.float32(total >> 32) / size)
    allowed = (left >= min_leaf) & (right >= min_leaf)
    return where(allowed, excess * excess / (left * right), NO_SPLIT)


@step
def _cut_by_pairs(keys: Array, tallies: Array, total: int, min_leaf: int) -> tuple[float, int]:
    """Try each row's key as the cut, by adding up the rows that do not exceed it."""
    best, best_keys = repeat(np.float32(NO_SPLIT)), repeat(np.int32(NO_KEY))
    for start in range(0, len(tallies), WIDTH):
        # A stale key past the last row either repeats a real split or gives none.
        cuts = load(keys, start)
        # Summing wide tallies as two int32 spares widening each comparison.
        low = high = repeat(np.int32(0))
        for i in range(len(tallies)):
            left = cuts >= keys[i]
            low = low + where(left, repeat(np.int32(tallies[i])), 0)
            high = high + where(left, repeat(np.int32(tallies[i] >> 32)), 0)
        if tallies.dtype.type(2**32) == 0:
            low, high = low_half(low), high_half(low)
        gains = _gains(low, high, total, min_leaf)
        best_keys = where(gains == best, where(cuts < best_keys, cuts, best_keys), best_keys)
        best_keys = where(gains > best, cuts, best_keys)
        best = where(gains > best, gains, best)
    gain = largest(best)
    return gain, smallest(where(best == gain, best_keys, NO_KEY))


@step
def _close_gaps(bins: Array, n_rows: int, n_bins: int, keep: int, histogram: Histogram) -> int:
    """Renumber bins in order, leaving out each empty run of 2^`keep`. Returns how many remain."""
    occupied, before = histogram.occupied, histogram.before
    one, shift = np.uint64(1), np.uint64(keep)
    for i in range(n_rows):
        run = np.uint32(bins[i]) >> shift
        occupied[run >> np.uint64(6)] |= one << (run & np.uint64(63))
    n_words = ((n_bins - 1) >> (keep + 6)) + 1
    n_runs = np.uint64(0)
    for word in range(n_words):
        before[word] = n_runs
        n_runs += count_bits(occupied[word])
    for i in range(n_rows):
        old = np.uint32(bins[i])
        run = old >> shift
        home = run >> np.uint64(6)
        new = before[home] + count_bits(occupied[home] & ((one << (run & np.uint64(63))) - one))
        bins[i] = (new << shift) | (old & ((one << shift) - one))
    for word in range(n_words):
        occupied[word] = 0
    return int(np.int64(n_runs << shift))


@step
def _cut_by_histogram(
    keys: Array, tallies: Array, total: int, min_leaf: int, histogram: Histogram
) -> tuple[float, int]:
    """Add the rows into a bin for each key, then try a cut after each bin."""
    n_rows, bins, sums = len(tallies), histogram.bins, histogram.tallies
    low = high = keys[0]
    for i in range(n_rows):
        low, high = min(low, keys[i]), max(high, keys[i])
    for i in range(n_rows):
        bins[i] = keys[i] - low
    n_bins = high - low + 1
    if n_bins > 64 * SPARSE * n_rows:
        n_bins = _close_gaps(bins, n_rows, n_bins, 6, histogram)
    if n_bins > SPARSE * n_rows:
        n_bins = _close_gaps(bins, n_rows, n_bins, 0, histogram)
    for i in range(n_rows):
        sums[np.uint32(bins[i])] += tallies[i]

    best = repeat(np.float32(NO_SPLIT))
    best_bins, left = repeat(np.int32(0)), repeat(tallies.dtype.type(0))
    for start in range(0, n_bins, WIDTH):
        left = last(left) + running_sum(load(sums, start))
        store(sums, start, repeat(tallies.dtype.type(0)))
        gains = _gains(low_half(left), high_half(left), total, min_leaf)
        best_bins = where(gains > best, positions(gains) + start, best_bins)
        best = where(gains > best, gains, best)
    gain = largest(best)
    best_bin = smallest(where(best == gain, best_bins, NO_KEY))
    cut = np.int32(0)
    for i in range(n_rows):
        cut = max(cut, keys[i] if bins[i] <= best_bin else np.int32(0))
    return gain, int(cut)


@step
def best_cut(
    keys: Array, tallies: Array, total: int, min_leaf: int, histogram: Histogram
) -> tuple[float, int]:
    """The greatest gain, or `NO_SPLIT`, and the greatest key that then goes left.

    Of equal gains the lowest cut wins. `keys` must run `WIDTH` items further than `tallies`.
    """
    if len(tallies) <= FEW_ROWS:
        return _cut_by_pairs(keys, tallies, total, min_leaf)
    return _cut_by_histogram(keys, tallies, total, min_leaf, histogram)
