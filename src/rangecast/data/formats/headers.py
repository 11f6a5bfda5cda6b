"""Telling the header from the titles above it and from the units and records below it."""

import re
from collections.abc import Sequence

from rangecast.data.values import MISSING, NUMBER
from rangecast.errors import InputError

SEARCH_ROWS = 60

_UNIT = re.compile(
    r"[(\[].*[)\]]|[°º%‰].{0,2}|units?:?|-|dd|utc|ha|ppm|psu|years?|days?|y{4}.*|count|0/1"
    r"|(decimal )?deg(rees?)?[ _]?(c|e|n|east|north|celsius)?|celsius|percent|met(er|re)s?"
    r"|[kcmµu]?[mgl][23²³]?( ?a\.?s\.?l\.?|/\w{1,4})?"
)


def find_header(rows: Sequence[Sequence[str]], origin: str) -> tuple[int, int]:
    """The positions of the header and of the first record among the first rows of a table.

    The header is the row with most words above the first row that has its numbers where the
    later rows have theirs. So no record is taken for it, however many words the record has.
    """
    kinds = [[_kind(cell) for cell in row] for row in rows]
    written = [at for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not written:
        raise InputError(f"{origin} is empty. Give a table with a header and records.")
    last = [kinds[at] for at in written[max(len(written) // 2, len(written) - 15) :]]
    width = max(map(len, last))
    columns = [[row[at] for row in last if at < len(row)] for at in range(width)]
    numeric = [
        at
        for at, cells in enumerate(columns)
        if cells.count("number") >= max(cells.count("word"), 1)
    ]

    def among_numbers(row: int, kind: str) -> int:
        return sum(kinds[row][at] == kind for at in numeric if at < len(kinds[row]))

    def is_record(row: int) -> bool:
        return among_numbers(row, "number") > len(numeric) / 2 and not among_numbers(row, "word")

    def likeness(row: int) -> tuple[int, bool]:
        words = kinds[row][:width].count("word") - kinds[row][width:].count("word")
        return words, row + 1 in written and not rows[row][0].startswith("#")

    first_record = next(filter(is_record, written), len(rows))
    above = [at for at in written if at < first_record]
    if first_record < len(rows):
        wide = [at for at in above if 2 * sum(map(bool, rows[at])) > len(numeric)]
        above = [at for at in wide if among_numbers(at, "word")]
    if not above:
        raise InputError(
            f"{origin} has no header: it starts with the record "
            f"{', '.join(rows[first_record])[:80]!r}. Add a first row that names the columns."
        )
    header = max(above, key=likeness)
    below = [cell.strip().lower() for row in rows[header + 1 : header + 2] for cell in row]
    units = all(_UNIT.fullmatch(cell) for cell in below if cell)
    return header, header + 1 + bool(numeric and any(below) and units)


def _kind(cell: str) -> str:
    text = cell.strip().lower().replace(",", ".").replace("−", "-")
    return "gap" if text in MISSING else "number" if re.fullmatch(NUMBER, text) else "word"
