"""A user's table, whatever it came from, and the lookup of its columns by name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rangecast.arrays import Indices, Mask
from rangecast.data.values import Column
from rangecast.errors import InputError, listed, suggestion


@dataclass(frozen=True)
class Layout:
    """What a kind of file says of its own columns. The user's options override it."""

    coordinates: tuple[str, str] | None = None
    crs: str | None = None
    species: str | None = None
    uncertainty: str | None = None
    """The column of coordinate uncertainty, in metres."""
    absent: str | None = None
    """A column whose cells say, by `Column.means_absent`, that a record is no presence."""
    unfit: str | None = None
    """A column with the reason why a record is not of the wild at that place, and else empty."""


@dataclass(frozen=True)
class Table:
    """Cells under their column names. `rows` numbers them from 1, as the source had them."""

    cells: pd.DataFrame
    rows: Indices
    origin: str
    layout: Layout = Layout()
    unread: tuple[str, ...] = ()
    """The columns of a wide file that were not asked for, and so are not in `cells`."""

    @classmethod
    def of(cls, cells: pd.DataFrame, origin: str, layout: Layout | None = None) -> "Table":
        """Number the rows of a DataFrame and tidy its column names."""
        if cells.empty:
            raise InputError(f"{origin} has no data rows. Give a table with a header and records.")
        names = [unicodedata.normalize("NFC", str(name)).strip() for name in cells.columns]
        cells = cells.set_axis(names, axis=1).reset_index(drop=True)
        return cls(cells, np.arange(1, len(cells) + 1), origin, layout or Layout())

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return [name for name in self.cells.columns if name]

    @property
    def all_names(self) -> list[str]:
        """The names to offer in a message, which include those of the unread columns."""
        return [*self.names, *self.unread]

    def column(self, name: str, purpose: str) -> Column:
        """The column that the user means by `name`."""
        found = find_name(name, self.all_names, f"{self.origin} has no column", purpose)
        if found in self.unread:
            raise InputError(
                f"The column {found!r}, for {purpose}, was not read from {self.origin}. Of a GBIF "
                "download, only the usual columns and those named when it is read are kept."
            )
        return Column(found, self.cells[found], self.rows, lambda: self._decimal_comma)

    def keep(self, wanted: Mask) -> "Table":
        """Some of the rows, under their old numbers."""
        if wanted.all():
            return self
        return replace(
            self, cells=self.cells[wanted].reset_index(drop=True), rows=self.rows[wanted]
        )

    @cached_property
    def _decimal_comma(self) -> bool:
        cells = chain.from_iterable(column.head(50).tolist() for _, column in self.cells.items())
        texts = [cell.strip() for cell in cells if isinstance(cell, str) and "," in cell]
        return any(re.fullmatch(r"[+-]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)", t) for t in texts)


def plain_name(name: str) -> str:
    """A name without case, spaces or underscores, for matching names as people retype them."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def bare_name(name: str) -> str:
    """A plain name without punctuation either, for recognising the usual headers."""
    return re.sub(r"\W", "", plain_name(name))


def matching_names(name: str, known: Iterable[str]) -> list[str]:
    """The known names that equal `name` or, failing that, differ only in case and spaces."""
    known = list(known)
    exact = [one for one in known if one == name]
    return exact or [one for one in known if plain_name(one) == plain_name(name)]


def find_name(name: str, known: Sequence[str], lack: str, purpose: str) -> str:
    """The one known name that the user means, or a message that starts with `lack`."""
    matches = matching_names(name, known)
    if not matches:
        raise InputError(
            f"{lack} {name!r} for {purpose}.{suggestion(name, known)} It has: {listed(known, 60)}."
        )
    if len(matches) > 1:
        raise InputError(
            f"{name!r}, for {purpose}, fits {len(matches)} names: {listed(map(repr, matches))}. "
            "Rename all but one."
        )
    return matches[0]


def unused_name(name: str, taken: Iterable[str]) -> str:
    """A name for a column of our own that cannot be mistaken for one of the user's."""
    plain = set(map(plain_name, taken))
    numbered = (f"{name} {number}" for number in count(2))
    return next(one for one in chain([name], numbered) if plain_name(one) not in plain)


def in_one_piece(cells: pd.DataFrame) -> pd.DataFrame:
    """The table with its text joined up. Arrow would otherwise join it to take any few rows."""
    cells = cells.copy(deep=False)
    for at, (_, column) in enumerate(list(cells.items())):
        if isinstance(column.array, pd.arrays.ArrowExtensionArray):
            text = pa.array(column.array)
            if isinstance(text, pa.ChunkedArray):
                cells.isetitem(at, pd.array(text.combine_chunks(), dtype=column.dtype))
    return cells


def without_empty_rows(cells: pa.Table) -> pa.Table:
    """The rows of text in which something is written."""
    filled = pa.scalar(False)
    for column in cells.columns:
        blank = pc.utf8_is_space(column.cast(pa.large_string()))
        filled = pc.or_(filled, pc.invert(blank).fill_null(False))
        if pc.all(filled).as_py():
            return cells
    return cells.filter(filled) if len(cells) else cells
