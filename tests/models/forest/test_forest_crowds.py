import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rangecast.models.forest import RandomForest
from rangecast.models.forest.crowds import MOST_ROWS, average_crowds, suits
from rangecast.models.forest.prediction import Trees, average


@given(
    n_rows=st.sampled_from([1, 63, 64, 65, 255, 256, 1000]),
    n_predictors=st.integers(1, 5),
    categorical=st.sampled_from([(), (0,), (0, -1)]),
    depth=st.sampled_from([1, None]),
    seed=st.integers(0, 1000),
)
def test_crowds_reach_the_leaves_that_single_rows_do(
    n_rows, n_predictors, categorical, depth, seed
):
    random = np.random.default_rng(seed)
    X, y = random.integers(-6, 6, (200, n_predictors)).astype(float), random.integers(2, size=200)
    kinds = sorted({j % n_predictors for j in categorical})
    model = RandomForest(5, max_depth=depth, categorical=kinds, random_state=seed).fit(X, y)
    # Halves fall on the thresholds, or a hair to either side, and are unseen categories.
    new = random.integers(-14, 14, (n_rows, n_predictors)) / 2
    new = np.nextafter(new, new + random.choice([-1, 0, 0, 0, 1], new.shape))
    trees, encoded = Trees(*model.trees_), model.predictors_.encode(new, "forest")
    np.testing.assert_array_equal(average_crowds(trees, encoded), average(trees, encoded))


@pytest.mark.parametrize("side", [1, -1])
def test_a_chain_that_gives_every_row_its_own_leaf(side):
    # Each split cuts off one row, so that as many parties wait, or leaves are reached, as can be.
    n_splits = MOST_ROWS - 1
    splits = np.append(0, 2 * np.arange(1, n_splits) - (side < 0))
    child, predictor = np.arange(2 * n_splits + 1), np.ones(2 * n_splits + 1, np.uint16)
    value = child.astype(float)
    child[splits], predictor[splits] = 2 * np.arange(n_splits) + 1, 0
    value[splits] = side * (np.arange(n_splits) + 0.5)
    none = np.empty((0, 2), np.int64), np.empty((1, 0))
    trees = Trees(np.array([len(child)]), predictor, child.astype(np.uint32), value, *none)
    trees.check([None])
    found = average_crowds(trees, side * np.arange(float(MOST_ROWS))[:, None])
    cut_off = 2 * np.arange(n_splits) + 1 + (side < 0)
    np.testing.assert_array_equal(found, [*cut_off, 2 * n_splits - (side < 0)])


def test_a_map_is_predicted_as_its_pieces_are():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2 * MOST_ROWS + 1, 3))).add_prefix("x")
    table["soil"] = random.choice(list("abcde"), len(table))
    y = (table.x0 + (table.soil == "b") > random.logistic(size=len(table)))[:300]
    model = RandomForest(30, random_state=0).fit(table[:300], y)
    assert [suits(Trees(*model.trees_), n) for n in (4000, MOST_ROWS)] == [False, True]
    pieces = [model.predict_proba(table[k : k + 4000]) for k in range(0, len(table), 4000)]
    np.testing.assert_array_equal(model.predict_proba(table), np.vstack(pieces))
