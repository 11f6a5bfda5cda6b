import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

import rangecast as rc
from rangecast.evaluation.comparison import Protocol
from rangecast.evaluation.uncertainty import _auc_draws, resampling_blocks
from rangecast.folds import Bands
from rangecast.metrics.names import METRICS, HeldOut


class Column(ClassifierMixin, BaseEstimator):
    """Predicts one column as it stands."""

    def __init__(self, name="temp"):
        self.name = name

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[self.name], X[self.name]])


def test_weighted_draws_are_the_auc_of_weighted_sites():
    rng = np.random.default_rng(0)
    observed, predicted, blocks = rng.integers(0, [[2], [9], [6]], (3, 200))
    weights, draws = rng.random(200), rng.exponential(size=(5, 6))
    held = HeldOut(np.arange(200), observed, predicted, weights, {}, "binomial")
    expected = [
        roc_auc_score(observed, predicted, sample_weight=weights * one[blocks]) for one in draws
    ]
    assert _auc_draws(held, blocks, draws) == pytest.approx(expected)


def test_for_independent_sites_the_intervals_are_delongs(shared):
    table = pd.read_csv(shared / "reference" / "scores.csv")
    expected = json.loads((shared / "reference" / "auc.json").read_text())
    names = ["score", "score_other"]
    sites = rc.read_sites(
        table.assign(score=table["score"] / 2), response="presence", predictors=names
    )
    result = rc.assess(sites, {name: Column(name) for name in names}, "in-sample", test=table)
    scores = result.scores.query("design == 'test'").set_index(["metric", "model"])
    for name in names:
        interval = [expected[name]["lower95"], expected[name]["upper95"]]
        assert list(scores.loc[("auc", name), ["low", "high"]]) == pytest.approx(
            interval, abs=0.005
        )
    paired = expected["paired_tests"][0]
    gap = result.differences.query("metric == 'auc'").iloc[0]
    assert [gap["low"], gap["high"]] == pytest.approx(
        [paired["lower95"], paired["upper95"]], abs=0.005
    )
    assert scores["best_set"]["auc"].to_dict() == {"score": True, "score_other": False}


def test_a_mean_errors_interval_is_the_textbook_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"temp": rng.random(2000)}).assign(seen=rng.integers(0, 2, 2000))
    sites = rc.read_sites(table, response="seen", predictors="temp")
    row = rc.assess(sites, Column(), "in-sample", metrics="brier").scores.iloc[0]
    reach = 1.96 * ((table["seen"] - table["temp"]) ** 2).sem()
    assert row["high"] - row["headline"] == pytest.approx(reach, rel=0.15)


def test_copies_of_a_site_do_not_narrow_the_interval(survey):
    def width(table):
        sites = rc.read_sites(table, response="seen", predictors="temp")
        row = rc.assess(sites, "glm:linear", "bands:3").scores.iloc[0]
        return row["high"] - row["low"]

    assert width(pd.concat([survey] * 16)) > 0.8 * width(survey)


def test_blocks_are_even_and_keep_groups_whole(swiss):
    blocks = resampling_blocks(
        rc.read_sites(swiss, response="presence", predictors="ddeg", group="group")
    )
    assert pd.Series(blocks).groupby(swiss["group"]).nunique().max() == 1
    assert len(sizes := np.bincount(blocks)) == 40
    assert sizes.max() < 2.5 * sizes.min()


def test_twins_cannot_be_told_apart_and_noise_can(survey):
    survey["twin"] = survey["temp"] + np.random.default_rng(0).normal(0, 0.2, len(survey))
    sites = rc.read_sites(survey, response="seen", predictors="temp,twin,rain")
    result = rc.assess(sites, {name: f"glm:{name}" for name in ("temp", "twin", "rain")}, "bands:4")
    assert list(result.scores.query("metric == 'auc'")["best_set"]) == [True, True, False]
    assert result.findings[1].startswith("It cannot be told from")


@pytest.mark.parametrize("bands", [2, 5])
def test_intervals_cover_the_mean_over_regions_even_with_two_folds(bands):
    """Each band draws its own AUC, so the long-run mean is known."""
    rng, covered = np.random.default_rng(0), []
    seen, (x, y) = np.arange(200) % 2, (rng.random(200), np.arange(200))
    expected = ndtr(1 / np.sqrt(2 + 0.4**2))
    for _ in range(60):
        signal = rng.normal(1, 0.4, bands).repeat(200 // bands) * seen + rng.normal(size=200)
        table = pd.DataFrame({"x": 200 * x, "y": y, "temp": ndtr(signal), "seen": seen})
        sites = rc.read_sites(table, response="seen", predictors="temp", x="x", y="y")
        protocol = Protocol.draw(sites, {"bands": Bands(bands)}, [METRICS["auc"]], None, 1, 0)
        row = protocol.run({"temp": Column()}).scores.iloc[0]
        covered.append(row["low"] <= expected <= row["high"])
    assert np.mean(covered) >= 0.9
