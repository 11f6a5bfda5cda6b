"""How trees are stored, and how rows find their leaves."""

from collections.abc import Iterable, Sequence, Sized
from typing import NamedTuple

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel, part
from rangecast.models.forest.sampling import Bootstrap, draw

BLOCK = 8192
"""The rows that pass through a tree together: enough to repay fetching it, and still in cache."""
STRIDE = 4
"""The levels that rows descend before those at a leaf are set aside."""


class Trees(NamedTuple):
    """The nodes of one tree after another, each tree's numbered from 0 at its root.

    Attributes
    ----------
    sizes : int64 array of shape (n_trees,)
        The number of nodes in each tree.
    predictor, child, value : uint16, uint32 and float64 arrays of shape (n_nodes,)
        A row goes to the node `child`, or to the one after it if its `predictor` exceeds `value`.
        A leaf is its own child, its `predictor` is one past the last, and `value` is its mean.
    categorical : int64 array of shape (n_categorical, 2)
        Each categorical predictor, and its first column in `category_means`.
    category_means : float64 array of shape (n_trees, n_columns)
        The number that a tree compares in place of a category: first for an unseen one, then for
        each code in turn.
    """

    sizes: Array
    predictor: Array
    child: Array
    value: Floats
    categorical: Array
    category_means: Floats

    @classmethod
    def join(cls, batches: Iterable["Trees"], n_trees: int) -> "Trees":
        """Join batches as they arrive, so that the nodes are never in memory twice."""
        nodes: list[Array] = [np.empty(0, kind) for kind in (np.uint16, np.uint32, np.float64)]
        sizes, means, used, done = [], [], 0, 0
        for batch in batches:
            stop, done = used + int(batch.sizes.sum()), done + len(batch.sizes)
            for k, own in enumerate((batch.predictor, batch.child, batch.value)):
                if stop > len(nodes[k]):
                    # The trees so far foretell the size of the rest.
                    larger = np.empty(int(1.05 * stop * n_trees / done), own.dtype)
                    larger[:used] = nodes[k][:used]
                    nodes[k] = larger
                nodes[k][used:stop] = own[: stop - used]
            sizes.append(batch.sizes)
            means.append(batch.category_means)
            used = stop
        predictor, child, value = (array[:used] for array in nodes)
        return cls(
            np.concatenate(sizes), predictor, child, value, batch.categorical, np.vstack(means)
        )

    def check(self, categories: Sequence[Sized | None]) -> None:
        """Refuse trees that would lead a row outside the arrays, or round in a circle."""
        starts = np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        own = np.arange(len(self.child)) - starts
        split = (self.child > own) & (self.child + 1 < np.repeat(self.sizes, self.sizes))
        leaf = (self.child == own) & (self.predictor == len(categories)) & np.isfinite(self.value)
        columns, firsts = self.categorical.T
        widths = np.array([len(categories[j] or ()) for j in columns], dtype=int)
        if not (
            (leaf | (split & (self.predictor < len(categories)))).all()
            and len(self.value) == len(own)
            and self.sizes.min() > 0
            and self.categorical.min(initial=0) >= 0
            and (widths > 0).all()
            and (firsts + widths < self.category_means.shape[1]).all()
            and (not len(columns) or len(self.category_means) == len(self.sizes))
        ):
            raise ValueError("its trees do not fit together")


def average(trees: Trees, X: Floats) -> Floats:
    """The mean of all trees for each row."""
    table, sums = _padded(X), np.zeros(len(X))
    _add_trees(trees, table, category_columns(trees, X), sums, *np.empty((2, len(X)), np.uint32))
    return sums / len(trees.sizes)


def average_out_of_bag(trees: Trees, X: Floats, bootstrap: Bootstrap, seeds: Array) -> Floats:
    """The mean for each training row of the trees that did not draw it, or NaN if all did."""
    sums, counts = np.zeros((2, len(X)))
    room = np.empty(bootstrap.sizes.sum(), np.uint32), *np.empty((2, len(X)), np.uint32)
    table, codes = _padded(X), category_columns(trees, X)
    _add_out_of_bag(trees, table, codes, bootstrap, seeds.copy(), room, sums, counts)
    return np.asarray(np.divide(sums, counts, out=np.full(len(X), np.nan), where=counts > 0))


def _padded(X: Floats) -> Floats:
    """Add the column that leaves test. It exceeds no value, so a row stays at its leaf."""
    table = np.full((len(X), X.shape[1] + 1), -np.inf)
    table[:, :-1] = X
    return table


def category_columns(trees: Trees, X: Floats) -> Array:
    """For each categorical predictor, each row's column in `category_means`."""
    columns, starts = trees.categorical.T
    return np.ascontiguousarray((X[:, columns] + starts + 1).T, dtype=np.uint32)


@part()
def _add_tree(
    trees: Trees,
    tree: int,
    first: int,
    table: Floats,
    codes: Array,
    sums: Floats,
    rows: Array,
    nodes: Array,
) -> None:
    """Add a tree's prediction to `sums` for the listed `rows`, which are used up.

    All rows take one step at a time, so that none waits on another and no branch is guessed.
    """
    predictor, child, value = trees.predictor[first:], trees.child[first:], trees.value[first:]
    for k in range(len(codes)):
        j = trees.categorical[k, 0]
        for row in rows:
            table[row, j] = trees.category_means[tree, codes[k, row]]
    n_rows = len(rows)
    for i in range(n_rows):
        nodes[i] = 0
    while n_rows:
        for _ in range(STRIDE // 2):
            for i in range(n_rows):
                node, site = nodes[i], table[rows[i]]
                node = child[node] + np.uint32(site[predictor[node]] > value[node])
                nodes[i] = child[node] + np.uint32(site[predictor[node]] > value[node])
        n_left = 0
        for i in range(n_rows):
            node, row = nodes[i], rows[i]
            arrived = child[node] == node
            sums[row] += value[node] * arrived
            nodes[np.uint64(n_left)], rows[np.uint64(n_left)] = node, row
            n_left += not arrived
        n_rows = n_left


@kernel(_nrt=False)
def _add_trees(
    trees: Trees, table: Floats, codes: Array, sums: Floats, rows: Array, nodes: Array
) -> None:
    first = 0
    for tree in range(len(trees.sizes)):
        for row in range(len(rows)):
            rows[row] = row
        _add_tree(trees, tree, first, table, codes, sums, rows, nodes)
        first += trees.sizes[tree]


@kernel(_nrt=False)
def _add_out_of_bag(
    trees: Trees,
    table: Floats,
    codes: Array,
    bootstrap: Bootstrap,
    states: Array,
    room: tuple[Array, ...],
    sums: Floats,
    counts: Floats,
) -> None:
    drawn, rows, nodes = room
    left_out = nodes  # The two are not needed at the same time.
    first = 0
    for tree in range(len(trees.sizes)):
        draw(bootstrap, states[tree:], drawn)
        for row in range(len(table)):
            left_out[row] = True
        for row in drawn:
            left_out[row] = False
        n_rows = 0
        for row in range(len(table)):
            rows[n_rows] = row
            n_rows += left_out[row]
            counts[row] += left_out[row]
        _add_tree(trees, tree, first, table, codes, sums, rows[:n_rows], nodes)
        first += trees.sizes[tree]
