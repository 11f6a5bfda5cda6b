import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from rangecast import InputError, metrics
from rangecast.metrics.names import choose_metrics


@pytest.mark.parametrize("column", ["score", "score_tied", "score_other", "score_reversed"])
def test_auc_agrees_with_proc(shared, column):
    scores = pd.read_csv(shared / "reference" / "scores.csv")
    expected = json.loads((shared / "reference" / "auc.json").read_text())[column]["auc"]
    assert metrics.auc(scores["presence"], scores[column]) == pytest.approx(expected, abs=1e-11)


@given(st.integers(0, 10**6), st.integers(4, 60))
def test_weighted_scores_agree_with_scikit_learn(seed, n):
    rng = np.random.default_rng(seed)
    seen, weights = np.arange(n) % 2, rng.uniform(0.1, 3, n)
    chance, counts = rng.integers(1, 10, n) / 10, rng.poisson(2, n) + seen * np.arange(n)
    pairs = [
        (metrics.auc, theirs.roc_auc_score, seen),
        (metrics.mean_squared_error, theirs.brier_score_loss, seen),
        (metrics.rmse, theirs.root_mean_squared_error, counts),
        (metrics.mae, theirs.mean_absolute_error, counts),
    ]
    if np.ptp(counts):
        pairs.append((metrics.r2, theirs.r2_score, counts))
    for ours, other, observed in pairs:
        expected = other(observed, chance, sample_weight=weights)
        assert ours(observed, chance, weights) == pytest.approx(expected)
    poisson = theirs.mean_poisson_deviance(counts, chance, sample_weight=weights)
    assert metrics.deviance(counts, chance, "poisson", weights) == pytest.approx(poisson)
    binomial = 2 * theirs.log_loss(seen, chance, sample_weight=weights)
    assert metrics.deviance(seen, chance, "binomial", weights) == pytest.approx(binomial)


def test_undefined_scores_are_nan():
    assert np.isnan(metrics.auc([1, 1], [0.2, 0.3]))
    assert np.isnan(metrics.auc([0, 1], [0.2, np.nan]))
    assert np.isnan(metrics.r2([3, 3], [2, 4]))


def test_skill_is_measured_against_the_baseline():
    assert metrics.skill([0, 1], [0.25, 0.75], baseline=0.5) == 0.75
    assert metrics.skill([0, 1], [1, 0], baseline=0.5) == -3


def test_a_metric_must_suit_the_response():
    with pytest.raises(InputError, match="no metric 'auc' for a poisson response"):
        choose_metrics(["auc"], "poisson")
