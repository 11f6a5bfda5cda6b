"""Writing a map window by window, and reading it back small enough to draw."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.grid import Grid, Window
from rangecast.storage.files import whole_file

WriteWindow = Callable[[Window, Indices, Array], None]
"""Takes a window, the positions of its valid cells, and their values."""


@contextmanager
def map_writer(path: Path, grid: Grid, band: str, dtype: str) -> Iterator[WriteWindow]:
    """Yield a function that fills a one-band GeoTIFF. Cells left unwritten have no data."""
    nodata = np.nan if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max
    with (
        whole_file(path) as partial,
        rasterio.open(
            partial, "w", "GTiff", grid.width, grid.height, 1, grid.crs, grid.transform, dtype,
            nodata, tiled=True, compress="deflate", bigtiff="if_safer",
        ) as raster,
    ):  # fmt: skip
        raster.set_band_description(1, band)

        def write(window: Window, positions: Indices, values: Array) -> None:
            cells = np.full(window.height * window.width, nodata, dtype=dtype)
            cells[positions] = values
            raster.write(cells.reshape(window.height, window.width), 1, window=window.ranges)

        yield write


def read_map(path: Path, most_cells_across: int | None = None) -> Floats:
    """Band 1 with NaN for no data, thinned evenly if a limit on its longer side is given."""
    with rasterio.open(path) as raster:
        step = -(-max(raster.shape) // most_cells_across) if most_cells_across else 1
        shape = tuple(-(-side // step) for side in raster.shape)
        values: Floats = raster.read(1, out_shape=shape, masked=True).astype(float).filled(np.nan)
    return values
