"""Reading Parquet and GeoParquet."""

import json
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from rangecast.data.formats.files import File, check_size
from rangecast.data.formats.gbif import needed_columns
from rangecast.data.tables import Table, plain_name
from rangecast.errors import InputError


def read_parquet(file: File, wanted: Collection[str]) -> Table:
    """Read the columns of plain values or, if the records are GBIF's, those that are needed."""
    try:
        with pq.ParquetFile(pa.OSFile(str(file.path))) as parquet:
            schema, facts = parquet.schema_arrow, parquet.metadata
            geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))
            shapes = geo.get("columns", {})
            plain = [
                field.name
                for field in schema
                if field.name not in shapes and not pa.types.is_nested(field.type)
            ]
            download = "gbifid" in map(plain_name, plain)
            names = needed_columns(plain, wanted) if download else plain
            stored = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
            # Repeated values take no room in the file, but do in memory.
            check_size(file.name, max(stored, 8 * facts.num_rows * len(names)), download)
            cells = parquet.read(names).to_pandas(ignore_metadata=True)
            primary = geo.get("primary_column")
            geometry = parquet.read([primary]).column(0) if primary in shapes else None
    except (pa.ArrowException, json.JSONDecodeError) as error:
        raise InputError(
            f"{file.name} cannot be read as Parquet ({error}). Copy or export it again."
        ) from error
    if geometry is None:
        table = Table.of(cells, file.name)
    else:
        from rangecast.data.formats.features import arrow_shapes, table_of_points

        points = arrow_shapes(geometry, shapes[primary].get("encoding", "WKB"), file.name)
        # GeoParquet means longitude and latitude when it names no system, and unknown by null.
        table = table_of_points(cells, points, shapes[primary].get("crs", "EPSG:4326"), file.name)
    return replace(table, unread=tuple(name for name in plain if name not in names))
