import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from rasterio.warp import Resampling, reproject

from rangecast import InputError
from rangecast.data.grid import Grid, window_shape
from rangecast.data.rasters import open_layers

NOISE = np.random.default_rng(0).normal(size=(60, 60))


def aligned(layers):
    cells = np.arange(layers.grid.height * layers.grid.width)
    return layers.sample(cells)[:, -1].reshape(layers.grid.height, layers.grid.width)


@pytest.mark.parametrize(
    ("step", "categorical", "method"),
    [(0.3, (), "bilinear"), (3, (), "average"), (0.3, ["b"], "nearest"), (3, ["b"], "nearest")],
)
def test_alignment_agrees_with_gdal(tmp_path, write_raster, step, categorical, method):
    first = write_raster(tmp_path / "a.tif", NOISE[:12, :15], corner=(13, 47), step=step)
    second = write_raster(tmp_path / "b.tif", NOISE)
    layers = open_layers([first, second], align=True, categorical=categorical)
    expected = np.empty((12, 15))
    with rasterio.open(second) as raster:
        reproject(
            rasterio.band(raster, 1), expected, dst_transform=layers.grid.transform,
            dst_crs="EPSG:4326", resampling=Resampling[method],
        )  # fmt: skip
    np.testing.assert_allclose(aligned(layers), expected, atol=1e-9)
    np.testing.assert_array_equal(
        layers.valid_cells(layers.windows()[0])[1][:, 1], aligned(layers).ravel()
    )
    assert layers.notes[0].startswith("b: aligned from 60 x 60 cells")


def test_alignment_across_systems_recovers_a_plane(tmp_path, write_raster):
    row, column = np.indices((60, 60)) + 0.5
    write_raster(tmp_path / "a.tif", 2 * (10 + column) + (50 - row))
    write_raster(tmp_path / "b.tif", NOISE, corner=(4e5, 5e6), step=5000, crs="EPSG:32633")
    layers = open_layers(tmp_path, ["a"], align="b")
    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True)
    lon, lat = to_degrees.transform(4e5 + 5000 * column, 5e6 - 5000 * row)
    assert layers.names == ["a"]
    np.testing.assert_allclose(aligned(layers), 2 * lon + lat)


def test_a_0_to_360_layer_aligns_exactly(tmp_path, write_raster):
    write_raster(tmp_path / "a.tif", NOISE[:30], corner=(-180, 90), step=6)
    write_raster(tmp_path / "b.tif", np.roll(NOISE[:30], 30, axis=1), corner=(0, 90), step=6)
    np.testing.assert_array_equal(aligned(open_layers(tmp_path, align=True)), NOISE[:30])


def test_gaps_stay_gaps_and_codes_are_found_and_kept(tmp_path, write_raster):
    write_raster(tmp_path / "a.tif", NOISE[:8, :8], step=0.25)
    write_raster(tmp_path / "b.tif", np.array([[1, 9], [0, 4]], "uint8"), nodata=0)
    blurred = open_layers(tmp_path, align=True)
    blocks = np.kron([[1, 9], [np.nan, 4]], np.ones((4, 4)))
    np.testing.assert_array_equal(np.isnan(aligned(blurred)), np.isnan(blocks))
    assert blurred.few_codes(["a", "b"]) == {"b": 3}
    declared = open_layers(blurred, categorical=["B"])
    np.testing.assert_array_equal(aligned(open_layers(declared)), blocks)


def test_layers_that_do_not_meet_are_refused(tmp_path, write_raster):
    write_raster(tmp_path / "a.tif", NOISE)
    write_raster(tmp_path / "b.tif", NOISE, corner=(100, 50))
    with pytest.raises(InputError, match="does not overlap"):
        open_layers(tmp_path, align=True)


@given(st.integers(1, 3000), st.integers(1, 50_000), st.sampled_from([1, 7, 256]), st.booleans())
def test_windows_cover_any_grid_and_stay_small(height, width, tall, mixed):
    grid = Grid(rasterio.Affine.identity(), height, width, None)
    blocks = [(tall, width), *[(256, 256)] * mixed]
    sizes = [w.height * w.width for w in grid.windows(*window_shape(grid, blocks, 512**2))]
    assert sum(sizes) == height * width
    assert max(sizes) <= 512**2


@given(
    st.floats(-40, 0),
    st.floats(0.1, 4),
    st.booleans(),
    st.sampled_from([0, 360]),
    st.sampled_from("ab"),
)
def test_a_record_and_the_map_get_the_same_value(shift, step, codes, turn, leader):
    def array(name, values, left, step):
        at = (np.arange(len(values)) + 0.5) * step
        return xr.DataArray(values, {"y": 50 - at, "x": left + at}, ["y", "x"], name)

    pair = [array("a", NOISE[:20, :20], -60 - shift, step)]
    pair += [array("b", np.where(NOISE > 1, np.nan, NOISE), turn - 62, 1)]
    layers = open_layers(pair, align=leader, categorical=["a", "b"] * codes)
    (window,) = layers.windows()
    positions, values = layers.valid_cells(window)
    sampled = layers.sample(np.arange(window.height * window.width))
    np.testing.assert_array_equal(positions, np.flatnonzero(~np.isnan(sampled).any(axis=1)))
    np.testing.assert_array_equal(values, sampled[positions])
