import json
import pickle

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from rangecast import InputError
from rangecast.data.background import draw_cells
from rangecast.data.raster_files import FileBand
from rangecast.data.rasters import open_layers
from rangecast.parallel import spread

NOWHERE = np.empty((0, 2))


def flat(x, y, crs="EPSG:4326"):
    ones = xr.DataArray(np.ones((len(y), len(x))), {"y": y, "x": x}, ["y", "x"], "a")
    return open_layers(ones, crs=crs)


def valid(layers):
    """The valid cells, read on threads after a trip through pickle."""
    layers = pickle.loads(pickle.dumps(layers))
    parts = spread(lambda w: layers.grid.cells_in(w, layers.valid_cells(w)[0]), layers.windows(), 2)
    return np.sort(np.concatenate(list(parts)))


def centres(layers):
    return layers.grid.centres(np.arange(layers.grid.height * layers.grid.width))


WORLD = flat(np.arange(-179, 180, 2.0), np.arange(89, -90, -2.0))


@given(st.floats(-180, 360), st.floats(-90, 90), st.integers(100, 21_000))
def test_a_buffer_is_geodesic_anywhere(lon, lat, km):
    layers = WORLD.within(f"{km}km", np.array([[lon, lat], [np.nan, 0]]))
    x, y = centres(layers).T
    near = pyproj.Geod(ellps="WGS84").inv(x, y, x * 0 + lon, y * 0 + lat)[2] <= km * 1000
    np.testing.assert_array_equal(valid(layers), np.flatnonzero(near))
    np.testing.assert_array_equal(layers.covers(centres(layers)), near)


def test_a_buffer_on_a_projection_is_in_ground_distance():
    layers = flat(np.arange(600) * 2e3, 9e6 - np.arange(300) * 2e3, "EPSG:3857")
    records = np.array([[3e5, 8.7e6], [1e6, 8.5e6]])
    to_degrees = pyproj.Transformer.from_crs(3857, 4326, always_xy=True).transform
    x, y = to_degrees(*centres(layers).T)
    away = [
        pyproj.Geod(ellps="WGS84").inv(x, y, x * 0 + lon, y * 0 + lat)[2]
        for lon, lat in zip(*to_degrees(*records.T), strict=True)
    ]
    layers = layers.within("50000 m", records)
    np.testing.assert_array_equal(valid(layers), np.flatnonzero(np.min(away, axis=0) <= 50_000))
    assert layers.area_name == "within 50 km of the records"
    assert layers.sample(np.array([0])) == 1


def write_polygon(path, rings, crs=None):
    shape = {"type": "Polygon", "coordinates": rings} if rings else None
    stated = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    feature = {"type": "Feature", "properties": {}, "geometry": shape}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature], **stated}))
    return path


def ring(left, bottom, right, top):
    return [[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]]


def test_polygons_in_another_system_with_a_hole(tmp_path):
    layers = flat(5 + np.arange(700) / 80, 50 - np.arange(600) / 80)
    rings = [ring(3e5, 4.9e6, 7e5, 5.3e6), ring(4e5, 5e6, 4.03e5, 5.004e6)]
    path = write_polygon(tmp_path / "range.geojson", rings, "EPSG:32632")
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(*centres(layers).T)
    outer, hole = ((x > r[0][0]) & (x < r[2][0]) & (y > r[0][1]) & (y < r[2][1]) for r in rings)
    assert hole.any()
    np.testing.assert_array_equal(
        valid(layers.within(path, NOWHERE)), np.flatnonzero(outer & ~hole)
    )
    frame = pytest.importorskip("geopandas").read_file(path)
    frame.to_file(tmp_path / "range.shp")
    for area in (frame, str(tmp_path / "range.shp")):
        np.testing.assert_array_equal(
            valid(layers.within(area, NOWHERE)), np.flatnonzero(outer & ~hole)
        )


def test_a_polygon_across_the_date_line(tmp_path):
    layers = WORLD.within(write_polygon(tmp_path / "a.geojson", [ring(170, 0, 190, 10)]), NOWHERE)
    x, y = centres(layers).T
    np.testing.assert_array_equal(valid(layers), np.flatnonzero((abs(x) > 170) & (abs(y - 5) < 5)))


def test_a_mask_raster_on_another_grid(tmp_path, write_raster):
    mask = write_raster(tmp_path / "m.tif", np.array([[1, 0, 9]], "uint8"), step=10, nodata=9)
    layers = WORLD.within(mask, NOWHERE)
    inside = (abs(centres(layers) - [15, 45]) < 5).all(axis=1)
    np.testing.assert_array_equal(valid(layers), np.flatnonzero(inside))
    np.testing.assert_array_equal(layers.covers(centres(layers)), inside)
    assert draw_cells(layers, 100, 0).n_valid == 25


def test_areas_that_are_refused(tmp_path):
    for area, message in [
        (200, "no unit"), ("200", "no unit"), ("-5km", "needs a size"), ("5km", "No record"),
        (write_polygon(tmp_path / "a.geojson", None), "no polygon"),
        (tmp_path / "none.shp", "There is no file"),
    ]:  # fmt: skip
        with pytest.raises(InputError, match=message):
            WORLD.within(area, NOWHERE)
    with pytest.raises(InputError, match="needs the layers' coordinate system"):
        flat([1e3, 2e3], [1e3, 2e3], None).within("5km", np.array([[1e3, 1e3]]))


@pytest.mark.parametrize("count", [2000, 15_000, 50_000])
def test_bias_multiplies_the_chances(tmp_path, write_raster, count):
    layers = flat(10.01 + np.arange(200) / 50, 1.99 - np.arange(200) / 50)
    bias = write_raster(tmp_path / "effort.tif", [[1, 3, 0, np.nan]] * 4, corner=(10, 2))
    sample = draw_cells(layers, count, 0, bias)
    x = layers.grid.centres(sample.cells)[:, 0]
    assert (len(x), sample.n_valid, sample.n_unreachable) == (min(count, 20_000), 40_000, 20_000)
    assert x.max() < 12
    assert np.average(x > 11, weights=sample.weights) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("values", "message"),
    [([[5, -1], [5, 5]], "negative"), ([[0, 0], [0, 0]], "is zero"), ([[[1]], [[1]]], "one layer")],
)
def test_a_bias_that_is_refused(tmp_path, write_raster, values, message):
    with pytest.raises(InputError, match=message):
        draw_cells(WORLD, 10, 0, write_raster(tmp_path / "b.tif", np.array(values, "float32")))


def test_gaps_are_counted_by_layer(tmp_path, write_raster):
    column = np.tile(np.arange(1200.0), (16, 1))
    for name, gap in {
        "a": column < 600,
        "b": column < 100,
        "c": (column < 100) | (column > 1189),
    }.items():
        write_raster(tmp_path / f"{name}.tif", np.where(gap, np.nan, column), step=0.1)
    sample = draw_cells(open_layers(tmp_path), 10, 0)
    assert (sample.lacking, sample.n_valid) == ({"a": 500 * 16, "c": 10 * 16}, 590 * 16)


def test_the_draw_does_not_depend_on_tiling(tmp_path, write_raster):
    values = np.arange(700 * 900, dtype="float32").reshape(700, 900)
    first, second = (
        draw_cells(
            open_layers(write_raster(tmp_path / f"{t}.tif", values, step=0.1, tiled=t)), 50, 1
        )
        for t in (False, True)
    )
    np.testing.assert_array_equal(first.cells, second.cells)
    np.testing.assert_array_equal(first.values[:, 0], first.cells)


def test_only_the_needed_blocks_of_a_sparse_global_file_are_read(tmp_path, monkeypatch):
    transform = rasterio.Affine(1 / 120, 0, -180, 0, -1 / 120, 90)
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 43_200, 21_600, 1, "EPSG:4326", transform, "int16", -1,
        tiled=True, sparse_ok=True,
    ) as raster:  # fmt: skip
        for row, column in [(5000, 100), (15_000, 43_000)]:
            window = (row, row + 100), (column, column + 100)
            raster.write(np.full((1, 100, 100), row, "int16"), window=window)
    read, sizes = FileBand.read, []
    monkeypatch.setattr(
        FileBand, "read", lambda b, w: sizes.append(w.height * w.width) or read(b, w)
    )
    layers = open_layers(tmp_path)
    cells = np.array([5050 * 43_200 + 150, 15_099 * 43_200 + 43_099, *range(0, 9 * 10**8, 10**8)])
    np.testing.assert_array_equal(layers.sample(cells)[:3, 0], [5000, 15_000, np.nan])
    assert draw_cells(layers, 100, 0).n_valid == 20_000
    assert sum(sizes) < 2e6
    sizes.clear()
    near = layers.within("100km", layers.grid.centres(cells[:1]))
    assert (draw_cells(near, 100, 0).n_valid, len(sizes)) == (10_000, 1)
