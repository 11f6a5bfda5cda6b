"""Many species: resuming, and the same results however the work is spread or cut off."""

import copy
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import rangecast as rc
from rangecast.data import background, companions
from rangecast.data.layers import Layers

NAMES = [f"species {number}" for number in range(8)]
POSIX = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture
def table(survey):
    rng = np.random.default_rng(0)
    return survey.assign(**{n: (survey["temp"] + rng.normal(0, 3, 240) > 12) * 1 for n in NAMES})


def run(table, out, names=NAMES[:3], **options):
    species = rc.read_species(table, response=names, predictors="temp")
    return rc.each_species(rc.fit, species, out=out, **{"models": "rf:10", "jobs": 1} | options)


def stamps(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("[!.]*/model.rangecast")}


def results(out):
    kept = [path for path in out.rglob("*") if path.suffix in (".csv", ".rangecast")]
    return {path.relative_to(out): path.read_bytes() for path in kept}


def test_the_summary_says_why_a_rare_species_has_no_score(table, tmp_path):
    table["rare"] = (table["lat"].rank() <= 9) * 1
    summary = run(table, tmp_path / "out", [NAMES[0], "rare"], designs="bands:5")
    common, rare = summary["message"]
    assert not common
    assert rare.startswith("With 9 presences, any model and its map are rough. It could not be")
    assert (summary["status"] == "done").all()


def test_only_species_whose_inputs_or_files_changed_run_again(table, tmp_path):
    summary, first = run(table, tmp_path), stamps(tmp_path)
    pd.testing.assert_frame_equal(run(table, tmp_path), summary)
    assert stamps(tmp_path) == first
    (tmp_path / NAMES[0] / "report.html").write_text("cut")
    run(table, tmp_path)
    assert [name for name in first if stamps(tmp_path)[name] != first[name]] == [NAMES[0]]
    for change in ({"seed": 1}, {"models": "rf:11"}):
        before = stamps(tmp_path)
        with pytest.raises(rc.InputError, match="different run"):
            run(table, tmp_path, **change)
        run(table, tmp_path, overwrite=True, **change)
        assert not stamps(tmp_path).items() & before.items()


def test_changed_records_are_never_answered_by_old_results(table, island, tmp_path):
    run(table, tmp_path)
    flipped = table.assign(**{NAMES[0]: 1 - table[NAMES[0]], NAMES[1]: 0})
    with pytest.raises(rc.InputError, match="different run"):
        run(table.assign(**{NAMES[2]: 1 - table[NAMES[2]]}), tmp_path)
    before = stamps(tmp_path)
    assert list(run(flipped, tmp_path, overwrite=True)["status"]) == ["done", "failed", "done"]
    assert list(rc.load(tmp_path / NAMES[0]).y) == list(flipped[NAMES[0]])
    assert not (tmp_path / NAMES[1]).exists()
    assert stamps(tmp_path)[NAMES[2]] == before[NAMES[2]]
    said = {}
    maps = rc.predict_map(
        tmp_path, island.folder, richness=True, trust_units=True, announce=said.update
    )
    assert said["Left out"].startswith(NAMES[1])
    assert maps.to_xarray().attrs["left_out"] == NAMES[1]


def test_species_of_two_runs_are_never_mapped_together(table, island, tmp_path):
    run(table, tmp_path / "out", NAMES[:2])
    run(table, tmp_path / "other", NAMES[:2], models="bioclim")
    shutil.copytree(tmp_path / "other" / NAMES[1], tmp_path / "out" / NAMES[1], dirs_exist_ok=True)
    with pytest.raises(rc.InputError, match=f"{NAMES[1]} in .* from another run"):
        rc.predict_map(tmp_path / "out", island.folder)
    with pytest.raises(rc.InputError, match="a model for each species"):
        rc.load(tmp_path / "out")


def test_a_worker_reads_the_layers_and_the_test_records_once(island, tmp_path, monkeypatch):
    def counted(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a: calls.append(name) or function(*a))

    records, calls = island.records.assign(**{n: np.arange(60) // 2 % 2 for n in NAMES}), []
    records[::2].to_csv(tmp_path / "train.csv")
    records[1::2].to_csv(tmp_path / "test.csv")
    species = rc.read_species(
        tmp_path / "train.csv", response=NAMES[:3], layers=island.folder, continuous="biome"
    )
    # As in another process, each task gets its own copy.
    monkeypatch.setattr(
        "rangecast.workflows.batch.spread",
        lambda work, tasks, *_, **__: (copy.deepcopy(work)(copy.deepcopy(t)) for t in tasks),
    )
    counted(companions, "read_table")
    counted(background, "draw_cells")
    counted(Layers, "sample")
    asked = {"models": "bioclim", "test": tmp_path / "test.csv", "out": tmp_path / "out"}
    assert set(rc.each_species(rc.fit, species, **asked)["status"]) == {"done"}
    assert sorted(calls) == ["draw_cells", "read_table", "sample"]


def test_a_mistyped_request_leaves_earlier_results_alone(table, tmp_path):
    run(table, tmp_path)
    before = results(tmp_path)
    with pytest.raises(rc.InputError, match="no model 'gml'"):
        run(table.assign(**{NAMES[0]: 0}), tmp_path, models="gml", overwrite=True)
    assert results(tmp_path) == before
    assert len(list(tmp_path.glob("*/finished.json"))) == 3


def test_a_full_disk_loses_no_finished_species(table, tmp_path, file_size_limit, island):
    def interrupt(done, total):
        raise KeyboardInterrupt

    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        run(table, out, progress=interrupt)
    first = stamps(out)
    with pytest.raises(rc.InputError, match="cut off"):
        rc.predict_map(out, island.folder)
    with file_size_limit(8000), pytest.raises(OSError, match="too large"):
        run(table, out)
    assert [path.name for path in out.iterdir() if path.is_dir()] == [NAMES[0]]
    assert (run(table, out)["status"] == "done").all()
    assert stamps(out).items() > first.items()


@POSIX
def test_killed_runs_resume_to_the_same_results(table, tmp_path):
    table.to_csv(tmp_path / "sites.csv", index=False)
    run(tmp_path / "sites.csv", tmp_path / "whole", NAMES)
    out, rng = tmp_path / "cut", np.random.default_rng(0)
    command = [sys.executable, "-m", "rangecast", "fit", tmp_path / "sites.csv", "--out", out]
    command += ["--response", ",".join(NAMES), "--predictors", "temp", "--model", "rf:10"]
    for jobs, blow in (("2", signal.SIGKILL), ("1", signal.SIGINT)):
        before = stamps(out)
        process = subprocess.Popen([*command, "--jobs", jobs], stderr=subprocess.PIPE, text=True)
        while len(stamps(out)) == len(before) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.1))
        process.send_signal(blow)
        # The pipe closes only when every worker has ended too.
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert stamps(out).items() > before.items()
        assert all((out / name / "finished.json").exists() for name in stamps(out))
    run(tmp_path / "sites.csv", out, NAMES)
    assert results(out) == results(tmp_path / "whole")
    assert not list(out.glob(".*"))


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as started:
        yield started


@pytest.mark.xdist_group("cluster")
def test_dask_gives_the_same_results(cluster, table, island, tmp_path, small_windows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sites = rc.read_sites(island.records, layers="layers", categorical="biome", background=500)
    table[1::2].to_csv("test.csv")
    found = []
    for name, how in (("here", {"jobs": 1}), ("there", {"scheduler": cluster.scheduler_address})):
        run(table[::2], f"{name}/species", NAMES[:2], test="test.csv", **how)
        rc.assess(sites, ["glm", "rf:10"], "random:3", repeats=2, out=f"{name}/assess", **how)
        found.append(rc.best_subsets(sites, runs=20, soft=0.5, out=f"{name}/subsets", **how).map())
        found.append(rc.predict_map(f"{name}/subsets", "layers", bands="aoa", **how).read())
    assert results(tmp_path / "here") == results(tmp_path / "there")
    np.testing.assert_array_equal(found[:2], found[2:])


@POSIX
@pytest.mark.xdist_group("cluster")
def test_a_killed_worker_costs_nothing_but_time(cluster, table):
    sites, killed = rc.read_sites(table, response="seen", predictors="temp,rain"), []

    def kill_one(done, total):
        if done == 3:
            killed.append(cluster.workers[0].pid)
            os.kill(killed[0], signal.SIGKILL)

    asked = {"models": "rf:10", "designs": "random:20"}
    there = rc.assess(sites, scheduler=cluster.scheduler_address, progress=kill_one, **asked)
    assert killed
    pd.testing.assert_frame_equal(there.scores, rc.assess(sites, jobs=2, **asked).scores)
