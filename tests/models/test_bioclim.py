import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import percentileofscore
from sklearn.utils.estimator_checks import check_estimator

from rangecast.models import Bioclim


def test_scikit_learns_contract():
    check_estimator(Bioclim())


@given(st.integers(0, 10_000), st.integers(1, 30))
def test_the_score_is_the_least_folded_percentile(seed, n_presences):
    rng = np.random.default_rng(seed)
    presences = rng.integers(0, 8, (n_presences, 3))
    X, new = np.vstack([presences, [[20, 20, 20]]]), rng.integers(-2, 18, (40, 3)) / 2
    model = Bioclim().fit(X, np.arange(len(X)) < n_presences)
    shares = np.array([percentileofscore(presences[:, j], new[:, j], "mean") for j in range(3)])
    expected = (2 * np.minimum(shares, 100 - shares) / 100).min(axis=0)
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], expected, atol=1e-12)


def test_only_a_category_with_training_rows_limits_the_envelope():
    X = pd.DataFrame({"soil": ["clay", "clay", "loam", "sand", "peat"]})
    model = Bioclim().fit(X, [1, 1, 1, 0, 1], sample_weight=[1, 1, 1, 1, 0])
    new = pd.DataFrame({"soil": ["clay", "loam", "sand", "peat", "chalk"]})
    assert model.predict_proba(new)[:, 1].tolist() == [1, 0.5, 0, 1, 1]


def test_a_constant_predictor_is_ignored():
    model = Bioclim().fit([[1, 7], [3, 7], [9, 7]], [1, 1, 0])
    assert model.predict_proba([[2, 100]])[0, 1] == 1
    assert model.notes_ == ["x1 is constant in the training rows and was ignored"]


@pytest.mark.parametrize("part", ["percentiles_", "category_scores_"])
@pytest.mark.parametrize("damage", ["column", "length"])
def test_a_damaged_state_is_refused(part, damage, survey):
    model = Bioclim().fit(survey[["temp", "soil"]], survey["seen"])
    model.check_state()
    [(column, first, *rest)] = getattr(model, part)
    damaged = (-1, first, *rest) if damage == "column" else (column, first[1:], *rest)
    setattr(model, part, [damaged])
    with pytest.raises(ValueError, match="does not match"):
        model.check_state()
