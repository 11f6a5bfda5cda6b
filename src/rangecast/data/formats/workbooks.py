"""Reading a sheet of an Excel or OpenDocument workbook."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from rangecast.data.formats.files import File, check_size, choose
from rangecast.data.formats.headers import SEARCH_ROWS, find_header
from rangecast.data.tables import Table
from rangecast.errors import InputError


def read_workbook(file: File, sheet: str | None) -> Table:
    """Read the named sheet, or the only one with data."""
    check_size(file.name, file.size)
    try:
        with file.open() as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        if sheet is not None:
            names = [choose(names, sheet, file.name, "sheet")]
        filled = {
            name: one
            for name in names
            if (one := book.get_sheet_by_name(name, load_merged_cells=True)).height > 1
        }
    except CalamineError as error:
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). If it is whole and has no "
            "password, save it again as xlsx or CSV."
        ) from error
    name = choose(list(filled), None, file.name, "sheet")
    origin = file.name if len(book.sheet_names) == 1 else f"{file.name}, sheet {name!r}"
    rows = filled[name].to_python()
    top = [[_text(cell) for cell in row] for row in rows[:SEARCH_ROWS]]
    header, first = find_header(top, origin)
    _fill_merged(rows, filled[name], first)
    records = [row for row in rows[first:] if any(map(_is_written, row))]
    cells = pd.DataFrame(dict(enumerate(map(_column, zip(*records, strict=True)))))
    return Table.of(cells.set_axis(top[header][: cells.shape[1]], axis=1), origin)


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet, first: int) -> None:
    """A cell that is merged down several records belongs to each of them."""
    down, across = sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if first <= top - down < len(rows) and 0 <= left - across < len(rows[0]):
            for row in rows[top - down + 1 : bottom - down + 1]:
                row[left - across] = rows[top - down][left - across]


def _column(cells: Sequence[Any]) -> pd.Series:
    """Numbers if all the cells are, and otherwise the text that a CSV file would have."""
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pd.Series([np.nan if cell == "" else cell for cell in cells], dtype=np.float64)
    # Where some ids are the text 007, Excel has made the number 7 of those typed later.
    padded = {len(c) for c in cells if isinstance(c, str) and c.isdecimal() and c.startswith("0")}
    digits = padded.pop() if len(padded) == 1 else 0
    texts = [
        text.zfill(digits) if text.isdecimal() and not isinstance(cell, str) else text or None
        for cell, text in zip(cells, map(_text, cells), strict=True)
    ]
    return pd.Series(texts, dtype="str")


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _is_written(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())
