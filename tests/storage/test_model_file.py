import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app
from rangecast.selection.names import MODELS

SAVED = Path(__file__).parent / "format-1"


def read(survey, **asked):
    return rc.read_sites(survey, **{"response": "seen", "predictors": "temp,rain,soil"} | asked)


@pytest.fixture
def saved(survey, tmp_path):
    return rc.fit(read(survey), "rf:5").model.save(tmp_path / "model.rangecast")


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, change(content) if member(name, content) else content)
    return path


def with_index(path, change):
    return rewritten(path, lambda name, _: name == "model.json", lambda text: change(text.decode()))


def test_every_kind_of_model_has_a_saved_example():
    kinds = {type(rc.load(path).estimator) for path in SAVED.glob("*.rangecast")}
    wanted = {kind for entry in MODELS.values() for kind in (entry.classifier, entry.regressor)}
    assert wanted - {None} <= kinds


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.rangecast")), ids=lambda path: path.stem)
def test_models_saved_in_format_1_predict_as_they_did(path):
    table = pd.read_csv(SAVED / "predictions.csv")
    assert rc.load(path).predict(table) == pytest.approx(table[path.stem].to_numpy(), rel=1e-6)


def test_the_file_knows_its_predictors(survey, saved):
    predictors = rc.load(saved).predictors
    assert list(predictors["type"]) == ["continuous", "continuous", "categorical"]
    assert list(predictors.loc["temp", ["min", "max"]]) == [
        survey["temp"].min(),
        survey["temp"].max(),
    ]
    assert predictors["categories"]["soil"] == ("clay", "loam", "sand")


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.999])
def test_a_cut_off_file(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(rc.InputError, match="cut off or damaged"):
        rc.load(saved)


def test_a_changed_byte_is_noticed_or_harmless(survey, saved):
    content, expected = saved.read_bytes(), rc.load(saved).predict(survey)
    refused = 0
    for place in range(2, len(content), len(content) // 150):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
        try:
            assert (rc.load(saved).predict(survey) == expected).all()
        except rc.InputError:
            refused += 1
    assert refused > 100


def test_foreign_and_newer_files(saved, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps(GaussianNB()))
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("data.csv", "a,b")
    for name in ("pickled", "other.zip"):
        with pytest.raises(rc.InputError, match="not a rangecast model"):
            rc.load(tmp_path / name)
    with pytest.raises(rc.InputError, match=r"has format 99.*Upgrade"):
        rc.load(with_index(saved, lambda text: json.dumps(json.loads(text) | {"format": 99})))


def test_a_file_can_name_no_other_class(saved):
    with pytest.raises(rc.InputError, match="damaged"):
        rc.load(with_index(saved, lambda text: text.replace('"RandomForest"', '"pathlib.Path"')))


def test_trees_that_point_outside_themselves_are_refused(saved):
    def shifted(content):
        changed = io.BytesIO()
        np.save(changed, np.load(io.BytesIO(content)) + 10**6)
        return changed.getvalue()

    with pytest.raises(rc.InputError, match="trees do not fit"):
        rc.load(rewritten(saved, lambda _, content: b"'<u4'" in content[:40], shifted))


def test_another_librarys_model_predicts_but_is_not_saved(survey, tmp_path):
    assert len(rc.fit(read(survey), GaussianNB()).predict(survey)) == len(survey)
    with pytest.raises(rc.InputError, match="GaussianNB cannot be saved"):
        rc.fit(read(survey), GaussianNB(), out=tmp_path)


def test_fit_then_predict_from_the_command_line(survey, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    survey.to_csv(tmp_path / "sites.csv", index=False)
    asked = ["--response", "seen", "--predictors", "temp,soil", "--out", tmp_path / "fit"]
    assert run("fit", tmp_path / "sites.csv", *asked).exit_code == 0
    assert rc.load(tmp_path / "fit").label == "ensemble"
    (tmp_path / "new.csv").write_text("id;SOIL;temp\n007;clay;15,5\n008;clay;NA\n009;peat;99\n")
    predict = ["predict", tmp_path / "fit" / "model.rangecast", tmp_path / "new.csv", "--out"]
    assert [run(*predict, tmp_path / "p.csv").exit_code for _ in range(2)] == [0, 0]
    rows = pd.read_csv(tmp_path / "p.csv", dtype={"id": str})
    assert list(rows["id"]) == ["007", "008", "009"]
    expected = rc.load(tmp_path / "fit").predict(pd.DataFrame({"temp": [15.5], "soil": "clay"}))
    assert rows["prediction"][0] == pytest.approx(expected[0])
    assert list(rows["prediction"].isna()) == [False, True, False]
    assert rows["prediction_note"][2] == "temp outside the training range; new category of soil"
    assert run(*predict, tmp_path / "sites.csv").exit_code == 2
    assert len(pd.read_csv(tmp_path / "sites.csv")) == len(survey)
