"""Growing trees: from the rows that each one draws to its nodes."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel, random_below, step
from rangecast.models.forest.prediction import Trees
from rangecast.models.forest.sampling import Bootstrap, category_means, draw
from rangecast.models.forest.splits import (
    DRAWS,
    NO_KEY,
    NO_SPLIT,
    WIDTH,
    Histogram,
    best_cut,
    load,
    repeat,
)
from rangecast.models.lanes import (
    add_up,
    largest,
    last,
    positions,
    running_sum,
    smallest,
    store,
    where,
)


class Ranked(NamedTuple):
    """Distinct training rows, with each value replaced by its rank (its key).

    Predictor `j` of row `i` has the value `values[starts[j] + keys[j, i]]`. The keys of a category
    are its codes until a tree puts its own order there. `varying` lists the predictors to try.
    `units` are the tallies of one draw; unless `y` is binary, each node fills in their amounts.
    """

    keys: Array
    values: Floats
    starts: Array
    n_categories: Array
    varying: Array
    y: Floats
    units: Array
    binary: bool

    @classmethod
    def of(cls, X: Floats, y: Floats, n_categories: list[int], n_draws: int) -> "Ranked":
        """Rank the columns of `X`. `n_categories` is 0 for a number."""
        keys = np.empty(X.shape[::-1], np.int32)
        values = []
        for j, count in enumerate(n_categories):
            if count:
                distinct, keys[j] = np.zeros(count + 1), X[:, j]
            else:
                distinct, keys[j] = np.unique(X[:, j], return_inverse=True)
            values.append(distinct)
        starts = np.cumsum([0, *map(len, values)], dtype=np.int64)
        varying = np.flatnonzero(np.ptp(keys, axis=1)).astype(np.uint32)
        binary = bool(((y == 0) | (y == 1)).all())
        # Narrow integers are quicker. They go together, so that there are two kernels, not four.
        narrow = binary and n_draws < 2**15 and np.diff(starts).max() <= 2**16
        key, tally, half = (np.uint16, np.int32, 16) if narrow else (np.int32, np.int64, 32)
        units = 1 + ((binary & (y == 1)).astype(tally) << half)
        counts = np.array(n_categories, np.int64)
        return cls(
            keys.astype(key), np.concatenate(values), starts, counts, varying, y, units, binary
        )


class Limits(NamedTuple):
    """The settings of growth. Sizes count draws, and `max_leaves` is 0 for no limit."""

    max_features: int
    max_leaves: int
    max_depth: int
    min_split: int
    min_leaf: int


class _Workspace(NamedTuple):
    """Memory that one tree after another reuses.

    A node's rows and tallies are a slice of one of two buffers, and its children's are the same
    slice of the other. `keys` holds those of the best predictor so far and of the one on trial.
    `pending` holds each waiting node, its slice, depth and total; `splits` each split node and
    the keys on either side of its cut.
    """

    state: Array
    drawn: Array
    counts: Array
    rows: Array
    tallies: Array
    keys: Array
    candidates: Array
    pending: Array
    splits: Array
    histogram: Histogram


def most_nodes(ranked: Ranked, bootstrap: Bootstrap) -> int:
    """The number of nodes that no tree can exceed."""
    return 2 * min(len(ranked.y), int(bootstrap.sizes.sum()))


def grow(ranked: Ranked, bootstrap: Bootstrap, limits: Limits, seeds: Array) -> Trees:
    """Grow a tree for each seed. The arrays of nodes have unused room at their ends."""
    n_nodes = most_nodes(ranked, bootstrap)
    n_rows = n_nodes // 2
    work = _Workspace(
        state=np.empty(1, np.uint64),
        drawn=np.empty(bootstrap.sizes.sum(), np.uint32),
        counts=np.zeros(len(ranked.y), np.int32),
        rows=np.zeros((2, n_rows + WIDTH), np.uint32),
        tallies=np.zeros((2, n_rows + WIDTH), ranked.units.dtype),
        keys=np.zeros((2, n_rows + WIDTH), np.int32),
        candidates=np.empty_like(ranked.varying),
        pending=np.empty((n_nodes + 1, 5), np.int64),
        splits=np.empty((n_rows, 3), np.uint32),
        histogram=Histogram.allocate(n_rows, int(np.diff(ranked.starts).max()), ranked.units.dtype),
    )
    room = n_nodes * len(seeds)
    trees = Trees(
        np.zeros(len(seeds), np.int64),
        np.empty(room, np.uint16),
        np.empty(room, np.uint32),
        np.empty(room),
        *_mean_responses(ranked, bootstrap, seeds),
    )
    codes, ranks = ranked.keys, np.zeros(trees.category_means.shape, np.uint32)
    if len(trees.categorical):
        ranked = ranked._replace(keys=codes.copy(), values=ranked.values.copy())
    for j, start in trees.categorical:
        span = slice(start, start + ranked.n_categories[j] + 1)
        ranks[:, span] = rankdata(trees.category_means[:, span], method="dense", axis=1) - 1
    _grow_trees(ranked, codes, ranks, bootstrap, limits, seeds, work, trees)
    return trees


def _mean_responses(ranked: Ranked, bootstrap: Bootstrap, seeds: Array) -> tuple[Array, Floats]:
    """The last two fields of `Trees`.

    Each tree goes by its own draws. One order for all would leak into out-of-bag predictions.
    """
    categorical, means, start = [], [np.empty((len(seeds), 0))], 0
    for j in np.flatnonzero(ranked.n_categories):
        count = ranked.n_categories[j]
        means.append(category_means(bootstrap, seeds, ranked.keys[j], count, ranked.y))
        categorical.append((j, start))
        start += count + 1
    return np.array(categorical, np.int64).reshape(-1, 2), np.hstack(means)


@step
def _widen(tally: int, tallies: Array) -> int:
    """Turn a sum of `tallies`, of either width, into a total."""
    half = 4 * tallies.itemsize
    return ((tally >> half) << 32) | (tally & ((1 << half) - 1))


@step
def _fill_root(units: Array, work: _Workspace) -> tuple[int, int]:
    """List each drawn row once, with its tally. Returns their number and their total."""
    rows, tallies, counts = work.rows[0], work.tallies[0], work.counts
    for row in work.drawn:
        counts[row] += 1
    # Rows in order are quicker to look up, unless so few are drawn that finding them costs more.
    in_order = len(counts) <= 4 * len(work.drawn)
    n_rows = total = 0
    for i in range(len(counts) if in_order else len(work.drawn)):
        row = np.uint32(i) if in_order else work.drawn[i]
        count, counts[row] = counts[row], 0
        tally = count * units[row]
        rows[np.uint64(n_rows)], tallies[np.uint64(n_rows)] = row, tally
        n_rows += count > 0
        total += tally
    return n_rows, _widen(total, tallies)


@step
def _center(y: Floats, rows: Array, tallies: Array, size: int, split: bool) -> tuple[float, int]:
    """Tally a node's departures from its mean, scaled to fill 30 bits whatever their units.

    Returns the mean and the new total, which is 0 if the node is not to be split.
    """
    first, shift = y[rows[0]], 0.0
    for i in range(len(rows)):
        shift += (tallies[i] & DRAWS) * (y[rows[i]] - first)
    mean, spread, total = first + shift / size, 0.0, 0
    if split:
        for i in range(len(rows)):
            spread += (tallies[i] & DRAWS) * abs(y[rows[i]] - mean)
    if spread > 0:
        for i in range(len(rows)):
            draws = tallies[i] & DRAWS
            tallies[i] = draws + (int(draws * (y[rows[i]] - mean) / spread * 2.0**30) << 32)
            total += tallies[i]
    return mean, total


@step
def _choose_split(
    table: Array, rows: Array, tallies: Array, total: int, limits: Limits, work: _Workspace
) -> tuple[int, int, int]:
    """Try `max_features` predictors at random, and more for as long as none can split the node.

    Returns the best predictor or -1, its cut, and which row of `work.keys` holds its keys.
    """
    candidates = work.candidates
    best_gain, best, cut, spare = NO_SPLIT, -1, 0, 0
    for tried in range(len(candidates)):
        if (tried >= limits.max_features) & (best >= 0):
            break
        pick = np.uint64(tried + random_below(work.state, len(candidates) - tried))
        j = candidates[pick]
        candidates[pick], candidates[tried] = candidates[tried], j
        keys, column = work.keys[np.uint64(spare)], table[j]
        for start in range(0, len(rows), 8):
            # Whole eights spare the branches of a remainder, and the buffers have room for them.
            for i in range(8):
                keys[np.uint64(start + i)] = column[rows[np.uint64(start + i)]]
        gain, key = best_cut(keys, tallies, total, limits.min_leaf, work.histogram)
        if gain > best_gain:
            best_gain, best, cut, spare = gain, j, key, spare ^ 1
    return best, cut, spare ^ 1


@step
def _partition(
    keys: Array, cut: int, rows: Array, tallies: Array, new_rows: Array, new_tallies: Array
) -> tuple[int, int, int]:
    """Move rows to the two sides, overwriting `keys` with their places.

    Returns the left side's number of rows and its total, and the right side's least key.
    """
    n_left, left_total = repeat(np.int32(0)), repeat(tallies.dtype.type(0))
    following = repeat(np.int32(NO_KEY))
    for start in range(0, len(rows), WIDTH):
        later = (len(rows) - 1 - start) - positions(n_left)
        part = where(later >= 0, load(keys, start), NO_KEY)
        left = part <= cut
        n_left = last(n_left) + running_sum(where(left, repeat(np.int32(1)), 0))
        # The left side fills from the front and the right from the back.
        store(keys, start, where(left, n_left - 1, n_left + later))
        left_total = left_total + where(left, load(tallies, start), 0)
        following = where((part > cut) & (part < following), part, following)
    for i in range(len(rows)):
        place = np.uint32(keys[i])
        new_rows[place], new_tallies[place] = rows[i], tallies[i]
    return int(largest(n_left)), _widen(add_up(left_total), tallies), smallest(following)


@step
def _may_split(total: int, depth: int, binary: bool, limits: Limits) -> bool:
    size, amount = total & DRAWS, total >> 32
    mixed = (not binary) | ((amount > 0) & (amount < size))
    return mixed & (size >= limits.min_split) & (depth < limits.max_depth)


@step
def _place_thresholds(ranked: Ranked, splits: Array, predictor: Array, value: Floats) -> None:
    """Put each threshold midway between its two values. In one loop the cache misses overlap."""
    for k in range(len(splits)):
        node = splits[k, 0]
        start = np.uint64(ranked.starts[predictor[node]])
        low, high = ranked.values[start + splits[k, 1]], ranked.values[start + splits[k, 2]]
        middle = low / 2 + high / 2
        # Between neighbouring floats the midpoint can round up, and would send `high` left.
        value[node] = middle if middle < high else low


@step
def _grow_tree(
    ranked: Ranked,
    n_rows: int,
    total: int,
    limits: Limits,
    work: _Workspace,
    predictor: Array,
    child: Array,
    value: Floats,
) -> int:
    """Split nodes level by level until none may be split. Returns the number of nodes."""
    pending, binary, leaf = work.pending, ranked.binary, len(ranked.keys)
    predictor[0], child[0], value[0] = leaf, 0, (total >> 32) / (total & DRAWS)
    task = pending[0]
    task[0], task[1], task[2], task[3], task[4] = 0, 0, n_rows, 0, total
    n_nodes, head, tail = 1, 0, 1
    while head < tail:
        task = pending[np.uint64(head)]
        head += 1
        node, start, stop, depth, total = np.uint64(task[0]), task[1], task[2], task[3], task[4]
        here, there = depth & 1, ~depth & 1
        span = slice(np.uint32(start), np.uint32(stop))
        rows, tallies = work.rows[here][span], work.tallies[here][span]
        split = _may_split(total, depth, binary, limits) & (n_nodes != 2 * limits.max_leaves - 1)
        if not binary:
            value[node], total = _center(ranked.y, rows, tallies, total & DRAWS, split)
            split = total != 0
        if not split:
            continue
        j, cut, kept = _choose_split(ranked.keys, rows, tallies, total, limits, work)
        if j < 0:
            continue
        n_left, left_total, following = _partition(
            work.keys[kept], cut, rows, tallies, work.rows[there][span], work.tallies[there][span]
        )
        predictor[node], child[node] = j, n_nodes
        record = work.splits[np.uint64(n_nodes >> 1)]
        record[0], record[1], record[2] = node, cut, following

        # The limit on leaves may fall within a level, and must not favour low values.
        first = random_below(work.state, 2) if limits.max_leaves else 0
        for turn in range(2):
            side = turn ^ first
            new, part = np.uint64(n_nodes + side), total - left_total if side else left_total
            begin, end = (start + n_left, stop) if side else (start, start + n_left)
            predictor[new], child[new], value[new] = leaf, new, (part >> 32) / (part & DRAWS)
            task = pending[np.uint64(tail)]
            task[0], task[1], task[2], task[3], task[4] = new, begin, end, depth + 1, part
            tail += (not binary) | _may_split(part, depth + 1, binary, limits)
        n_nodes += 2
    _place_thresholds(ranked, work.splits[: n_nodes >> 1], predictor, value)
    return n_nodes


@kernel(_nrt=False)
def _grow_trees(
    ranked: Ranked,
    codes: Array,
    ranks: Array,
    bootstrap: Bootstrap,
    limits: Limits,
    seeds: Array,
    work: _Workspace,
    trees: Trees,
) -> None:
    used = 0
    for tree in range(len(seeds)):
        work.state[0] = seeds[tree]
        draw(bootstrap, work.state, work.drawn)
        n_rows, total = _fill_root(ranked.units, work)
        for k in range(len(trees.categorical)):
            j, start = trees.categorical[k, 0], trees.categorical[k, 1]
            for row in work.rows[0][:n_rows]:
                ranked.keys[j, row] = ranks[tree, start + codes[j, row] + 1]
            for column in range(start, start + ranked.n_categories[j] + 1):
                place = ranked.starts[j] + ranks[tree, column]
                ranked.values[place] = trees.category_means[tree, column]
        for k in range(len(ranked.varying)):
            work.candidates[k] = ranked.varying[k]
        predictor, child, value = trees.predictor[used:], trees.child[used:], trees.value[used:]
        trees.sizes[tree] = _grow_tree(ranked, n_rows, total, limits, work, predictor, child, value)
        used += trees.sizes[tree]
