"""Which rows each tree draws. A tree's seed fixes its draws, so they are replayed, not stored."""

from typing import NamedTuple

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.errors import InputError
from rangecast.kernels import kernel, part, random_bits

MOST_DRAWS = 2**24
"""Splits are scored in float32, which counts exactly up to here."""
MOST_REPEATS = 4
"""Whole weights count as repeated rows while their mean is no greater."""


class Bootstrap(NamedTuple):
    """A plan for drawing rows with replacement, in proportion to their weights.

    Stratum `s` gives `sizes[s]` draws from `rows[bounds[s]:bounds[s + 1]]`. Within it,
    `cumulative` rises to 1, and `guide` says where to start the search for a share. Both are
    empty when all weights are equal.
    """

    rows: Array
    bounds: Array
    sizes: Array
    cumulative: Array
    guide: Array

    @classmethod
    def plan(cls, strata: list[Indices], weights: Floats) -> "Bootstrap":
        """Draw from each stratum as many rows as the smallest has. All need a weight above 0."""
        rows = np.concatenate(strata)
        used = weights[rows]
        repeats = used.max() <= MOST_DRAWS and used.mean() <= MOST_REPEATS and not (used % 1).any()
        size = min(int(weights[one].sum()) if repeats else len(one) for one in strata)
        if max(size * len(strata), len(rows)) > MOST_DRAWS:
            raise InputError(
                f"A forest takes at most {MOST_DRAWS:,} rows, counting repeats, but there are "
                f"{max(size * len(strata), len(rows)):,}. Fit it on a sample of them."
            )
        bounds = np.cumsum([0, *map(len, strata)], dtype=np.int64)
        cumulative = np.empty(len(rows) if np.ptp(used) else 0)
        guide = np.empty(len(cumulative), np.uint32)
        if len(cumulative):
            for one, start in zip(strata, bounds, strict=False):
                sums = np.cumsum(weights[one] / weights[one].max())
                span = slice(start, start + len(one))
                cumulative[span] = sums / sums[-1]
                shares = np.arange(len(one)) / len(one)
                guide[span] = start + np.searchsorted(cumulative[span], shares, side="right")
        sizes = np.full(len(strata), size, np.int64)
        return cls(rows.astype(np.uint32), bounds, sizes, cumulative, guide)


@part()
def draw(bootstrap: Bootstrap, state: Array, drawn: Array) -> None:
    """Fill `drawn` with the rows of one tree."""
    rows, bounds, sizes, cumulative, guide = bootstrap
    filled = 0
    for stratum in range(len(sizes)):
        start, length = bounds[stratum], bounds[stratum + 1] - bounds[stratum]
        out = drawn[filled:]
        for i in range(sizes[stratum]):
            bits = random_bits(state) >> np.uint64(24)
            place = np.uint32(start + np.int64((bits * np.uint64(length)) >> np.uint64(40)))
            if len(cumulative):
                place = guide[place]
                while cumulative[place] <= bits * 2.0**-40:
                    place = np.uint32(place + 1)
            out[i] = rows[place]
        filled += sizes[stratum]


@kernel()
def category_means(
    bootstrap: Bootstrap, seeds: Array, codes: Array, n_categories: int, y: Floats
) -> Floats:
    """Each tree's mean response in each category, after a first column for unseen ones.

    A category that a tree did not draw gets the mean of all its draws.
    """
    means = np.zeros((len(seeds), n_categories + 1))
    state, n_draws = np.empty(1, np.uint64), 0
    for size in bootstrap.sizes:
        n_draws += size
    drawn = np.empty(n_draws, np.uint32)
    for tree in range(len(seeds)):
        state[0] = seeds[tree]
        draw(bootstrap, state, drawn)
        sums, counts, total = means[tree], np.zeros(n_categories + 1), 0.0
        for row in drawn:
            sums[codes[row] + 1] += y[row]
            counts[codes[row] + 1] += 1
            total += y[row]
        for k in range(n_categories + 1):
            sums[k] = sums[k] / counts[k] if counts[k] else total / len(drawn)
    return means
