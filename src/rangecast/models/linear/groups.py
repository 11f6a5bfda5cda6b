"""Nested groups as a tree, whose leaves are the innermost groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Array, Indices
from rangecast.errors import InputError
from rangecast.models.linear.families import POISSON


@dataclass(frozen=True)
class Level:
    """One level of groups: each row's group, and each group's label, such as "north/12".

    `problem` says why the level can have no random intercept, and is empty if it can.
    """

    name: str
    codes: Indices
    labels: Array
    problem: str


@dataclass(frozen=True)
class Tree:
    """The groups of all levels, numbered from the innermost level out, and then the root.

    The rows of leaf `j` are `starts[j]` to `starts[j + 1]`. `ancestors[level, j]` is its group
    at a level, counted from the outermost. `parents` and `depths` have one entry a group.
    """

    starts: Indices
    ancestors: Indices
    parents: Indices
    depths: Indices

    @classmethod
    def of(cls, levels: list[Level]) -> tuple["Tree", Indices]:
        """The tree, and the order that the rows must be put in."""
        leaves = levels[-1].codes
        # NumPy sorts small integers by radix, in linear time.
        order = np.argsort(leaves.astype(np.min_scalar_type(leaves.max())), kind="stable")
        starts = np.concatenate([[0], np.bincount(leaves).cumsum()])
        sizes = [len(level.labels) for level in levels]
        first = order[starts[:-1]]
        ancestors = np.array(
            [one.codes[first] + sum(sizes[k + 1 :]) for k, one in enumerate(levels)]
        )
        parents = np.full(sum(sizes), sum(sizes))
        parents[ancestors[1:]] = ancestors[:-1]
        depths = np.repeat(np.arange(len(levels))[::-1], sizes[::-1])
        return cls(starts, ancestors, parents, depths), order


def read_levels(groups: Any, rows: Indices, family: int) -> list[Level]:
    """Read the chosen rows of `groups`, outermost level first."""
    levels: list[Level] = []
    for name, values in _columns(groups):
        codes, uniques = pd.factorize(values)
        if codes.min() < 0:
            raise InputError(
                f"The group {name!r} is missing in row {np.argmin(codes) + 1}. "
                "Fill in or leave out the rows without a group."
            )
        labels = np.asarray(uniques).astype(str)
        outer = levels[-1] if levels else None
        codes, pairs = pd.factorize(codes[rows] + (outer.codes * len(labels) if outer else 0))
        above, own = np.divmod(pairs, len(labels))
        labels = outer.labels[above] + "/" + labels[own] if outer else labels[own]
        problem = ""
        if len(labels) == 1:
            problem = "has one group only"
        elif outer and len(labels) == len(outer.labels):
            problem = f"has the same groups as {outer.name}"
        elif len(labels) == len(codes) and family != POISSON:
            problem = "has one row in each group"
        levels.append(Level(name, codes, labels, problem))
    return levels


def _columns(groups: Any) -> list[tuple[str, Any]]:
    if isinstance(groups, pd.DataFrame):
        return [(str(name), values) for name, values in groups.items()]
    if isinstance(groups, pd.Series):
        return [("group" if groups.name is None else str(groups.name), groups)]
    table = groups if isinstance(groups, np.ndarray) else np.asarray(groups, dtype=object)
    if table.ndim == 1:
        return [("group", table)]
    if table.ndim != 2:
        raise InputError(
            f"groups has the shape {table.shape}; it must be (n_sites,) or (n_sites, n_levels)."
        )
    return [(f"level {k + 1}", values) for k, values in enumerate(table.T)]
