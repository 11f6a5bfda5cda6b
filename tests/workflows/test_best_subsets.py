import numpy as np
import pandas as pd
import pytest
import rasterio
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app


@pytest.fixture
def sites(island):
    return rc.read_sites(island.records, layers=island.folder, categorical="biome", background=2000)


def cells(island):
    return pd.DataFrame({name: values[:, 10:].ravel() for name, values in island.layers.items()})


@pytest.mark.parametrize("model", ["garp", "glm:quadratic"])
def test_maps_and_areas_are_those_of_the_runs_one_by_one(island, sites, model):
    result = rc.best_subsets(sites, model, runs=30, keep=4, consensus=(2, 3))
    maps = np.array([run.predict(cells(island)).reshape(60, 70) for run in result.models.values()])
    assert np.isnan(result.map()[:, :10]).all()
    assert (result.map()[:, 10:] == maps[result.runs["selected"]].sum(axis=0)).all()
    assert (result.map("all_runs")[:, 10:] == maps.sum(axis=0)).all()
    assert (result.map("consensus")[:, 10:] == (maps[:3].sum(axis=0) >= 2)).all()
    sizes = np.cos(np.radians(49.75 - np.arange(60) / 2))
    areas = np.average(maps.mean(axis=2), axis=1, weights=sizes)
    assert result.runs["area"].to_numpy() == pytest.approx(areas, abs=0.002)
    assert result.runs["commission"].mean() == pytest.approx(areas.mean(), abs=0.02)
    assert (result.map()[island.niche] >= 2).mean() > 0.8
    assert (result.map()[~island.niche] >= 2).mean() < 0.25


def test_each_run_is_measured_on_the_papers_resample(sites):
    runs = rc.best_subsets(sites, runs=40).runs
    assert set(runs["a"] + runs["c"]) == set(runs["b"] + runs["d"]) == {1250}
    assert list(runs["omission"]) == list(runs["c"] / 1250)


def test_cores_do_not_matter_and_until_stops_at_the_last_run_needed(sites):
    one, two = (rc.best_subsets(sites, until=6, test_share=0.3, jobs=jobs) for jobs in (1, 2))
    assert one.runs.equals(two.runs)
    passed = one.runs["omission"] <= 0.05
    assert (passed.sum(), passed.iloc[-1], one.runs["selected"].sum()) == (6, True, 3)
    assert set(one.runs["test_records"]) == {18}


def test_independent_records_are_scored_but_never_train(island):
    sites = rc.read_sites(island.records[:40], layers=island.folder, categorical="biome")
    test = pd.concat([island.records[40:], pd.DataFrame({"lon": [16.1], "lat": [21.1]})])
    plain, tested = rc.best_subsets(sites, runs=20), rc.best_subsets(sites, runs=20, test=test)
    assert plain.runs["commission"].equals(tested.runs["commission"])
    held = tested.sites.predictors[tested.sites.sources == "test"]
    expected = [1 - run.predict(held).mean() for run in tested.models.values()]
    assert list(tested.runs["test_omission"]) == pytest.approx(expected)
    assert tested.runs["p"].median() < 1e-4


def test_runs_hold_out_a_designs_folds_in_turn_and_can_be_chosen_by_them(sites):
    runs = rc.best_subsets(sites, runs=30, design="bands:3", extrinsic=True, soft=0.2).runs
    assert list(runs["fold"]) == ["1", "2", "3"] * 10
    assert runs["test_records"][:3].sum() == 60
    assert runs["test_omission"][runs["selected"]].max() <= runs["test_omission"].quantile(0.2)


def test_bands_hold_equal_numbers_of_presences_and_background_follows(sites):
    result = rc.assess(sites, ["garp", "best-subsets,runs=20,soft=0.5"], "bands:4", repeats=1)
    folds = result.folds.groupby("bands:4")
    assert np.ptp(folds["observed"].sum()) <= 4
    assert (folds["y"].max().to_numpy()[:-1] < folds["y"].min().to_numpy()[1:]).all()
    assert list(result.scores["folds_scored"]) == [4, 4]
    assert result.findings[-1].startswith("Background is not absence")


def test_background_follows_the_nearest_presences_group(island):
    records = island.records.assign(side=np.where(island.records["lon"] < 42, "west", "east"))
    sites = rc.read_sites(records, layers=island.folder, categorical="biome", background=500)
    folds = rc.assess(sites, "glm:linear", "group:side").folds
    assert set(folds["group:side"][folds["x"] < 30]) == {"west"}
    assert set(folds["group:side"][folds["x"] > 48]) == {"east"}


def run_command(island, tmp_path, *more):
    island.records.to_csv(tmp_path / "records.csv", index=False)
    arguments = ["best-subsets", tmp_path / "records.csv", "--layers", island.folder, *more]
    arguments += ["--categorical", "biome", "--out", tmp_path / "out"]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_writes_a_map_on_the_layers_grid(island, tmp_path):
    done = run_command(island, tmp_path, "--runs", 100, "--keep", 10, "--test-share", 0.2)
    assert done.exit_code == 0
    runs = pd.read_csv(tmp_path / "out" / "runs.csv")
    assert (len(runs), runs["selected"].sum()) == (100, 10)
    with (
        rasterio.open(tmp_path / "out" / "votes.tif") as votes,
        rasterio.open(island.folder / "rain.tif") as layer,
    ):
        assert (votes.crs, votes.transform) == (layer.crs, layer.transform)
        assert (votes.read_masks(1) == layer.read_masks(1)).all()
        assert votes.read(1, masked=True).max() == 10
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("<img") == 4
    assert "temp" in " ".join(pd.read_csv(tmp_path / "out" / "rules.csv").astype(str).stack())


def test_when_no_run_passes_there_is_no_vote_map(island, tmp_path):
    done = run_command(island, tmp_path, "--runs", 10, "--band", "0.98-1")
    assert done.exit_code == 1
    assert "None of 10 runs passed" in done.stdout
    assert not pd.read_csv(tmp_path / "out" / "runs.csv")["selected"].any()
    assert not (tmp_path / "out" / "votes.tif").exists()


def test_independent_absences_do_not_change_the_test_of_area(island):
    sites = rc.read_sites(island.records[:40], layers=island.folder, categorical="biome")
    found = island.records[40:].assign(seen=1)
    absent = found.assign(lat=found["lat"] + 1, seen=0)
    tables = [
        rc.best_subsets(sites, runs=10, soft=1, test=test, test_response="seen").runs
        for test in (pd.concat([found, absent]), pd.concat([found, absent[:3]]))
    ]
    assert tables[0]["chi_square"].notna().all()
    assert list(tables[0]["chi_square"]) == list(tables[1]["chi_square"])


def test_a_designs_folds_are_audited_as_for_assess(sites):
    facts = {}
    result = rc.best_subsets(sites, runs=3, soft=1, design="bands:3", announce=facts.update)
    expected = rc.assign_folds(result.sites, "bands:3").audit.facts()
    assert {"Folds", "Coverage", "Advice"} <= expected.keys()
    assert expected.items() <= facts.items()
