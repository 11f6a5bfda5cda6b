"""Reading CSV and its relatives."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice, pairwise

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rangecast.data.formats.headers import SEARCH_ROWS, find_header
from rangecast.data.tables import Table, without_empty_rows
from rangecast.data.values import NUMBER
from rangecast.errors import InputError

_SAMPLE_CHARACTERS = 130_000
_OPENMODELLER_START = r"(?i)# ?id\tlabel\t"
_OPENMODELLER_HEADER = "id\tlabel\tlong\tlat\tabundance"
_OPENMODELLER_ROW = rf"[^\t]+\t[^\t]*[^\W\d][^\t]*(\t *{NUMBER} *){{2,3}}\s*"


def read_delimited(content: bytes, origin: str) -> Table:
    """Read delimited text with every cell as text, so that ids keep their leading zeros."""
    text = _decoded(content, origin)
    separator = None
    if stated := re.match(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', text):  # Excel's own hint
        separator, text = stated[1], text[stated.end() :]
    if _is_openmodeller(_first_lines(text)):
        separator, text = "\t", _without_comments(text)
    separator = separator or _separator(_first_lines(text))
    if separator == " ":
        text = _single_spaced(text)

    lines = _first_lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    at, first = find_header(rows, origin)
    records = [row for row in rows[first:] if len(row) > 1 and not row[0].startswith("#")]
    header = _fitted_header(rows[at], records[:-1] or records, lines[ends[at] - 1], separator)
    body = text[sum(map(len, lines[: ends[first - 1]])) :]
    spaced = f"{separator} " in lines[ends[at] - 1]
    if spaced:
        body = body.replace(f'{separator} "', f'{separator}"')
    cells = _split(body, separator, len(header), origin)
    if '"' in body:
        _refuse_swallowed_rows(cells, separator, spaced, origin)
    return Table.of(cells.to_pandas().set_axis(header, axis=1), origin)


def _decoded(content: bytes, origin: str) -> str:
    readings = charset_normalizer.from_bytes(
        content, threshold=100.0, cp_isolation=["utf_8", "utf_16", "cp1252"]
    )
    # Not `best()`: tables are not prose, and it can rank Windows text above valid UTF-8.
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    text = "" if decoded is None else str(decoded).replace("\0", "").lstrip("\ufeff")
    if decoded is None or re.match(r"[^\n]*[\x01-\x08]|\s*(<[!?h]|%PDF|\{\s*\")", text[:1000]):
        raise InputError(
            f"{origin} is not a table in a known format or encoding. Give CSV in UTF-8, xlsx, "
            "Parquet, a GeoPackage, a .shp file or a .geojson file."
        )
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Give a table with a header and records.")
    return text.removesuffix("\x1a")


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), SEARCH_ROWS)) or [""]


def _separator(lines: Sequence[str]) -> str:
    sample = "".join(line.rstrip("\r\n") + "\n" for line in lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t| "))
    return str((dialect and dialect.delimiter) or ",")


def _single_spaced(text: str) -> str:
    """Text whose columns were aligned with runs of spaces, with one space between cells."""
    return re.sub(r'(?m)("[^"\n]*")|^ +| +(?=[ \r]|$)', r"\1", text)


def _is_openmodeller(lines: Sequence[str]) -> bool:
    records = [line for line in lines if line.strip() and not line.startswith("#")]
    if any(re.match(_OPENMODELLER_START, line) for line in lines):
        return True
    commented_header = any(re.fullmatch(r"#[^\t\d]*(\t[^\t\d]+){3,}", line) for line in lines)
    fits = [re.fullmatch(_OPENMODELLER_ROW, line) for line in records]
    return bool(fits) and all(fits) and not commented_header


def _without_comments(text: str) -> str:
    """An openModeller file as a plain table. Its header and its abundances are optional."""
    lines = [line.rstrip() for line in re.split(r"[\r\n]+", text)]
    starts = (at for at, line in enumerate(lines) if re.match(_OPENMODELLER_START, line))
    at = next(starts, -1)
    header = lines[at].lstrip("# ") if at >= 0 else _OPENMODELLER_HEADER
    lines[: at + 1] = [line for line in lines[: at + 1] if re.fullmatch(_OPENMODELLER_ROW, line)]
    header += "\tabundance" * (header.count("\t") == 3)
    records = (line for line in lines if line and not line.startswith("#"))
    return "\n".join([header, *(line + "\t1" * (line.count("\t") == 3) for line in records)])


def _fitted_header(
    header: list[str], records: Sequence[list[str]], line: str, separator: str
) -> list[str]:
    """The header with as many cells as the records, where the cause of a difference is plain."""
    header = [header[0].removeprefix("# "), *header[1:]]
    widths = {len(record) for record in records}
    if len(widths) != 1:
        return header
    (width,) = widths
    if separator == " " and header[0] == "#" and width == len(header) - 1:
        return header[1:]
    if not any(
        cell.strip()
        for row in (header[width:], *(r[len(header) :] for r in records))
        for cell in row
    ):
        return (header + [""] * width)[:width]  # Only separators at the ends of lines.
    # R's write.table gives the row names no header. Unquoted, a comma too many could be a decimal.
    starts = [record[0] for record in records]
    quoted = line.startswith('"') and len(set(starts)) == len(starts)
    counted = all(map(str.isdecimal, starts)) and all(int(a) < int(b) for a, b in pairwise(starts))
    if width == len(header) + 1 and (quoted or (counted and separator in "\t;")):
        return ["", *header]
    return header


def _split(body: str, separator: str, width: int, origin: str) -> pa.Table:
    ragged = []

    def skip_blank_or_comment(row: arrow_csv.InvalidRow) -> str:
        comment = row.text.startswith("# ") and "\n" not in row.text
        if row.text.strip(f" \t{separator}") and not comment:
            ragged.append(row)
            return "error"
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(body.encode() or b"\n"),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values='"' in body,
                invalid_row_handler=skip_blank_or_comment,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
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
            f"{origin} was read with the separator {separator!r}, but {found}. Mend or delete "
            "that row, close its quotes, and put quotes around cells that hold the separator."
        ) from error
    return without_empty_rows(cells)


def _refuse_swallowed_rows(cells: pa.Table, separator: str, spaced: bool, origin: str) -> None:
    """A stray quote makes one cell of all up to the next, and leaves a row of the right width."""
    # A comma in prose has a space after it.
    between = re.escape(separator) + ("" if spaced else "(?! )")
    for column in cells.columns:
        broken = pc.match_substring_regex(column, r"[\r\n]")
        for row, cell in zip(
            pc.indices_nonzero(broken).to_pylist(), column.filter(broken).to_pylist(), strict=True
        ):
            if len(re.findall(between, cell)) >= cells.num_columns - 1:
                raise InputError(
                    f"In {origin}, a quote in data row {row + 1} is not closed, so one cell takes "
                    f"in the rows below: {cell[:80]!r}. Close or delete that quote."
                )
