"""Fixtures for every test, and the way to the real data and R's reference values."""

import os
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds data/ and reference/."""
    folder = os.environ.get("RANGECAST_SHARED")
    if not folder:
        pytest.skip("needs the real data: set RANGECAST_SHARED to the folder that holds it")
    return Path(folder)


@pytest.fixture(scope="session")
def swiss(shared):
    """The Swiss tree plots, unscaled, with the extra columns beside them."""
    names = ["swiss_trees.csv", "swiss_trees_extra.csv"]
    return pd.concat([pd.read_csv(shared / "reference" / name) for name in names], axis=1)


@pytest.fixture
def survey():
    """A small survey in degrees, where presence depends on `temp` alone."""
    rng = np.random.default_rng(0)
    n = 240
    temp = rng.normal(12, 3, n).round(2)
    return pd.DataFrame(
        {
            "lon": rng.uniform(5, 10, n).round(4),
            "lat": rng.uniform(44, 48, n).round(4),
            "temp": temp,
            "rain": rng.uniform(500, 990, n).round(1),
            "soil": rng.choice(["clay", "loam", "sand"], n),
            "basin": [f"{number:03d}" for number in rng.integers(1, 13, n)],
            "year": rng.integers(2001, 2005, n),
            "seen": (rng.random(n) < 1 / (1 + np.exp(12 - temp))).astype(int),
        }
    )


@pytest.fixture
def write_raster():
    """A function that writes bands to a raster, by default of 1° cells from (10°E, 50°N)."""
    import rasterio

    def write(path, values, *, corner=(10, 50), step=1, crs="EPSG:4326", names=(), **options):
        bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
        transform = rasterio.Affine(step, 0, corner[0], 0, -step, corner[1])
        options = {"driver": "GTiff", "crs": crs, "transform": transform} | options
        count, height, width = bands.shape
        path.parent.mkdir(exist_ok=True)
        with rasterio.open(
            path, "w", count=count, height=height, width=width, dtype=bands.dtype, **options
        ) as raster:
            raster.write(bands)
            for band, name in enumerate(names, 1):
                raster.set_band_description(band, name)
        return path

    return write


@pytest.fixture
def island(tmp_path, write_raster):
    """Layers with a sea in the west, and records of a species of cool, wet land."""
    rng = np.random.default_rng(0)
    row, column = np.indices((60, 80))
    layers = {
        "temp": (row / 2 + rng.normal(0, 2, row.shape)).astype("float32"),
        "rain": (10 * column + rng.normal(0, 40, row.shape)).astype("float32"),
        "biome": (1 + (row // 20 + column // 20) % 3).astype("float32"),
    }
    for name, values in layers.items():
        path = tmp_path / "layers" / f"{name}.tif"
        write_raster(path, np.where(column < 10, -1000, values), step=0.5, nodata=-1000)
    niche = (np.abs(layers["temp"] - 12) < 5) & (layers["rain"] > 450) & (column >= 10)
    cells = rng.choice(np.flatnonzero(niche), 60, replace=False)
    records = pd.DataFrame(
        {"lon": 10.25 + column.flat[cells] / 2, "lat": 49.75 - row.flat[cells] / 2}
    )
    return SimpleNamespace(folder=tmp_path / "layers", records=records, layers=layers, niche=niche)


@pytest.fixture
def file_size_limit():
    """A context in which no file can grow past a size, as on a disk that fills up."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.fixture
def small_windows(monkeypatch):
    """Cut any layers into windows of 16 x 32 cells."""
    from rangecast.data.layers import Layers

    monkeypatch.setattr(Layers, "windows", lambda layers: layers.grid.windows(16, 32))
