import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rangecast import InputError, read_sites

ASKED = {"response": "seen", "predictors": ["temp", "rain", "soil"], "group": "basin"}


def to_text(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


FORMS = {
    "clean": lambda t: to_text(t).encode(),
    "tabs": lambda t: to_text(t, sep="\t").encode(),
    "pipes": lambda t: to_text(t, sep="|").encode(),
    "spaces": lambda t: to_text(t, sep=" ").encode(),
    "decimal commas": lambda t: to_text(t, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda t: to_text(t, decimal=",").encode(),
    "all quoted": lambda t: to_text(t, quoting=csv.QUOTE_ALL).encode(),
    "byte-order mark": lambda t: to_text(t).encode("utf-8-sig"),
    "utf-16": lambda t: to_text(t, sep="\t").encode("utf-16"),
    "windows": lambda t: to_text(t).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda t: to_text(t).replace("\n", "\r").encode(),
    "title": lambda t: ("Survey of 2004, final\n\n" + to_text(t)).encode(),
    "padded title": lambda t: ("Survey,,,,,,,\n,,,,,,,\n" + to_text(t)).encode(),
    "empty rows": lambda t: (to_text(t).replace("\n", "\n\n  \n", 3) + ",,,,,,,\n").encode(),
    "header case": lambda t: to_text(t.rename(columns=lambda c: f" {c.upper()} ")).encode(),
    "spaced cells": lambda t: to_text(t).replace(",", ", ").encode(),
    "row names": lambda t: t.to_csv().encode(),
    "yes and no": lambda t: to_text(t.assign(seen=t["seen"].map({1: "Yes", 0: "no"}))).encode(),
    "true and false": lambda t: to_text(t.assign(seen=t["seen"] == 1)).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_users_save_it_gives_the_sites_of_the_table(survey, tmp_path, form):
    survey["soil"] = survey["soil"].replace({"loam": "löß", "sand": "dueña"})
    (tmp_path / "sites.csv").write_bytes(FORMS[form](survey))
    sites = read_sites(tmp_path / "sites.csv", **ASKED)
    assert sites.predictors.astype({"soil": str}).equals(survey[ASKED["predictors"]])
    assert list(sites.response) == list(survey["seen"])
    assert list(sites.groups.iloc[:, 0]) == list(survey["basin"])
    assert (sites.coordinates == survey[["lon", "lat"]].to_numpy()).all()
    assert list(sites.rows) == list(range(1, len(survey) + 1))
    assert sites.geographic


def test_gzip(survey, tmp_path):
    (tmp_path / "sites.csv.gz").write_bytes(gzip.compress(FORMS["clean"](survey)))
    packed = read_sites(tmp_path / "sites.csv.gz", **ASKED)
    assert packed.checksum() == read_sites(survey, **ASKED).checksum()


@given(st.integers(0, 10**6), st.sampled_from(["", "NA", "n/a", "NaN", "#N/A", "NULL"]))
def test_every_row_is_used_or_dropped(tmp_path_factory, seed, gap):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(1, 50, (30, 3)), columns=["lon", "lat", "temp"])
    table = table.assign(seen=np.arange(30) % 2, id=range(30))
    holes = rng.random(table.shape) < 0.1
    holes[:2], holes[:, -1] = False, False
    path = tmp_path_factory.mktemp("gaps") / "sites.csv"
    table.mask(holes).to_csv(path, index=False, na_rep=gap)
    sites = read_sites(path, response="seen", predictors="temp")
    assert list(sites.dropped["row"]) == list(np.flatnonzero(holes.any(axis=1)) + 1)
    assert sorted([*sites.rows, *sites.dropped["row"]]) == list(range(1, 31))
    assert list(sites.predictors["temp"]) == list(table["temp"][sites.rows - 1])


def test_each_dropped_row_has_its_reason(survey):
    survey = survey.assign(effort=1.0, year=[1999] + [2001] * 239)
    survey.loc[1, "temp"], survey.loc[2, "rain"], survey.loc[3, "lat"] = np.inf, -9999, 95
    survey.loc[4, ["lon", "lat"]], survey.loc[5, "effort"], survey.loc[6, "basin"] = 0, 0, None
    sites = read_sites(survey, **ASKED, weights="effort", where={"year": 2001})
    assert list(sites.dropped["reason"]) == [
        *("year is not 2001", "missing temp", "missing rain", "impossible coordinates"),
        *("coordinates are (0, 0)", "zero weight", "missing basin"),
    ]
    assert sites.summary()["Rows"].startswith("240 read, 233 used, 7 dropped")


def test_the_callers_table_is_left_alone(survey):
    survey.loc[0, "temp"] = -9999
    before = survey.copy()
    read_sites(survey, **ASKED)
    assert survey.equals(before)


def test_coordinates_are_told_from_a_response_and_predictors_of_like_names(survey):
    table = survey.rename(columns={"seen": "y"}).assign(
        X=survey["lon"] * 1e5, Y=survey["lat"] * 1e5
    )
    sites = read_sites(table, response="y", predictors="lat,lon")
    assert (sites.coordinates == table[["X", "Y"]].to_numpy()).all()
    assert sites.crs is None
    with pytest.raises(InputError, match=r"lon and lat, X and Y\. Choose with --x and --y"):
        read_sites(table, response="y", predictors="temp")


@pytest.mark.parametrize(
    ("changes", "asked", "message"),
    [
        ({}, {"predictors": "tmp"}, "no column 'tmp' for a predictor. Did you mean 'temp'"),
        ({}, {"predictors": None}, "never taken unasked"),
        ({}, {"predictors": "temp,seen"}, "'seen' is the response"),
        ({}, {"response": "year"}, "give --family poisson"),
        ({}, {"response": "lat", "family": "poisson"}, "which is not a count"),
        ({}, {"where": {"soil": "peat"}}, "Its values are: clay, loam, sand"),
        ({}, {"crs": "EPSG:0"}, "not known"),
        ({}, {"x": "lon"}, "both --x and --y"),
        ({"seen": 1}, {}, "only one class"),
        ({"temp": np.nan}, {}, "No row can be used.*240 missing temp"),
        ({"temp": ["1.5", "about 3"] * 120}, {}, "'about 3' in data row 2"),
        ({"rain": ["1,234", "987"] * 120}, {}, "decimal or have a thousands separator"),
        ({"rain": ["1,234.5", "987.1"] * 120}, {}, "'1,234.5' in data row 1"),
        ({"rain": ["1.234", "987"] * 120, "temp": "1,5"}, {}, "thousands separator"),
        ({"soil": ["clay", "Clay"] * 120}, {}, "while other rows have 'Clay'"),
        ({"lat": 120.0}, {}, "look swapped"),
        ({"lat": 5e6}, {}, "name their system with --crs"),
    ],
)
def test_bad_input_gets_a_message(survey, changes, asked, message):
    with pytest.raises(InputError, match=message):
        read_sites(survey.assign(**changes), **ASKED | asked)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"seen,temp\n", "no data rows"),
        (
            b"seen,temp\n1,2.5\n0,3,5\n1,2.0\n0,1.5\n",
            "data row 2 has 3 cells where the header has 2",
        ),
        (b"seen,temp,temp\n1,2,3\n", "fits 2 names"),
    ],
)
def test_a_broken_file_gets_a_message(tmp_path, content, message):
    (tmp_path / "sites.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_sites(tmp_path / "sites.csv", response="seen", predictors="temp")


def test_trout_watersheds_keep_their_leading_zeros(shared):
    path = shared / "data" / "brook-trout" / "sites.csv.gz"
    sites = read_sites(path, response="pres", predictors="prcp,surfcoarse", group="huc4/huc10")
    assert (len(sites), len(sites.dropped)) == (11_860 - 227, 227)
    assert sites.groups["huc10"].str.startswith("0").all()
