import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from rangecast.mapping.neighbours import Neighbours
from rangecast.mapping.novelty import Space, applicability_threshold
from rangecast.models.predictors import Predictors


@pytest.fixture(scope="module")
def novelty(shared):
    return [pd.read_csv(shared / "reference" / f"novelty_{part}.csv") for part in ("train", "new")]


def space_of(table, weights=None):
    schema = Predictors.learn(table, None)
    return Space(schema, schema.encode(table, ""), weights or [1] * table.shape[1])


def test_mess_agrees_with_dismo(shared, novelty):
    train, new = novelty
    expected = pd.read_csv(shared / "reference" / "mess.csv")
    least, limiting = space_of(train[list(new)]).mess(new.to_numpy(float))
    assert least == pytest.approx(expected["mess"], abs=1e-8)
    assert list(new.columns[limiting]) == list(expected[list(new)].idxmin(axis=1))


@pytest.mark.parametrize("case", ["plain", "folds", "folds_weighted"])
def test_the_area_of_applicability_agrees_with_cast(shared, novelty, case):
    train, new = novelty
    expected = json.loads((shared / "reference" / "aoa.json").read_text())[case]
    space = space_of(train[list(new)], list(expected["weights"].values()))
    folds = [(train.index.drop(test), test) for test in train.groupby("fold").indices.values()]
    training = space.training_dissimilarity(None if case == "plain" else folds)
    threshold, index = applicability_threshold(training), space.dissimilarity(new.to_numpy(float))
    assert space.mean_distance == pytest.approx(expected["mean_training_distance"], abs=1e-9)
    assert training == pytest.approx(expected["train_di"], abs=1e-9)
    assert threshold == pytest.approx(expected["threshold"], abs=1e-9)
    assert index == pytest.approx(expected["di"], abs=1e-9)
    assert list(index <= threshold) == expected["inside"]


@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(1, 12), st.booleans())
def test_neighbours_are_those_of_a_full_search(seed, n, width, tied):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 2, (n, width)) * 1.0 if tied else rng.normal(size=(n, width))
    cells, count = 2 * rng.normal(size=(30, width)), int(rng.integers(1, min(n, 50) + 1))
    expected = np.sort(cdist(cells, points))[:, :count].mean(axis=1)
    assert Neighbours.of(points).mean_distance(cells, count) == pytest.approx(expected)


def test_mop_is_the_mean_distance_to_the_nearest_hundredth():
    rng = np.random.default_rng(0)
    train, new = rng.normal(0, [1, 500], (700, 2)), rng.normal(0, [2, 900], (50, 2))
    distances = cdist(new, train, "seuclidean", V=train.var(axis=0, ddof=1))
    mop = space_of(pd.DataFrame(train)).mop(new)
    assert mop == pytest.approx(np.sort(distances)[:, :7].mean(axis=1))


def test_a_new_category_is_dissimilar_and_a_constant_predictor_is_left_out():
    space = space_of(pd.DataFrame({"a": [0, 1, 2, 3.0], "b": 5.0, "soil": [*"xxyy"]}))
    X = np.array([[1, 5, 0], [1, 9, 0], [1, 5, -1.0]])
    assert space.dissimilarity(X) * space.mean_distance == pytest.approx([0, 0, np.sqrt(2)])
    assert list(space.mess(X)[0]) == [100] * 3
