"""Reading GBIF's downloads, which are large, wide, separated by tabs and never quoted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
from pyarrow import csv as arrow_csv

from rangecast.data.formats.files import File, check_size
from rangecast.data.tables import Table, matching_names, plain_name, without_empty_rows
from rangecast.errors import InputError

_WORDS = ("species", "occurrenceStatus", "basisOfRecord", "countryCode")
_USUAL = (
    *("gbifID", "decimalLongitude", "decimalLatitude", "coordinateUncertaintyInMeters"),
    *("individualCount", "year", "month", "eventDate", *_WORDS),
)
_BLOCK = 2**24
_LONGEST_ROW = 2**22


def download_header(name: str, start: bytes) -> list[str] | None:
    """The header of a file as GBIF wrote it, or None for any other text."""
    line = start.partition(b"\n")[0].rstrip(b"\r")
    header = line.decode("utf-8-sig", errors="replace").split("\t")
    known = "gbifID" in header or name == "occurrence.txt"
    return header if known and "decimalLatitude" in header and b"\r" not in line else None


def needed_columns(header: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The usual columns and those that the user named, alone or in lists like "a,b" and "a/b"."""
    asked = [*_USUAL, *wanted]
    asked += [part for name in wanted for part in name.replace("/", ",").split(",")]
    if "species" not in map(plain_name, header):
        asked.append("scientificName")
    found = {match for name in asked for match in matching_names(name, header)}
    return [name for name in dict.fromkeys(header) if name in found]


def read_download(file: File, header: list[str], wanted: Collection[str]) -> Table:
    """Read the needed columns a block at a time, so that the others never fill the memory."""
    names = needed_columns(header, wanted)
    words = pa.dictionary(pa.int32(), pa.string())
    conversion = arrow_csv.ConvertOptions(
        include_columns=names,
        column_types={name: words if name in _WORDS else pa.large_string() for name in names},
        null_values=[""],
        strings_can_be_null=True,
    )
    reading = arrow_csv.ReadOptions(column_names=header, block_size=_LONGEST_ROW)
    parsing = arrow_csv.ParseOptions(delimiter="\t", quote_char=False)
    parts: list[pa.Table] = []
    for block in _blocks(file):
        try:
            parts.append(arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, conversion))
        except pa.ArrowInvalid as error:
            fault = _fault(block.to_pybytes(), len(header), sum(map(len, parts)))
            raise InputError(
                f"{file.name} is a GBIF download, but {fault}. It was cut off or saved by another "
                "program: use the file as it was downloaded."
            ) from error
    cells = pa.concat_tables(parts) if parts else pa.table({})
    table = Table.of(without_empty_rows(cells).to_pandas(), file.name)
    return replace(table, unread=tuple(name for name in header if name not in names))


def _blocks(file: File) -> Iterator[pa.Buffer]:
    """Whole lines after the header. Each block overwrites the last."""
    check_size(file.name, file.size, download=True)
    buffer = pa.allocate_buffer(_BLOCK + _LONGEST_ROW)
    view = memoryview(buffer).cast("B")
    with file.open() as stream:
        stream.readline()
        while size := stream.readinto(view[:_BLOCK]):
            rest = stream.readline(_LONGEST_ROW)
            view[size : size + len(rest)] = rest
            check_size(file.name, stream.tell(), download=True)
            yield buffer.slice(0, size + len(rest))


def _fault(block: bytes, width: int, rows_before: int) -> str:
    for row, line in enumerate(filter(None, block.splitlines()), rows_before + 1):
        if (count := line.count(b"\t") + 1) != width:
            return f"data row {row} has {count} cells where the header has {width}"
    return "its text is not UTF-8"
