"""Boosted trees as plain arrays, and how rows pass through them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel

MOST_SPLITS = 1023
_BLOCK = 256


@dataclass(frozen=True)
class BoostedTrees:
    """The splits of one tree after another.

    Every row starts in leaf 0 of a tree. A split moves some rows from the leaf `source` to the new
    leaf `target`, and adds `step` to their score. Trees are small, so testing every split on a
    block of rows is quicker than following each row down its own branch.

    Attributes
    ----------
    start : float
        The score of a row that no split moves.
    source, target, predictor : int64 arrays of shape (n_splits,)
        A tree begins wherever `target` is 1.
    threshold, step : float64 arrays of shape (n_splits,)
        A split on an amount moves the rows above `threshold`.
    lookup : int64 array of shape (n_splits,)
        For a split on categories, its first position in `moved`; otherwise -1.
    moved : float64 array
        The share of a row that such a split moves: first for an unseen category, then for each
        code. A category without training rows is divided as the training weight was.
    """

    start: float
    source: Array
    target: Array
    predictor: Array
    threshold: Floats
    step: Floats
    lookup: Array
    moved: Floats

    @classmethod
    def of(cls, dump: Mapping[str, Any], start: float, seen: Sequence[Array | None]) -> Self:
        """Read LightGBM's `dump_model()`. `seen` marks the categories that had training rows."""
        splits: list[tuple[int, int, int, float, float, int]] = []
        moved: list[float] = []
        for tree in dump["tree_info"]:
            start += _first_value(tree["tree_structure"])
            waiting, target = [(tree["tree_structure"], 0)], 0
            while waiting:
                node, source = waiting.pop()
                if "leaf_value" in node:
                    continue
                left, right, j = node["left_child"], node["right_child"], node["split_feature"]
                target += 1
                step, known = _first_value(right) - _first_value(left), seen[j]
                if known is None:
                    splits.append((source, target, j, node["threshold"], step, -1))
                else:
                    splits.append((source, target, j, 0.0, step, len(moved)))
                    divided = _weight(right) / (_weight(left) + _weight(right))
                    shares = np.where(known, 1.0, divided)
                    shares[[int(code) for code in str(node["threshold"]).split("||")]] = 0.0
                    moved += [divided, *shares]
                waiting += [(left, source), (right, target)]
        kinds = (np.int64, np.int64, np.int64, np.float64, np.float64, np.int64)
        columns = [np.array([split[k] for split in splits], kind) for k, kind in enumerate(kinds)]
        return cls(float(start), *columns, np.array(moved, np.float64))  # type: ignore[call-arg, arg-type]

    def score(self, X: Floats) -> Floats:
        """The sum of all trees for each row, before the link."""
        scores = np.full(len(X), self.start)
        _add_steps(
            self.source, self.target, self.predictor, self.threshold, self.step, self.lookup,
            self.moved, np.require(X, np.float64, ["C", "W"]), scores,
        )  # fmt: skip
        return scores

    def in_bounds(self, n_categories: Sequence[int]) -> bool:
        """Whether the kernel may follow these arrays, given each predictor's categories or 0."""
        indices = (self.source, self.target, self.predictor, self.lookup)
        if not (
            all(part.dtype == np.int64 for part in indices)
            and all(part.dtype == np.float64 for part in (self.threshold, self.step, self.moved))
            and self.step.ndim == self.moved.ndim == 1
            and all(part.shape == self.step.shape for part in (*indices, self.threshold))
            and ((self.predictor >= 0) & (self.predictor < len(n_categories))).all()
        ):
            return False
        counts = np.asarray(n_categories)[self.predictor]
        listed = (self.lookup >= 0) & (self.lookup < len(self.moved) - counts)
        return bool(
            np.where(counts > 0, listed, self.lookup == -1).all()
            and ((self.source >= 0) & (self.source < self.target)).all()
            and ((self.target == 1) | (np.diff(self.target, prepend=0) == 1)).all()
            and (self.target <= MOST_SPLITS).all()
        )


def _first_value(node: Mapping[str, Any]) -> float:
    while "leaf_value" not in node:
        node = node["left_child"]
    return float(node["leaf_value"])


def _weight(node: Mapping[str, Any]) -> float:
    return float(node["leaf_weight" if "leaf_value" in node else "internal_weight"])


@kernel()
def _add_steps(
    source: Array,
    target: Array,
    predictor: Array,
    threshold: Floats,
    step: Floats,
    lookup: Array,
    moved: Floats,
    X: Floats,
    scores: Floats,
) -> None:
    shares = np.empty((MOST_SPLITS + 1, _BLOCK))
    columns = np.empty((X.shape[1], _BLOCK))
    for first in range(0, len(X), _BLOCK):
        sums = scores[first : first + _BLOCK]
        for i in range(len(sums)):
            for j in range(X.shape[1]):
                columns[j, i] = X[first + i, j]
        for split in range(len(step)):
            old, new = shares[source[split]], shares[target[split]]
            values, limit, change = columns[predictor[split]], threshold[split], step[split]
            if target[split] == 1:
                for i in range(len(sums)):
                    old[i] = 1.0
            if lookup[split] < 0:
                for i in range(len(sums)):
                    share = old[i] * (values[i] > limit)
                    new[i] = share
                    old[i] -= share
                    sums[i] += share * change
            else:
                table = moved[lookup[split] :]
                for i in range(len(sums)):
                    share = old[i] * table[np.uint32(values[i] + 1)]
                    new[i] = share
                    old[i] -= share
                    sums[i] += share * change
