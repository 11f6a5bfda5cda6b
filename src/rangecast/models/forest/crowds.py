"""Predicting many rows at once, as for a map: similar rows go down a tree together.

Rows are put in an order that keeps similar ones close, and cut into *crowds* of 64. Each value
becomes a 16-bit *key*, its rank among these rows, so a few instructions take a whole crowd past a
node. The result has the same bits as that of `prediction.average`.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel, step
from rangecast.models.forest.prediction import Trees, category_columns
from rangecast.models.lanes import aligned_zeros, as_bits, as_truths, makers, store, where

CROWD = 64
MOST_ROWS = 2**15 - CROWD
"""Keys and the numbers of leaves must fit in an int16."""
ORDER_BITS = 16

load, _ = makers(CROWD)


class _Workspace(NamedTuple):
    """Memory that one tree after another reuses.

    `splits` lists the nodes that are not leaves, and `cuts` has the least key that goes right.
    Those of a crowd's rows that reach a node are a *party*: the crowd's first row, and a bit for
    each of its rows. `firsts` and `members` start with a place for each crowd, for the parties that
    go right. Those that go left wait on a stack behind these, and `pending` holds each waiting node
    and the start of its parties. `leaves` gets each row's place in `means`.
    """

    splits: Array
    cuts: Array
    firsts: Array
    members: Array
    pending: Array
    leaves: Array
    means: Floats


def suits(trees: Trees, n_rows: int) -> bool:
    """Whether there are enough rows and trees to repay ranking the rows and the thresholds."""
    enough = n_rows >= max(4096, 2 * trees.sizes.mean()) and len(trees.sizes) >= 20
    return bool(enough and trees.category_means.shape[1] <= MOST_ROWS)


def average_crowds(trees: Trees, X: Floats) -> Floats:
    """The mean of all trees for each of up to `MOST_ROWS` rows."""
    n_rows, n_predictors = X.shape
    width = -(-n_rows // CROWD) * CROWD
    # The least power of 2 above every key, for bisection.
    size = 1 << max(n_rows, trees.category_means.shape[1]).bit_length()
    keys, values = np.empty((n_predictors, n_rows), np.int16), np.full((n_predictors, size), np.inf)
    numbers = np.arange(n_rows, dtype=np.int16)
    for j in range(n_predictors):
        column = np.ascontiguousarray(X[:, j])
        rising = column.argsort()
        values[j, :n_rows], keys[j][rising] = column.take(rising), numbers
    order = _similar_order(keys, trees)
    padded = np.pad(order, (0, width - n_rows), "edge")
    table = aligned_zeros((n_predictors, width), np.int16)
    keys.take(padded, axis=1, out=table)

    columns, codes = trees.categorical[:, 0], category_columns(trees, X).take(padded, axis=1)
    ranks = np.empty(trees.category_means.shape, np.int16)
    if len(columns):
        ranks[:] = rankdata(trees.category_means, method="ordinal", axis=1) - 1
        values[columns] = np.inf
    # A row waits in at most one party.
    n_nodes, room = int(trees.sizes.max()), 2 * width
    work = _Workspace(
        np.empty(n_nodes, np.uint32),
        np.empty(n_nodes, np.uint16),
        np.empty(room, np.uint32),
        np.empty(room, np.uint64),
        np.empty((n_nodes, 2), np.uint64),
        aligned_zeros((width,), np.int16),
        np.empty(width),
    )
    sums, result = np.zeros(width), np.empty(n_rows)
    _add_trees(trees, table, values, codes, ranks, work, sums)
    result[order] = sums[:n_rows] / len(trees.sizes)
    return result


def _similar_order(keys: Array, trees: Trees) -> Array:
    """Morton's order: by the first bit of each key in turn, then by the second, and so on.

    Predictors take their turns by how often the first trees split on them near the root.
    """
    starts = (np.cumsum(trees.sizes) - trees.sizes)[:100]
    early = np.minimum(np.arange(15), trees.sizes[:100, None] - 1) + starts[:, None]
    uses = np.bincount(trees.predictor[early].ravel(), minlength=len(keys))[: len(keys)] + 1.0
    scaled = (keys * np.float32((2**16 - 1) / keys.shape[1])).astype(np.uint16)
    code = np.zeros(keys.shape[1], np.uint16)
    for _ in range(ORDER_BITS):
        j = uses.argmax()
        code <<= 1
        code |= scaled[j] >> 15
        scaled[j] <<= 1
        uses[j] /= 2
    return code.argsort(kind="stable")


@step
def _rank_thresholds(predictor: Array, value: Floats, values: Floats, work: _Workspace) -> None:
    """Count the values that do not exceed each threshold, a bit at a time for all nodes in step."""
    cuts, splits, one = work.cuts, work.splits, np.uint64(1)
    n_splits = np.uint64(0)
    for node in range(len(value)):
        cuts[node], splits[n_splits] = 0, node
        n_splits += np.uint64(predictor[node] < len(values))
    half = np.uint64(values.shape[1] >> 1)
    while half:
        for node in splits[:n_splits]:
            high = np.uint64(cuts[node]) << one
            below = values[predictor[node], (high + one) * half - one] <= value[node]
            cuts[node] = high + np.uint64(below)
        half >>= one


@step
def _find_leaves(
    predictor: Array, child: Array, value: Floats, keys: Array, work: _Workspace
) -> None:
    """Take every crowd down one tree, depth first."""
    _, cuts, firsts, members, pending, leaves, means = work
    zero, one = np.uint64(0), np.uint64(1)
    node = start = n_pending = n_leaves = zero
    stop = top = np.uint64(keys.shape[1] // CROWD)
    for k in range(stop):
        firsts[k], members[k] = k * np.uint64(CROWD), ~zero
    while True:
        right = zero
        if child[node] == node:
            for k in range(start, stop):
                first = firsts[k]
                store(leaves, first, where(as_truths(members[k]), n_leaves, load(leaves, first)))
            means[n_leaves] = value[node]
            n_leaves += one
        else:
            column, cut, left = keys[predictor[node]], cuts[node] - 1, top
            for k in range(start, stop):
                first, rows = firsts[k], members[k]
                above = rows & as_bits(load(column, first) > cut)
                firsts[top], members[top] = first, rows ^ above
                firsts[right], members[right] = first, above
                top += np.uint64(rows != above)
                right += np.uint64(above != zero)
            pending[n_pending, 0], pending[n_pending, 1] = child[node], left
            n_pending += np.uint64(top > left)
        if right:
            node, start, stop = child[node] + one, zero, right
        elif n_pending:
            n_pending -= one
            node, start, stop = pending[n_pending, 0], pending[n_pending, 1], top
            top = start
        else:
            return


@kernel(_nrt=False)
def _add_trees(
    trees: Trees,
    keys: Array,
    values: Floats,
    codes: Array,
    ranks: Array,
    work: _Workspace,
    sums: Floats,
) -> None:
    first = 0
    for tree in range(len(trees.sizes)):
        for k in range(len(codes)):
            j = trees.categorical[k, 0]
            for column in range(ranks.shape[1]):
                values[j, ranks[tree, column]] = trees.category_means[tree, column]
            for row in range(len(sums)):
                keys[j, row] = ranks[tree, codes[k, row]]
        span = slice(first, first + trees.sizes[tree])
        predictor, value = trees.predictor[span], trees.value[span]
        _rank_thresholds(predictor, value, values, work)
        _find_leaves(predictor, trees.child[span], value, keys, work)
        for row in range(len(sums)):
            sums[row] += work.means[np.uint16(work.leaves[row])]
        first += trees.sizes[tree]
