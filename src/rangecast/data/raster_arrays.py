"""Layers from xarray objects. They are recognised by their parts, so xarray is never imported."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio import Affine

from rangecast.arrays import Array
from rangecast.data.bands import WINDOW_CELLS, StoredLayer
from rangecast.data.coordinates import WGS84
from rangecast.data.grid import Grid, Window, map_crs
from rangecast.errors import InputError, listed

_EAST = {"x", "lon", "long", "longitude", "easting", "degrees_east", "projection_x_coordinate"}
_NORTH = {"y", "lat", "latitude", "northing", "degrees_north", "projection_y_coordinate"}


@dataclass(frozen=True, eq=False)
class ArrayBand:
    """An `xarray.Variable` of (y, x). One that is lazy is loaded a window at a time."""

    variable: Any
    origin: str = "(an xarray object)"

    @property
    def block(self) -> tuple[int, int]:
        chunks = self.variable.chunks
        return (chunks[0][0], chunks[1][0]) if chunks else (1, 1)

    def is_blank(self, window: Window) -> bool:
        return False

    def read(self, window: Window) -> tuple[Array, None]:
        numbers = self.variable[tuple(slice(*span) for span in window.ranges)].to_numpy()
        small = numbers.dtype in (np.bool_, np.float16)
        return numbers.astype(np.float32) if small else numbers, None

    def checksum(self) -> str:
        height, width = self.variable.shape
        digest = hashlib.sha256(f"{height} {width} {self.variable.dtype}".encode())
        step = max(self.block[0], WINDOW_CELLS // width)
        for row in range(0, height, step):
            digest.update(self.variable[row : row + step].to_numpy().tobytes())
        return digest.hexdigest()


def is_xarray(source: object) -> bool:
    """Whether it is a DataArray or a Dataset."""
    return hasattr(source, "isel") and hasattr(source, "coords")


def array_layers(source: Any) -> list[StoredLayer]:
    """The layers of a DataArray, or of each variable of a Dataset that is a map."""
    arrays = list(source.data_vars.values()) if hasattr(source, "data_vars") else [source]
    maps = [array for array in arrays if _axis(array, _EAST) and _axis(array, _NORTH)]
    if not maps:
        raise InputError(
            f"The xarray object has no georeference: its dimensions are {listed(source.dims)}. "
            "Give it coordinates called x and y, or lon and lat."
        )
    return [layer for array in maps for layer in _layers_of(array, source)]


def _axis(array: Any, words: set[str]) -> Any:
    for dimension in array.dims:
        if dimension in array.coords:
            attributes = array[dimension].attrs
            said = [dimension, *map(attributes.get, ("axis", "standard_name", "units"))]
            if words & {str(word).lower() for word in said}:
                return dimension
    return None


def _layers_of(array: Any, owner: Any) -> list[StoredLayer]:
    x, y = _axis(array, _EAST), _axis(array, _NORTH)
    called = "The DataArray" if array.name is None else str(array.name)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{called} holds {array.dtype}, not numbers. Leave it out.")
    crs = _crs(array, owner, x)
    (left, across), (top, down) = _spacing(array[x], called, True), _spacing(array[y], called)
    grid = Grid(Affine(across, 0, left, 0, down, top), array.sizes[y], array.sizes[x], crs)
    array = array.squeeze([d for d in array.dims if d not in (x, y) and array.sizes[d] == 1])
    attributes = array.attrs
    fills = [attributes.get(key) for key in ("_FillValue", "missing_value", "nodata", "nodatavals")]
    return [
        StoredLayer(
            name=name,
            grid=grid,
            band=ArrayBand(part.variable.transpose(y, x)),
            missing=tuple(float(n) for fill in fills for n in np.ravel(fill) if n is not None),
            # Once xarray has applied these, they are no longer among the attributes.
            scale=float(attributes.get("scale_factor", 1)),
            offset=float(attributes.get("add_offset", 0)),
        ).upright()
        for name, part in _named_parts(array, [d for d in array.dims if d not in (x, y)], called)
    ]


def _named_parts(array: Any, further: list[Any], called: str) -> list[tuple[str, Any]]:
    if len(further) > 1:
        raise InputError(f"{called} varies along {listed(further)} too. Choose with .sel().")
    if further:
        parts = [array.isel({further[0]: i}) for i in range(array.sizes[further[0]])]
        for labels in (array[further[0]].to_numpy().tolist(), array.attrs.get("long_name")):
            listing = isinstance(labels, list | tuple) and len(labels) == len(parts)
            if listing and all(isinstance(label, str) for label in labels):
                return list(zip(labels, parts, strict=True))
    if array.name is None:
        raise InputError("The DataArray has no name, by which layers are matched. Use .rename().")
    return [(f"{called}_{i}", p) for i, p in enumerate(parts, 1)] if further else [(called, array)]


def _spacing(axis: Any, called: str, wraps: bool = False) -> tuple[float, float]:
    """The outer edge of the first cell, and the step to the next."""
    centres = axis.to_numpy().astype(np.float64)
    # Longitudes may jump by 360 at the date line.
    for at in [centres, np.unwrap(centres, period=360)][: 1 + wraps] if len(centres) > 1 else []:
        step = (at[-1] - at[0]) / (len(at) - 1)
        if step and np.abs(at - np.linspace(at[0], at[-1], len(at))).max() < abs(step) / 20:
            return float(at[0] - step / 2), float(step)
    raise InputError(
        f"The {axis.name} of {called} is not two or more evenly spaced values. Sort it, or "
        "interpolate to a regular grid."
    )


def _crs(array: Any, owner: Any, x: Any) -> str | None:
    import pyproj

    named = array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping")
    variables = getattr(owner, "variables", owner.coords)
    for name in (named, "spatial_ref", "crs"):
        attributes = variables[name].attrs if name in variables else {}
        if text := attributes.get("crs_wkt") or attributes.get("spatial_ref"):
            return map_crs(text)
        if "grid_mapping_name" in attributes:
            try:
                return map_crs(pyproj.CRS.from_cf(attributes))
            except (pyproj.exceptions.CRSError, KeyError) as error:
                raise InputError(f"Cannot read the grid mapping {name!r}: {error}.") from error
    if stated := array.attrs.get("crs") or owner.attrs.get("crs"):
        return map_crs(stated)
    return WGS84 if array[x].attrs.get("units") == "degrees_east" and not named else None
