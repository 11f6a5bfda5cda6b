import json
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app

ASKED = ["--response", "seen", "--predictors", "temp,rain", "--repeats", "1"]
QUICK = ["--model", "glm", "--model", "ann:2", "--model", "rf:trees=20"]


@pytest.fixture
def assess(survey, tmp_path):
    def run(*more, table=survey):
        table.to_csv(tmp_path / "sites.csv", index=False)
        arguments = ["assess", tmp_path / "sites.csv", "--out", tmp_path / "my runs é", *more]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run


def test_assess_prints_the_table_and_writes_files_that_agree(assess, survey, tmp_path):
    survey.loc[2, "temp"] = None
    done, out = assess(*ASKED, *QUICK), tmp_path / "my runs é"
    assert done.exit_code == 0
    assert "240 read, 239 used, 1 dropped (1 missing temp)" in done.stdout
    assert "69 of 69 fits" in done.stderr
    scores = pd.read_csv(out / "scores.csv").query("metric == 'auc'").set_index(["model", "design"])
    assert f"{scores['fold_mean']['glm', 'bands:5']:.3f}" in done.stdout
    held = pd.read_csv(out / "predictions.csv").query("model == 'ann:2' and design == 'bands:5'")
    assert list(held["observed"]) == list(survey["seen"][held["row"] - 1])
    pooled = roc_auc_score(held["observed"], held["prediction"])
    assert scores["pooled"]["ann:2", "bands:5"] == pytest.approx(pooled)
    assert list(pd.read_csv(out / "folds.csv")["bands:5"]) == list(held["fold"])
    assert list(pd.read_csv(out / "dropped.csv")["row"]) == [3]
    record = json.loads((out / "run.json").read_text("utf-8"))
    assert {out / name for name in [*record["files"], "run.json"]} == set(out.rglob("*.*"))
    sites = rc.read_sites(survey, response="seen", predictors=["temp", "rain"])
    python = rc.assess(sites, QUICK[1::2], repeats=1, seed=record["seed"]).scores
    assert list(python.query("metric == 'auc'")["pooled"]) == pytest.approx(list(scores["pooled"]))


def test_another_run_needs_overwrite(assess):
    asked = [*ASKED, "--model", "glm", "--design", "in-sample"]
    codes = [assess(*asked, *more).exit_code for more in ([], [], ["--seed", 1])]
    assert codes == [0, 0, 2]
    assert assess(*asked, "--seed", 1, "--overwrite").exit_code == 0


def test_the_command_line_overrides_a_config_file(assess, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text(
        'response = "seen"\npredictors = ["temp", "rain"]\nmodel = "glm"\ndesign = ["bands:3"]\n'
        'shape = {temp = "rising"}\nseed = 1\n'
    )
    assert assess("--config", config, "--seed", 9).exit_code == 0
    settings = json.loads((tmp_path / "my runs é" / "run.json").read_text("utf-8"))["settings"]
    assert (settings["seed"], list(settings["designs"])) == (9, ["bands:3"])
    assert settings["models"]["glm"]["shapes"] == {"temp": "rising"}


@pytest.mark.parametrize(
    ("change", "more", "status", "said"),
    [
        (lambda t: t.drop(columns="rain"), [], 2, "no column 'rain'"),
        (lambda t: t.assign(seen=0), [], 2, "only one class"),
        (lambda t: t.assign(lat=t["lat"].round()), ["--design", "bands:9"], 2, "at most 5 folds"),
        (lambda t: t.assign(rain=7), [], 0, "rain is constant"),
        (lambda t: t.assign(seen=1 * (t["temp"] > 12)), [], 0, "separat"),
        (lambda t: t.assign(seen=1 * (t["lat"] > 47.9)), [], 0, "No model is ranked"),
    ],
)
def test_awkward_data_never_gives_a_traceback(assess, survey, change, more, status, said):
    done = assess(*ASKED, *QUICK, *more, table=change(survey))
    assert done.exit_code == status
    assert said in done.output


def test_help_loads_no_numeric_library():
    code = "import sys, rangecast.cli; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_in_the_demo_random_folds_flatter_the_forest(tmp_path):
    done = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)], catch_exceptions=False)
    assert str(tmp_path / "report.html") in done.stdout
    scores = pd.read_csv(tmp_path / "scores.csv").query("model == 'rf' and metric == 'auc'")
    scores = scores.set_index("design")["fold_mean"]
    assert scores["random:5"] > max(scores["bands:5"], scores["test"]) + 0.03
