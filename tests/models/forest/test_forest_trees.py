"""Every node of a tree, checked against a plain search over the rows that the tree drew."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rangecast.models.forest import RandomForest, RandomForestRegressor
from rangecast.models.forest.prediction import BLOCK, Trees
from rangecast.models.forest.sampling import Bootstrap, draw


def drawn_rows(forest, tree):
    bootstrap = Bootstrap(*forest.bootstrap_)
    drawn = np.empty(bootstrap.sizes.sum(), np.uint32)
    draw(bootstrap, forest.seeds_[[tree]], drawn)
    return drawn


def nodes_of(forest, tree):
    trees = Trees(*forest.trees_)
    span = slice(trees.sizes[:tree].sum(), trees.sizes[: tree + 1].sum())
    return trees.predictor[span], trees.child[span], trees.value[span]


def walk(forest, tree, X):
    """Yield each node, its depth and the rows of X that reach it."""
    predictor, child, value = nodes_of(forest, tree)
    waiting = [(0, 0, np.arange(len(X)))]
    while waiting:
        node, depth, rows = waiting.pop()
        yield node, depth, rows
        if child[node] != node:
            left = X[rows, predictor[node]] <= value[node]
            waiting += [(child[node], depth + 1, rows[left])]
            waiting += [(child[node] + 1, depth + 1, rows[~left])]


def plain_predictions(forest, X):
    predictions = np.empty((forest.n_estimators, len(X)))
    for tree in range(forest.n_estimators):
        _, child, value = nodes_of(forest, tree)
        for node, _, rows in walk(forest, tree, X):
            if child[node] == node:
                predictions[tree, rows] = value[node]
    return predictions


def plain_gains(x, y, min_leaf):
    """The fall in squared error of each allowed split, and its threshold."""
    order = np.argsort(x)
    x, left = x[order], np.arange(1, len(y))
    right = len(y) - left
    gains = np.cumsum(y[order] - y.mean())[:-1] ** 2 * (1 / left + 1 / right)
    allowed = (x[1:] > x[:-1]) & (np.minimum(left, right) >= min_leaf)
    return gains[allowed], ((x[1:] + x[:-1]) / 2)[allowed]


def check_first_tree(forest, X, y):
    """The forest must try every predictor at each split."""
    drawn = drawn_rows(forest, 0)
    X, y = X[drawn], y[drawn].astype(float)
    predictor, child, value = nodes_of(forest, 0)
    for node, depth, rows in walk(forest, 0, X):
        here = y[rows]
        options = [plain_gains(x, here, forest.min_samples_leaf) for x in X[rows].T]
        every_gain = np.concatenate([gains for gains, _ in options])
        splittable = (
            len(every_gain) > 0
            and np.ptp(here) > 0
            and len(rows) >= forest.min_samples_split
            and depth != forest.max_depth
        )
        assert splittable == (child[node] != node)
        if splittable:
            gains, midpoints = options[predictor[node]]
            (gain,) = gains[midpoints == value[node]]
            # Gains are compared in float32.
            assert gain >= every_gain.max() - 1e-6 * here.var() * len(rows)
        else:
            assert value[node] == pytest.approx(here.mean(), rel=1e-12, abs=1e-12 * np.ptp(y))


@given(
    seed=st.integers(0, 2**32 - 1),
    n_rows=st.sampled_from([2, 15, 17, 33, 110, 700]),
    n_predictors=st.integers(1, 3),
    decimals=st.sampled_from([0, 1, 6]),
    min_leaf=st.sampled_from([1, 1, 3, 20]),
    max_depth=st.sampled_from([None, None, 1, 4]),
    regress=st.booleans(),
)
def test_every_split_is_the_best(
    seed, n_rows, n_predictors, decimals, min_leaf, max_depth, regress
):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_predictors)).round(decimals)
    y = X[:, 0] + random.normal(size=n_rows)
    y = np.exp(3 * y) if regress else y > np.median(y)
    forest = (RandomForestRegressor if regress else RandomForest)(
        1,
        max_features=n_predictors,
        min_samples_leaf=min_leaf,
        max_depth=max_depth,
        random_state=seed,
    )
    check_first_tree(forest.fit(X, y), X, y)


@pytest.mark.parametrize("n_rows", [2**15 - 1, 2**15, 70_000])
@pytest.mark.parametrize("prevalence", [0.03, 0.97])
def test_splits_are_the_best_with_many_rows(n_rows, prevalence):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, 2)), random.random(n_rows) < prevalence
    forest = RandomForest(1, max_features=2, min_samples_split=100, random_state=0)
    check_first_tree(forest.fit(X, y), X, y)


def test_splits_are_the_best_when_few_of_many_rows_are_drawn():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(90_000, 2)), np.arange(90_000) < 150
    forest = RandomForest(1, max_features=2, random_state=0).fit(X, y, background=True)
    check_first_tree(forest, X, y)
    assert np.bincount(y[drawn_rows(forest, 0)]).tolist() == [150, 150]


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_units_of_the_response_do_not_matter(scale, shift):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(500, 2)), random.integers(1000, size=500).astype(float)
    forest = RandomForestRegressor(5, max_depth=3, random_state=0)
    # Rows are drawn in an order set by their values, so compare each fit with the plain search.
    forest.set_params(max_features=2).fit(X, y * scale + shift)
    drawn = drawn_rows(forest, 0)
    predictor, _, value = nodes_of(forest, 0)
    options = [plain_gains(x, y[drawn], 1) for x in X[drawn].T]
    best = np.argmax([gains.max() for gains, _ in options])
    assert (predictor[0], value[0]) == (best, options[best][1][options[best][0].argmax()])


def test_predictions_are_the_mean_of_the_trees():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 3)), random.normal(size=300)
    forest = RandomForestRegressor(4, random_state=0).fit(X, y)
    new = random.normal(size=(2 * BLOCK + 1, 3)) * 2
    predictor, _, value = nodes_of(forest, 0)
    new[0, predictor[0]] = value[0]
    np.testing.assert_allclose(forest.predict(new), plain_predictions(forest, new).mean(axis=0))


@pytest.mark.parametrize("weighted", [False, True])
def test_out_of_bag_uses_the_trees_that_did_not_draw_the_row(weighted):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 2)).round(), random.integers(2, size=200)
    weights = random.integers(3, size=200) * 0.7 if weighted else None
    forest = RandomForest(5, random_state=0).fit(X, y, weights)
    in_bag = [np.isin(np.arange(200), drawn_rows(forest, tree)) for tree in range(5)]
    expected = np.ma.array(plain_predictions(forest, X), mask=in_bag).mean(axis=0).filled(np.nan)
    assert 0 < np.isnan(expected).sum() < 100
    np.testing.assert_allclose(forest.out_of_bag(X), expected)


@pytest.mark.parametrize("balanced", [False, True])
def test_rows_are_drawn_in_proportion_to_their_weights(balanced):
    weights = np.array([0.1, 0, 2.5, 0.4, 1e-9, 1, 7, 0.5])
    X, y = np.arange(8.0)[:, None], np.arange(8) > 4
    forest = RandomForest(4000, balanced=balanced, random_state=0).fit(X, y, weights)
    drawn = np.concatenate([drawn_rows(forest, tree) for tree in range(4000)])
    totals = 2 * np.bincount(y, weights)[y.astype(int)] if balanced else weights.sum()
    expected = len(drawn) * weights / totals
    assert (abs(np.bincount(drawn) - expected) <= 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("weight", "size"), [(1, 40), (2, 80), (1e-12, 40), (1.5, 40), (1000, 40), (1e308, 40)]
)
def test_only_small_whole_weights_change_the_size_of_a_bootstrap(weight, size):
    X = np.arange(40.0)[:, None]
    forest = RandomForest(1).fit(X, X[:, 0] > 9, np.full(40, weight))
    assert len(drawn_rows(forest, 0)) == size


def test_a_limit_on_leaves_fills_levels_and_favours_no_side():
    X = np.arange(400.0)[:, None]
    forest = RandomForestRegressor(200, max_leaf_nodes=5, random_state=0).fit(X, X[:, 0])
    deepest = []
    for tree in range(200):
        child = nodes_of(forest, tree)[1]
        leaves = [(d, rows) for node, d, rows in walk(forest, tree, X) if child[node] == node]
        assert sorted(depth for depth, _ in leaves) == [2, 2, 2, 3, 3]
        deepest += [rows.mean() for depth, rows in leaves if depth == 3]
    assert np.mean(deepest) == pytest.approx(200, abs=32)  # Four standard errors.
