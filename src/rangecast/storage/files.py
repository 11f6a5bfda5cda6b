"""Writing files that appear whole or not at all, and tables that are safe to open."""

import csv
import filecmp
import hashlib
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rangecast.data.values import NUMBER
from rangecast.errors import InputError


@contextmanager
def whole_file(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block finishes.

    Without `overwrite`, a file that is there already may be replaced only by its equal.
    """
    with scratch_file(path) as partial:
        yield partial
        if not overwrite and path.exists() and not filecmp.cmp(partial, path, shallow=False):
            raise InputError(
                f"{path} exists and differs. Choose another --out, or give --overwrite."
            )
        partial.replace(path)


@contextmanager
def scratch_file(beside: Path) -> Iterator[Path]:
    """Yield a hidden path on the same disk as another, and delete whatever is left there."""
    beside.parent.mkdir(parents=True, exist_ok=True)
    scratch = beside.with_name(f"{scratch_prefix(beside)}{secrets.token_hex(4)}")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def scratch_prefix(path: Path) -> str:
    """How the names of all unfinished work on this file begin, so that it can be cleared away."""
    return f".partial-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}-"


def clear_scratch(folder: Path, files: Iterable[Path]) -> None:
    """Delete what a run that was killed left unfinished of these files of a folder."""
    prefixes = set(map(scratch_prefix, files))
    for left in folder.glob(".partial-*"):
        if left.name[: left.name.rfind("-") + 1] in prefixes:
            shutil.rmtree(left, ignore_errors=True) if left.is_dir() else left.unlink(True)


def write_csv(path: Path, tables: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write one table, or several with the same columns one after another."""
    with path.open("wb") as file:
        for table in [tables] if isinstance(tables, pd.DataFrame) else tables:
            names = _as_text(pa.array(list(map(str, table.columns)), pa.string()))[0].to_pylist()
            if file.tell() == 0:
                header = io.StringIO()
                csv.writer(header, lineterminator="\n").writerow(names)
                file.write(header.getvalue().encode())
            parts = [_as_text(_as_arrow(column)) for _, column in table.items()]
            # Arrow quotes all text or none.
            quoting = "needed" if any(needs_quotes for _, needs_quotes in parts) else "none"
            options = arrow_csv.WriteOptions(
                include_header=False, batch_size=16384, quoting_style=quoting
            )
            arrow_csv.write_csv(
                pa.table([column for column, _ in parts], names=names), file, options
            )


def _as_arrow(column: pd.Series) -> pa.Array:
    # A spreadsheet's column can mix numbers, dates and text.
    return pa.array(column.astype("str") if column.dtype == object else column, from_pandas=True)


def _as_text(column: pa.Array) -> tuple[pa.Array, bool]:
    """Put an apostrophe before text that a spreadsheet would run, and say if any needs quotes."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        labels, needs_quotes = _as_text(column.dictionary)
        return labels.take(column.indices), needs_quotes
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column, False
    number = pc.match_substring_regex(column, f"^{NUMBER}$", ignore_case=True)
    guarded = pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
    # A bare semicolon or tab would start a new cell in a spreadsheet of another locale.
    needs_quotes = pc.any(pc.match_substring_regex(column, r'[,;"\t\r\n]')).as_py()
    return pc.if_else(number, column, guarded), bool(needs_quotes)
