import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

from rangecast import InputError
from rangecast.models import GLM, RandomForest
from rangecast.models.base import Training
from rangecast.models.predictors import Predictors
from rangecast.selection import BestSubsets
from rangecast.selection import optimal_region as region
from rangecast.selection.resampled import ResampledRun
from rangecast.selection.runs import Run, measure_runs
from rangecast.storage.encoding import decode, encode

RULE = {"limit": 0.05, "soft": None, "band": None, "centre": "median", "keep": 2}
OMISSION = np.array([0.0, 0.05, 0.02, 0.01, 0.03, 0.2, np.nan])
COMMISSION = np.array([0.9, 0.30, 0.34, 0.40, 0.1, 0.35, 0.35])


def kept(**changes):
    return list(np.flatnonzero(region.choose_runs(OMISSION, COMMISSION, **RULE | changes).selected))


def test_the_rule_on_runs_few_enough_to_check_by_eye():
    assert kept() == [1, 2]
    assert kept(centre="mean") == [2, 3]
    assert kept(soft=3 / 7, keep=1) == [3]
    assert kept(band=(0.32, 0.95), keep=7) == [0, 2, 3]
    assert kept(limit=0.0) == [0]
    reasons = region.choose_runs(OMISSION, COMMISSION, **RULE | {"band": (0.2, 1)}).reasons
    assert list(reasons) == [
        *(region.OFF_CENTRE, region.OFF_CENTRE, region.SELECTED, region.SELECTED),
        *(region.OUTSIDE_BAND, region.OMISSION, region.FAILED),
    ]


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_failing_runs_never_fill_up_and_the_nearest_are_kept(seed, keep):
    omission, commission = np.random.default_rng(seed).random((2, 40)) * [[0.2], [1]]
    choice = region.choose_runs(omission, commission, **RULE | {"keep": keep})
    low, distance = omission <= 0.05, np.abs(commission - choice.centre)
    assert choice.selected.sum() == min(keep, low.sum())
    assert low[choice.selected].all()
    assert (
        distance[choice.selected].max(initial=0)
        <= distance[low & ~choice.selected].min(initial=1) + 1e-12
    )


def test_undecided_counts_as_absent_and_the_papers_matrix_leaves_it_out():
    timid = SimpleNamespace(confusion_=np.array([[50, 0, 50], [10, 10, 80]]))
    row = measure_runs([Run(timid, "")]).iloc[0]
    assert (row["omission"], row["commission"]) == (0.5, 0.1)
    assert (row["omission_decided"], row["commission_decided"]) == (0, 0.5)


@pytest.fixture
def niche():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1100, 2)), columns=["temp", "rain"])
    X.iloc[:100] = 1 + 0.4 * X.iloc[:100]
    return X.assign(soil=rng.choice(list("abc"), 1100)), np.arange(1100) < 100


@pytest.mark.parametrize("model", [None, GLM(terms="quadratic"), RandomForest(n_estimators=50)])
def test_votes_find_the_niche_with_any_model(niche, model):
    fitted = BestSubsets(model, runs=30, omission=0.1, random_state=0).fit(*niche, background=True)
    sites = pd.DataFrame({"rain": [1, -1.5, 1], "temp": [1, -1.5, 1], "soil": ["a", "a", "new"]})
    votes = fitted.predict_proba(sites)[:, 1]
    assert len(fitted.members_) == 3
    assert votes[0] == 1
    assert votes[1] == 0
    assert votes[2] * 3 in (0, 1, 2, 3)


def test_a_model_that_memorises_is_measured_on_rows_that_it_did_not_see():
    X, y = np.random.default_rng(0).normal(size=(1000, 3)), np.arange(1000) < 100
    run = ResampledRun(KNeighborsClassifier(1), random_state=0).fit(X, y)
    (inside, outside, _), background = run.confusion_
    assert (inside + outside, background.sum()) == (30, 270)
    assert outside > 20
    with pytest.raises(RuntimeError, match="None of 5 runs passed"):
        BestSubsets(KNeighborsClassifier(1), runs=5).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"omission": 5}, "5% is 0.05"),
        ({"runs": 10, "keep": 11}, "keep is 11"),
        ({"extrinsic": True}, "needs test records"),
        ({"band": (0.6, 0.4)}, "upper end"),
        ({"soft": 0.2, "until": 5}, "soft or until"),
        ({"runs": 10**9}, "runs is"),
    ],
)
def test_bad_settings(niche, settings, message):
    with pytest.raises(InputError, match=message):
        BestSubsets(**settings).fit(*niche)


@pytest.mark.parametrize("model", [None, GLM(terms="quadratic")])
def test_runs_that_do_not_fit_the_model_do_not_load(niche, model):
    X, y = niche
    fitted, other = (
        BestSubsets(model, runs=4, soft=1, random_state=0).fit(table, y)
        for table in (X, X[["temp"]])
    )
    arrays = []
    loaded = decode(encode(fitted, arrays), arrays)
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    for members in ([], [None], other.members_):
        loaded.members_ = members
        with pytest.raises(ValueError, match="best subset"):
            decode(encode(loaded, arrays), arrays)


def test_kappa_does_not_follow_the_number_of_background_points():
    matrices = [np.array([[9, 1, 0], [4 * n, 5 * n, n]]) for n in (1, 300)]
    table = measure_runs([Run(SimpleNamespace(confusion_=matrix), "") for matrix in matrices])
    np.testing.assert_allclose(table[["kappa", "correct_rate"]], [[0.5, 0.75]] * 2)
    assert table["kappa_decided"][0] == pytest.approx(table["kappa_decided"][1])
    assert table["b"].tolist() == [4, 1200]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"band": (0.9, 1), "omission": 1}, r"The 20 of low omission have a commission of 0\.[01]"),
        ({"band": (0.9, 1), "soft": 0.5}, "The 10 of low omission .* none is in the band"),
        ({"soft": 0.2, "keep": 9}, "Only 4 of 20 .* make more runs, or raise the soft limit"),
    ],
)
def test_a_shortfall_names_the_step_that_caused_it(niche, settings, message):
    X, y = niche
    predictors = Predictors.learn(X, None)
    rows = Training(predictors.encode(X, ""), y.astype(float), np.ones(len(y)), None, True)
    search = BestSubsets(runs=20, random_state=0, **settings).search(predictors, rows)
    assert re.search(message, search.shortfall)


def test_runs_that_share_their_preparation_are_those_of_garp_alone(niche):
    X, y = niche
    for member in BestSubsets(runs=3, soft=1, keep=3).fit(X, y, background=True).members_:
        assert member.rules().equals(clone(member).fit(X, y, background=True).rules())
