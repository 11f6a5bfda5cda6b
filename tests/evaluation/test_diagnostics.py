import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import rangecast as rc
from rangecast.folds import Bands
from rangecast.metrics.names import METRICS


@pytest.fixture
def sites(survey):
    return rc.read_sites(survey, response="seen", predictors="temp,rain,soil")


@pytest.fixture
def patchy():
    """Presence in patches about 50 km wide, which `noise` knows nothing of."""
    rng = np.random.default_rng(0)
    lon, lat, noise = rng.uniform([[1], [40], [0]], [[5], [44], [1]], (3, 1500))
    seen = np.sin(6 * lon) * np.sin(6 * lat) + rng.normal(0, 0.2, 1500) > 0
    table = pd.DataFrame({"lon": lon, "lat": lat, "noise": noise, "seen": seen})
    return rc.read_sites(table, response="seen", predictors="noise")


def test_thresholds_come_from_the_training_rows(survey):
    X, y, places = survey[["temp"]], survey["seen"], survey[["lon", "lat"]]
    expected = []
    for train, test in Bands(3).split(X, y, places):
        predicted = GaussianNB().fit(X.iloc[train], y[train]).predict_proba(X)[:, 1]
        false, true, cuts = roc_curve(y[train], predicted[train], drop_intermediate=False)
        cut = cuts[::-1][np.argmax((true - false).round(12)[::-1])]
        lowest = predicted[train][y[train] == 1].min()
        expected.append([recall_score(y[test], predicted[test] >= one) for one in (cut, lowest)])
    sites = rc.read_sites(survey, response="seen", predictors="temp")
    folds = rc.assess(sites, GaussianNB(), "bands:3", metrics=["sensitivity", "ORmtp"]).fold_scores
    assert np.column_stack([folds["sensitivity"], 1 - folds["or_mtp"]]) == pytest.approx(
        np.array(expected)
    )


def test_a_forests_threshold_is_not_set_on_rows_that_it_memorised(sites):
    omission = rc.assess(sites, "rf:200", "random:5", metrics="or_10", repeats=1).table().iloc[0, 0]
    assert omission == pytest.approx(0.1, abs=0.05)


def test_every_metric_scores_with_an_interval_and_names_its_variant(sites):
    names = [name for name, metric in METRICS.items() if "binomial" in metric.kinds]
    scores = rc.assess(sites, "glm", "bands:3", metrics=names).scores
    assert list(scores["metric"]) == names
    assert ((scores["low"] <= scores["headline"]) & (scores["headline"] < scores["high"])).all()
    assert scores["variant"].all()


def test_importance_is_measured_on_held_out_folds(sites):
    losses = rc.assess(sites, "rf:100", "bands:3", repeats=1).importance.set_index("predictor")[
        "loss"
    ]
    assert losses["temp"] > 0.25
    assert losses[["rain", "soil"]].abs().max() < 0.04


def test_null_models_score_by_chance(sites):
    result = rc.assess(sites, ["glm:temp", "glm:rain"], "bands:3", nulls=39)
    nulls = result.nulls.set_index("model")
    assert nulls["null_mean"].to_numpy() == pytest.approx(0.5, abs=0.15)
    assert nulls["p"]["glm:rain"] > 0.05
    forest = rc.assess(sites, "rf:50", "bands:3", nulls=19, repeats=1)
    assert forest.nulls["p"].item() == 1 / 20
    assert "Every model with a score beats its null models at 5%." in forest.findings


def test_coordinates_alone_do_well_only_near_the_training_sites(patchy):
    result = rc.assess(patchy, ["glm", "coordinates"], ["random:5", "bands:2"], repeats=1)
    assert result.table().loc["coordinates", "random:5"] > 0.85
    skill = result.by_distance.query("model == 'coordinates'")
    assert skill["score"].iloc[0] > 0.85 > 0.65 > skill["score"].iloc[-1]
    assert 100 < skill["distance"].iloc[-1] < 222  # The far half of 4° of latitude, in km.
    assert any("knows only the coordinates" in sentence for sentence in result.findings)


def test_a_grid_gives_a_complexity_curve(sites):
    result = rc.assess(sites, ["rf:20,leaf=1/5/25", "glm"], ["random:3", "bands:3"], repeats=1)
    curve = result.complexity.query("design == 'bands:3'")
    assert list(zip(curve["setting"], curve["value"], strict=True)) == [
        ("min_samples_leaf", v) for v in (1, 5, 25)
    ]
    assert list(curve["score"]) == list(result.table()["bands:3"][:3])
    assert "complexity" in result.figures()


def test_an_ensemble_is_rebuilt_in_each_fold_and_listed_beside_its_members(sites):
    result = rc.assess(sites, "ensemble:glm+gam", "bands:3", repeats=1)
    held = result.predictions.pivot(index="row", columns="model", values="prediction")
    assert held["ensemble:glm+gam"].to_numpy() == pytest.approx((held["glm"] + held["gam"]) / 2)


def test_a_forest_that_memorises_noise_is_ranked_by_its_held_out_score(survey):
    rng = np.random.default_rng(0)
    noise = {f"noise{number}": rng.normal(size=len(survey)) for number in range(8)}
    table = survey.assign(**noise, seen=np.arange(len(survey)) < 30)
    sites = rc.read_sites(table, response="seen", predictors=list(noise))
    result = rc.assess(sites, "rf:100", ["in-sample", "bands:3"], metrics="tss", repeats=1)
    tss = result.scores.query("metric == 'tss'").set_index("design")["headline"]
    assert tss["in-sample"] > 0.6 > 0.25 > max(tss["bands:3"], tss["out-of-bag"])
    assert result.table().loc["rf:100", "in-sample"] == tss["out-of-bag"]
    assert result.headline()["score"] == tss["bands:3"]


def test_a_model_is_not_scored_on_just_the_folds_where_its_metric_is_defined(survey):
    survey.loc[survey["lat"].rank(pct=True) > 0.75, "temp"] = 20
    survey.loc[survey["lat"].idxmax(), "seen"] = 0
    sites = rc.read_sites(survey, response="seen", predictors="temp,rain")
    models = {"stump": DecisionTreeClassifier(max_depth=1, random_state=0), "rain": "glm:rain"}
    result = rc.assess(sites, models, "bands:4", metrics="cor")
    assert result.best == "rain"
    assert "stump has no score: undefined in 1 of 4 folds" in " ".join(result.findings)


def test_decision_values_are_not_diagnosed_as_probabilities(sites):
    result = rc.assess(sites, [LinearSVC(), "glm"], "bands:3", metrics="brier", repeats=1)
    for table in (result.importance, result.by_distance, result.calibration):
        assert set(table["model"]) == {"glm"}


def test_too_few_nulls_for_a_verdict_are_refused(sites):
    with pytest.raises(rc.InputError, match=r"below 1/11.*at least 19"):
        rc.assess(sites, "glm", "bands:3", nulls=10)


def test_a_result_can_be_pickled(sites):
    result = rc.assess(sites, "glm", "bands:3", metrics=["auc", "tss"])
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).scores, result.scores)


def test_distance_classes_follow_the_presences_and_fit_has_importance(island):
    sites = rc.read_sites(island.records, layers=island.folder, predictors="temp,rain")
    result = rc.fit(sites, "glm:quadratic", "bands:3").assessment
    assert len(result.by_distance) >= 7
    assert result.by_distance["sites"].sum() == 60
    assert result.importance.set_index("predictor")["loss"]["rain"] > 0.05


def test_sites_and_models_show_users_text_as_text(survey):
    sites = rc.read_sites(survey.rename(columns={"temp": "<b>"}), response="seen", predictors="<b>")
    for shown in (sites, rc.fit(sites, {"<b>": "glm"}).model):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
