import numpy as np
import pandas as pd
import pyproj
import pytest

from rangecast import InputError, read_sites
from rangecast.data.target import own_target, read_target


@pytest.fixture
def sites(survey):
    return read_sites(survey, response="seen", predictors=["temp", "rain", "soil"])


def test_a_table_gives_places_and_predictors_by_name(sites, survey, tmp_path):
    survey.loc[0, "rain"] = np.nan
    survey[["rain", "lat", "soil", "lon"]].to_csv(tmp_path / "grid.csv", index=False)
    target = read_target(tmp_path / "grid.csv", sites, 0)
    np.testing.assert_array_equal(target.coordinates, sites.coordinates[1:])
    pd.testing.assert_frame_equal(
        target.predictors, sites.take(np.arange(1, 240)).predictors[["rain", "soil"]]
    )
    assert "it lacks temp" in target.understood["Target"]
    assert "1 could not be used" in target.understood["Target"]


def test_places_or_predictors_alone_will_do_but_not_neither(sites, survey):
    assert read_target(None, sites, 0) is own_target(sites) is None
    assert list(read_target(survey[["lon", "lat"]], sites, 0).predictors) == []
    assert read_target(survey[["temp"]], sites, 0).coordinates is None
    with pytest.raises(InputError, match="neither coordinates"):
        read_target(survey[["year"]], sites, 0)


def test_degrees_are_brought_into_the_system_of_the_sites(survey):
    east, north = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(
        survey["lon"], survey["lat"]
    )
    projected = survey.drop(columns=["lon", "lat"]).assign(E=east, N=north)
    sites = read_sites(projected, response="seen", predictors="temp", x="E", y="N", crs=32632)
    for table in (survey, projected):
        np.testing.assert_allclose(read_target(table, sites, 0).coordinates, sites.coordinates)


def test_a_large_target_is_sampled_throughout(sites):
    grid = pd.DataFrame({"temp": np.arange(20_000.0)})
    target = read_target(grid, sites, 0)
    assert len(target) == 2000
    assert target.predictors["temp"].mean() == pytest.approx(10_000, rel=0.05)
    assert target.checksum() == read_target(grid, sites, 0).checksum()


@pytest.mark.parametrize("step", [0.5, 3])
def test_cells_are_taken_by_their_true_area(sites, tmp_path, write_raster, step):
    latitude = 90 - step * (np.arange(90 / step) + 0.5)
    values = np.tile(latitude[:, None], 40).astype("float32")
    path = write_raster(tmp_path / "temp.tif", values, corner=(0, 90), step=step)
    target = read_target(path, sites, 0)
    np.testing.assert_allclose(target.predictors["temp"], target.coordinates[:, 1])
    # Half of a hemisphere lies below 30°.
    assert (target.coordinates[:, 1] < 30).mean() == pytest.approx(0.5, abs=0.03)


def test_the_layers_give_only_cells_with_data(island):
    sites = read_sites(island.records, layers=island.folder, categorical="biome", background=300)
    for target in (own_target(sites), read_target(island.folder, sites, 0)):
        assert target.coordinates[:, 0].min() > 15
        assert set(target.predictors["biome"]) == set(sites.predictors["biome"])


def test_words_where_the_sites_have_numbers_are_refused(sites, survey):
    with pytest.raises(InputError, match="temp"):
        read_target(survey.assign(temp=survey["soil"]), sites, 0)
