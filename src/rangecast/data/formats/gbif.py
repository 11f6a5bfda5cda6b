"""Reading GBIF's downloads, which are large, wide, separated by tabs and never quoted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rangecast.data.formats.files import File, check_size
from rangecast.data.tables import Table, matching_names, plain_name, without_empty_rows
from rangecast.errors import InputError

_WORDS = ("species", "occurrenceStatus", "basisOfRecord", "countryCode", "individualCount")
_USUAL = (
    *("gbifID", "decimalLongitude", "decimalLatitude", "coordinateUncertaintyInMeters"),
    *("year", "month", "eventDate", *_WORDS),
)
_BLOCK = 2**20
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
    blocks: list[list[pa.Array]] = [[pa.array([], pa.large_string())] for _ in names]
    for cells in _cut_blocks(file, len(header), [header.index(name) for name in names]):
        for column, part in zip(blocks, cells, strict=True):
            column.append(part)
    try:
        columns = {name: _joined(blocks.pop(0), name in _WORDS) for name in names}
    except pa.ArrowInvalid as error:
        raise _altered(file, "its text is not UTF-8") from error
    table = Table.of(without_empty_rows(pa.table(columns)).to_pandas(), file.name)
    return replace(table, unread=tuple(name for name in header if name not in names))


def _cut_blocks(file: File, width: int, columns: list[int]) -> Iterator[list[pa.Array]]:
    """The cells of some columns, for each block of whole lines after the header."""
    from rangecast.data.formats import tabs

    check_size(file.name, file.size, download=True)
    room = (_BLOCK + _LONGEST_ROW + 2 * tabs.PADDING) // 8 * 8
    buffer, text = np.empty((2, room), dtype=np.uint8)
    breaks = np.empty(room, dtype=np.int32)
    breaks[0], rows = -1, 0
    with file.open() as stream:
        stream.readline()
        while size := stream.readinto(buffer.data[:_BLOCK]):
            rest = stream.readline(_LONGEST_ROW) + b"\n"
            buffer.data[size : size + len(rest)] = rest
            size += len(rest)
            check_size(file.name, stream.tell(), download=True)
            count, feeds = tabs.find_breaks(buffer, size, breaks[1:])
            firsts, whole = tabs.find_rows(buffer, breaks[: count + 1], feeds, width)
            if not whole:
                raise _altered(file, _fault(buffer[:size].tobytes(), width, rows))
            rows += len(firsts)
            offsets = tabs.cut_cells(buffer, breaks, firsts, np.array(columns), text)
            cells = pa.py_buffer(text[: offsets[-1, -1]].copy())
            yield [
                pa.LargeStringArray.from_buffers(len(firsts), pa.py_buffer(one), cells)
                for one in offsets
            ]


def _joined(parts: list[pa.Array], repetitive: bool) -> pa.Array:
    """One column, in which empty cells are missing."""
    cells = pa.concat_arrays(parts)
    written = pc.cast(pc.binary_length(cells), pa.bool_()).buffers()[1]
    cells = pa.Array.from_buffers(cells.type, len(cells), [written, *cells.buffers()[1:]])
    cells = cells.dictionary_encode() if repetitive else cells
    cells.validate(full=True)
    return cells


def _altered(file: File, fault: str) -> InputError:
    return InputError(
        f"{file.name} is a GBIF download, but {fault}. It was cut off or saved by another program: "
        "use the file as it was downloaded."
    )


def _fault(block: bytes, width: int, rows_before: int) -> str:
    counts = [line.count(b"\t") + 1 for line in block.split(b"\n") if line.strip(b" \r")]
    row = next(at for at, count in enumerate(counts) if count != width)
    return f"data row {rows_before + row + 1} has {counts[row]} cells where the header has {width}"
