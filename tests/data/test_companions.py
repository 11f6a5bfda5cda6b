"""Test records and background tables beside the records."""

import numpy as np
import pyproj
import pytest

import rangecast as rc
from rangecast.data.reading import read_test_sites


@pytest.fixture
def points(survey):
    return survey[["lon", "lat", "temp"]]


@pytest.fixture
def mixed(points):
    return points.assign(species=["Aus bus", "Cus dus", "Cus dus"] * 80)


def test_other_species_never_enter_a_test(points, mixed):
    asked = {"predictors": "temp", "background": points}
    sites = rc.read_sites(mixed[mixed["species"] == "Aus bus"], **asked)
    for test in (mixed, mixed.rename(columns={"species": "scientific_name"})):
        assert list(read_test_sites(test, sites).rows) == list(range(1, 241, 3))
    with pytest.raises(rc.InputError, match="holds 2 species"):
        read_test_sites(mixed, rc.read_sites(points, **asked))


def test_a_test_with_a_column_for_each_species_keeps_its_absences(survey, points, mixed):
    sites = rc.read_species(mixed, species="species", predictors="temp", background=points)
    wide = points.assign(Aus_bus=survey["seen"], Cus_dus=1 - survey["seen"])
    assert list(read_test_sites(wide, sites["Cus dus"]).response) == list(1 - survey["seen"])
    with pytest.raises(rc.InputError, match="cannot be told apart"):
        read_test_sites(points, sites["Cus dus"])


def test_degrees_and_metres_are_never_mixed(points):
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(
        points["lon"], points["lat"]
    )
    metres = points[["temp"]].assign(x=x, y=y)
    for records, background in ((metres, points), (points, metres)):
        with pytest.raises(rc.InputError, match="in one system"):
            rc.read_sites(records, predictors="temp", background=background)
    sites = rc.read_sites(metres, predictors="temp", background=points, crs="EPSG:32632")
    np.testing.assert_allclose(sites.coordinates[240:], np.column_stack([x, y]))
