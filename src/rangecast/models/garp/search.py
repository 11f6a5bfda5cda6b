"""The genetic search: candidates are scored, and the fittest are kept in an archive.

The archive has a shelf for each type and conclusion, so that strong rules for absence cannot push
out every rule for presence. A place with fitness 0 is empty.
"""

import numpy as np

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.kernels import kernel, random_below, random_share, step
from rangecast.models.garp.bitsets import count_half
from rangecast.models.garp.breeding import TRIMS, cross, invent, mutate, pick_parent, summarise
from rangecast.models.garp.rules import (
    CONCLUSION,
    GENES,
    MATCHED,
    RANGE,
    TYPE,
    TYPES,
    is_used,
    match,
)
from rangecast.models.garp.scale import TOP_LEVEL

POPULATION = 50
COPIES = 5
CROSSOVERS = 3
SHELF = 8
MOST_RULES = 50
LEAST_COVERED = 4
LEAST_Z = 2.7
HIGHEST_COST = 16.0
WINDOW = 5
"""The number of generations over which progress is measured."""


def search(
    room: tuple[Array, Array, Array],
    categorical: Mask,
    state: Array,
    max_generations: int,
    convergence: float,
) -> tuple[Array, Indices, int, float]:
    """Find rules for the sample in `room`.

    Returns the rules from the fittest down, the rows that each covers and gets right, the number
    of generations, and the cost of an omission that this run drew.
    """
    n_layers, n_places = len(categorical), 2 * len(TYPES) * SHELF
    cost = HIGHEST_COST ** random_share(state)
    trims = np.empty((n_layers, 2, TRIMS, 2), np.int32)
    log_odds, usable = np.zeros((n_layers, 3), np.int32), np.empty(n_layers, np.intp)
    usable = usable[: summarise(room[0], categorical, cost, trims, log_odds, usable)]
    archive = np.zeros((n_places, GENES + 2 * n_layers), np.int32)
    fitness, counts = np.zeros(n_places), np.zeros((n_places, 2), np.intp)
    generations = _evolve(
        room,
        (trims, log_odds, usable, categorical),
        (archive, fitness, counts),
        np.empty((POPULATION, archive.shape[1]), np.int32),
        np.zeros(WINDOW),
        state,
        cost,
        max_generations if len(usable) else 0,
        convergence,
    )
    order = np.argsort(-fitness, kind="stable")[: min(np.count_nonzero(fitness), MOST_RULES)]
    return archive[order], counts[order], generations, cost


@step
def z_score(covered: int, correct: int) -> float:
    """How far a rule's hits are above chance, which is one half in a balanced sample."""
    return float((2 * correct - covered) / np.sqrt(covered)) if covered >= LEAST_COVERED else 0.0


@kernel(_nrt=False)
def _evolve(
    room: tuple[Array, Array, Array],
    origins: tuple[Array, Array, Indices, Mask],
    kept: tuple[Array, Floats, Indices],
    candidates: Array,
    history: Floats,
    state: Array,
    cost: float,
    max_generations: int,
    convergence: float,
) -> int:
    sets, levels, terms = room
    trims, log_odds, usable, categorical = origins
    archive, fitness, counts = kept
    total = 0.0
    for generation in range(max_generations):
        for k in range(POPULATION):
            rule = candidates[k]
            if k < COPIES and total > 0:
                _copy(archive[pick_parent(fitness, random_share(state) * total)], rule)
            else:
                invent(rule, (k + generation) % len(TYPES), levels, trims, log_odds, usable, state)
            if generation:
                layer = usable[random_below(state, len(usable))]
                mutate(rule, layer, categorical[layer], max(TOP_LEVEL // generation, 1), state)
        for _ in range(CROSSOVERS):
            one, start = random_below(state, POPULATION), random_below(state, POPULATION)
            for k in range(start, start + POPULATION):
                other = k % POPULATION
                if other != one and _shelf(candidates[other]) == _shelf(candidates[one]):
                    cross(candidates[one], candidates[other], log_odds, state)
                    break

        for k in range(POPULATION):
            rule = candidates[k]
            match(rule, sets, levels, terms)
            correct = count_half(sets, MATCHED, rule[CONCLUSION])
            wrong = count_half(sets, MATCHED, 1 - rule[CONCLUSION])
            z = z_score(correct + wrong, correct)
            if z < LEAST_Z:
                continue
            # The fitness is Z times the accuracy, with each presence counted `cost` times.
            own = z * correct / (correct + wrong * (1 / cost if rule[CONCLUSION] else cost))
            place = _place_for(rule, own, archive, fitness)
            if place >= 0:
                _copy(rule, archive[place])
                total += own - fitness[place]
                fitness[place], counts[place, 0], counts[place, 1] = own, correct + wrong, correct

        if generation >= WINDOW and total <= history[generation % WINDOW] * (1 + convergence):
            return generation + 1
        history[generation % WINDOW] = total
    return max_generations


@step
def _shelf(rule: Array) -> int:
    """The first place for rules of this type and conclusion."""
    return int((2 * rule[TYPE] + rule[CONCLUSION]) * SHELF)


@step
def _copy(rule: Array, target: Array) -> None:
    for k in range(len(rule)):
        target[k] = rule[k]


@step
def _place_for(rule: Array, own: float, archive: Array, fitness: Floats) -> int:
    """The place that a rule wins, or -1. It must beat a similar rule, or else the shelf's worst."""
    worst = first = _shelf(rule)
    for place in range(first, first + SHELF):
        worst = place if fitness[place] < fitness[worst] else worst
    if own <= fitness[worst]:
        return -1
    for place in range(first, first + SHELF):
        if fitness[place] > 0 and _similar(rule, archive[place]):
            return place if own > fitness[place] else -1
    return worst


@step
def _similar(rule: Array, other: Array) -> bool:
    """Whether two rules of one shelf use the same layers and, if they are boxes, overlap."""
    for gene in range(GENES, len(rule), 2):
        if is_used(rule, gene) != is_used(other, gene):
            return False
        if rule[TYPE] == RANGE and (rule[gene] > other[gene + 1] or rule[gene + 1] < other[gene]):
            return False
    return True
