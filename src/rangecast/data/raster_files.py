"""Layers from the files that GDAL reads."""

import mmap
import re
import warnings
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from rangecast.arrays import Array, Mask
from rangecast.data.bands import WINDOW_CELLS, StoredLayer
from rangecast.data.grid import Grid, Window, map_crs
from rangecast.data.local_files import files_checksum, local_path, source_files
from rangecast.data.open_rasters import Options, borrowed, shared
from rangecast.data.values import natural_order
from rangecast.errors import InputError, listed

_SUFFIXES = (
    ".tif", ".tiff", ".asc", ".bil", ".grd", ".nc", ".vrt", ".img", ".bip", ".bsq", ".flt",
    ".nc4", ".rst", ".sdat", ".jp2", ".envi", ".grib", ".grb", ".grib2", ".grb2",
)  # fmt: skip
_ANY_AXES = (("IGNORE_XY_AXIS_NAME_CHECKS", "YES"),)
_NORTHING = r"(lat|latitude|y)#.*|.*#units=degrees?_?n(orth)?|.*#axis=y"


@dataclass(frozen=True, eq=False)
class FileBand:
    """One band of a file, or of one of its variables. It holds no open file, so it pickles.

    `written` says which blocks of a sparse file exist.
    """

    origin: str
    path: Path
    address: str
    options: Options
    index: int
    driver: str
    alone: bool
    masked: bool
    shape: tuple[int, int]
    block: tuple[int, int]
    written: Mask | None

    def is_blank(self, window: Window) -> bool:
        if self.written is None:
            return False
        spans = zip(window.ranges, self.block, strict=True)
        blocks = tuple(slice(start // side, -(-stop // side)) for (start, stop), side in spans)
        return not self.written[blocks].any()

    def read(self, window: Window) -> tuple[Array, Mask | None]:
        try:
            with self._opened(window) as raster:
                numbers = raster.read(self.index, window=window.ranges)
                if not self.masked:
                    return numbers, None
                return numbers, raster.read_masks(self.index, window=window.ranges) > 0
        except (RasterioError, OSError) as error:
            raise InputError(
                f"Cannot read {self.origin}: {error.__cause__ or error}. Replace the file."
            ) from error

    def checksum(self) -> str:
        files: list[Path] = [self.path]
        for address in (self.address, *map(str, source_files(self.path))):
            files.append(Path(address))
            # The source of a raw VRT band is no raster, and has no sidecars.
            with suppress(RasterioError), _quietly(address) as raster:
                files += map(Path, raster.files)
        part = self.address.replace(str(self.path), "")
        return f"{files_checksum(dict.fromkeys(files))} {part} {self.index}"

    def _opened(self, window: Window) -> AbstractContextManager[Any]:
        if self.driver == "GTiff" and self.alone:
            last = (window.row + window.height, window.column + window.width) == self.shape
            cells = window.height * window.width
            return borrowed(self.path, cells, more=not last and 2 * cells > WINDOW_CELLS)
        # Text is scanned once for all threads; compressed blocks are decoded side by side.
        return shared(self.address, self.options, self.path, self.driver in ("GTiff", "VRT"))


def file_layers(path: Path) -> list[StoredLayer]:
    """The layers of a file or a folder. A lone band is named by its file."""
    if not local_path(path).is_dir() or _is_arc_grid(path):
        return _layers_of(path)
    files = [
        file
        for file in path.iterdir()
        if not file.name.startswith(".")
        and (_is_arc_grid(file) if file.is_dir() else file.suffix.lower() in _SUFFIXES)
    ]
    if not files:
        raise InputError(
            f"The folder {path} holds no rasters ({listed(_SUFFIXES, 8)}). Check --layers, or "
            "name the files."
        )
    files.sort(key=lambda file: natural_order(file.stem))
    return [layer for file in files for layer in _layers_of(file)]


def _is_arc_grid(folder: Path) -> bool:
    return (folder / "hdr.adf").exists()


def _quietly(address: str | Path, options: Options = ()) -> Any:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(address, **dict(options))


def _bands_at(address: str, path: Path, stem: str) -> list[StoredLayer]:
    with _quietly(address) as raster:
        if raster.driver == "AAIGrid":
            _refuse_words(path)
        if (layers := _bands(raster, path, address, stem, ())) or raster.driver != "netCDF":
            return layers
    # GDAL passes over axes without CF attributes, which is how xarray saves them by default.
    with _quietly(address, _ANY_AXES) as raster:
        if raster.count == 1 and _northing_axis(raster, path.absolute()) is not None:
            return _bands(raster, path, address, stem, _ANY_AXES)
    return []


def _refuse_words(path: Path) -> None:
    """GDAL reads R's NA in an ASCII grid as 0."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        if re.search(rb"NA\s", text):
            raise InputError(
                f"{path} has NA among its numbers, which would be read as 0. Write it again "
                "with -9999 for no data, or as a GeoTIFF."
            )


def _layers_of(path: Path) -> list[StoredLayer]:
    file = local_path(path)
    try:
        source_files(file)
        with _quietly(file) as raster:
            variables = [] if raster.count else raster.subdatasets
        layers = [] if variables else _bands_at(str(file), path, path.stem)
        for address in variables:
            layers += _bands_at(address, path, re.split("[:/]", address)[-1])
    except (RasterioError, OSError) as error:
        reason = str(error).rstrip(".")
        raise InputError(f"Cannot read {path} as a raster: {reason}. Check --layers.") from error
    if not layers:
        raise InputError(
            f"{path} has no georeference: it does not place its cells on a regular grid. Export "
            "it again as a GeoTIFF, or put its world file beside it."
        )
    return [replace(layers[0], name=path.stem)] if len(layers) == 1 else layers


def _bands(raster: Any, path: Path, address: str, stem: str, options: Options) -> list[StoredLayer]:
    if not raster.count or raster.transform.is_identity or raster.transform.is_degenerate:
        return []
    transform = raster.transform
    if raster.driver == "netCDF" and _northing_axis(raster, path.absolute()) == 1:
        transform = rasterio.Affine(*transform[3:6], *transform[:3])
    placed = raster.crs and (raster.crs.is_geographic or raster.crs.is_projected)
    grid = Grid(transform, raster.height, raster.width, map_crs(raster.crs) if placed else None)
    bands = [i for i, kind in enumerate(raster.colorinterp) if kind != ColorInterp.alpha]
    texts = [(text or "").strip() for text in raster.descriptions]
    nodata, scales, offsets = raster.nodatavals, raster.scales, raster.offsets
    flags, blocks = raster.mask_flag_enums, raster.block_shapes
    layers = []
    for i in bands:
        if "complex" in raster.dtypes[i]:
            raise InputError(f"{path} holds complex numbers. Give layers of real numbers.")
        name = texts[i] if texts[i] and texts.count(texts[i]) == 1 else f"{stem}_{i + 1}"
        missing = () if nodata[i] is None else (float(nodata[i]),)
        band = FileBand(
            str(path), path.absolute(), address, options, i + 1, raster.driver, raster.count == 1,
            MaskFlags.per_dataset in flags[i], raster.shape, blocks[i],
            # Without a no-data value, a block that was never written holds zeros.
            _written_blocks(raster, i + 1) if raster.driver == "GTiff" and missing else None,
        )  # fmt: skip
        layers.append(
            StoredLayer(
                name=name if len(bands) > 1 else stem,
                grid=grid,
                band=band,
                missing=missing,
                scale=scales[i],
                offset=offsets[i],
            ).upright()
        )
    return layers


def _written_blocks(raster: Any, index: int) -> Mask | None:
    height, width = raster.block_shapes[index - 1]
    rows, columns = range(-(-raster.height // height)), range(-(-raster.width // width))
    written = np.array([[_has_block(raster, index, x, y) for x in columns] for y in rows])
    # GDAL presents one huge strip as rows, and has an offset for the first at most.
    one_strip = height == 1 and not written[1:].any()
    return None if written.all() or one_strip else written


def _has_block(raster: Any, index: int, column: int, row: int) -> bool:
    return raster.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", index) is not None


def _northing_axis(raster: Any, path: Path) -> int | None:
    """Which axis of a NetCDF variable is y, if known. GDAL takes (x, y) for (y, x) regardless."""
    tags = [f"{key}={value}" for key, value in raster.tags().items()]
    named = [tag.partition("#")[0] for tag in tags if re.fullmatch(_NORTHING, tag.lower())]
    a, _, c, _, e, f = raster.transform[:6]
    across, down = c + a * (np.arange(raster.width) + 0.5), f + e * (np.arange(raster.height) + 0.5)
    for name in dict.fromkeys([*named, "lat", "latitude", "y"]):
        with suppress(RasterioError), _quietly(f'NETCDF:"{path}":{name}') as axis:
            if axis.height == 1:
                northings = np.sort(axis.read(1).ravel())
                along_rows, along_columns = (
                    len(at) == len(northings)
                    and np.allclose(np.sort(at), northings, rtol=0, atol=abs(step) / 10)
                    for at, step in ((across, a), (down, e))
                )
                return 0 if along_columns else 1 if along_rows else None
    return None
