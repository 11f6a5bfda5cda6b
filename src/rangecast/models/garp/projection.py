"""Applying rule sets to rows: each row takes the conclusion of the first rule that applies."""

import numpy as np

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.kernels import kernel, step
from rangecast.models.garp.bitsets import (
    BLOCK,
    WORDS,
    count_half,
    set_difference,
    set_union,
)
from rangecast.models.garp.rules import (
    BYTE,
    CONCLUSION,
    MATCHED,
    OPEN,
    PRESENT,
    SETS_A_LAYER,
    accumulate,
    add_row,
    below,
    clear_sets,
    index_layer,
    match,
    workspace,
)
from rangecast.models.garp.scale import fill_edges, fill_levels
from rangecast.models.lanes import count_bits

ONE = np.uint64(1)


def project(
    columns: Floats,
    weights: Floats,
    categorical: Mask,
    models: tuple[Array, Indices, Floats, Array, Mask],
    votes: Array,
    deciding: Array,
) -> Floats:
    """Apply models to rows, and return each one's weight of rows present and undecided.

    `models` holds all rules end to end, the place where each model's rules start, and each
    model's knots, levels of categories and choice. A model adds to the row of `votes` that its
    choice (0 or 1) names. Unless `deciding` is empty, it gets each row's deciding rule.
    """
    _, _, knots, category_levels, _ = models
    n_models, n_categorical, n_codes = category_levels.shape
    n_layers = len(columns)
    # Neighbouring models mostly share a layer's scale, and then its sets too.
    rescaled = np.ones((n_models, n_layers), dtype=bool)
    rescaled[1:] = (knots[1:] != knots[:-1]).any(axis=2)
    room = workspace(n_layers, n_categorical * (n_codes + 1))
    scratch = (
        np.empty((n_categorical, n_codes + 1), dtype=bool),
        np.empty((n_layers, BYTE + 1)),
        np.empty(BLOCK, np.intp),
        np.empty(BLOCK, np.uint64),
    )
    totals = np.zeros((2, n_models))
    _project(
        columns, weights, categorical, models, rescaled, room, scratch, votes, deciding, totals
    )
    return totals


def sample_confusion(rules: Array, room: tuple[Array, Array, Array], per_class: int) -> Indices:
    """Count an indexed sample: presences and the others, by present, absent and undecided."""
    apply_rules(rules, *room, np.empty(0, np.int8))
    halves = np.unpackbits(room[0][[PRESENT, OPEN]].view(np.uint8)).reshape(4, -1)
    present, undecided = np.array([np.count_nonzero(half) for half in halves]).reshape(2, 2)
    return np.column_stack([present, per_class - present - undecided, undecided])[::-1].copy()


@kernel(_nrt=False)
def apply_rules(rules: Array, sets: Array, levels: Array, terms: Array, deciding: Array) -> None:
    """Take the rows that some rule decides out of OPEN, and put the present ones in PRESENT.

    Unless `deciding` is empty, it gets the position of the rule that decided each row.
    """
    set_difference(sets, PRESENT, PRESENT, PRESENT)
    for rule in range(len(rules)):
        match(rules[rule], sets, levels, terms)
        set_difference(sets, OPEN, OPEN, MATCHED)
        if rules[rule, CONCLUSION]:
            set_union(sets, PRESENT, PRESENT, MATCHED)
        if len(deciding):
            for word in range(WORDS):
                rows = sets[MATCHED, word]
                while rows:
                    deciding[64 * word + np.intp(count_bits(~rows & (rows - ONE)))] = rule
                    rows &= rows - ONE
        if count_half(sets, OPEN, 0) + count_half(sets, OPEN, 1) == 0:
            return


@step
def _index_categories(codes: Floats, sets: Array, start: int, found: Mask) -> None:
    """Make the set of each category that the block holds. Code -1, the unseen one, comes first."""
    for code in range(len(found)):
        found[code] = False
    for row in range(len(codes)):
        code = int(codes[row]) + 1
        if not found[code]:
            found[code] = True
            clear_sets(sets, start + code, 1)
        add_row(sets, start + code, row)


@step
def _index_category_levels(sets: Array, layer: int, start: int, found: Mask, own: Array) -> None:
    """Make a categorical layer's sets for one model, whose levels of the categories are `own`."""
    clear_sets(sets, below(layer, 0), SETS_A_LAYER)
    for code in range(len(found)):
        if found[code]:
            place = below(layer, 1) + (own[code - 1] if code else 0)
            set_union(sets, place, place, start + code)
    accumulate(sets, layer)


@step
def _split_by_weight(weights: Floats, firsts: Indices, masks: Array) -> int:
    """Cut a block into stretches of one weight within one word, and return their number."""
    count = 0
    for row in range(len(weights)):
        if row % 64 == 0 or weights[row] != weights[row - 1]:
            firsts[count], masks[count] = row, 0
            count += 1
        masks[count - 1] |= ONE << np.uint64(row & 63)
    return count


@step
def _add_votes(sets: Array, votes: Array) -> None:
    for word in range(WORDS):
        rows = sets[PRESENT, word]
        if rows:
            own = votes[64 * word : 64 * word + 64]
            for bit in range(len(own)):
                own[bit] += (rows >> np.uint64(bit)) & ONE


@kernel(_nrt=False)
def _project(
    columns: Floats,
    weights: Floats,
    categorical: Mask,
    models: tuple[Array, Indices, Floats, Array, Mask],
    rescaled: Mask,
    room: tuple[Array, Array, Array],
    scratch: tuple[Mask, Floats, Indices, Array],
    votes: Array,
    deciding: Array,
    totals: Floats,
) -> None:
    rules, starts, knots, category_levels, chosen = models
    sets, levels, terms = room
    found, edges, firsts, masks = scratch
    n_layers, n_rows = columns.shape
    n_codes = found.shape[1]
    for first in range(0, n_rows, BLOCK):
        last = min(first + BLOCK, n_rows)
        n_stretches = _split_by_weight(weights[first:last], firsts, masks)
        for model in range(len(chosen)):
            k = 0
            for layer in range(n_layers):
                if categorical[layer]:
                    start = below(n_layers, k * n_codes)
                    if model == 0:
                        _index_categories(columns[layer][first:last], sets, start, found[k])
                    _index_category_levels(sets, layer, start, found[k], category_levels[model, k])
                    k += 1
                elif rescaled[model, layer]:
                    if first == 0 or len(chosen) > 1:
                        fill_edges(knots[model, layer], edges[layer])
                    fill_levels(columns[layer][first:last], edges[layer], levels[layer])
                    index_layer(sets, levels, layer)
            set_difference(sets, OPEN, OPEN, OPEN)
            for k in range(n_stretches):
                sets[OPEN, firsts[k] >> 6] |= masks[k]
            own = rules[starts[model] : starts[model + 1]]
            apply_rules(own, sets, levels, terms, deciding[first:last])
            _add_votes(sets, votes[int(chosen[model])][first:last])
            present = undecided = 0.0
            for k in range(n_stretches):
                word, weight = firsts[k] >> 6, weights[first + firsts[k]]
                present += weight * count_bits(sets[PRESENT, word] & masks[k])
                undecided += weight * count_bits(sets[OPEN, word] & masks[k])
            totals[0, model] += present
            totals[1, model] += undecided
