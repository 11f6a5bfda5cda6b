from decimal import Decimal

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio

from rangecast import InputError, read_sites
from rangecast.data import open_rasters
from rangecast.data.background import draw_cells
from rangecast.data.grid import Grid, Window
from rangecast.data.rasters import open_layers

NUMBERED = np.arange(16.0).reshape(4, 4)


def points(*places):
    return pd.DataFrame(places, columns=["lon", "lat"])


def test_each_record_is_placed_or_dropped_with_its_reason(tmp_path, write_raster):
    write_raster(tmp_path / "a.tif", np.where(NUMBERED == 15, -1, NUMBERED), nodata=-1)
    write_raster(tmp_path / "b.tif", np.where(NUMBERED >= 14, np.nan, NUMBERED))
    inside = [(10, 50), (11, 49), (12.5, 47.5)]
    beyond = [(14, 48), (12, 46), (9.9, 48), (12, 50.1)]
    records = points(*inside, *beyond, (11.9, 48.1), (12.5, 46.5), (13.5, 46.5))
    sites = read_sites(records, layers=tmp_path, continuous="a,b")
    assert list(sites.predictors["a"][sites.response == 1]) == [0, 5, 10]
    assert list(sites.dropped["reason"]) == [
        *["off the map"] * 4,
        *("in the cell of an earlier record", "no data in b", "no data in any layer (in the sea?)"),
    ]
    assert list(sites.predictors["a"][sites.response == 0]) == list(range(14))
    assert "every one of the 14 valid cells" in sites.summary()["Background"]


def test_heteromys_points_on_cell_edges_go_east_and_south(shared):
    folder = shared / "data" / "south-america"
    sites = read_sites(
        folder / "heteromys_anomalus.csv", layers=folder / "layers", categorical="ecoreg"
    )
    records = sites.take(sites.response == 1)
    assert (len(records), len(sites.dropped)) == (173 - 3, 201 - 170)
    assert "648,658 valid cells" in sites.summary()["Background"]
    with rasterio.open(folder / "layers" / "h_dem.tif") as raster:
        heights = raster.read(1)
    # In exact decimals, since rounding sends some of rasterio's own samples to the other side.
    cell, west, north = Decimal("0.05"), Decimal("-94.8"), Decimal("23.55")
    expected = [
        heights[int((north - Decimal(str(y))) / cell), int((Decimal(str(x)) - west) / cell)]
        for x, y in records.coordinates
    ]
    assert list(records.predictors["h_dem"]) == expected


def test_a_folder_a_list_and_a_multiband_file_agree(island, tmp_path, write_raster):
    files = sorted(island.folder.iterdir())
    bands = [rasterio.open(file).read(1) for file in files]
    names = [file.stem for file in files]
    stack = write_raster(
        tmp_path / "stack.tif", bands, step=0.5, nodata=-1000, names=names,
        tiled=True, blockxsize=16, blockysize=16,
    )  # fmt: skip
    read = [
        read_sites(island.records, layers=source, categorical="biome", background=300).checksum()
        for source in (island.folder, files, stack)
    ]
    assert len(set(read)) == 1


def test_records_are_reprojected_to_the_layers(tmp_path, write_raster):
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(9, 45)
    write_raster(
        tmp_path / "a.tif", NUMBERED, corner=(x - 2500, y + 1500), step=1000, crs="EPSG:32632"
    )
    assert read_sites(points((9, 45)), layers=tmp_path, continuous="a").predictors["a"][0] == 6
    assert (
        read_sites(pd.DataFrame({"x": [x], "y": [y]}), layers=tmp_path, continuous="a").predictors[
            "a"
        ][0]
        == 6
    )


def test_layers_on_other_grids_are_refused_with_both_named(tmp_path, write_raster):
    write_raster(tmp_path / "a.tif", NUMBERED)
    write_raster(tmp_path / "b.tif", NUMBERED, corner=(10.5, 50))
    with pytest.raises(InputError, match=r"a has 4 x 4 .*\(10, 50\).* b has 4 x 4 .*\(10.5, 50\)"):
        open_layers(tmp_path)


@pytest.mark.parametrize(
    ("crs", "corner", "step"),
    [("EPSG:4326", (10, 80), 0.5), ("EPSG:3857", (1e6, 9e6), 20e3), ("EPSG:2264", (2e6, 9e5), 3e3)],
)
def test_cell_areas_are_geodesic(crs, corner, step):
    transform = rasterio.Affine(step, 0, corner[0], 0, -step, corner[1])
    areas = Grid(transform, 120, 100, crs).areas(Window(5, 7, 100, 90))
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    for row, column in [(0, 0), (41, 17), (99, 89)]:
        x = corner[0] + step * (7 + column + np.array([0, 1, 1, 0]))
        y = corner[1] - step * (5 + row + np.array([0, 0, 1, 1]))
        area, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*to_degrees.transform(x, y))
        assert areas[row, column] == pytest.approx(
            abs(area) / 1e6, rel=5e-3 if "3857" in crs else 1e-3
        )


@pytest.mark.parametrize("count", [4000, 25_000, 40_000])
def test_background_follows_true_area(tmp_path, write_raster, count):
    latitude = np.repeat(np.arange(89.75, 0, -0.5), 180).reshape(180, 180)
    write_raster(tmp_path / "latitude.tif", latitude, corner=(0, 90), step=0.5)
    sample = draw_cells(open_layers(tmp_path), count, seed=0)
    assert len(set(sample.cells)) == min(count, latitude.size)
    # Half of a hemisphere lies below 30°, though only a third of its cells do.
    assert np.average(sample.values[:, 0] < 30, weights=sample.weights) == pytest.approx(
        0.5, abs=0.02
    )


def test_zeros_are_never_taken_for_presences(island):
    records = island.records.assign(Presence=[1, 0] * 30)
    with pytest.raises(InputError, match="Give --response Presence"):
        read_sites(records, layers=island.folder, categorical="biome")
    picked = read_sites(records, layers=island.folder, categorical="biome", where={"presence": 1})
    assert picked.response.sum() == 30


def test_files_are_reused_between_windows_and_closed_after_the_last(tmp_path, write_raster):
    values = np.random.default_rng(0).random((1024, 1024), dtype="float32")
    for sign in (1, -1):
        write_raster(tmp_path / "a.tif", sign * values, step=0.01)
        layers = open_layers(tmp_path)
        kept = []
        for window in layers.windows():
            rows, columns = (slice(*span) for span in window.ranges)
            assert (
                layers.valid_cells(window)[1][:, 0] == sign * values[rows, columns].ravel()
            ).all()
            kept.append([one for _, one, _ in open_rasters._idle if str(tmp_path) in one.name])
        assert kept[0] == kept[1] != []
        assert kept[-1] == []
        assert kept[0][0].closed
