import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

from rangecast.data.grid import Grid, Window
from rangecast.mapping.geotiff import map_writer, read_map

GRID = Grid(rasterio.Affine(30, 0, 5e5, 0, -30, 5e6), 700, 1100, "EPSG:32610")


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(60, 700), st.integers(200, 1100))
def test_windows_of_any_shape_come_back_as_written(tmp_path_factory, seed, height, width):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("map") / "map.tif"
    expected = np.full((2, GRID.height, GRID.width), np.nan, dtype=np.float32)
    with map_writer(path, GRID, ["first", "second"]) as writer:
        for band, values in enumerate(expected, 1):
            for window in GRID.windows(height, width):
                if rng.random() < 0.6:
                    part = values[tuple(slice(*span) for span in window.ranges)]
                    part[:] = rng.integers(0, 9, part.shape)
                    writer.write(window, slice(None), part.ravel(), band)
    with rasterio.open(path) as raster:
        np.testing.assert_array_equal(raster.read(), expected)
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.compression
        assert raster.overviews(1)
        assert (raster.descriptions, raster.crs) == (("first", "second"), GRID.crs)
        assert np.isnan(raster.nodata)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("room", [0, 2**10, 2**20, 3 * 2**20, 6 * 2**20 + 300])
def test_a_full_disk_leaves_the_old_map(tmp_path, file_size_limit, room):
    def write(values):
        with map_writer(tmp_path / "map.tif", GRID, ["band"]) as writer:
            for row in range(0, 700, 100):
                writer.write(Window(row, 0, 100, 1100), slice(None), values)

    write(1)
    with file_size_limit(room), pytest.raises(OSError, match="disk full"):
        write(np.random.default_rng(0).random(110_000))
    assert (read_map(tmp_path / "map.tif") == 1).all()
    assert len(list(tmp_path.iterdir())) == 1
