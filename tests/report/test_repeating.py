import json
import shlex

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app
from rangecast.folds import Bands
from rangecast.models import RandomForest
from rangecast.workflows.repeating import quoted


@pytest.fixture(autouse=True)
def _work_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The figures are no part of what is compared here.
    monkeypatch.setattr("rangecast.report.page.Picture.svg", b"")


def record_of(folder):
    return json.loads((folder / "run.json").read_text("utf-8"))


def check_repeats(folder, table, again="repeated"):
    first = record_of(folder)
    done = CliRunner().invoke(app, [*shlex.split(first["repeat"]["command"])[1:], "--jobs", "1"])
    assert done.exit_code == 0, done.output
    repeated = folder.cwd() / again
    assert (repeated / table).read_bytes() == (folder / table).read_bytes()
    assert record_of(repeated)["checksums"] == first["checksums"]
    return first["repeat"]["notes"]


def test_an_assessment_from_python_is_repeated_by_its_command(survey, tmp_path):
    survey.rename(columns={"rain": "rain, it's $wet"}).to_csv("my sites é.csv", index=False)
    sites = rc.read_sites(
        "my sites é.csv", response="seen", predictors=["temp", "rain, it's $wet"], group=["basin"],
        where={"year": ">2001", "soil": ["clay", "loam"]}, crs=4326,
    )  # fmt: skip
    rc.assess(
        sites, ["glmm", RandomForest(n_estimators=9), "ann:1/2"], ["random:3", Bands(3)],
        metrics=["tss", "auc"], shapes={"temp": "rising"}, repeats=2, seed=7, out="first",
    )  # fmt: skip
    assert check_repeats(tmp_path / "first", "scores.csv") == []


@pytest.mark.parametrize(
    ("procedure", "options", "table"),
    [
        (rc.fit, {"models": "maxent:l/lq", "designs": "bands:3", "rule": "simplest"}, "scores.csv"),
        (
            rc.best_subsets,
            {
                "runs": 5,
                "omission": 1,
                "band": (0, 0.9),
                "consensus": (2, 3),
                "test_share": 0.2,
                "extrinsic": True,
            },
            "runs.csv",
        ),
        (rc.assign_folds, {"designs": "knndm:3", "target": "layers"}, "folds.csv"),
    ],
)
def test_each_procedure_on_layers_is_repeated(island, tmp_path, procedure, options, table):
    island.records.to_csv("records.csv", index=False)
    sites = rc.read_sites(
        "records.csv", layers=island.folder, categorical="biome", background=300, area="600km",
        thin="60km", seed=3,
    )  # fmt: skip
    procedure(sites, seed=3, out="first", **options)
    assert check_repeats(tmp_path / "first", table) == []
    procedure(sites, seed=4, out="other", **options)
    assert "read with the seed 3" in record_of(tmp_path / "other")["repeat"]["notes"][0]


def test_a_species_of_a_batch_is_repeated(survey, tmp_path):
    survey.to_csv("sites.csv", index=False)
    species = rc.read_species("sites.csv", species="soil", response="seen", predictors="temp")
    rc.each_species(rc.assess, species, models="rf:5", designs="bands:2", out="first", jobs=1)
    (note,) = check_repeats(tmp_path / "first" / "loam", "scores.csv", "repeated/loam")
    assert "every species" in note
    assert (
        record_of(tmp_path / "first")["repeat"] == record_of(tmp_path / "first" / "loam")["repeat"]
    )


def test_what_cannot_be_typed_is_said(survey):
    sites = rc.read_sites(survey, response="seen", predictors="temp")
    some = sites.take(pd.RangeIndex(len(sites)).to_numpy() % 2 == 1)
    result = rc.assess(some, LogisticRegression(), {"mine": "bands:2"})
    page = result.report("report.html").read_text("utf-8")
    assert "rangecast assess RECORDS " in page
    assert "--model MODEL " in page
    for words in ("RECORDS stands for", "MODEL stands for", "had labels", "taken out in Python"):
        assert words in page


def test_words_are_quoted_for_windows():
    words = [r"C:\data\a.csv", "year>2001", "a,b", 'say "x"']
    assert [quoted(word, windows=True) for word in words] == [
        r"C:\data\a.csv", '"year>2001"', '"a,b"', '"say ""x"""',
    ]  # fmt: skip
