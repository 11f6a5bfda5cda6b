"""Opening files and xarray objects as `Layers`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from rangecast.data.alignment import as_stored, on_grid
from rangecast.data.bands import Layer, StoredLayer
from rangecast.data.coordinates import WGS84, crs_name, stated_crs
from rangecast.data.fills import with_untagged_fills
from rangecast.data.grid import Grid
from rangecast.data.layers import Layers
from rangecast.data.raster_arrays import array_layers, is_xarray
from rangecast.data.raster_files import file_layers
from rangecast.data.tables import find_name, matching_names
from rangecast.errors import InputError, listed

LayerSource: TypeAlias = Any
"""A path, a folder, an xarray DataArray or Dataset, `Layers`, or a list of these."""
MOST_LAYERS = 2_000


def open_layers(
    source: LayerSource,
    wanted: Sequence[str] = (),
    *,
    categorical: Sequence[str] = (),
    align: bool | str = False,
    nodata: float | None = None,
    crs: object = None,
) -> Layers:
    """Open rasters as layers on one grid. `Layers.notes` says what was assumed or applied.

    Parameters
    ----------
    source : path, xarray object, Layers, or a list of them
        A path is a local file that GDAL reads, or a folder of them.
    wanted : list of str, optional
        If any of these is a layer, the other layers are left out and need not share the grid.
    categorical : list of str, optional
        Layers of codes, which alignment must not mix.
    align : bool or str
        Resample the layers to the grid of the first, or of the one with this name.
    nodata : float, optional
        A further stored number that means no data, in every layer.
    crs : optional
        The coordinate system of layers that state none.
    """
    parts = _parts(source)
    given = [part for part in parts if isinstance(part, Layers)]
    found = [layer for part in parts for layer in _layers_in(part)]
    names = [layer.name for layer in found]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"More than one layer is called {listed(repeated)}. Layers are matched by name, so "
            "give only one of each, or rename them."
        )
    chosen = _named(wanted, names) or set(names)
    if len(chosen) > MOST_LAYERS:
        raise InputError(
            f"There are {len(chosen):,} layers; the limit is {MOST_LAYERS:,}. Choose some with "
            "--predictors."
        )
    leader = next(name for name in names if name in chosen)
    if isinstance(align, str):
        leader = find_name(align, names, "There is no layer", "the grid to align to")
    found = [layer for layer in found if layer.name in chosen or layer.name == leader]

    # Layers that were opened before keep the grid that they were given then.
    earlier = {name: layers.grid for layers in given for name in layers.names}
    stated = [layer.grid for layer in found if layer.grid.crs]
    stored = {layer.name: _with_crs(as_stored(layer), crs, stated) for layer in found}
    grids = {name: layer.grid for name, layer in stored.items()}
    grids |= {name: grid for name, grid in earlier.items() if grid.crs or crs is None}
    grid = grids[leader]
    if not grid.north_up:
        raise InputError(f"The grid of {leader} is rotated. Use --align with a layer that is not.")
    codes = _named(categorical, names) | {name for layers in given for name in layers.coded}
    members = []
    for name, layer in stored.items():
        if name not in chosen:
            continue
        if not align and not grid.same_cells(grids[name]):
            raise InputError(
                f"The layers must share one grid, but {leader} has {grid} and {name} has "
                f"{grids[name]}. Give --align to resample them to one."
            )
        if nodata is not None and nodata not in layer.missing:
            layer = replace(layer, missing=(*layer.missing, float(nodata)))
        layer = layer if name in earlier else _examined(layer)
        members.append(on_grid(layer, grid, codes=name in codes))
    area = next((layers.area for layers in given if layers.area), None)
    if area and not grid.same_cells(area.grid):
        raise InputError("Layers with a study area cannot move to another grid. Align them first.")
    return Layers(tuple(members), grid, area, frozenset(codes))


def open_companion(source: LayerSource, grid: Grid, purpose: str, *, codes: bool) -> Layer:
    """One layer that is no predictor, such as a mask, on the predictors' grid."""
    if is_xarray(source) and getattr(source, "name", "") is None:
        source = source.rename(purpose)
    found = [layer for part in _parts(source) for layer in _layers_in(part)]
    if len(found) != 1:
        raise InputError(
            f"The {purpose} must be one layer, but has {len(found)}: "
            f"{listed(layer.name for layer in found)}. Give one."
        )
    layer = _with_crs(as_stored(found[0]), None, [grid] if grid.crs else [])
    layer = layer if isinstance(source, Layers) else _examined(layer)
    return on_grid(layer, grid, codes=codes, smooth=False)


def _parts(source: LayerSource) -> list[Any]:
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if not parts:
        raise InputError("The list of layers is empty. Give raster files, or a folder of them.")
    return parts


def _layers_in(part: Any) -> Sequence[Layer]:
    if isinstance(part, Layers):
        return part.members
    if isinstance(part, str | os.PathLike):
        return file_layers(Path(part))
    if is_xarray(part):
        return array_layers(part)
    raise InputError(
        f"Cannot take a {type(part).__name__} as layers. Give paths, or xarray objects."
    )


def _named(asked: Sequence[str], names: Sequence[str]) -> set[str]:
    asked = [asked] if isinstance(asked, str) else asked
    return {match for name in asked for match in matching_names(name, names)}


def _with_crs(layer: StoredLayer, crs: object, stated: Sequence[Grid]) -> StoredLayer:
    """Give a layer without a CRS the user's, or its neighbours', or degrees if they fit."""
    own = layer.grid
    if own.crs is not None:
        return layer
    twins = [grid for grid in stated if grid.same_cells(own)]
    projected = [grid for grid in stated if not grid.geographic]
    if crs is not None:
        taken, why = stated_crs(crs), "as given"
    elif twins:
        taken, why = str(twins[0].crs), "like the layers on the same grid"
    elif own.fits_globe:
        taken, why = WGS84, "since the extent fits longitude and latitude"
    elif projected:
        taken, why = str(projected[0].crs), "like the other layers"
    else:
        note = "no CRS is stated, so coordinates are taken as they are and cells as equal in area"
        return layer if note in layer.notes else layer.noting(note)
    grid = replace(own, crs=taken)
    if grid.geographic and not grid.fits_globe:
        raise InputError(
            f"{layer.name} has {own}, which cannot be degrees in {taken}. Give its own "
            "coordinate system."
        )
    notes = tuple(note for note in layer.notes if not note.startswith("no CRS"))
    note = f"no CRS is stated; taken as {crs_name(taken)}, {why}"
    return replace(layer, grid=grid, notes=(*notes, note))


def _examined(layer: StoredLayer) -> StoredLayer:
    layer = with_untagged_fills(layer)
    if (layer.scale, layer.offset) == (1, 0):
        return layer
    return layer.noting(f"scale {layer.scale:g} and offset {layer.offset:g} are applied")
