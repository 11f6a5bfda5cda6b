import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app
from rangecast.data import background
from rangecast.storage.names import file_names


@pytest.fixture
def asked(island):
    return {"layers": island.folder, "categorical": "biome"}


@pytest.fixture
def mixed(island):
    return island.records.assign(species=["Aus bus"] * 35 + ["Cus dus"] * 25)


def test_species_are_never_pooled_unasked(mixed, asked):
    with pytest.raises(rc.InputError, match=r"2 species.*--species species.*species=Aus bus"):
        rc.read_sites(mixed, **asked)
    picked = rc.read_sites(mixed, **asked, where={"species": "Cus dus"})
    assert (picked.response.sum(), len(picked.dropped)) == (25, 35)
    assert (
        rc.read_species(mixed, species="species", **asked)["Cus dus"].checksum()
        == picked.checksum()
    )
    assert (
        rc.read_sites(mixed, **asked, where={"species": ["Aus bus", "Cus dus"]}).response.sum()
        == 60
    )


def test_a_record_of_no_named_species_is_not_taken_for_the_one_that_is_named(mixed, asked):
    sites = rc.read_sites(mixed.replace("Cus dus", None), **asked)
    assert list(sites.dropped["reason"]) == ["missing species"] * 25


def test_the_target_group_is_the_distinct_places_of_all_species(mixed, asked):
    table = pd.concat([mixed, mixed.tail(5)], ignore_index=True)
    asked["background"] = "target-group"
    sites = rc.read_sites(table, **asked, where={"species": "Aus bus"})
    assert sites.response.sum() == 35
    assert (sites.coordinates[sites.response == 0] == mixed[["lon", "lat"]].to_numpy()).all()
    assert sites.summary()["Rows"].startswith("65 read, 35 used, 30 dropped")
    assert (
        rc.read_species(table, species="species", **asked)["Aus bus"].checksum() == sites.checksum()
    )
    with pytest.raises(rc.InputError, match="other species' records"):
        rc.read_sites(mixed.head(35), **asked)


def test_a_background_table_needs_no_layers(survey):
    presences, background = survey[survey["seen"] == 1], survey.drop(columns="seen").copy()
    background.loc[3, "temp"] = None
    sites = rc.read_sites(
        presences, predictors="soil,temp", background=background[background.columns[::-1]]
    )
    assert list(sites.predictors["temp"][sites.response == 0]) == list(background["temp"].dropna())
    assert sites.dropped.to_numpy().tolist() == [[4, "missing temp", "background"]]
    assert sites.categorical == ["soil"]


def test_background_stays_in_the_study_area_which_is_stated_beside_the_scores(island, asked):
    sites = rc.read_sites(island.records, **asked, area="100km")
    assert sites.coordinates[:, 0].min() > island.records["lon"].min() - 1.6
    assert "within 100 km" in rc.assess(sites, "glm:linear", "bands:2").findings[-1]
    assert (
        np.isfinite(rc.best_subsets(sites, runs=10, soft=1).map()).sum()
        == (sites.response == 0).sum()
    )


def test_codes_must_be_declared(island):
    with pytest.raises(rc.InputError, match=r"biome \(3 values\).*--continuous biome"):
        rc.read_sites(island.records, layers=island.folder)
    assert rc.read_sites(island.records, layers=island.folder, continuous="biome").categorical == []


def test_swapped_and_misplaced_coordinates_are_caught(island, asked):
    records = pd.DataFrame({"y": [16.2, 17.2, 18.2, 19.2], "x": [41.0, 42.0, 43.0, 44.0]})
    with pytest.raises(rc.InputError, match="give --x y --y x"):
        rc.read_sites(records, **asked)
    with pytest.raises(rc.InputError, match=r"records run from.*Check --crs"):
        rc.read_sites(-island.records, **asked)


def test_where_takes_bounds(survey):
    sites = rc.read_sites(
        survey, response="seen", predictors="temp", where={"year": [">2001", "<=2003"]}
    )
    assert list(sites.rows - 1) == list(survey.index[survey["year"].isin([2002, 2003])])


def test_a_billion_background_points_are_refused(island, asked):
    with pytest.raises(rc.InputError, match="from 1 to 10,000,000"):
        rc.read_sites(island.records, **asked, background=10**9)


def test_folder_names_are_safe_and_distinct():
    names = [
        "Aus bus",
        "../x",
        "a/b",
        "a\\b",
        "CON",
        "Cus",
        "cus",
        "run.json",
        "é" * 300,
        "..",
        "C:",
    ]
    folders = file_names(names)
    assert folders[0] == "Aus bus"
    assert len({folder.casefold() for folder in folders}) == len(names)
    for folder in folders:
        assert not set(folder) & set("/\\:")
        assert folder.strip(". ") == folder not in ("CON", "run.json")
        assert len(folder.encode()) < 255


def test_each_species_runs_inside_the_folder_and_one_failure_stops_no_other(island, tmp_path):
    names = ["../x"] * 28 + ["=1+1"] * 29 + ["rare"] * 2 + [None]
    island.records.assign(name=names).to_csv(tmp_path / "all.csv", index=False)
    out = tmp_path / "my runs" / "out"
    arguments = [
        *("assess", tmp_path / "all.csv", "--layers", island.folder, "--categorical", "biome"),
        *("--species", "name", "--model", "glm:linear", "--design", "bands:3", "--out", out),
    ]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 1
    table = pd.read_csv(out / "species.csv").set_index("species")
    assert table["status"].to_dict() == {"../x": "done", "'=1+1": "done", "rare": "failed"}
    assert "only 2 distinct presences" in table["message"]["rare"]
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert (out / table["folder"]["../x"] / "scores.csv").exists()
    assert table["records"].sum() + len(pd.read_csv(out / "dropped.csv")) == 60


def test_several_responses_are_several_species(survey, tmp_path):
    survey["other"] = (1 - survey["seen"]).mask(survey.index < 3)
    species = rc.read_species(survey, response=["seen", "other"], predictors="temp")
    table = rc.each_species(rc.assess, species, out=tmp_path, models="glm", designs="bands:2")
    assert list(table["records"]) == [240, 237]
    assert table["score"][0] == rc.assess(species["seen"], "glm", "bands:2").table().iloc[0, 0]
    with pytest.raises(rc.InputError, match="no model 'gml'"):
        rc.each_species(rc.assess, species, out=tmp_path / "typo", models="gml")


@pytest.mark.parametrize("seed", range(3))
def test_each_species_of_a_batch_is_as_if_read_alone_and_no_row_is_lost(island, asked, seed):
    rng = np.random.default_rng(seed)
    table = island.records.sample(300, replace=True, random_state=seed).reset_index(drop=True)
    table = table.assign(species=rng.choice(["A a", "B b", "C c", None], 300))
    table["lon"] = table["lon"].mask(rng.random(300) < 0.1).mask(rng.random(300) < 0.1, 11)
    species = rc.read_species(table, species="species", **asked, background=50)
    rows = list(species.unclaimed()["row"])
    for name, sites in species.items():
        alone = rc.read_sites(table, **asked, background=50, where={"species": name})
        assert sites.checksum() == alone.checksum()
        rows += [*sites.rows[sites.rows > 0], *sites.dropped["row"]]
    assert sorted(rows) == list(range(1, 301))


@pytest.mark.parametrize(("area", "draws"), [(None, 1), ("mask", 1), ("100km", 12)])
def test_threads_share_one_background_unless_it_depends_on_the_species(
    island, asked, monkeypatch, area, draws
):
    calls, draw = [], background.draw_cells
    monkeypatch.setattr(background, "draw_cells", lambda *given: calls.append(1) or draw(*given))
    table = island.records.assign(species=[f"s{number}" for number in range(12)] * 5)
    asked["area"] = island.folder / "biome.tif" if area == "mask" else area
    species = rc.read_species(table, species="species", **asked)
    with ThreadPoolExecutor(6) as threads:
        together = list(threads.map(species.__getitem__, species))
    assert len(calls) == draws
    assert [one.checksum() for one in together] == [one.checksum() for one in species.values()]


def test_a_species_does_not_carry_the_whole_table(island, asked):
    def size(n_species):
        table = island.records.sample(5 * n_species, replace=True, random_state=0)
        names = pd.Categorical([f"s{number // 5}" for number in range(len(table))])
        table = table.assign(species=names, note="seen by the river")
        sites = rc.read_species(table, species="species", **asked, background=20)["s0"]
        assert pickle.loads(pickle.dumps(sites)).checksum() == sites.checksum()
        return len(pickle.dumps(sites))

    assert size(5_000) < 1.1 * size(2)
