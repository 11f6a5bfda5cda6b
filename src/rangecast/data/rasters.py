"""Opening raster files as `Layers`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import rasterio

from rangecast.data.coordinates import stated_crs
from rangecast.data.grid import Grid
from rangecast.data.layers import Layer, Layers
from rangecast.data.values import natural_order
from rangecast.errors import InputError, listed

PathLike: TypeAlias = str | os.PathLike[str]
LayerSource: TypeAlias = PathLike | Sequence[PathLike] | Layers
_SUFFIXES = (".tif", ".tiff", ".asc", ".bil", ".grd", ".img", ".vrt")


def open_layers(
    source: LayerSource,
    wanted: Sequence[str] = (),
    *,
    categorical: Sequence[str] = (),
    align: bool | str = False,
    nodata: float | None = None,
    crs: object = None,
) -> Layers:
    """Open a folder, a file or a list of them. A band is named by its file, or its description.

    If some layers are `wanted` by name, the others need not share their grid.
    """
    if align or nodata is not None:
        raise NotImplementedError
    if isinstance(source, Layers):
        return source
    paths = [source] if isinstance(source, str | os.PathLike) else source
    opened = [_open_file(file) for path in paths for file in _files(Path(path))]
    names = Counter(name for layers in opened for name in layers.names)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"More than one layer is called {listed(repeated)}. Layers are matched by name, so "
            "give only one of each, or rename them."
        )
    opened = [layers for layers in opened if layers.has_any(wanted)] or opened
    first = opened[0]
    for other in opened[1:]:
        if not _same_grid(first.grid, other.grid):
            raise InputError(
                f"The layers must share one grid, but {first.names[0]} has {first.grid} and "
                f"{other.names[0]} has {other.grid}."
            )
    return Layers(
        tuple(layer for some in opened for layer in some.members), first.grid, first.striped
    )


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES]
    if not files:
        raise InputError(
            f"The folder {path} holds no rasters ({listed(_SUFFIXES)}). Check --layers."
        )
    return sorted(files, key=lambda file: natural_order(file.stem))


def _open_file(path: Path) -> Layers:
    try:
        with rasterio.open(path) as raster:
            crs = stated_crs(raster.crs) if raster.crs else None
            grid = Grid(raster.transform, raster.height, raster.width, crs)
            names = [path.stem]
            if raster.count > 1:
                described = enumerate(raster.descriptions, 1)
                names = [text or f"{path.stem}_{band}" for band, text in described]
            striped = raster.block_shapes[0][1] == raster.width
    except rasterio.errors.RasterioError as error:
        raise InputError(f"Cannot read {path} as a raster: {error}. Check --layers.") from error
    return Layers(
        tuple(Layer(name, path, band) for band, name in enumerate(names, 1)), grid, striped
    )


def _same_grid(first: Grid, second: Grid) -> bool:
    """Whether all cells coincide, to a hundredth of a cell."""
    if (first.height, first.width, first.crs) != (second.height, second.width, second.crs):
        return False
    return bool(np.allclose(first.extent, second.extent, rtol=0, atol=abs(first.transform.a) / 100))
