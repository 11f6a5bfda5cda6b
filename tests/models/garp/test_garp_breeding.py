import numpy as np
import pytest

from rangecast.models.base import Training
from rangecast.models.garp import GARP, search
from rangecast.models.garp.breeding import cross, mutate, pick_parent
from rangecast.models.garp.rules import ATOMIC, GENES, INTERCEPT, LOGIT, NEGATED, RANGE
from rangecast.models.garp.sample import DRAWS, HALF, Pool


@pytest.fixture
def state():
    return np.zeros(1, np.uint64)


def rule_of(kind, *genes, intercept=0):
    return np.array([kind, 1, intercept, *np.ravel(genes)], np.int32)


@pytest.mark.parametrize("kind", [RANGE, NEGATED, ATOMIC, LOGIT])
def test_mutation_moves_one_gene_within_its_reach(kind, state):
    parent = rule_of(kind, (9, 9), (100, 100 if kind == ATOMIC else 150))
    moves = set()
    for _ in range(500):
        child = parent.copy()
        mutate(child, 1, False, 3, state)
        assert (child[:-2] == parent[:-2]).all()
        assert (child[-2] == child[-1]) == (kind == ATOMIC)
        moves |= set((child - parent)[-2:])
    assert moves == set(range(-3, 4))


def test_mutation_never_puts_an_unseen_category_in_a_set(state):
    for _ in range(500):
        rule = rule_of(RANGE, (0, 255))
        mutate(rule, 0, True, 5, state)
        assert 1 <= rule[-2] <= rule[-1] <= 255


def test_crossover_swaps_every_stretch_of_layers_and_keeps_intercepts_true(state):
    log_odds = np.array([[1, 1, 10], [2, 2, 200], [3, 3, 3000]], np.int32)
    swapped = set()
    for _ in range(200):
        one = rule_of(LOGIT, (1, 1), (2, 2), (3, 3), intercept=3210)
        other = rule_of(LOGIT, (0, 0), (0, 0), (0, 0))
        cross(one, other, log_odds, state)
        assert (one + other)[INTERCEPT:].tolist() == [3210, 1, 1, 2, 2, 3, 3]
        layers = np.flatnonzero(other[GENES::2])
        assert other[INTERCEPT] == log_odds[layers, 2].sum()
        swapped.add(tuple(layers))
    assert swapped == {(0,), (1,), (2,), (0, 1), (1, 2), (0, 1, 2)}


def test_parents_are_picked_in_proportion_to_fitness():
    fitness = np.array([0, 1.0, 0, 3, 0])
    picks = [pick_parent(fitness, place) for place in (0, 0.9, 1, 2, 3.9, 4)]
    assert picks == [1, 1, 3, 3, 3, 3]


@pytest.mark.parametrize("operator", ["invent", "pick_parent", "mutate", "cross"])
def test_the_search_uses_each_operator(operator, monkeypatch):
    """Run the loop as plain Python, with one operator made idle: the rules must change."""
    X = np.random.default_rng(0).normal(size=(500, 5))
    y = (np.abs(X[:, :2]) < 0.7).all(axis=1)
    model = GARP(max_generations=15, random_state=0)
    compiled = model.fit(X, y).rules_
    real = getattr(search, operator)

    def idle(first, *rest):
        # The real operator still draws its random numbers, on copies of the rules.
        if operator == "cross":
            return real(first.copy(), rest[0].copy(), *rest[1:])
        result = real(first.copy(), *rest)
        if operator == "invent":
            first[:] = rule_of(RANGE, *[(0, 255)] * 5)
        return result and 0

    monkeypatch.setattr(search, "_evolve", search._evolve.py_func)
    monkeypatch.setattr(search, "count_half", _count_half)
    np.testing.assert_array_equal(model.fit(X, y).rules_, compiled)
    monkeypatch.setattr(search, operator, idle)
    assert not np.array_equal(model.fit(X, y).rules_, compiled)


def _count_half(sets, row, half):
    return int(np.unpackbits(sets[row].reshape(2, -1)[half].view(np.uint8)).sum())


def test_rows_are_drawn_in_proportion_to_their_weights(state):
    weights = np.array([1.0, 1e-9, 6, 3, 5, 15])
    pool = Pool.of(
        Training(np.arange(6.0)[:, None], np.repeat([0.0, 1], [4, 2]), weights, None, True)
    )
    drawn = np.array([pool.draw(state)[0] for _ in range(40)], dtype=int)
    for start, expected in ((0, [0.1, 0, 0.6, 0.3, 0, 0]), (HALF, [0, 0, 0, 0, 0.25, 0.75])):
        rows = drawn[:, start : start + DRAWS].ravel()
        np.testing.assert_allclose(np.bincount(rows, minlength=6) / len(rows), expected, atol=0.01)
