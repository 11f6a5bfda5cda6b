import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import xarray as xr
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app
from rangecast.data.bands import StoredLayer
from rangecast.selection.names import MODELS

pytestmark = pytest.mark.usefixtures("small_windows")
SMALL = {
    "glmm": None,
    "rf": "rf:20",
    "brt": "brt:20",
    "best-subsets": "best-subsets,runs=20,soft=1",
}
LAND = np.indices((60, 80))[1] >= 10


@pytest.fixture
def sites(island):
    return rc.read_sites(island.records, layers=island.folder, categorical="biome", background=900)


@pytest.fixture
def model(sites):
    return rc.fit(sites, "glm:quadratic").model


@pytest.fixture
def changed(island, tmp_path, write_raster):
    """A function that writes the island's layers again, with some changed or left out."""

    def write(folder, **changes):
        for name, values in (island.layers | changes).items():
            if values is not None:
                values = np.where(LAND, values, np.nan).astype("float32")
                write_raster(tmp_path / folder / f"{name}.tif", values, step=0.5)
        return tmp_path / folder

    return write


def on_table(model, layers, **options):
    table = pd.DataFrame({name: np.where(LAND, v, np.nan).ravel() for name, v in layers.items()})
    return model.predict(table.astype("float32").astype(float), **options).reshape(LAND.shape)


@pytest.mark.parametrize(
    "spec", [*filter(None, (SMALL.get(name, name) for name in MODELS)), LogisticRegression(C=1e-4)]
)
def test_a_map_is_the_prediction_of_each_cell_with_any_number_of_jobs(island, sites, spec):
    model = rc.fit(sites, spec).model
    one, two = (rc.predict_map(model, island.folder, jobs=jobs) for jobs in (1, 2))
    np.testing.assert_allclose(one.read(), on_table(model, island.layers), atol=1e-6)
    assert one.files["", ""].read_bytes() == two.files["", ""].read_bytes()


def test_the_best_subset_maps_its_own_votes(island, sites, tmp_path):
    subsets = rc.best_subsets(sites, runs=30, soft=0.5, keep=6, out=tmp_path / "run")
    maps = rc.predict_map(tmp_path / "run", island.folder, bands="spread")
    np.testing.assert_allclose(6 * maps.read(), subsets.map(), atol=1e-5)
    half = subsets.map() == 3
    assert maps.read("spread")[half] == pytest.approx(np.std([0, 1] * 3, ddof=1))


def test_change_and_its_areas(island, model, changed, tmp_path):
    warmer = island.layers["temp"] + 4
    warmer[20:25] = np.nan
    future = changed("future", temp=warmer, rain=None, biome=None)
    maps = rc.predict_map(
        model, island.folder, scenarios={"../2080": future}, fixed="rain,biome", threshold="p10",
        out=tmp_path / "maps" / "m.tif",
    )  # fmt: skip
    now, then = on_table(model, island.layers), on_table(model, island.layers | {"temp": warmer})
    before, after = now >= model.thresholds["p10"], then >= model.thresholds["p10"]
    expected = np.where(np.isnan(then), np.nan, before + 2 * after)
    np.testing.assert_array_equal(maps.read("change", "../2080"), expected)
    earth, norths = pyproj.Geod(ellps="WGS84"), 50 - np.arange(60) / 2
    cells = [
        earth.polygon_area_perimeter([0, 0.5, 0.5, 0], [n - 0.5] * 2 + [n] * 2) for n in norths
    ]
    areas = pd.read_csv(tmp_path / "maps" / "m_areas.csv").set_index("scenario").loc["../2080"]
    for code, name in enumerate(("loss", "gain", "stable"), 1):
        total = (expected == code).sum(axis=1) @ np.array(cells)[:, 0] / 1e6
        assert 0 < areas[name] == pytest.approx(total, rel=1e-4)
    assert len(list((tmp_path / "maps").iterdir())) == 3
    assert "../2080 has data for" in maps.sheets()[0].footnotes[-1]


def test_a_layer_is_reused_only_if_it_is_named_fixed(island, model, changed):
    future = changed("future", temp=None)
    with pytest.raises(rc.InputError, match=r"needs the layers temp.*scenario hot.*--fixed"):
        rc.predict_map(model, island.folder, scenarios={"hot": future})
    with pytest.raises(rc.InputError, match="needs the layers temp"):
        rc.predict_map(model, future)


@pytest.mark.parametrize(
    ("scale", "offset"), [(10, 0), (0.1, 0), (1, 273.15), (1.8, 32), (100, 0), (1 / 25.4, 0)]
)
@pytest.mark.parametrize("located", [True, False])
def test_other_units_stop_the_run(island, sites, changed, tmp_path, scale, offset, located):
    table = sites.predictors.assign(seen=sites.response)
    known = sites if located else rc.read_sites(table, response="seen", predictors="temp,rain")
    model = rc.fit(known, "glm").model
    layers = changed("other", temp=island.layers["temp"] * scale + offset)
    if (scale, located) == (1.8, False):
        # Without places, Fahrenheit cannot be told from a warmer region. It is marked instead.
        assert (rc.predict_map(model, layers).read("outside_range")[LAND] > 0).mean() > 0.9
        return
    with pytest.raises(rc.InputError, match=r"temp runs from \S+ to \S+, but from \S+ to \S+ in"):
        rc.predict_map(model, layers, out=tmp_path / "maps" / "m.tif")
    assert not list((tmp_path / "maps").iterdir())
    assert np.isfinite(rc.predict_map(model, layers, trust_units=True).read()[LAND]).all()


def test_celsius_inside_the_range_of_its_tenths_is_caught_but_no_crop_is(shared):
    folder = shared / "data" / "north-america"
    asked = {"response": "presence", "predictors": "bio1,bio4,bio12,bio14"}
    sites = rc.read_sites(folder / "house_finch.csv", layers=folder / "layers", **asked)
    model, bands = rc.fit(sites, "glm").model, {}
    for name in sites.predictors:
        with rasterio.open(folder / "layers" / f"{name}.tif") as raster:
            bands[name] = (("lat", "lon"), raster.read(1, masked=True).astype(float).filled(np.nan))
    axes = {"lat": 75 - (np.arange(390) + 0.5) / 6, "lon": (np.arange(720) + 0.5) / 6 - 170}
    layers = xr.Dataset(bands, axes).sel(lat=slice(55, 25), lon=slice(-125, -65))
    with pytest.raises(rc.InputError, match="bio1 runs from"):
        rc.predict_map(model, layers.assign(bio1=layers["bio1"] / 10))
    for north in range(33, 52, 6):
        for west in range(-118, -84, 8):
            crop = layers.sel(lat=slice(north, north - 1), lon=slice(west, west + 1))
            assert np.isfinite(rc.predict_map(model, crop).read()).any()


def test_clamping_is_a_choice_and_novel_cells_are_marked(island, sites, changed):
    layers = island.layers | {
        "temp": island.layers["temp"] - 8,
        "biome": island.layers["biome"] + 1,
    }
    folder, low = changed("cold", **layers), sites.predictors["temp"].min()
    held = layers | {"temp": layers["temp"].clip(low)}
    held["rain"] = layers["rain"].clip(*sites.predictors["rain"].agg(["min", "max"]))
    for spec, by_default in (("glm:linear", False), ("maxent:l,rm=0.1", True)):
        model = rc.fit(sites, spec).model
        usual, free, clamped = (rc.predict_map(model, folder, clamp=c) for c in (None, False, True))
        np.testing.assert_allclose(clamped.read(), on_table(model, held), atol=1e-6)
        np.testing.assert_allclose(free.read(), on_table(model, layers, clamp=False), atol=1e-6)
        np.testing.assert_allclose(
            usual.read(), (clamped if by_default else free).read(), atol=1e-6
        )
        assert np.nanmax(np.abs(free.read() - clamped.read())) > 1e-3
    novel = (layers["temp"] < low) * 1 + (layers["biome"] == 4) + (held["rain"] != layers["rain"])
    assert list(clamped.read("outside_range")[LAND]) == list(novel[LAND])


def test_spread_and_applicability_follow_the_design(island, sites, model):
    with pytest.raises(rc.InputError, match="has neither"):
        rc.predict_map(model, island.folder, bands="spread")
    near, far = (rc.fit(sites, "glm:quadratic", d).model for d in ("random:3", "bands:3"))
    assert far.applicability["threshold"] > 2 * near.applicability["threshold"]
    maps = rc.predict_map(far, island.folder, bands="spread,aoa,mess,mop")
    each = [
        on_table(rc.fit(sites.take(rows), "glm:quadratic").model, island.layers)
        for rows in far.folds
    ]
    np.testing.assert_allclose(maps.read("spread"), np.std(each, axis=0, ddof=1), atol=1e-5)
    assert f"expect auc {far.validation['inside']:.3f} there" in maps.sheets()[0].footnotes[-1]
    assert ((maps.read("mess") < 0) == (maps.read("outside_range") > 0)).all()
    assert len(maps.figure().axes) == 8


def test_xarray_comes_back_on_its_own_coordinates(island, model):
    axes = {"lat": 49.75 - np.arange(60) / 2, "lon": 10.25 + np.arange(80) / 2}
    bands = {n: (("lat", "lon"), np.where(LAND, v, np.nan)) for n, v in island.layers.items()}
    layers = xr.Dataset(bands, axes).sortby("lat")
    maps = rc.predict_map(model, layers).to_xarray()
    assert maps["lat"].variable.equals(layers["lat"].variable)
    np.testing.assert_allclose(maps["prediction"][::-1], on_table(model, island.layers), atol=1e-6)


def test_many_models_share_one_reading_and_sum_to_richness(island, changed, tmp_path, monkeypatch):
    for name, predictors in (("a", "temp,rain"), ("richness_b", "rain"), ("c", "temp")):
        sites = rc.read_sites(island.records, layers=island.folder, predictors=predictors)
        rc.fit(sites, "glm").model.save(tmp_path / "models" / f"{name}.rangecast")
    layers = changed(
        "gaps", temp=np.where(np.indices(LAND.shape)[0] < 20, np.nan, island.layers["temp"])
    )
    alone = {
        p.stem: rc.predict_map(p, layers, bands="presence") for p in (tmp_path / "models").iterdir()
    }
    reads, read = [], StoredLayer.read
    monkeypatch.setattr(
        StoredLayer, "read", lambda one, w: reads.append((one.name, w)) or read(one, w)
    )
    monkeypatch.setattr("rangecast.workflows.map_models._BYTES_HELD", 0)
    maps = rc.predict_map(tmp_path / "models", layers, richness=True, out=tmp_path / "maps")
    windows = [(name, window) for name, window in reads if window.height <= 16]
    assert len(set(windows)) == len(windows) == 2 * 4 * 3
    for name, own in alone.items():
        np.testing.assert_array_equal(maps.read(species=name), own.read())
    np.testing.assert_array_equal(maps.read(), sum(own.read("presence") for own in alone.values()))
    only = rc.predict_map(tmp_path / "models", layers, richness=True, out=tmp_path / "sum.tif")
    np.testing.assert_array_equal(only.read("summed_prediction"), maps.read("summed_prediction"))
    north = np.where(np.indices(LAND.shape)[0] < 20, island.layers["rain"], np.nan)
    apart = changed(
        "apart", temp=np.where(np.isnan(north), island.layers["temp"], np.nan), rain=north
    )
    with pytest.raises(rc.InputError, match="no cell where all of temp, rain"):
        rc.predict_map(tmp_path / "models", apart, richness=True)


def test_an_interrupted_map_resumes_but_never_from_other_inputs(
    island, model, changed, tmp_path, monkeypatch
):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    def cut_off():
        with pytest.raises(KeyboardInterrupt):
            rc.predict_map(model, island.folder, progress=interrupt, **options)

    options, calls = {"out": tmp_path / "maps" / "m.tif", "jobs": 1, "overwrite": True}, []
    expected = type(model).expected
    monkeypatch.setattr(type(model), "expected", lambda m, X: calls.append(1) or expected(m, X))
    cut_off()
    assert not options["out"].exists()
    maps = rc.predict_map(model, island.folder, **options)
    assert rc.predict_map(model, island.folder, **options).reused == 1
    assert len(calls) == 12
    np.testing.assert_allclose(maps.read(), on_table(model, island.layers), atol=1e-6)

    layers = island.layers | {"temp": island.layers["temp"] + 1}
    with pytest.raises(rc.InputError, match="--overwrite"):
        rc.predict_map(model, changed("warm", **layers), out=options["out"])
    options["out"].unlink()
    cut_off()
    maps = rc.predict_map(model, changed("layers", **layers), **options)
    np.testing.assert_allclose(maps.read(), on_table(model, layers), atol=1e-6)
    assert list(options["out"].parent.iterdir()) == [options["out"]]


def test_a_window_that_a_crash_cut_off_is_drawn_again(island, model, tmp_path):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rc.predict_map(model, island.folder, out=tmp_path / "m.tif", jobs=1, progress=interrupt)
    for size, path in zip((0, 100), tmp_path.glob(".partial-*/*.arrow"), strict=False):
        path.write_bytes(path.read_bytes()[:size])
    maps = rc.predict_map(model, island.folder, out=tmp_path / "m.tif")
    np.testing.assert_allclose(maps.read(), on_table(model, island.layers), atol=1e-6)


def test_inputs_that_change_during_the_run_give_no_map(
    island, sites, changed, tmp_path, monkeypatch
):
    def refused(change):
        with pytest.raises(rc.InputError, match="changed while"):
            rc.predict_map(
                tmp_path / "models", island.folder, out=tmp_path / "maps", jobs=1,
                progress=lambda done, _: done == 5 and change(),
            )  # fmt: skip
        assert not list((tmp_path / "maps").iterdir())

    monkeypatch.setattr("rangecast.workflows.map_models._BYTES_HELD", 0)
    first, second = (rc.fit(sites, spec).model for spec in ("glm:linear", "bioclim"))
    for name in "ab":
        first.save(tmp_path / "models" / f"{name}.rangecast")
    refused(lambda: second.save(tmp_path / "models" / "b.rangecast"))
    refused(lambda: changed("layers", temp=island.layers["temp"] + 1))


def test_nothing_of_an_older_map_is_left_beside_a_new_one(island, model, tmp_path):
    out = tmp_path / "maps" / "m.tif"
    rc.predict_map(model, island.folder, threshold="p10", out=out)
    out.with_name("m.tif.aux.xml").write_text("<PAMDataset/>")
    rc.predict_map(model, island.folder, out=out, overwrite=True)
    assert list(out.parent.iterdir()) == [out]


def test_the_users_own_files_are_not_replaced(island, model, tmp_path):
    (mine := tmp_path / "m_areas.csv").write_text("park,km2\n")
    with pytest.raises(rc.InputError, match=r"m_areas\.csv exists"):
        rc.predict_map(model, island.folder, threshold="p10", out=tmp_path / "m.tif")
    rc.predict_map(model, island.folder, out=tmp_path / "m.tif", overwrite=True)
    assert mine.read_text() == "park,km2\n"
    with pytest.raises(rc.InputError, match="one of the layers"):
        rc.predict_map(model, island.folder, out=island.folder / "temp.tif", overwrite=True)
    with pytest.raises(rc.InputError, match="is a file"):
        rc.predict_map({"a": model, "b": model}, island.folder, out=mine)


def test_trusting_units_keeps_the_checked_maps_but_not_the_reverse(
    island, model, changed, tmp_path
):
    scenarios = {"k": changed("kelvin", temp=island.layers["temp"] + 273)}
    options = {"scenarios": scenarios, "out": tmp_path / "m.tif"}
    with pytest.raises(rc.InputError, match="layers of k may be in other units"):
        rc.predict_map(model, island.folder, **options)
    assert rc.predict_map(model, island.folder, trust_units=True, **options).reused == 1
    with pytest.raises(rc.InputError, match="other units"):
        rc.predict_map(model, island.folder, overwrite=True, **options)


def test_the_first_windows_alone_cannot_refuse_a_layer(island, changed, monkeypatch):
    monkeypatch.setattr("rangecast.mapping.projection._FIRST_LOOK", 2)
    table = pd.DataFrame({"temp": np.linspace(100, 120, 40), "seen": np.arange(40) % 2})
    model = rc.fit(rc.read_sites(table, response="seen", predictors="temp"), "glm").model
    # Wherever the only warm window is, the layer as a whole meets the training range.
    for row, column in ((0, 12), (20, 40), (50, 70)):
        temp, said, drawn = island.layers["temp"].copy(), {}, []
        temp[row, column] = 110
        rc.predict_map(model, changed(f"at{row}", temp=temp), announce=said.update)
        assert "could not be compared at the training sites" in said["Units"]
    with pytest.raises(rc.InputError, match="do not meet"):
        rc.predict_map(model, island.folder, progress=lambda done, _: drawn.append(done))
    assert max(drawn) < 3


def test_counts_of_many_species_need_no_threshold(island, sites):
    table = sites.predictors.assign(n=sites.predictors["temp"].abs().round())
    counts = rc.read_sites(table, response="n", predictors="temp", family="poisson")
    models = dict.fromkeys("ab", rc.fit(counts, "glm").model)
    maps = rc.predict_map(models, island.folder, scenarios={"same": island.folder})
    np.testing.assert_allclose(
        maps.read("", "same", "b"), on_table(models["b"], island.layers), rtol=1e-6
    )
    with pytest.raises(rc.InputError, match=r"^a: Spread"):
        rc.predict_map(models, island.folder, bands="spread")


def test_test_records_do_not_cost_a_model_its_folds(island, sites):
    alone = rc.fit(sites, "glm", "random:3").model
    tested = rc.fit(sites, "glm", "random:3", test=island.records[:20] + 0.5).model
    assert tested.validation["design"] == "test"
    one, other = (rc.predict_map(m, island.folder, bands="aoa,spread") for m in (alone, tested))
    np.testing.assert_array_equal(one.read("applicable"), other.read("applicable"))
    assert one.sheets()[0].footnotes == other.sheets()[0].footnotes


def test_no_landmark_is_at_a_presence(island):
    records = island.records.assign(species=["a", "b"] * 30)
    species = rc.read_species(
        records,
        species="species",
        layers=island.folder,
        background="target-group",
        categorical="biome",
    )
    places = rc.fit(species["a"], "bioclim").model.places
    assert set(map(tuple, places)) == set(map(tuple, island.records[1::2].to_numpy()))


@pytest.mark.parametrize(
    ("more", "status", "text"),
    [
        ([], 0, "Clamping     none"),
        (["--threshold", "p10", "--clamp"], 0, "(p10)"),
        (["--threshold", "p11"], 2, "one of max-tss"),
        (["--band", "mes"], 2, "Did you mean 'mess'"),
        (["--richness"], 2, "sum over species"),
        (["--fixed", "rain"], 2, "--scenario"),
        (["--area", "50km"], 2, "Give polygons"),
    ],
)
def test_the_command(island, model, tmp_path, more, status, text):
    arguments = ["predict", model.save(tmp_path / "model.rangecast"), "--layers"]
    arguments += [*island.folder.iterdir(), "--out", tmp_path / "my maps" / "é.tif", *more]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (done.exit_code, (tmp_path / "my maps" / "é.tif").exists()) == (status, not status)
    assert text in done.output
