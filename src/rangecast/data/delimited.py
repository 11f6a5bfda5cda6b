"""Reading CSV and its relatives."""

import csv
import io
from itertools import islice

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rangecast.data.tables import HEADER_SEARCH_ROWS, Table, find_header
from rangecast.errors import InputError

_SAMPLE_CHARACTERS = 100_000


def read_delimited(content: bytes, origin: str) -> Table:
    """Read delimited text with every cell as text, so that ids keep their leading zeros."""
    decoded = charset_normalizer.from_bytes(
        content, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if decoded is None:
        raise InputError(f"{origin} is not text in a usual encoding. Save it as CSV in UTF-8.")
    text = str(decoded).replace("\0", "").lstrip("\ufeff")
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Give a table with a header and records.")
    lines = list(islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), HEADER_SEARCH_ROWS))
    sample = "".join(line.rstrip("\r\n") + "\n" for line in lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t| "))
    separator = (dialect and dialect.delimiter) or ","

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_rows = [(row, reader.line_num) for row in reader]
    header, header_end = first_rows[find_header([row for row, _ in first_rows])]
    body = text[sum(map(len, lines[:header_end])) :]
    if f"{separator} " in lines[header_end - 1]:
        body = body.replace(f'{separator} "', f'{separator}"')
    cells = _split(body, separator, len(header), origin)
    return Table.of(cells.to_pandas().set_axis(header, axis=1), origin)


def _split(body: str, separator: str, width: int, origin: str) -> pa.Table:
    ragged = []

    def skip_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}"):
            ragged.append(row)
            return "error"
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(f"{body}\n".encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_blank
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        found = (
            f"data row {ragged[0].number} has {ragged[0].actual_columns} cells where the header "
            f"has {width}: {ragged[0].text[:80]!r}"
            if ragged
            else "a quote is never closed"
        )
        raise InputError(
            f"{origin} was read with the separator {separator!r}, but {found}. "
            "Mend that row, and put quotes around cells that hold the separator."
        ) from error
    filled = pa.scalar(False)
    for column in cells.columns:
        written = pc.invert(pc.utf8_is_space(column)).fill_null(False)
        filled = pc.or_(filled, written)
        if pc.all(filled).as_py():
            return cells
    return cells.filter(filled)
