"""Opening a table of records, by its kind of file."""

import gzip
import os
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rangecast.data.delimited import read_delimited
from rangecast.data.tables import Table
from rangecast.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read_table(source: Source, wanted: Collection[str] = (), sheet: str | None = None) -> Table:
    """Open a file, or wrap a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return Table.of(source, "The table")
    path = Path(source)
    try:
        content = path.read_bytes()
        if path.suffix.lower() == ".gz":
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from error
    return read_delimited(content, path.name)
