"""Writing files that appear whole or not at all, and tables that are safe to open."""

import csv
import io
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rangecast.data.values import NUMBER


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(path: Path, tables: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write one table, or several with the same columns one after another."""
    with path.open("wb") as file:
        for table in [tables] if isinstance(tables, pd.DataFrame) else tables:
            names = _as_text(pa.array(list(map(str, table.columns)), pa.string())).to_pylist()
            if file.tell() == 0:
                header = io.StringIO()
                csv.writer(header, lineterminator="\n").writerow(names)
                file.write(header.getvalue().encode())
            columns = [_as_text(pa.array(column, from_pandas=True)) for _, column in table.items()]
            options = arrow_csv.WriteOptions(include_header=False, batch_size=16384)
            arrow_csv.write_csv(pa.table(columns, names=names), file, options)


def _as_text(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary).take(column.indices)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    number = pc.match_substring_regex(column, f"^{NUMBER}$", ignore_case=True)
    guarded = pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
    return pc.if_else(number, column, guarded)
