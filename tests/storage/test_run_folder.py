import pandas as pd
import pytest

from rangecast import InputError
from rangecast.storage.files import write_csv
from rangecast.storage.run_folder import Run, RunFolder


def write(path, seed, name="scores.csv", overwrite=False):
    with RunFolder(path, Run("assess", {"seed": seed}, {}), overwrite).writing() as staging:
        (staging / name).write_text(str(seed))


def test_only_the_same_run_may_replace_results_unasked(tmp_path):
    write(tmp_path, 1)
    write(tmp_path, 1)
    (tmp_path / "my notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"different run.*--overwrite"):
        write(tmp_path, 2)
    assert (tmp_path / "scores.csv").read_text() == "1"
    write(tmp_path, 2, "folds.csv", overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"folds.csv", "my notes.txt", "run.json"}


def test_a_users_own_file_is_not_overwritten(tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(InputError, match=r"scores\.csv"):
        write(tmp_path, 1)


def test_an_interrupted_run_leaves_the_old_results_whole(tmp_path):
    write(tmp_path, 1)

    def interrupted():
        with RunFolder(tmp_path, Run("assess", {"seed": 2}, {}), True).writing() as staging:
            (staging / "scores.csv").write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (tmp_path / "scores.csv").read_text() == "1"
    assert len(list(tmp_path.iterdir())) == 2


def test_text_is_no_formula_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-cmd", "-1.5", 'a,"b"']
    table = pd.DataFrame({"=x": texts, "kind": pd.Categorical(texts), "number": -0.1})
    write_csv(tmp_path / "table.csv", [table, table])
    read = pd.read_csv(tmp_path / "table.csv")
    assert (
        list(read["'=x"])
        == list(read["kind"])
        == ["'=1+1", "'@SUM(A1)", "'-cmd", "-1.5", 'a,"b"'] * 2
    )
    assert (read["number"] == -0.1).all()


def test_a_users_own_figure_is_not_overwritten(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "map.svg").write_text("mine")
    with pytest.raises(InputError, match=r"figures/map\.svg"):
        write(tmp_path, 1)


def test_an_edited_record_deletes_nothing_but_results(tmp_path):
    write(tmp_path / "out", 1)
    (tmp_path / "mine.svg").write_text("mine")
    (tmp_path / "out" / "run.json").write_text(
        '{"files": ["figures/../../mine.svg", "../mine.svg"]}'
    )
    write(tmp_path / "out", 2, overwrite=True)
    assert (tmp_path / "mine.svg").exists()
