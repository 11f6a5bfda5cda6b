"""Writing a Cloud-Optimised GeoTIFF window by window, and reading one back."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.grid import Grid, Window
from rangecast.storage.files import scratch_file, whole_file

_TILE = 512
# Compressing the overviews' temporary file would take longer than all the rest.
_COPYING = {"GDAL_CACHEMAX": 32 * 2**20, "GDAL_PAM_ENABLED": False, "COG_TMP_COMPRESSION": "NONE"}


class MapWriter:
    """Takes each band's windows row by row. Cells that are left unwritten have no data.

    GDAL gets only whole tiles. It would keep parts of tiles in its cache, and then says nothing
    if the disk is full when they are written at last.
    """

    def __init__(self, raster: Any) -> None:
        self.tags: dict[str, str] = {}
        self.written: set[tuple[int, int, int]] = set()
        self._raster = raster
        self._pending: dict[tuple[int, int, int], Array] = {}

    def write(
        self, window: Window, positions: Indices | slice, values: Array, band: int = 1
    ) -> None:
        """Fill some positions of a flattened window."""
        raster = self._raster
        cells = np.full((window.height, window.width), raster.nodata, raster.dtypes[0])
        cells.ravel()[positions] = values
        (top, bottom), (left, right) = window.ranges
        self.flush(band, top)
        starts = (range(start // _TILE * _TILE, stop, _TILE) for start, stop in window.ranges)
        for row, column in product(*starts):
            if (key := (band, row, column)) not in self._pending:
                shape = min(_TILE, raster.height - row), min(_TILE, raster.width - column)
                self._pending[key] = np.full(shape, raster.nodata, cells.dtype)
            tile = self._pending[key]
            part = cells[max(row - top, 0) : row + _TILE - top]
            part = part[:, max(column - left, 0) : column + _TILE - left]
            tile[max(top - row, 0) : bottom - row, max(left - column, 0) : right - column] = part
            if row + tile.shape[0] <= bottom and column + tile.shape[1] <= right:
                self._hand_over(key)

    def flush(self, band: int | None = None, row: int = 0) -> None:
        """Write the pending tiles, except those of this band that reach this row."""
        for key in list(self._pending):
            if key[0] != band or key[1] + _TILE <= row:
                self._hand_over(key)

    def _hand_over(self, key: tuple[int, int, int]) -> None:
        (band, row, column), tile = key, self._pending.pop(key)
        if not (np.isnan(tile) if tile.dtype.kind == "f" else tile == self._raster.nodata).all():
            self._raster.write(tile, band, window=Window(row, column, *tile.shape).ranges)
            self.written.add(key)


@contextmanager
def map_writer(
    path: Path, grid: Grid, bands: Sequence[str], dtype: str = "float32", threads: int = 1
) -> Iterator[MapWriter]:
    """Yield a writer of named bands. The file appears, whole, only if the block finishes."""
    nodata = np.nan if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max
    with whole_file(path) as partial, scratch_file(path) as plain:
        try:
            # The format can only be made as a copy, since its overviews come first.
            with rasterio.open(
                plain, "w", "GTiff", grid.width, grid.height, len(bands), grid.crs, grid.transform,
                dtype, nodata, tiled=True, blockxsize=_TILE, blockysize=_TILE, interleave="band",
                sparse_ok=True, bigtiff="yes", photometric="minisblack",
            ) as raster:  # fmt: skip
                raster.descriptions = tuple(bands)
                yield (writer := MapWriter(raster))
                writer.flush()
                raster.update_tags(**writer.tags)
            _require_tiles(plain, writer)
            with rasterio.Env(**_COPYING):
                rasterio.shutil.copy(
                    plain, partial, driver="COG", blocksize=_TILE, compress="deflate", level=1,
                    resampling="nearest", sparse_ok=True, bigtiff="if_safer", num_threads=threads,
                )  # fmt: skip
            _require_tiles(partial, writer)
        except (RasterioError, CPLE_BaseError, EOFError) as error:
            message = f"Cannot write {path}; is the disk full? ({error.__cause__ or error})"
            raise OSError(errno.EIO, message) from error
        # A GIS would show an older map's statistics and overviews as this one's.
        for sidecar in (".aux.xml", ".ovr", ".msk"):
            path.with_name(path.name + sidecar).unlink(missing_ok=True)


def _require_tiles(path: Path, writer: MapWriter) -> None:
    """GDAL does not report a failure to write the end of a file."""
    size = path.stat().st_size
    with rasterio.open(path) as raster:
        for band, row, column in writer.written:
            offset, length = (
                raster.get_tag_item(f"BLOCK_{part}_{column // _TILE}_{row // _TILE}", "TIFF", band)
                for part in ("OFFSET", "SIZE")
            )
            if not offset or not length or int(offset) + int(length) > size:
                raise EOFError("a tile is missing")
        if not writer.tags.items() <= raster.tags().items():
            raise EOFError("its description is missing")


def read_tags(path: Path) -> Mapping[str, str]:
    """What a map says of itself, or nothing if the file is no map."""
    try:
        with rasterio.open(path, driver="GTiff") as raster:
            return dict(raster.tags())
    except RasterioError:
        return {}


def read_map(
    path: Path, most_cells_across: int | None = None, band: int = 1, window: Window | None = None
) -> Floats:
    """A band with NaN for no data, thinned evenly if a limit on its longer side is given."""
    with rasterio.open(path) as raster:
        shape = (window.height, window.width) if window else raster.shape
        step = -(-max(shape) // most_cells_across) if most_cells_across else 1
        thinned = tuple(-(-side // step) for side in shape)
        values = raster.read(band, out_shape=thinned, window=window and window.ranges)
        return np.where(values == raster.nodata, np.nan, values)
