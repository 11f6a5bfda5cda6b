import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import rangecast as rc
from rangecast.folds import Bands
from rangecast.models import GLM, GLMM, NeuralNetwork

PREDICTORS = ["temp", "rain"]


def read(table, **asked):
    return rc.read_sites(table, **{"response": "seen", "predictors": PREDICTORS} | asked)


def score(result, model, design, metric="auc"):
    return result.scores.set_index(["model", "design", "metric"]).loc[model, design, metric]


class Fussy(ClassifierMixin, BaseEstimator):
    """Fails unless the warmest site is among its training rows."""

    def __init__(self, warmest=0):
        self.warmest = warmest

    def fit(self, X, y):
        if X["temp"].max() < self.warmest:
            raise RuntimeError("did not converge")
        self.model_ = GaussianNB().fit(X, y)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def test_scores_are_those_of_scikit_learns_own_loop(survey):
    result = rc.assess(read(survey), [GaussianNB()], [Bands(4), KFold(3)])
    X, y, places = survey[PREDICTORS], survey["seen"], survey[["lon", "lat"]]
    folds = cross_val_score(GaussianNB(), X, y, groups=places, cv=Bands(4), scoring="roc_auc")
    held = cross_val_predict(GaussianNB(), X, y, groups=places, cv=Bands(4), method="predict_proba")
    row = score(result, "GaussianNB", "bands:4")
    assert row["fold_mean"] == pytest.approx(folds.mean())
    assert row["pooled"] == pytest.approx(roc_auc_score(y, held[:, 1]))
    assert row["low"] < row["fold_mean"] < row["high"]
    predictions = result.predictions.query("design == 'bands:4'")
    assert predictions["prediction"].to_numpy() == pytest.approx(held[:, 1])
    plain = cross_val_score(GaussianNB(), X, y, cv=KFold(3), scoring="roc_auc")
    assert result.table().iloc[0, 1] == pytest.approx(plain.mean())
    skills = [
        1 - brier_score_loss(y[test], held[test, 1]) / np.mean((y[test] - y[train].mean()) ** 2)
        for train, test in Bands(4).split(X, y, places)
    ]
    assert result.table("brier_skill").iloc[0, 0] == pytest.approx(np.mean(skills))


def test_nothing_of_a_held_out_response_reaches_its_fit(survey):
    models = ["glmm", "ann:3", "rf:trees=20"]
    north = survey["lat"] > survey["lat"].median()
    flipped = survey.assign(seen=survey["seen"].where(~north, 1 - survey["seen"]))
    before, after = (
        rc.assess(read(table, group="basin"), models, "bands:2", repeats=1).predictions
        for table in (survey, flipped)
    )
    same = before["prediction"] == after["prediction"]
    assert same[before["fold"] == "2"].all()
    assert same[before["fold"] == "1"].mean() < 0.2


def test_what_is_repeated_and_that_cores_do_not_matter(survey):
    arguments = read(survey), ["glm", NeuralNetwork(hidden=2), "rf:10"], ["random:3", "bands:3"]
    one, two = (rc.assess(*arguments, repeats=3, jobs=jobs) for jobs in (1, 2))
    assert one.predictions.equals(two.predictions)
    assert not one.predictions.equals(rc.assess(*arguments, repeats=3, seed=1).predictions)
    repeats = one.scores.query("metric == 'auc'").set_index(["model", "design"])["repeats"]
    assert (repeats.pop(("glm", "bands:3")), set(repeats)) == (1, {3})
    assert (one.folds["random:3"] != one.folds["random:3 repeat 2"]).any()
    folds = one.predictions.groupby(["design", "repeat", "row"], observed=True)["fold"]
    assert folds.nunique().max() == 1
    means = one.fold_scores.query("model == 'rf:10' and design == 'bands:3'").groupby("repeat")[
        "auc"
    ]
    assert score(one, "rf:10", "bands:3")["mc_error"] == pytest.approx(means.mean().sem())


def test_a_forests_in_sample_cell_is_out_of_bag_and_says_so(survey):
    result = rc.assess(read(survey), "rf:200", ["in-sample", "random:5"], repeats=1)
    assert score(result, "rf:200", "in-sample")["fold_mean"] == 1
    shown = result.table().loc["rf:200"]
    assert shown["in-sample"] == score(result, "rf:200", "out-of-bag")["fold_mean"]
    assert shown["in-sample"] == pytest.approx(shown["random:5"], abs=0.03)
    assert "Out of bag" in result.sheets()[0].footnotes[0]


def test_one_class_folds_are_counted_and_too_many_leave_no_mean(survey):
    band = survey["lat"].rank().sub(1).floordiv(48)
    some = rc.assess(read(survey.assign(seen=survey["seen"] * (band < 3))), "glm", "bands:5")
    row = score(some, "glm", "bands:5")
    assert (row["folds_scored"], row["folds_total"]) == (3, 5)
    assert "2 of 5 folds not scored: one class only" in row["note"]
    assert row["fold_mean"] == pytest.approx(some.fold_scores["auc"].mean())
    for last in (1, 2):
        few = rc.assess(read(survey.assign(seen=survey["seen"] * (band < last))), "glm", "bands:5")
        assert np.isnan(score(few, "glm", "bands:5")["fold_mean"])
        assert few.best is None
        assert few.findings[0].startswith("No model is ranked")


def test_leave_one_out_is_pooled_and_labelled(survey):
    survey = survey.head(40)
    result = rc.assess(read(survey, response="lat", family="gaussian"), LinearRegression(), "loo")
    held = cross_val_predict(
        LinearRegression(), survey[PREDICTORS], survey["lat"], cv=LeaveOneOut()
    )
    row = score(result, "LinearRegression", "loo", "rmse")
    assert np.isnan(row["fold_mean"])
    assert row["headline"] == pytest.approx(np.sqrt(np.mean((held - survey["lat"]) ** 2)))
    assert "loo (pooled)" in result.sheets()[0].cells


def test_a_failed_fit_is_a_missing_score_that_cannot_win(survey):
    result = rc.assess(
        read(survey), [Fussy(survey["temp"].max()), DummyClassifier()], "bands:4", repeats=1
    )
    row = score(result, "Fussy", "bands:4")
    assert row[["fold_mean", "pooled"]].isna().all()
    assert "1 of 4 fits failed" in row["note"]
    assert "did not converge" in row["note"]
    assert result.best == "DummyClassifier"
    assert any(sentence.startswith("Fussy has no score") for sentence in result.findings)


def test_a_model_that_fails_shifts_no_other_models_rank(survey):
    models = [KNeighborsClassifier(130), DummyClassifier()]
    drops = rc.assess(read(survey), models, ["random:5", "bands:2"], repeats=1).drops
    assert drops.set_index("model")["rank_change"]["DummyClassifier"] == 0


def test_the_unit_of_the_weights_does_not_matter(survey):
    effort = np.arange(len(survey)) % 3 + 1
    small, large = (
        rc.assess(read(survey.assign(w=effort * unit), weights="w"), "glm", "bands:2").table()
        for unit in (1e-4, 1e4)
    )
    assert small.iloc[0, 0] == pytest.approx(large.iloc[0, 0])
    assert small.iloc[0, 0] > 0.8


def test_a_mixed_model_in_a_pipeline_gets_its_groups(survey):
    survey["seen"] = (
        survey["seen"].mask(survey["basin"] < "004", np.arange(240) % 9 == 0).astype(int)
    )
    sites, piped = read(survey, group="basin"), make_pipeline(StandardScaler(), GLMM())
    fits = rc.assess(sites, [piped, "glmm", "glm"], "in-sample").fold_scores["loglik"]
    assert fits[0] == pytest.approx(fits[1], abs=1e-4)
    assert fits[0] > fits[2] + 1
    with pytest.raises(rc.InputError, match="cannot pass the groups"):
        rc.assess(sites, GridSearchCV(GLMM(), {}), "in-sample")


def test_training_rows_are_no_test_and_a_choice_of_year_stays_with_them(survey):
    with pytest.raises(rc.InputError, match="they are no test"):
        rc.assess(read(survey), "glm", "bands:2", test=survey)
    later = survey[survey["year"] > 2001]
    result = rc.assess(read(survey, where={"year": 2001}), "glm", "bands:2", test=later)
    assert (result.sites.sources == "test").sum() == len(later)


def test_five_bands_decide_under_any_label_and_only_like_scores_are_subtracted(survey):
    halves = PredefinedSplit(survey["lat"].head(60) > 46)
    designs = {"halves": halves, "loo": "loo", "two": "bands:2", "five": Bands()}
    result = rc.assess(read(survey.head(60)), GaussianNB(), designs)
    assert result.findings[0].startswith("Under five")
    assert list(result.drops["design"]) == ["halves", "two", "five"]
    assert result.drops["drop"].isna().all()


def test_the_reversal_and_the_disagreement_of_designs_are_reported():
    rng = np.random.default_rng(0)
    lat, temp = np.sort(rng.uniform(40, 50, 1500)), rng.normal(size=1500)
    patches = 3 * np.sin(8 * lat)
    table = pd.DataFrame({"lon": 1.0, "lat": lat, "temp": temp, "rain": 10 * lat})
    table["seen"] = rng.random(1500) < 1 / (1 + np.exp(-temp - patches))
    models = {"local": KNeighborsClassifier(15), "plain": "glm:linear"}
    result = rc.assess(read(table), models, ["random:5", "bands:5"], repeats=1)
    drops = result.drops.set_index("model")
    assert result.best == "plain"
    assert drops["rank_change"].to_dict() == {"local": -1, "plain": 1}
    assert drops["drop"]["local"] > 0.2 > drops["drop"]["plain"]
    assert "The designs disagree: random:5 favours local." in result.findings
    assert (
        rc.assess(read(table), models, ["random:5", "bands:5"], rank_by="random:5").best == "local"
    )


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_amounts_and_counts_take_the_same_path(survey, family):
    survey["count"] = np.random.default_rng(1).poisson(np.exp(survey["temp"] / 6))
    sites = read(survey, response="count", family=family, group="basin")
    result = rc.assess(sites, ["glmm", "ann:2", "rf:50"], ["in-sample", "bands:3"], repeats=1)
    assert set(result.scores["metric"]) == {"rmse", "mae", "r2", "deviance"}
    assert (result.table("r2")["bands:3"] > 0.4).all()
    assert result.best == result.table()["bands:3"].idxmin()


def test_independent_records_are_scored_and_never_trained_on(survey):
    old, new = survey.head(150), survey.tail(90).rename(columns={"seen": "found"})
    new.loc[150, "temp"] = np.nan
    result = rc.assess(
        read(old),
        GaussianNB(),
        "bands:2",
        test=new[["rain", "found", "temp"]],
        test_response="found",
    )
    fitted, new = GaussianNB().fit(old[PREDICTORS], old["seen"]), new.dropna()
    expected = roc_auc_score(new["found"], fitted.predict_proba(new[PREDICTORS])[:, 1])
    assert result.table()["test"].item() == pytest.approx(expected)
    assert result.table()["bands:2"].equals(
        rc.assess(read(old), GaussianNB(), "bands:2").table()["bands:2"]
    )
    assert result.sites.dropped.to_numpy().tolist() == [[1, "missing temp", "test"]]


def test_a_row_that_a_design_cannot_place_is_dropped_before_any_folds(survey):
    survey["year"] = survey["year"].mask(survey.index == 4)
    result = rc.assess(read(survey), "glm", ["forward:year", "group:year", "bands:2"])
    assert result.sites.dropped.to_numpy().tolist() == [[5, "missing year", "records"]]
    assert list(result.fold_scores["fold"][:4]) == ["2002", "2003", "2004", "2001"]


def test_other_estimators_get_weights_and_categories_as_indicators(survey):
    survey["effort"] = np.arange(len(survey)) % 3 + 1
    sites = read(survey, predictors=["temp", "year"], categorical="year", weights="effort")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    result = rc.assess(sites, [pipeline, LinearSVC()], "in-sample", repeats=1)
    X = pd.get_dummies(survey[["temp", "year"]], columns=["year"], dtype=float)
    pipeline.fit(X, survey["seen"], logisticregression__sample_weight=survey["effort"] / 2)
    expected = roc_auc_score(
        survey["seen"], pipeline.predict_proba(X)[:, 1], sample_weight=survey["effort"]
    )
    assert result.table().iloc[0, 0] == pytest.approx(expected)
    assert score(result, "LinearSVC", "in-sample")["fold_mean"] > 0.8
    assert "no probabilities" in score(result, "LinearSVC", "in-sample", "brier_skill")["note"]


def test_curves_follow_the_fitted_model(survey):
    result = rc.assess(read(survey), "glm:linear", "in-sample")
    curve = result.curves.query("predictor == 'temp'")
    at_means = pd.DataFrame({"temp": curve["value"], "rain": survey["rain"].mean()})
    expected = result.models["glm:linear"].predict_proba(at_means)[:, 1]
    assert curve["at_means"].to_numpy() == pytest.approx(expected)
    assert curve["partial_dependence"].is_monotonic_increasing


def test_names_stay_text_in_the_report(survey, tmp_path):
    name = "<script>$x^$"
    sites = read(survey.rename(columns={"temp": name}), predictors=[name, "soil"])
    page = rc.assess(sites, {name: "glm"}, "bands:2").report(tmp_path / "r.html").read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert page.count("<img") >= 8


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"models": "glmm"}, "Give --group"),
        ({"models": "forest"}, "no model 'forest'"),
        ({"models": "ann:0"}, "Model ann:0: hidden is 0"),
        ({"models": ["rf", "rf"]}, "listed twice"),
        ({"models": GaussianNB}, "is not a model"),
        ({"models": "rf", "formulas": "temp"}, "Add such a --model"),
        ({"models": "glm:linear", "formulas": "temp"}, "Add such a --model"),
        ({"models": ["glm", GLM()], "shapes": {"temp": "hump"}}, "settings directly"),
        ({"designs": KFold(500)}, "n_splits=500"),
        ({"designs": PredefinedSplit([0, 1] * 200)}, "lists 400 rows"),
        ({"models": "glm", "formulas": "tmp"}, "tmp"),
        ({"designs": "group:region"}, "no column 'region'"),
        ({"designs": "test"}, "--test"),
        ({"rank_by": "in-sample"}, "cannot be ranked by"),
        ({"repeats": 0}, "repeats is 0"),
    ],
)
def test_a_bad_request_gets_a_message(survey, asked, message):
    with pytest.raises(rc.InputError, match=message):
        rc.assess(read(survey), **asked)


def test_the_trout_table_agrees_with_r(shared):
    predictors = "meanJulyTemp,prcp,area,slope_pcnt,forest,allonnet"
    path = shared / "data" / "brook-trout" / "sites.csv.gz"
    sites = rc.read_sites(path, response="pres", predictors=predictors, group="huc10")
    models = {"glmm": "glmm:quadratic", "constant": DummyClassifier(random_state=0)}
    result = rc.assess(sites, models, ["in-sample", "bands:10", "bands:5", "bands:2"])
    expected = pd.read_csv(shared / "reference" / "brook_trout_table.csv").query(
        "model == 'glmm' and design != 'random5'"
    )
    means, pooled = result.table(), result.table(pooled=True)
    assert means.loc["glmm"].to_numpy() == pytest.approx(expected["mean_fold_auc"], abs=0.002)
    assert pooled.loc["glmm"].to_numpy() == pytest.approx(expected["pooled_auc"], abs=0.002)
    assert list(means.loc["constant"]) == [0.5] * 4
    assert list(pooled.loc["constant"]) == pytest.approx([0.5, 0.268, 0.287, 0.345], abs=0.001)
