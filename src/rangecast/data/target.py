"""The target: a sample of the places and conditions that a model is meant for."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rangecast.data.coordinates import coordinate_columns, has_only_degrees, reprojected
from rangecast.data.formats import read_table
from rangecast.data.records import sites_of
from rangecast.data.request import Request
from rangecast.data.sites import Sites, same_source
from rangecast.data.tables import matching_names
from rangecast.errors import InputError, listed
from rangecast.parallel import derive_seed

if TYPE_CHECKING:
    from rangecast.data.background import CellSample
    from rangecast.data.layers import Layers

MOST_POINTS = 2_000
OWN_LAYERS = "the sites' own layers"
_TABLES = (
    ".csv", ".tsv", ".txt", ".tab", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".gpkg", ".shp",
    ".geojson", ".gz", ".zip",
)  # fmt: skip


def read_target(source: Any, like: Sites, seed: int) -> Sites | None:
    """At most 2,000 points of a target, in the system of the sites `like`; None for no source.

    The source is layers in any form, a table of sites, or `Sites`. It gives coordinates, some of
    the sites' predictors, or both. `understood["Target"]` says what was taken.
    """
    if source is None:
        return None
    is_path = isinstance(source, str | os.PathLike)
    origin = str(source) if is_path else "the target given"
    if isinstance(source, Sites):
        target = source
    elif isinstance(source, pd.DataFrame) or (is_path and Path(source).suffix.lower() in _TABLES):
        target = _table_as_target(source, like)
    else:
        from rangecast.data.rasters import open_layers

        request = like.request or Request(None)
        layers = open_layers(
            source, list(like.predictors), categorical=like.categorical,
            align=bool(request.align), nodata=request.nodata,
        )  # fmt: skip
        target = layers_as_target(layers, like, seed)
    if not len(target):
        raise InputError(f"No row of {origin} can be used: each has a gap or impossible place.")
    lost = len(target.dropped)
    if len(target) > MOST_POINTS:
        rng = np.random.default_rng(derive_seed(seed, "target"))
        target = target.take(np.sort(rng.choice(len(target), MOST_POINTS, replace=False)))
    return _comparable(target, like, origin, lost)


def own_target(sites: Sites) -> Sites | None:
    """The layers that the sites were sampled from, which are the target unless another is given."""
    if sites.layers is None:
        return None
    return _comparable(layers_as_target(sites.layers, sites), sites, OWN_LAYERS, 0)


def layers_as_target(layers: "Layers", like: Sites, seed: int = 0) -> Sites:
    """Cells drawn by their true area, in the layers' own system."""
    sample = _cells(layers, seed)
    count = len(sample.cells)
    picks = np.arange(count)
    if sample.weights is not None:
        # Few cells of unequal area: repeat the large ones, so that no weights are needed.
        picks = np.searchsorted(np.cumsum(sample.weights), picks + 0.5).clip(max=count - 1)
    found = {name: matching_names(name, layers.names) for name in like.predictors}
    names = {name: matches[0] for name, matches in found.items() if matches}
    table = layers.table(sample.values[picks], [names[n] for n in like.categorical if n in names])
    return Sites(
        pd.DataFrame({name: table[layer] for name, layer in names.items()}),
        np.zeros(count),
        "binomial",
        np.zeros(count, dtype=np.intp),
        same_source("target", count),
        layers.grid.centres(sample.cells[picks]),
        layers.grid.crs,
    )


@lru_cache(maxsize=2)
def _cells(layers: "Layers", seed: int) -> "CellSample":
    """Kept, since a design asks again for each training set of a nested validation."""
    from rangecast.data.background import draw_cells

    return draw_cells(layers, MOST_POINTS, derive_seed(seed, "target"))


def _table_as_target(source: Any, like: Sites) -> Sites:
    own = like.request or Request(None)
    table = read_table(source, [*own.columns(), *like.predictors])
    names = [name for name in like.predictors if matching_names(name, table.names)]
    named = all(name and matching_names(name, table.names) for name in (own.x, own.y))
    x, y = (own.x, own.y) if named else (None, None)
    crs = None
    if not table.layout.crs and (pair := coordinate_columns(table, x, y, (), names)):
        # Columns that are not headed as degrees are in the system stated for the records.
        crs = own.crs if named or not has_only_degrees(pair) else None
    request = Request(
        source, predictors=names, categorical=like.categorical, x=x, y=y, crs=crs, nodata=own.nodata
    )
    return sites_of(table, request, None, "target")


def _comparable(target: Sites, like: Sites, origin: str, lost: int) -> Sites:
    """Only what can be set beside the sites."""
    names = [name for name in like.predictors if name in target.predictors]
    if unlike := [n for n in names if (n in like.categorical) != (n in target.categorical)]:
        raise InputError(
            f"{listed(unlike)} must be categorical in both the sites and {origin}, or in neither. "
            "Check the target's values."
        )
    coordinates, remarks = target.coordinates, []
    # Like the records, a target of no stated system is taken to be in that of projected layers.
    on_layers = target.crs is None and like.layers is not None and not like.geographic
    if coordinates is None or like.coordinates is None:
        coordinates = None
    elif (target.crs is None) != (like.crs is None) and not on_layers:
        coordinates = None
        remarks.append("its coordinates are not used, since only one of the two systems is known")
    else:
        coordinates = reprojected(coordinates, target.crs, like.crs)
        if not np.isfinite(coordinates).all():
            raise InputError(f"Part of {origin} lies outside the sites' system. Crop the target.")
    if coordinates is None and not names:
        raise InputError(
            f"{origin} has neither coordinates in a system like that of the sites nor any of the "
            f"predictors ({listed(like.predictors)}). Add either, under the records' names."
        )
    if names and (lacking := [name for name in like.predictors if name not in names]):
        remarks.append(f"it lacks {listed(lacking)}")
    if lost:
        remarks.append(f"of its rows, {lost:,} could not be used")
    parts = ["places"] * (coordinates is not None) + ["predictors"] * bool(names)
    line = "; ".join([f"{' and '.join(parts)} of {len(target):,} points from {origin}", *remarks])
    return replace(
        target, predictors=target.predictors[names], coordinates=coordinates, crs=like.crs,
        columns=pd.DataFrame(), layers=None, understood={"Target": line},
    )  # fmt: skip
