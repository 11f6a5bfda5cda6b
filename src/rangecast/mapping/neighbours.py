"""Exact distances from many cells to their nearest training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from rangecast.arrays import Floats
from rangecast.kernels import kernel, step

_LEAF = 32


@dataclass(frozen=True)
class Neighbours:
    """Points in compact leaves, each with its bounding box.

    Predictors are too many for a tree to prune well, so all boxes are tested at once instead. The
    points are first turned to their principal axes, which makes the boxes tight.
    """

    rotation: Floats
    leaves: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, points: Floats) -> "Neighbours":
        """Index the rows of a matrix."""
        centred = points - points.mean(axis=0)
        rotation = np.linalg.eigh(centred.T @ centred)[1]
        turned = points @ rotation
        leaves = _leaves(KDTree(turned, _LEAF).tree, turned)
        padded = np.full((len(leaves), points.shape[1], _LEAF), np.inf)
        for slots, leaf in zip(padded, leaves, strict=True):
            slots[:, : len(leaf)] = leaf.T
        low, high = (np.array([end(leaf, axis=0) for leaf in leaves]) for end in (np.min, np.max))
        return cls(rotation, padded, low.T.copy(), high.T.copy())

    def mean_distance(self, points: Floats, count: int = 1) -> Floats:
        """The mean distance from each point to the `count` nearest of those indexed."""
        turned = np.ascontiguousarray(points @ self.rotation)
        return _mean_distance(turned, self.leaves, self.low, self.high, count)


def _leaves(node: KDTree.node, points: Floats) -> list[Floats]:
    if isinstance(node, KDTree.innernode):
        return _leaves(node.less, points) + _leaves(node.greater, points)
    # Equal points cannot be split, so a leaf of the tree may be larger than ours.
    return np.split(points[node.idx], range(_LEAF, len(node.idx), _LEAF))


@kernel(fastmath={"nnan", "nsz", "contract"})
def _mean_distance(points: Floats, leaves: Floats, low: Floats, high: Floats, count: int) -> Floats:
    n_leaves, width, size = leaves.shape
    means, gaps = np.empty(len(points)), np.empty(n_leaves)
    squares, heap = np.empty(size), np.empty(count)
    for i in range(len(points)):
        _fill(gaps, 0.0)
        for j in range(width):
            value = points[i, j]
            for leaf in range(n_leaves):
                gap = max(max(low[j, leaf] - value, value - high[j, leaf]), 0.0)
                gaps[leaf] += gap * gap
        first, least = 0, gaps[0]
        for leaf in range(n_leaves):
            if gaps[leaf] < least:
                first, least = leaf, gaps[leaf]
        _fill(heap, np.inf)
        # Outwards from the nearest box, since leaves that are near in the tree are near in space.
        for turn in range(1, 2 * max(first + 1, n_leaves - first)):
            leaf = first + (turn // 2 if turn % 2 else -(turn // 2))
            if leaf < 0 or leaf >= n_leaves or gaps[leaf] >= heap[0]:
                continue
            _fill(squares, 0.0)
            for j in range(width):
                value = points[i, j]
                for slot in range(size):
                    squares[slot] += (leaves[leaf, j, slot] - value) ** 2
            for slot in range(size):
                if squares[slot] < heap[0]:
                    _replace_greatest(heap, squares[slot])
        total = 0.0
        for square in heap:
            total += np.sqrt(square)
        means[i] = total / count
    return means


@step
def _fill(values: Floats, value: float) -> None:
    """As `values[:] = value`, which takes far longer to compile."""
    for i in range(len(values)):
        values[i] = value


@step
def _replace_greatest(heap: Floats, value: float) -> None:
    parent = 0
    while 2 * parent + 1 < len(heap):
        child = 2 * parent + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= value:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = value
