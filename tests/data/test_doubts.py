"""Input that would give wrong sites without a word."""

import numpy as np
import pandas as pd
import pyproj
import pytest

from rangecast import InputError, read_sites

ASKED = {"response": "seen", "predictors": "temp"}


def projected(table, crs="EPSG:32632"):
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(table.lon, table.lat)
    return table.drop(columns=["lon", "lat"]).assign(x=x, y=y)


@pytest.mark.parametrize(
    "name",
    ["Presence/Absence", "pres.abs", "P/A", "Abundance (ind/m2)", "no. of individuals", "seen",
     "organismQuantity", "pr_ab", "Presence (0/1)"],
)  # fmt: skip
def test_zeros_under_any_usual_heading_are_no_presences(survey, name):
    table = survey.rename(columns={"seen": name})
    with pytest.raises(InputError, match="every row counts as a presence"):
        read_sites(table, for_folds=True)


def test_a_status_is_an_absence_only_in_so_many_words(survey):
    table = survey.drop(columns="seen")
    assert len(read_sites(table.assign(status="N"), for_folds=True)) == len(table)
    with pytest.raises(InputError, match="'Not detected'"):
        read_sites(table.assign(status=["ok", "Not detected"] * 120), for_folds=True)


def test_an_unused_column_of_yes_and_no_is_pointed_out(survey):
    table = survey.sort_values("seen").rename(columns={"seen": "Angaus"})
    assert "Angaus" in read_sites(table, for_folds=True).summary()["Check"]
    assert "Check" not in read_sites(table, for_folds=True, where={"Angaus": 1}).summary()


def test_a_predictor_that_gives_the_response_away_is_pointed_out(survey):
    table = survey.assign(density=survey["seen"] * survey["rain"])
    assert "Check" not in read_sites(table, **ASKED).summary()
    assert "density" in read_sites(table, response="seen", predictors="density").summary()["Check"]


def test_a_column_of_codes_is_pointed_out_until_it_is_declared(survey):
    asked = {"response": "seen", "predictors": "temp,basin"}
    assert "basin" in read_sites(survey, **asked).summary()["Check"]
    for kind in ("categorical", "continuous"):
        assert "Check" not in read_sites(survey, **asked, **{kind: "basin"}).summary()


@pytest.mark.parametrize("fill", ["-9999", "-32768", "-999", "-3.4028235e+38", "9.96921e36"])
@pytest.mark.parametrize("categorical", [None, "code"])
def test_a_rasters_fill_in_a_column_is_a_gap(survey, fill, categorical):
    table = survey.assign(code=[fill, "1", "2", "3"] * 60)
    sites = read_sites(table, response="seen", predictors="code", categorical=categorical)
    assert list(sites.dropped["row"]) == list(range(1, 241, 4))
    assert sorted(map(float, sites.predictors["code"].unique())) == [1, 2, 3]


def test_a_depth_of_999_among_depths_is_real(survey):
    table = survey.assign(depth=-999 + 4 * np.arange(-120, 120))
    assert len(read_sites(table, response="seen", predictors="depth")) == len(table)


def test_a_fill_is_no_coordinate_and_no_amount(survey):
    table = projected(survey)
    table.loc[:49, ["x", "y"]] = -9999
    sites = read_sites(table, **ASKED)
    assert list(sites.dropped["reason"]) == ["missing coordinates"] * 50
    survey.loc[3, "rain"] = -999
    with pytest.raises(InputError, match="stands for no data"):
        read_sites(survey, response="rain", family="gaussian", predictors="temp")


@pytest.mark.parametrize(
    "pair",
    [("Longitude (°E)", "Latitude (°N)"), ("LONG_DD", "LAT_DD"), ("location-long", "location-lat"),
     ("decimal.longitude", "decimal.latitude"), ("Long.", "Lat."), ("Longitud", "Latitud"),
     ("coords.x1", "coords.x2"), ("Longitude (decimal degrees)", "Latitude (decimal degrees)")],
)  # fmt: skip
def test_coordinates_under_their_many_headings(survey, pair):
    sites = read_sites(survey.rename(columns={"lon": pair[0], "lat": pair[1]}), **ASKED)
    assert sites.checksum() == read_sites(survey, **ASKED).checksum()


@pytest.mark.parametrize("pair", [("Longitude (°W)", "Latitude (°N)"), ("lon_deg", "lat_deg")])
def test_degrees_west_or_without_their_minutes_are_not_taken_unasked(survey, pair):
    table = survey.rename(columns={"lon": pair[0], "lat": pair[1]})
    assert read_sites(table, **ASKED).coordinates is None


def test_coordinates_that_cannot_be_in_the_stated_system_are_caught(survey):
    metres = projected(survey)
    assert "Check" not in read_sites(metres, **ASKED, crs="EPSG:32632").summary()
    for table, message in (
        (survey, "look like degrees"),
        (metres.assign(x=metres.x / 1000, y=metres.y / 1000), "look like kilometres"),
        (metres.assign(x=metres.y, y=metres.x), "--x y --y x"),
    ):
        with pytest.raises(InputError, match=message):
            read_sites(table, **ASKED, crs="EPSG:32632")
    assert "far outside" in read_sites(metres, **ASKED, crs="EPSG:27700").summary()["Check"]


def test_a_swap_that_leaves_most_records_on_land_is_pointed_out(tmp_path, write_raster):
    values = np.random.default_rng(0).random((40, 40))
    values[:10, :10] = np.nan  # The sea: 10-20°E, 40-50°N.
    write_raster(tmp_path / "temp.tif", values)
    true = pd.DataFrame({"x": np.linspace(25, 49, 50), "y": np.linspace(11, 19, 50)})
    assert "Check" not in read_sites(true, layers=tmp_path).summary()
    swapped = read_sites(true, layers=tmp_path, x="y", y="x")
    assert "0 would with x and y exchanged" in swapped.summary()["Check"]


def test_columns_named_like_layers_give_way_to_other_coordinates(island, write_raster):
    for name in ("Lon", "Lat"):
        write_raster(island.folder / f"{name}.tif", island.layers["temp"], step=0.5)
    table = island.records.set_axis(["X", "Y"], axis=1).assign(Lon=0.1, Lat=-0.3)
    sites = read_sites(table, layers=island.folder, categorical="biome", background=10)
    assert sites.summary()["Coordinates"].startswith("x = X, y = Y")


@pytest.mark.parametrize("name", ["name", "Species-name", "acceptedScientificName"])
def test_species_under_other_headings_are_not_pooled(survey, name):
    with pytest.raises(InputError, match="holds 2 species"):
        read_sites(survey.assign(**{name: ["Parus major", "Sitta europaea"] * 120}), **ASKED)


def test_names_of_places_are_no_species(survey):
    assert len(read_sites(survey.assign(name=["Mill Creek", "Pond 2"] * 120), **ASKED)) == 240


def test_only_folds_go_without_predictors_and_background(survey):
    presences = survey[["lon", "lat"]].copy()
    presences.loc[0, "lon"] = None
    sites = read_sites(presences, for_folds=True)
    assert sites.predictors.shape == (239, 0)
    assert sites.take(np.arange(5)).predictors.shape == (5, 0)
    assert (sites.summary()["Sites"], sites.background) == ("239 presences", False)
    assert sites.checksum() != read_sites(presences.tail(9), for_folds=True).checksum()
    assert read_sites(survey, response="seen", for_folds=True).response.sum() == survey.seen.sum()
    assert len(read_sites(presences, background=survey[["lon", "lat"]], for_folds=True)) == 479
    with pytest.raises(InputError, match="--layers"):
        read_sites(presences)
    with pytest.raises(InputError, match="No predictors"):
        read_sites(survey, response="seen")


@pytest.mark.parametrize("no", ["nein", "ND", "-1", None, "Not found"])
def test_other_ways_to_write_an_absence_are_no_presences(survey, no):
    table = survey.assign(seen=["1", no] * 120)
    with pytest.raises(InputError, match="data row 2"):
        read_sites(table, for_folds=True)
    assert len(read_sites(table, for_folds=True, where={"seen": 1})) == 120


def test_species_by_code_by_epithet_or_in_the_index_are_not_pooled(survey):
    points = survey[["lon", "lat"]]
    for table in (
        points.assign(species=[5190, 6882] * 120),
        points.assign(genus="Parus", specificEpithet=["major", "minor"] * 120),
        points.assign(species=["Aus bus", "Cus dus"] * 120).set_index("species"),
    ):
        with pytest.raises(InputError, match="holds 2 species"):
            read_sites(table, for_folds=True)


def test_the_absences_of_another_species_are_not_pooled(survey):
    def labelled(absent):
        return survey.assign(species=np.where(survey["seen"], "Aus bus", absent))

    for word in ("background", "No fish", "pseudo-absence"):
        assert len(read_sites(labelled(word), **ASKED)) == 240
    with pytest.raises(InputError, match="holds 2 species"):
        read_sites(labelled("Nothofagus alba"), **ASKED)


def test_a_span_of_dates_counts_by_its_start(survey):
    table = survey[["lon", "lat"]].iloc[[0, 0, 0]]
    table = table.assign(eventDate=["2001-03-01/2002-02-01", "2001-05-05T10:00", "2002/2003"])
    assert list(read_sites(table, for_folds=True, time="eventDate").rows) == [1, 3]


def test_odd_choices_get_sites_or_a_message(survey):
    numbered = pd.DataFrame(survey[["lon", "lat"]].to_numpy())
    assert (read_sites(numbered, x=0, y=1, for_folds=True).coordinates == numbered.to_numpy()).all()
    with pytest.raises(InputError, match="both 'lon'"):
        read_sites(survey, **ASKED, x="lon", y="lon")
    with pytest.raises(InputError, match="240 temp is not >100"):
        read_sites(survey, **ASKED, where={"temp": ">100"})


def test_records_that_coarse_layers_reduce_to_a_few_are_pointed_out(tmp_path, write_raster):
    write_raster(tmp_path / "temp.tif", np.random.default_rng(0).random((40, 40)))
    records = pd.DataFrame({"lon": np.linspace(20.1, 22.9, 50), "lat": 30.5})
    check = read_sites(records, layers=tmp_path).summary()["Check"]
    assert "With 3 presences" in check
    assert "47 more records share their cells" in check
