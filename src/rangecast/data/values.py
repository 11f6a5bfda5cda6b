"""What the cells of a column mean: numbers, labels, presences or times."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rangecast.arrays import Floats, Indices, Mask
from rangecast.errors import InputError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "<null>", "<na>", "nd", "n.d.", "-", "--", ".", "?"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\\n"}
)
"""Spellings of a missing number, in lower case."""

# Fewer for labels, since ND is North Dakota and "none" is a kind of disturbance.
_MISSING_LABELS = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<Null>", "#N/A"})
_TRUTH = {
    **dict.fromkeys(["yes", "y", "true", "t", "present", "presence", "p", "detected"], 1.0),
    **dict.fromkeys(["no", "n", "false", "f", "absent", "absence", "a"], 0.0),
    **dict.fromkeys(["not detected", "notdetected", "not_detected", "undetected"], 0.0),
    **dict.fromkeys(["positive", "found", "seen", "ja", "oui", "sí", "si", "sim", "presente"], 1.0),
    **dict.fromkeys(["negative", "not found", "not seen", "nein", "nee", "non", "não"], 0.0),
    "ausente": 0.0,
}
NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)"
_DATE_FORMATS = (
    "ISO8601",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
)


@dataclass(frozen=True)
class Column:
    """One column of the user's table, with what a message needs to point at a cell."""

    name: str
    cells: pd.Series
    rows: Indices
    decimal_comma: Callable[[], bool] = bool
    """Whether the table writes other numbers with a decimal comma."""

    @property
    def is_numeric(self) -> bool:
        """Whether the source stored numbers, so that there is no text to interpret."""
        return bool(pd.api.types.is_numeric_dtype(self.cells))

    def numbers(self, remedy: str = "Correct it, or leave the cell empty.") -> Floats:
        """The cells as numbers, with NaN for a gap. Refuses a cell that is neither."""
        if self.is_numeric:
            return np.array(self.cells.to_numpy(dtype=np.float64, na_value=np.nan))
        text = self.cells.astype("str")
        if not self.decimal_comma():
            # Most columns are plain, or plain but for R's NA; only the others pay for the rest.
            with suppress(pa.ArrowInvalid):
                return _as_floats(text)
            with suppress(pa.ArrowInvalid):
                return _as_floats(text.mask(text == "NA"))
        text = self._lower_text().str.replace("−", "-")
        # 1,234 is a decimal in Belgium and a thousand in Britain; only other cells can tell.
        doubtful = "." if self.decimal_comma() else ","
        marked = text.str.contains(doubtful, regex=False)
        thousands = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:[{doubtful}]\d{{3}})+")
        if marked.any() and (thousands == marked).all():
            self.refuse(
                marked,
                "which could be a decimal or have a thousands separator",
                "Save the file with decimal points and no thousands separators.",
            )
        if not (thousands.any() and text.str.contains(",", regex=False).any() and _has_point(text)):
            text = text.str.replace(",", ".")
        wrong = text.notna() & ~text.str.fullmatch(NUMBER)
        if wrong.any():
            self.refuse(wrong, "which is not a plain number", remedy)
        return _as_floats(text)

    def outcomes(self) -> Floats:
        """A response as numbers, where yes and no or TRUE and FALSE are 1 and 0."""
        remedy = "A response is a number, yes/no, TRUE/FALSE or present/absent."
        if self.is_numeric:
            return self.numbers()
        codes, text = self._distinct()
        truths = np.append(text.map(_TRUTH).to_numpy(dtype=np.float64), np.nan)[codes]
        words = ~np.isnan(truths)
        if not words.any():
            return self.numbers(remedy)
        values = replace(self, cells=self.cells.astype("str").mask(words)).numbers(remedy)
        return np.where(words, truths, values)

    def means_absent(self) -> Mask:
        """Which cells are 0, no, FALSE or the like, whatever the others hold."""
        absent = "|".join(word for word, value in _TRUTH.items() if not value)
        codes, text = self._distinct()
        zeros = np.asarray(text.str.fullmatch(rf"0+(?:[.,]0*)?|{absent}"), dtype=bool)
        return np.asarray(np.append(zeros, False)[codes])

    def holds_words(self) -> bool:
        """Whether the cells are categories on their face: none even starts like a number."""
        if isinstance(self.cells.dtype, pd.CategoricalDtype):
            return True
        if self.is_numeric:
            return False
        if self.cells.head(50).astype("str").str.match(r"\W*\d").any():
            return False
        _, text = self._distinct()
        return bool(text.notna().any() and not text.str.match(r"\W*\d").any())

    def holds_names(self) -> bool:
        """Whether most of the different cells could name a species: no counts, nor yes and no."""
        if self.is_numeric:
            return False
        text = self._distinct()[1].dropna()
        named = text.str.contains(r"[^\d\s.,<>+-]") & ~text.isin(_TRUTH)
        return bool(named.any() and 2 * named.sum() >= len(text))

    def labels(self) -> pd.Categorical:
        """The cells as text, leading zeros kept, in a natural order."""
        codes, values = self._factorized()
        texts = [label_text(value) for value in values]
        categories = sorted(set(texts) - _MISSING_LABELS, key=natural_order)
        positions = np.append(pd.Index(categories, dtype="str").get_indexer(texts), -1)
        codes = positions.astype(np.min_scalar_type(-len(positions)))[codes]
        return pd.Categorical.from_codes(codes, pd.Index(categories, dtype="str"), validate=False)

    def categories(self) -> pd.Categorical:
        """Labels that split the rows into classes, where a slip of the keys would add a class."""
        labels = self.labels()
        spellings: dict[str, str] = {}
        for label in labels.categories:
            other = spellings.setdefault(
                unicodedata.normalize("NFKC", label).casefold().rstrip("."), label
            )
            # Short codes, such as Köppen's BSh and BSk or soils Ah and AH, do differ by case.
            if other != label and len(label) > 2:
                rare, usual = sorted((label, other), key=lambda one: (labels == one).sum())
                self.refuse(
                    labels == rare,
                    f"while other rows have {usual!r}",
                    "Spell them alike, or give them clearly different names.",
                )
        return labels

    def periods(self, period: str) -> pd.Categorical:
        """The cells as times in order: numbers as they are, dates cut to a year, month or day."""
        labels = self.labels()
        texts = labels.categories
        if texts.str.fullmatch(NUMBER).all():
            numbers = texts.astype(float)
            if numbers.min() > 10_000:
                self.refuse(
                    labels.notna(),
                    "which looks like a date stored as a number",
                    "Give years, or dates like 2024-01-31.",
                )
            return labels.reorder_categories(texts[np.argsort(numbers)])
        # The date as written counts, whatever the time of day and its zone. Of a span, its start.
        days = texts.str.replace(r"[T ]\d{1,2}:\d\d.*", "", regex=True)
        days = days.str.replace(r"^(\d{4}(?:-\d\d){0,2})/\d{4}(?:-\d\d){0,2}$", r"\1", regex=True)
        parsed = [pd.to_datetime(days, format=form, errors="coerce") for form in _DATE_FORMATS]
        pattern = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d"}[period]
        readings = [dates.strftime(pattern) for dates in parsed if dates.notna().all()]
        if not readings:
            unread = texts[max(parsed, key=lambda dates: dates.notna().sum()).isna()]
            self.refuse(labels.isin(unread), "which is no year or date", "Write it as 2024-01-31.")
        if (differ := readings[0] != readings[-1]).any():
            self.refuse(
                labels.isin(texts[differ]),
                "where the day or the month could come first",
                "Write dates as 2024-01-31.",
            )
        return pd.Categorical(np.array([*readings[0], None], dtype=object)[labels.codes])

    def refuse(self, wrong: object, problem: str, remedy: str) -> NoReturn:
        """Stop at the first of the cells that `wrong` marks."""
        marks = np.asarray(wrong, dtype=bool)
        first = int(np.argmax(marks))
        others = f" (and in {marks.sum() - 1:,} more)" if marks.sum() > 1 else ""
        cell = self.cells.iloc[first]
        found = "an empty cell" if pd.isna(cell) is True else repr(str(cell)[:60])
        raise InputError(
            f"Column {self.name!r} has {found} in data row {self.rows[first]}{others}, "
            f"{problem}. {remedy}"
        )

    def _factorized(self) -> tuple[Indices, pd.Index]:
        if isinstance(self.cells.dtype, pd.CategoricalDtype):
            codes, values = self.cells.array.codes, self.cells.cat.categories
            used = np.zeros(len(values) + 1, dtype=bool)
            used[codes] = True
            if used[:-1].all():
                return codes, values
        codes, values = pd.factorize(self.cells)
        return codes, values

    def _distinct(self) -> tuple[Indices, pd.Series]:
        """Each cell's position, or -1, among the different cells, and those as lower-case text."""
        codes, values = self._factorized()
        return codes, replace(self, cells=pd.Series(values))._lower_text()

    def _lower_text(self) -> pd.Series:
        text = self.cells.astype("str").str.strip().str.lower()
        return text.mask(text.isin(MISSING | {"none"}))


def label_text(value: object) -> str:
    """The one spelling of a label: 3, 3.0 and " 3.0" are all "3", but "03" stays."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    whole, point, fraction = text.partition(".")
    return whole if point and whole.lstrip("-").isdigit() and set(fraction) == {"0"} else text


def natural_order(text: str) -> tuple[list[str], str]:
    """A key that sorts 2 before 10, and bio2 before bio10."""
    return [part.rjust(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)], text


def _has_point(text: pd.Series) -> bool:
    return bool(text.str.contains(".", regex=False).any())


def _as_floats(text: pd.Series) -> Floats:
    return np.array(pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False))
