import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app
from rangecast.folds import Bands
from rangecast.selection import Selected


@pytest.fixture
def sites(survey):
    return rc.read_sites(survey, response="seen", predictors="temp,rain,soil")


def reasons(result):
    return result.selection.set_index("candidate")["reason"]


def score(result, model):
    return result.scores.set_index("model")["headline"][model].iloc[0]


def test_the_nested_score_is_that_of_scikit_learns_nested_search(survey):
    X, y, places = survey[["temp", "rain"]], survey["seen"], survey[["lon", "lat"]]
    strengths, expected = [1e-5, 1e-3, 1e-2, 1], np.empty(len(y))
    for train, test in Bands(4).split(X, y, places):
        search = GridSearchCV(
            LogisticRegression(), {"C": strengths}, scoring="neg_brier_score", cv=Bands(4)
        )
        search.fit(X.iloc[train], y[train], groups=places.iloc[train])
        expected[test] = search.predict_proba(X.iloc[test])[:, 1]
    candidates = {str(C): LogisticRegression(C=C) for C in strengths}
    sites = rc.read_sites(survey, response="seen", predictors="temp,rain")
    result = rc.fit(sites, candidates, "bands:4", metrics="brier", rule="best")
    nested = result.assessment.predictions.query("model == 'selected'")
    assert nested["prediction"].to_numpy() == pytest.approx(expected)
    alone = Selected(candidates, Bands(4), metric="brier", rule="best").fit(X, y, places)
    assert alone.predict_proba(X)[:, 1] == pytest.approx(result.predict(X))


def test_among_noise_the_winner_is_flattered_and_the_procedure_is_not():
    winners, procedures = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(120, 14)), columns=[*"abcdefghijkl", "x", "y"])
        sites = rc.read_sites(
            table.assign(seen=rng.integers(0, 2, 120)),
            response="seen",
            predictors=[*"abcdefghijkl"],
        )
        result = rc.fit(
            sites, [f"glm:{name}" for name in "abcdefghijkl"], "bands:3", metrics="auc", rule="best"
        )
        winners.append(result.selection["score"].max())
        procedures.append(score(result, "selected"))
    assert np.mean(winners) > 0.56
    assert np.mean(procedures) == pytest.approx(0.5, abs=0.05)


def test_each_rule_and_its_reasons(sites):
    models = ["glm:temp + rain + soil", "glm:temp", "glm:rain"]
    best, simplest, average = (
        rc.fit(sites, models, metrics="auc", rule=rule) for rule in ("best", "simplest", "average")
    )
    assert best.model.label == best.selection.set_index("candidate")["score"].idxmax()
    assert list(reasons(simplest)[:2]) == ["no simpler than glm:temp", "chosen"]
    assert reasons(simplest)["glm:rain"].startswith("clearly worse")
    members = [rc.fit(sites, model).predict(sites.predictors) for model in models[:2]]
    assert average.predict(sites.predictors) == pytest.approx(np.mean(members, axis=0))


def test_forward_selection_keeps_the_predictors_that_matter(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 6)), columns=[*"abcd", "x", "y"])
    table["seen"] = 2 * table["c"] + table["a"] + rng.logistic(size=600) > 0
    sites = rc.read_sites(table, response="seen", predictors=[*"abcd"])
    result = rc.fit(sites, "glm:linear", "bands:3", forward=True, out=tmp_path)
    assert rc.load(tmp_path).schema.names[:2] == ("c", "a")
    assert reasons(result)["glm:linear on c"] == "one more predictor improved the score"
    assert (reasons(result) == "chosen").sum() == 1
    assert score(result, "selected") < 1


def test_omission_comes_before_aicc_and_an_undefined_aicc_never_wins(island):
    sites = rc.read_sites(island.records, layers=island.folder, categorical="biome", background=500)
    table = rc.fit(
        sites, "maxent:l/lq/lqh,rm=0.01/1/8", "random:4", rule="omission-aicc", omission=0.15
    ).selection
    passed = table[table["or_10"] <= 0.15]
    assert 0 < len(passed) < len(table)
    assert table.query("reason == 'chosen'")["aicc"].item() == passed["aicc"].min()
    assert (
        table["reason"][(table["or_10"] > 0.15) & table["aicc"].notna()]
        .str.startswith("omission above")
        .all()
    )
    few = rc.read_sites(
        island.records[:8], layers=island.folder, categorical="biome", background=500
    )
    result = rc.fit(few, ["maxent:h,rm=0.01", "maxent:l,rm=4"], "random:2", rule="omission-aicc")
    assert reasons(result)["maxent:h,rm=0.01"].startswith("no AICc")


def test_constant_candidates_still_give_a_report(survey, tmp_path):
    sites = rc.read_sites(survey.assign(rain=1), response="seen", predictors="rain")
    result = rc.assess(sites, ["glm", "maxent"], "bands:3", metrics="boyce", out=tmp_path)
    assert result.findings[0].startswith("No model is ranked")
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"designs": "in-sample"}, "In-sample scores cannot choose"),
        ({"designs": "in-sample", "metrics": "tss"}, "In-sample scores cannot choose"),
        ({"rule": "average", "forward": True}, "are not averaged"),
        ({"rule": "omission-aicc"}, "needs Maxent models"),
        ({"rule": "first"}, "The rule is 'first'"),
        ({"models": ["glm", "coordinates"]}, "no candidate for fit"),
        ({"models": ["glm:tmp", "glm"]}, "tmp"),
    ],
)
def test_bad_requests(sites, asked, message):
    with pytest.raises(rc.InputError, match=message):
        rc.fit(sites, **{"models": ["glm", "gam"]} | asked)


def test_the_command_counts_its_fits_and_writes_the_nested_score(survey, tmp_path):
    survey.to_csv(tmp_path / "sites.csv", index=False)
    arguments = ["fit", tmp_path / "sites.csv", "--response", "seen", "--predictors", "temp,rain"]
    arguments += [
        "--model",
        "glm",
        "--model",
        "ann:1/3",
        "--design",
        "bands:3",
        "--out",
        tmp_path / "out",
    ]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert f"Fits         {3 * 3 + 3 * (3 * 3 + 1) + 1}\n" in done.stdout
    assert set(pd.read_csv(tmp_path / "out" / "scores.csv")["model"]) == {
        "glm",
        "ann:1",
        "ann:3",
        "selected",
    }
    assert len(pd.read_csv(tmp_path / "out" / "selection.csv")) == 3
    assert rc.load(tmp_path / "out").validation["design"] == "bands:3"


def test_presence_is_averaged_by_default_and_amounts_are_not(survey, sites, tmp_path):
    models = ["glm:temp + rain", "glm:temp", "glm:rain"]
    result = rc.fit(sites, models, "bands:3", out=tmp_path / "mean")
    loaded = rc.load(tmp_path / "mean")
    assert list(loaded.estimator.members_) == models[:2]
    assert loaded.predict(survey) == pytest.approx(result.predict(survey))
    survey["amount"] = survey["temp"] + np.random.default_rng(0).normal(size=len(survey))
    amounts = rc.read_sites(survey, response="amount", predictors="temp,rain", family="gaussian")
    assert (reasons(rc.fit(amounts, models, "bands:3")) == "chosen").sum() == 1


@pytest.mark.parametrize("design", ["knndm:3", "knndm:3,buffer=10km"])
def test_knndm_aims_at_the_layers_inside_each_training_set(island, design):
    sites = rc.read_sites(island.records, layers=island.folder, categorical="biome", background=200)
    result = rc.fit(sites, ["glm:temp", "glm:rain"], design)
    assert result.scores.set_index("model")["folds_scored"]["selected"] == 3


def test_held_out_responses_cannot_reach_the_choice(survey):
    def northern_predictions(table):
        sites = rc.read_sites(table, response="seen", predictors="temp,rain")
        result = rc.fit(sites, ["glm", "ann:2"], "bands:3", metrics="tss", forward=True)
        held = result.assessment.predictions.query("model == 'selected'")
        return held["prediction"][north.to_numpy()[held["row"] - 1]].to_numpy()

    north = survey["lat"].rank(pct=True) > 0.7
    flipped = survey.assign(seen=survey["seen"].mask(north, 1 - survey["seen"]))
    assert list(northern_predictions(flipped)) == list(northern_predictions(survey))


def test_the_test_records_choose_only_if_asked_and_then_give_no_honest_score(survey):
    sites = rc.read_sites(survey[:160], response="seen", predictors="temp,rain")
    result = rc.fit(sites, ["glm:temp", "glm:rain"], "random:3", test=survey[160:])
    assert result.model.validation["design"] == "random:3"
    assert result.assessment.table().loc["selected", "test"] > 0.8
    result = rc.fit(sites, ["glm:temp", "glm:rain"], test=survey[160:], rank_by="test")
    assert np.isnan(result.model.validation["score"])
    assert any("The test records made the choice" in line for line in result.findings)


def test_a_choice_that_may_give_no_probabilities_gets_no_brier_skill(sites):
    scores = rc.fit(sites, [LinearSVC(), "glm:rain"], "bands:3", rule="best").scores
    headlines = scores.query("model == 'selected'").set_index("metric")["headline"]
    assert headlines.isna().to_dict() == {"auc": False, "brier_skill": True}
