import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.outliers_influence import variance_inflation_factor

from rangecast import InputError, read_sites
from rangecast.data.cleaning import variance_inflation

SURVEY = {"response": "seen", "predictors": "temp"}


def geodesic(first, second):
    pairs = np.broadcast_arrays(*first.T[:, :, None], *second.T[:, None, :])
    return pyproj.Geod(ellps="WGS84").inv(*pairs)[2]


@given(st.integers(0, 10**6), st.sampled_from([(0, 10), (179, 70), (-60, -88)]))
def test_thinning_is_geodesic_leaves_no_room_and_ignores_row_order(seed, corner):
    rng = np.random.default_rng(seed)
    places = corner + rng.integers(1, 40, (80, 2)) / 20
    table = pd.DataFrame(places, columns=["lon", "lat"]).assign(temp=1.0, seen=rng.random(80))
    sites = read_sites(table, **SURVEY, family="gaussian", thin="25km")
    kept, dropped = sites.coordinates, places[sites.dropped["row"] - 1]
    assert geodesic(kept, kept)[np.triu_indices(len(kept), 1)].min() > 24_999.9
    assert geodesic(dropped, kept).min(axis=1).max() < 25_000.1
    shuffled = read_sites(table.iloc[::-1], **SURVEY, family="gaussian", thin="25km")
    assert set(map(tuple, shuffled.coordinates)) == set(map(tuple, kept))


def test_a_distance_respects_the_units_of_the_coordinates():
    table = pd.DataFrame(
        {"x": 2e6 + 1000 * np.arange(8), "y": 7e5, "temp": 1.0, "seen": [1] * 4 + [0] * 4}
    )
    assert len(read_sites(table, **SURVEY, crs="EPSG:2264", thin="1km")) == 2  # The units are feet.
    assert len(read_sites(table, **SURVEY, thin=1500)) == 4
    with pytest.raises(InputError, match="units are not known"):
        read_sites(table, **SURVEY, thin="1km")
    with pytest.raises(InputError, match="a size and a unit"):
        read_sites(table, **SURVEY, crs="EPSG:2264", thin=1500)


def test_surveys_of_other_years_are_not_duplicates():
    table = pd.DataFrame({"lon": 5.0, "lat": 45.0, "temp": 9.0, "Year": [2001, 2002, 2002, 2003]})
    table["seen"] = [1, 1, 1, 0]
    assert len(read_sites(table, **SURVEY)) == 4
    assert list(read_sites(table, **SURVEY, duplicates="drop").dropped["row"]) == [3]
    assert list(read_sites(table, **SURVEY, thin="5km").dropped["row"]) == [3]


def test_presences_of_other_years_are_kept_on_request(island):
    records = pd.concat([island.records.assign(date=f"{year}-05-01") for year in (2001, 2002)])
    asked = {"layers": island.folder, "categorical": "biome", "background": 50}
    assert read_sites(records, **asked).response.sum() == 60
    assert read_sites(records, **asked, time="date").response.sum() == 120
    assert read_sites(records, **asked, duplicates="keep").response.sum() == 120


@pytest.mark.parametrize("limit", ["1km", 1000, "1000"])
def test_uncertain_coordinates_are_dropped_and_unknown_ones_kept(survey, limit):
    survey["error"] = [1001, 1000, None] + [10] * 237
    sites = read_sites(survey, **SURVEY, uncertainty="error", max_uncertainty=limit)
    assert sites.dropped[["row", "reason"]].to_numpy().tolist() == [
        [1, "uncertain by more than 1,000 m"]
    ]
    with pytest.raises(InputError, match="--uncertainty COL"):
        read_sites(survey, **SURVEY, max_uncertainty=limit)


@pytest.fixture
def collinear():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 500))
    columns = {"a": a, "b": b, "c": c, "twin": -a + 0.1 * noise, "sum": b + c + 0.1 * noise[::-1]}
    return pd.DataFrame(columns).assign(seen=np.arange(500) % 2)


def test_vif_agrees_with_statsmodels(collinear):
    X = collinear.drop(columns="seen")
    expected = [variance_inflation_factor(X.assign(one=1).to_numpy(), j) for j in range(5)]
    assert list(variance_inflation(X.corr())) == pytest.approx(expected)


def test_the_screen_leaves_out_only_what_it_must_and_says_so(collinear):
    asked = {"response": "seen", "predictors": "a,b,c,twin,sum"}
    assert "for a and twin" in read_sites(collinear, **asked).summary()["Collinearity"]
    by_pairs = read_sites(collinear, **asked, max_correlation=0.8)
    assert len(by_pairs.predictors.columns) == 4
    assert {"b", "c", "sum"} < set(by_pairs.predictors)
    by_vif = read_sites(collinear, **asked, max_vif=10)
    assert len(by_vif.predictors.columns) == 3
    assert "sum (VIF" in by_vif.summary()["Collinearity"]
