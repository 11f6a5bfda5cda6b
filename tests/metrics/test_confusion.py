import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score, cohen_kappa_score

from rangecast.metrics.confusion import area_tests, confusion_measures


@given(st.lists(st.integers(1, 50), min_size=4, max_size=4))
def test_measures_agree_with_scikit_learn(counts):
    observed, predicted = np.repeat([1, 0, 1, 0], counts), np.repeat([1, 1, 0, 0], counts)
    measures = confusion_measures(*counts)
    assert measures["kappa"] == pytest.approx(cohen_kappa_score(observed, predicted))
    assert measures["correct_rate"] == pytest.approx(accuracy_score(observed, predicted))
    assert measures["omission"] == pytest.approx(1 - predicted[observed == 1].mean())
    assert measures["commission"] == pytest.approx(predicted[observed == 0].mean())


@given(st.integers(0, 40), st.integers(1, 40), st.floats(0.02, 0.98))
def test_tests_agree_with_scipy(inside, outside, area):
    n = inside + outside
    tests = area_tests(inside, n, area)
    chi_square = stats.chisquare([inside, outside], [n * area, n * (1 - area)])
    one_tailed = chi_square.pvalue / 2 if inside > n * area else 1 - chi_square.pvalue / 2
    exact = stats.binomtest(inside, n, area, alternative="greater").pvalue
    assert tests["chi_square"] == pytest.approx(chi_square.statistic)
    assert tests["chi_square_p"] == pytest.approx(one_tailed)
    assert tests["binomial_p"] == pytest.approx(exact)
    assert tests["p"] == pytest.approx(one_tailed if min(n * area, n - n * area) >= 5 else exact)


def test_a_map_of_everywhere_is_not_significant_and_no_records_give_no_test():
    assert area_tests(10, 10, 1.0)["p"] == 1
    assert np.isnan(area_tests(0, 0, 0.3)["p"])
