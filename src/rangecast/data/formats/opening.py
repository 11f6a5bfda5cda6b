"""The choice of a reader for a source. Each reader's libraries load only when it is chosen."""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rangecast.data.formats import gbif
from rangecast.data.formats.files import File, is_workbook, local_file, member_of, unpack
from rangecast.data.formats.layouts import with_layout
from rangecast.data.tables import Table
from rangecast.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_SIGNATURES = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "Parquet file",
    b"SQLite format 3": "GeoPackage",
    b"\x00\x00\x27\x0a": "shapefile",
}
_BINARY_SUFFIXES = {
    ".xlsx": "workbook",
    ".zip": "zip archive",
    ".parquet": "Parquet file",
    ".gpkg": "GeoPackage",
    ".shp": "shapefile",
}


def read_table(source: Source, wanted: Collection[str] = (), sheet: str | None = None) -> Table:
    """Open a local file or folder of records, or wrap a DataFrame or GeoDataFrame.

    Parameters
    ----------
    source : path or DataFrame
    wanted : collection of str
        The columns that will be asked for. Of a GBIF download, only these and the usual ones are
        read. Names that the file lacks are passed over.
    sheet : str, optional
        The worksheet, GeoPackage layer or file in an archive, if several hold data.
    """
    if isinstance(source, pd.DataFrame):
        return with_layout(_read_frame(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The records are a {type(source).__name__}. Give a path or a pandas DataFrame."
        )
    try:
        return with_layout(_read_file(local_file(source), wanted, sheet))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {source}: {reason}. Check the path.") from error
        raise InputError(
            f"Cannot read {source}, which is cut off or damaged ({error}). Copy or download it "
            "again."
        ) from error


def _read_frame(frame: pd.DataFrame) -> Table:
    # A named index, as of species or of coordinates, is data like any column.
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    if not any(dtype.name == "geometry" for dtype in frame.dtypes):
        return Table.of(frame, "The table")
    from rangecast.data.formats.features import read_geodataframe

    return read_geodataframe(frame)


def _read_file(file: File, wanted: Collection[str], sheet: str | None) -> Table:
    kind = _kind(file)
    if kind == "zip" and file.path is not None:
        with zipfile.ZipFile(file.path) as archive:
            if not is_workbook(archive):
                member, sheet = member_of(archive, file.name, sheet)
                return _read_file(member, wanted, sheet)
        kind = "workbook"
    # pyogrio takes some marks in a path for the parts of an address, so it gets a copy too.
    marked = kind in ("GeoPackage", "shapefile") and re.search("[!;#?]", str(file.path))
    if marked or (kind not in ("text", "GeoJSON") and file.path is None):
        with tempfile.TemporaryDirectory() as folder:
            return _read_kind(unpack(file, Path(folder)), kind, wanted, sheet)
    return _read_kind(file, kind, wanted, sheet)


def _read_kind(file: File, kind: str, wanted: Collection[str], sheet: str | None) -> Table:
    if kind == "zip":
        return _read_file(file, wanted, sheet)
    if sheet is not None and kind not in ("workbook", "GeoPackage"):
        raise InputError(f"{file.name} has no sheets or layers. Leave out --sheet.")
    if kind == "text" and (header := gbif.download_header(file.name, file.start())):
        return gbif.read_download(file, header, wanted)
    if kind == "text":
        from rangecast.data.formats.delimited import read_delimited

        return read_delimited(file.content(), file.name)
    if kind == "workbook":
        from rangecast.data.formats.workbooks import read_workbook

        return read_workbook(file, sheet)
    if kind == "Parquet file":
        from rangecast.data.formats.parquet import read_parquet

        return read_parquet(file, wanted)
    from rangecast.data.formats.features import read_geojson, read_layer

    return read_geojson(file) if kind == "GeoJSON" else read_layer(file, kind, sheet)


def _kind(file: File) -> str:
    """What the first bytes say, since GBIF calls tabs .csv and some portals call text .xls."""
    start, suffix = file.start(), Path(file.name).suffix.lower()
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    if suffix in _BINARY_SUFFIXES:
        raise InputError(
            f"{file.name} is named as a {_BINARY_SUFFIXES[suffix]}, but is not one. Export or "
            "download it again or, if it is text, rename it to .csv."
        )
    return "GeoJSON" if suffix in (".geojson", ".json") else "text"
