import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss, roc_curve

from rangecast import metrics
from rangecast.metrics.presence import boyce_ratios
from rangecast.metrics.scores import reliability


@pytest.fixture(scope="module")
def scores(shared):
    return pd.read_csv(shared / "reference" / "scores.csv")


def reference(shared, name):
    return json.loads((shared / "reference" / name).read_text())


@pytest.mark.parametrize("column", ["score", "score_tied"])
def test_thresholds_agree_with_r(shared, scores, column):
    expected = reference(shared, "thresholds.json")[column]
    found = metrics.find_thresholds(scores["presence"], scores[column])
    for case, threshold in (
        ("max_tss", found["max-tss"]),
        ("max_kappa", found["max-kappa"]),
        ("at_half", 0.5),
    ):
        rates = metrics.rates_at(scores["presence"], scores[column], threshold) | {
            "threshold": threshold
        }
        for name in ("threshold", "sensitivity", "specificity", "tss", "kappa"):
            assert rates[name] == pytest.approx(expected[case][name], abs=1e-10)


@pytest.mark.parametrize(
    ("n", "lowest_kept"), [(5, 2), (9, 2), (10, 2), (15, 2), (20, 3), (100, 11)]
)
def test_the_tenth_percentile_is_enmevals(n, lowest_kept):
    found = metrics.find_thresholds([0] + [1] * n, range(n + 1))
    assert (found["mtp"], found["p10"]) == (1, lowest_kept)
    assert (
        metrics.rates_at([1] * n, range(1, n + 1), found["p10"])["omission"]
        == (lowest_kept - 1) / n
    )


def test_boyce_agrees_with_ecospat(shared, scores):
    for case in reference(shared, "boyce.json"):
        arguments = scores["presence"], scores[case["column"]]
        assert boyce_ratios(*arguments) == pytest.approx(case["pe_ratio"], abs=1e-9)
        index = metrics.boyce(*arguments, drop_repeats=case["rm_duplicate"])
        assert round(index, 3) == case["boyce"]


def test_boyce_sees_presences_above_all_of_the_background():
    predicted = np.r_[np.linspace(0.5, 0.9, 50), np.linspace(0.1, 0.5, 500)]
    assert metrics.boyce(np.arange(550) < 50, predicted) > 0.95
    assert np.isnan(metrics.boyce([0, 1, 1], [0.3, 0.3, 0.3]))


@given(st.integers(0, 10**6))
def test_other_scores_agree_with_other_libraries(seed):
    rng = np.random.default_rng(seed)
    predicted = rng.random(300)
    observed = rng.random(300) < predicted**2
    assert metrics.correlation(observed, predicted) == pytest.approx(
        pearsonr(observed * 1.0, predicted)[0]
    )
    assert metrics.log_loss(observed, predicted) == pytest.approx(log_loss(observed, predicted))
    seen, expected = calibration_curve(observed, predicted, n_bins=10, strategy="quantile")
    assert reliability(observed, predicted)["observed"] == pytest.approx(seen)
    assert metrics.calibration_error(observed, predicted) == pytest.approx(
        np.abs(seen - expected).mean()
    )
    area, found, _ = roc_curve(observed, predicted.round(1))
    fine = np.linspace(0, 1, 200_001)
    curve = np.interp(fine, area, found)
    ratio = curve[curve >= 0.95].sum() / fine[curve >= 0.95].sum()
    assert metrics.partial_roc(observed, predicted.round(1)) == pytest.approx(ratio, abs=1e-3)


def test_partial_roc_runs_from_chance_to_two():
    assert metrics.partial_roc([0, 0, 1, 1], [0, 0, 1, 1]) == 2
    assert metrics.partial_roc([0, 0, 1, 1], [1, 1, 1, 1]) == pytest.approx(1)
