"""Reading points with attributes: GeoPackage, shapefile, GeoJSON and GeoDataFrames."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import shapely

from rangecast.arrays import Array
from rangecast.data.formats.files import File, check_size, choose
from rangecast.data.tables import Layout, Table, unused_name
from rangecast.errors import InputError, listed

_ONLY_POINTS = "Records must be points: export the centroids, or one point for each record."


def read_geodataframe(frame: pd.DataFrame) -> Table:
    """Take the coordinates and their system from the active geometry."""
    names = [name for name, dtype in frame.dtypes.items() if dtype.name == "geometry"]
    active = names[0] if len(names) == 1 else getattr(frame, "active_geometry_name", None)
    if active not in names:
        raise InputError(f"The table has the geometries {listed(names)}. Pick by set_geometry.")
    geometry = frame[active].array
    cells = pd.DataFrame(frame).drop(columns=names)
    return table_of_points(cells, np.asarray(geometry), geometry.crs, "The table")


def read_layer(file: File, kind: str, layer: str | None) -> Table:
    """Read a shapefile, or the named layer of a GeoPackage, or its only one with data."""
    import pyogrio

    assert file.path is not None
    check_size(file.name, file.size)
    path, origin = file.path, file.name
    try:
        if kind == "shapefile":
            _require_whole_shapefile(path, origin)
        else:
            names = [
                name
                for name, _ in pyogrio.list_layers(path)
                if name != "layer_styles"  # QGIS keeps its colours there.
                and pyogrio.read_info(path, layer=name, force_feature_count=True)["features"]
            ]
            layer = choose(names, layer, origin, "layer")
            origin += f", layer {layer!r}" * (len(names) > 1)
        facts, _, geometry, fields = pyogrio.raw.read(path, layer=layer, datetime_as_string=True)
        shapes = None if geometry is None else shapely.from_wkb(geometry)
    except (RuntimeError, UnicodeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{origin} cannot be read as a {kind} ({error}). Copy or export it again."
        ) from error
    cells = pd.DataFrame(dict(zip(facts["fields"], fields, strict=True)))
    if shapes is None:
        return Table.of(cells, origin)
    return table_of_points(cells, shapes, facts["crs"], origin)


def read_geojson(file: File) -> Table:
    """Read a FeatureCollection. GDAL is not used, as it would follow a link to a CRS."""
    content = file.content()
    try:
        collection = json.loads(content)
        features = collection["features"]
        cells = pd.DataFrame([feature.get("properties") or {} for feature in features])
        geometries = [feature.get("geometry") for feature in features]
        shapes = shapely.from_geojson(
            np.array([json.dumps(one) if one else None for one in geometries], dtype=object)
        )
        crs = collection["crs"]["properties"]["name"] if collection.get("crs") else "EPSG:4326"
    except (ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{file.name} is not a whole GeoJSON FeatureCollection ({problem}). Export it again."
        ) from error
    cells = cells.apply(_without_nesting) if cells.size else cells
    return table_of_points(cells, shapes, crs, file.name)


def arrow_shapes(geometry: Any, encoding: str, origin: str) -> Array:
    """The geometries of a GeoParquet column."""
    if encoding == "point":
        x, y = (axis.to_numpy() for axis in geometry.flatten()[:2])
        return np.asarray(shapely.points(x, y))
    if encoding != "WKB":
        raise InputError(f"{origin} holds the geometry {encoding}. {_ONLY_POINTS}")
    return np.asarray(shapely.from_wkb(geometry.to_numpy()))


def table_of_points(cells: pd.DataFrame, shapes: Array, crs: object, origin: str) -> Table:
    """Attributes with two more columns, for the coordinates. An empty geometry leaves gaps."""
    placed = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    points = shapely.get_dimensions(shapes) == 0
    if (other := placed & ~(points & (shapely.get_num_coordinates(shapes) == 1))).any():
        first = int(np.argmax(other))
        raise InputError(
            f"{origin} has a {shapes[first].geom_type} in data row {first + 1}. {_ONLY_POINTS}"
        )
    coordinates = np.full((len(shapes), 2), np.nan)
    coordinates[placed] = shapely.get_coordinates(shapes[placed])
    x, y = (unused_name(f"geometry {axis}", map(str, cells.columns)) for axis in "xy")
    cells = pd.concat(
        [cells.reset_index(drop=True), pd.DataFrame(coordinates, columns=[x, y])], axis=1
    )
    return Table.of(cells, origin, Layout(coordinates=(x, y), crs=_short_crs(crs, origin)))


def _short_crs(stated: object, origin: str) -> str | None:
    if stated is None:
        return None
    try:
        crs = pyproj.CRS.from_user_input(stated).to_2d()
    except pyproj.exceptions.CRSError as error:
        raise InputError(
            f"{origin} states a coordinate system that is not known: {str(stated)[:80]!r}. "
            "Export it again with an EPSG code."
        ) from error
    # A GeoPackage has placeholders for no system.
    if crs.is_engineering or crs.name.lower().startswith("undefined"):
        return None
    return "EPSG:4326" if crs.equals("EPSG:4326", ignore_axis_order=True) else crs.to_string()


def _without_nesting(column: pd.Series) -> pd.Series:
    if column.dtype != object:
        return column
    return column.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)


def _require_whole_shapefile(path: Path, origin: str) -> None:
    """GDAL reads what there is of a cut-off shapefile, and so would lose records silently."""
    counts = set()
    for suffix in (".shp", ".shx", ".dbf"):
        parts = [path.with_suffix(spelling) for spelling in (suffix, suffix.upper())]
        part = next(filter(Path.exists, parts), None)
        if part is None:
            raise InputError(
                f"{origin} lacks its {suffix} file. Keep a shapefile's parts together."
            )
        with part.open("rb") as stream:
            start = stream.read(28).ljust(28, b"\xff")
        if suffix == ".dbf":
            count, header, record = struct.unpack_from("<IHH", start, 4)
            size = header + count * record
            counts.add(count)
        else:
            size = 2 * struct.unpack_from(">I", start, 24)[0]
            counts |= {(size - 100) // 8} if suffix == ".shx" else set()
        if part.stat().st_size < size:
            raise InputError(f"The {suffix} file of {origin} is cut off. Copy or export it again.")
    if len(counts) > 1:
        raise InputError(
            f"The .dbf file of {origin} does not have one row for each point. Export it again."
        )
