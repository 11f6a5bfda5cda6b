"""How a rule is stored, and which rows of a block it applies to.

A rule is a row of int32: its type, its conclusion, a logit rule's intercept, and then a gene of
two numbers for each layer. A gene holds the lowest and highest level of an interval, with
(0, 255) for an unused layer; or a logit rule's linear and square coefficients, with (0, 0).

Fitting and prediction both work on one matrix of sets. After a few working rows it holds, for each
layer and level, the rows below that level, so an interval is the difference of two sets.
"""

import numpy as np

from rangecast.arrays import Array
from rangecast.kernels import kernel, step
from rangecast.models.garp.bitsets import (
    BLOCK,
    WORDS,
    keep_difference,
    positive_rows,
    set_difference,
    set_union,
)
from rangecast.models.lanes import aligned_empty

TYPES = ("range", "negated range", "atomic", "logit")
RANGE, NEGATED, ATOMIC, LOGIT = range(4)
TYPE, CONCLUSION, INTERCEPT, GENES = range(4)
BYTE = 255
LOGIT_UNIT = 254
"""A logit rule's variables are the levels divided by this."""

OPEN, MATCHED, PRESENT, BELOW = range(4)
"""The working sets: the rows still undecided, a rule's rows, the rows decided present."""
SETS_A_LAYER = BYTE + 2


def workspace(n_layers: int, n_more_sets: int = 0) -> tuple[Array, Array, Array]:
    """Room for one block: its sets, its levels and the terms of a logit rule."""
    sets = aligned_empty((BELOW + n_layers * SETS_A_LAYER + n_more_sets, WORDS), np.uint64)
    sets[:BELOW] = 0
    return sets, np.zeros((n_layers, BLOCK), np.uint8), np.empty((n_layers, 3), np.int32)


@step
def is_used(rule: Array, gene: int) -> bool:
    """Whether the gene that starts at this position has a say in the rule."""
    return bool((rule[gene] != 0) | (rule[gene + 1] != (0 if rule[TYPE] == LOGIT else BYTE)))


@step
def below(layer: int, level: int) -> int:
    """The place of the set of rows that lie below a level."""
    return BELOW + layer * SETS_A_LAYER + level


@step
def add_row(sets: Array, place: int, row: int) -> None:
    sets[np.uintp(place), np.uintp(row >> 6)] |= np.uint64(1) << np.uint64(row & 63)


@step
def clear_sets(sets: Array, start: int, count: int) -> None:
    for place in range(start, start + count):
        set_difference(sets, place, place, place)


@step
def accumulate(sets: Array, layer: int) -> None:
    """Turn a layer's sets of rows just below each level into those of all rows below it."""
    for place in range(below(layer, 1), below(layer, SETS_A_LAYER)):
        set_union(sets, place, place, place - 1)


@kernel(_nrt=False)
def index_layer(sets: Array, levels: Array, layer: int) -> None:
    """Make a layer's sets from its levels."""
    clear_sets(sets, below(layer, 0), SETS_A_LAYER)
    for row in range(BLOCK):
        add_row(sets, below(layer, 1) + levels[layer, row], row)
    accumulate(sets, layer)


@step
def match(rule: Array, sets: Array, levels: Array, terms: Array) -> None:
    """Put into MATCHED the OPEN rows that a rule applies to."""
    genes = rule[GENES:]
    if rule[TYPE] == LOGIT:
        n_terms = 0
        for layer in range(len(levels)):
            linear, square = genes[2 * layer], genes[2 * layer + 1]
            terms[n_terms, 0] = layer
            terms[n_terms, 1] = np.float32(linear * LOGIT_UNIT).view(np.int32)
            terms[n_terms, 2] = np.float32(square).view(np.int32)
            n_terms += (linear | square) != 0
        constant = np.float32(rule[INTERCEPT] * LOGIT_UNIT**2)
        for word in range(WORDS):
            rows = sets[OPEN, word]
            if rows:
                rows &= positive_rows(levels, word, terms, n_terms, constant)
            sets[MATCHED, word] = rows
        return
    set_union(sets, MATCHED, OPEN, OPEN)
    for layer in range(len(levels)):
        low, high = genes[2 * layer], genes[2 * layer + 1]
        keep_difference(sets, MATCHED, below(layer, high + 1), below(layer, low))
    if rule[TYPE] == NEGATED:
        set_difference(sets, MATCHED, OPEN, MATCHED)
