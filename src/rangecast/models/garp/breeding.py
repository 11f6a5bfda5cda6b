"""Where candidates come from: new rules drawn from the sample, mutation and crossover."""

import numpy as np

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.kernels import kernel, random_below, step
from rangecast.models.garp.bitsets import count_half, keep_difference, set_union
from rangecast.models.garp.rules import (
    ATOMIC,
    BYTE,
    CONCLUSION,
    GENES,
    INTERCEPT,
    LOGIT,
    LOGIT_UNIT,
    MATCHED,
    OPEN,
    RANGE,
    TYPE,
    below,
    is_used,
)
from rangecast.models.garp.sample import DRAWS, HALF
from rangecast.models.garp.scale import TOP_LEVEL

TRIMS = DRAWS // 10
"""A new interval leaves out fewer than this many of its class's rows at each end."""
LOG_ODDS_UNIT = 4
LEAST_VARIANCE = 0.03**2
"""Added to each class's variance, as a share of the scale, so that few records make no spike."""


@kernel(_nrt=False)
def summarise(
    sets: Array, categorical: Mask, cost: float, trims: Array, log_odds: Array, usable: Indices
) -> int:
    """Find what new rules start from, and return how many layers vary in the sample.

    `trims[layer, label, k]` gets the interval that leaves out k rows of that label at each end.
    `log_odds[layer]` gets the linear, square and constant coefficients of the log-odds of presence,
    taking each class as normal. `usable` gets the layers that vary.
    """
    n_usable = 0
    for layer in range(len(categorical)):
        own = trims[layer]
        linear, square, constant = 0.0, 0.0, np.log(cost) / LOG_ODDS_UNIT
        for label in range(2):
            mean, variance = _summarise_class(sets, layer, label, own[label])
            weight = (2 * label - 1) / (2 * (variance + LEAST_VARIANCE))
            linear += weight * 2 * mean
            square -= weight
            constant -= weight * mean**2 + (label - 0.5) * np.log(variance + LEAST_VARIANCE)
        if min(own[0, 0, 0], own[1, 0, 0]) == max(own[0, 0, 1], own[1, 0, 1]):
            continue
        usable[n_usable] = layer
        n_usable += 1
        if categorical[layer]:
            # A class's set starts as all categories at least as favourable as its worst.
            for k in range(TRIMS):
                own[1, k, 0], own[1, k, 1] = own[1, 0, 0], TOP_LEVEL
                own[0, k, 0], own[0, k, 1] = 1, own[0, 0, 1]
        else:
            for k, coefficient in enumerate((linear, square, constant)):
                log_odds[layer, k] = np.rint(LOG_ODDS_UNIT * coefficient)
    return n_usable


@step
def _summarise_class(sets: Array, layer: int, label: int, trims: Array) -> tuple[float, float]:
    """Fill one class's intervals, and return the mean and variance of its scaled levels."""
    before = total = squares = 0
    for level in range(1, TOP_LEVEL + 1):
        set_union(sets, MATCHED, OPEN, OPEN)
        keep_difference(sets, MATCHED, below(layer, level + 1), below(layer, level))
        count = count_half(sets, MATCHED, label)
        for k in range(before, min(before + count, TRIMS)):
            trims[k, 0] = level
        for k in range(DRAWS - before - count, min(DRAWS - before, TRIMS)):
            trims[k, 1] = level
        before += count
        total += count * level
        squares += count * level * level
    mean = total / (DRAWS * LOGIT_UNIT)
    return mean, squares / (DRAWS * LOGIT_UNIT**2) - mean**2


@step
def invent(
    rule: Array,
    kind: int,
    levels: Array,
    trims: Array,
    log_odds: Array,
    usable: Indices,
    state: Array,
) -> None:
    """Write a new rule of one type, on layers drawn with replacement."""
    label = random_below(state, 2)
    rule[TYPE], rule[CONCLUSION], rule[INTERCEPT] = kind, label, 0
    for gene in range(GENES, len(rule), 2):
        rule[gene], rule[gene + 1] = 0, 0 if kind == LOGIT else BYTE
    local = kind == RANGE and random_below(state, 2) == 1
    row = label * HALF + random_below(state, DRAWS)
    sign = 2 * label - 1
    for _ in range(len(usable)):
        layer = usable[random_below(state, len(usable))]
        gene = GENES + 2 * layer
        if kind == LOGIT:
            rule[INTERCEPT] += sign * log_odds[layer, 2] * (not is_used(rule, gene))
            rule[gene], rule[gene + 1] = sign * log_odds[layer, 0], sign * log_odds[layer, 1]
        elif kind == ATOMIC:
            rule[gene] = rule[gene + 1] = levels[layer, row]
        elif local:
            # A box round one row, on few layers, can find one part of a niche or a gap in it.
            reach = (trims[layer, label, 0, 1] - trims[layer, label, 0, 0]) // 2 + 1
            rule[gene] = max(levels[layer, row] - random_below(state, reach), 1)
            rule[gene + 1] = min(levels[layer, row] + random_below(state, reach), BYTE)
            if random_below(state, 2):
                return
        else:
            k = random_below(state, TRIMS)
            rule[gene], rule[gene + 1] = trims[layer, label, k, 0], trims[layer, label, k, 1]


@step
def mutate(rule: Array, layer: int, categorical: bool, reach: int, state: Array) -> None:
    """Move both numbers of one gene, used or not, by up to `reach`."""
    gene = GENES + 2 * layer
    first = rule[gene] + random_below(state, 2 * reach + 1) - reach
    second = rule[gene + 1] + random_below(state, 2 * reach + 1) - reach
    if rule[TYPE] == LOGIT:
        if not categorical:
            rule[gene], rule[gene + 1] = first, second
        return
    # Bounds wrap round, which is the only long jump late in a run. Level 0 is in no set.
    first, second = max(first & BYTE, int(categorical)), max(second & BYTE, int(categorical))
    rule[gene] = min(first, second)
    rule[gene + 1] = rule[gene] if rule[TYPE] == ATOMIC else max(first, second)


@step
def cross(one: Array, other: Array, log_odds: Array, state: Array) -> None:
    """Swap the genes between two cuts, for rules of the same type and conclusion."""
    cut, other_cut = random_below(state, len(log_odds) + 1), random_below(state, len(log_odds))
    other_cut += other_cut >= cut
    for layer in range(min(cut, other_cut), max(cut, other_cut)):
        gene = GENES + 2 * layer
        if one[TYPE] == LOGIT:
            # A layer takes its part of the intercept with it.
            gained = int(is_used(other, gene)) - int(is_used(one, gene))
            moved = gained * (2 * one[CONCLUSION] - 1) * log_odds[layer, 2]
            one[INTERCEPT] += moved
            other[INTERCEPT] -= moved
        for k in range(gene, gene + 2):
            one[k], other[k] = other[k], one[k]


@step
def pick_parent(fitness: Floats, place: float) -> int:
    """The rule at `place` when all rules' fitnesses are laid end to end."""
    parent = 0
    for k in range(len(fitness)):
        if fitness[k] > 0 and place >= 0:
            parent = k
        place -= fitness[k]
    return parent
