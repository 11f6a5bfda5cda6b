"""The sites that every procedure starts from."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.data.coordinates import is_geographic
from rangecast.data.request import Request
from rangecast.data.tables import Table
from rangecast.data.values import Column
from rangecast.errors import InputError, listed

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

FAMILIES = ("binomial", "gaussian", "poisson")


def dropped_rows(rows: Any = (), reasons: Any = (), sources: Any = ()) -> pd.DataFrame:
    """A table of the input rows that are not used, and why."""
    numbers = np.asarray(rows, dtype=np.int64)

    def texts(given: Any) -> Any:
        if not isinstance(given, str):
            return pd.array(given, dtype="str")
        return pd.array([given], dtype="str").take(np.zeros(len(numbers), dtype=np.intp))

    columns = {"row": numbers, "reason": texts(reasons), "source": texts(sources)}
    return pd.DataFrame(columns, copy=False)


def same_source(source: str, count: int) -> Array:
    """The `sources` of sites that all come from one input."""
    sources = np.empty(count, dtype=object)
    sources.fill(source)  # Unlike np.full, this repeats one string instead of making many.
    return sources


@dataclass(frozen=True, eq=False, repr=False)
class Sites:
    """Places with an observed response and predictors, and no gaps. `read_sites` makes them.

    Attributes
    ----------
    predictors : DataFrame
        Columns of float64, or of pandas' category type.
    response : ndarray
        1 and 0 for presence and absence (or background), or a count or an amount.
    family : str
        "binomial", "gaussian" or "poisson".
    rows, sources : ndarray
        Each site's 1-based data row, and the input that it is a row of: "records", "test" or
        "background". A point that no input holds has the row 0.
    coordinates : ndarray of shape (n, 2) or None
        Easting then northing, or longitude then latitude.
    crs : str or None
    groups : DataFrame or None
        The levels of the random intercepts, outermost first.
    weights : ndarray or None
    columns : DataFrame
        The input's columns as they were read, for designs such as `group:year`.
    background : bool
        Whether the zeros of the response are background points instead of absences.
    layers : Layers or None
        The rasters that were sampled. Coordinates are then in their system.
    dropped : DataFrame
        `row`, `reason` and `source` of each input row that is not a site.
    understood : mapping
        What was taken from the input, as lines for the user to check.
    request, test_request : Request or None
        How the records, and any test records, were read.
    """

    predictors: pd.DataFrame
    response: Floats
    family: str
    rows: Indices
    sources: Array
    coordinates: Floats | None = None
    crs: str | None = None
    groups: pd.DataFrame | None = None
    weights: Floats | None = None
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    background: bool = False
    layers: "Layers | None" = None
    dropped: pd.DataFrame = field(default_factory=dropped_rows)
    understood: Mapping[str, str] = field(default_factory=dict)
    request: Request | None = None
    test_request: Request | None = None

    def __len__(self) -> int:
        return len(self.response)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in self.summary().items())

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return str(pd.Series(self.summary()).to_frame().to_html(header=False))

    @property
    def geographic(self) -> bool:
        """Whether the coordinates are longitude and latitude."""
        return is_geographic(self.crs)

    @property
    def kind(self) -> str:
        """The family, or "background" for presences with background."""
        return "background" if self.background else self.family

    @property
    def categorical(self) -> list[str]:
        """The names of the categorical predictors."""
        return list(self.predictors.select_dtypes("category"))

    def column(self, name: str, purpose: str) -> Column:
        """One of the input's columns, for these sites."""
        return Table(self.columns, self.rows, "The table").column(name, purpose)

    def take(self, which: Indices | Mask) -> "Sites":
        """Some of the sites."""
        return replace(self, **{name: _take(getattr(self, name), which) for name in _BY_SITE})

    def for_fitting(self, which: Indices) -> "Sites":
        """Some of the sites, without the input's other columns, which no fit may see."""
        parts = {name: _take(getattr(self, name), which) for name in _BY_SITE if name != "columns"}
        return replace(self, **parts, columns=_NO_COLUMNS, layers=None)

    def drop(self, unwanted: Mask, reason: str) -> "Sites":
        """These sites without some, which are listed in `dropped`."""
        return self.drop_all({reason: unwanted})

    def drop_all(self, faults: Mapping[str, Mask]) -> "Sites":
        """These sites without those that any fault marks. The first that does is the reason."""
        reasons = np.full(len(self), -1, dtype=np.int32)
        for number, faulty in reversed(list(enumerate(faults.values()))):
            np.copyto(reasons, number, where=np.asarray(faulty, dtype=bool))
        if (reasons < 0).all():
            return self
        read = np.flatnonzero((reasons >= 0) & (self.rows > 0))
        texts, sources = pd.array(list(faults), dtype="str").take(reasons[read]), self.sources[read]
        alike = len(read) and (sources == sources[0]).all()
        added = dropped_rows(self.rows[read], texts, sources[0] if alike else sources)
        dropped = pd.concat([self.dropped, added], ignore_index=True)
        if len(self.dropped) or not alike or (np.diff(self.rows[read]) < 0).any():
            inputs = dropped["source"].factorize()[0]
            order = np.argsort(inputs << 40 | dropped["row"].to_numpy(), kind="stable")
            dropped = dropped.take(order).reset_index(drop=True)
        return replace(self.take(np.flatnonzero(reasons < 0)), dropped=dropped)

    def join(self, other: "Sites") -> "Sites":
        """These sites followed by others with the same predictors."""
        parts = {name: _join(self, other, name) for name in _BY_SITE}
        dropped = pd.concat([self.dropped, other.dropped], ignore_index=True)
        return replace(self, **parts, dropped=dropped)

    def with_relative_weights(self) -> "Sites":
        """These sites with weights of mean 1, so that their unit cannot sway AIC or a penalty."""
        if self.weights is None or not len(self):
            return self
        return replace(self, weights=self.weights / self.weights.mean())

    def with_test(self, test: "Sites") -> "Sites":
        """These sites followed by independent ones, whose source becomes "test"."""
        if lacking := [name for name in self.predictors if name not in test.predictors]:
            raise InputError(f"The test sites lack the predictors {listed(lacking)}. Add them.")
        kinds = (self.predictors.dtypes == "category", test.predictors.dtypes == "category")
        if unlike := [name for name in self.predictors if kinds[0][name] != kinds[1][name]]:
            raise InputError(f"Declare {listed(unlike)} categorical in the test sites too.")
        if test.family != self.family:
            raise InputError(f"The sites are {self.family}, but the test sites {test.family}.")
        if (shared := test._fingerprints(self).isin(self._fingerprints(self)).mean()) > 0.9:
            raise InputError(
                f"{shared:.0%} of the test records repeat a training record in place, predictors "
                "and response, so they are no test. Give other records, or use --design group:COL."
            )
        sources = same_source("test", len(test))
        test = replace(test, sources=sources, dropped=test.dropped.assign(source="test"))
        understood = dict(self.understood)
        if doubts := test.understood.get("Check"):
            understood["Check test"] = doubts
        return replace(self.join(test), test_request=test.request, understood=understood)

    def _fingerprints(self, like: "Sites") -> pd.Series:
        parts = [self.predictors[list(like.predictors)], pd.Series(self.response)]
        if self.coordinates is not None and like.coordinates is not None:
            parts.append(pd.DataFrame(self.coordinates))
        return pd.util.hash_pandas_object(pd.concat(parts, axis=1, ignore_index=True), index=False)

    def require_variation(self) -> None:
        """Refuse sites from which no model can learn."""
        if not len(self):
            raise InputError(f"No row can be used. {self.summary()['Rows']}.")
        if np.ptp(self.response) == 0:
            raise InputError(
                f"The response has only one class or value: it is {self.response[0]:g} at all "
                f"{len(self):,} sites. A model needs both presences and absences, or values "
                "that vary. Check --response and --where."
            )

    def summary(self) -> dict[str, str]:
        """What was understood, with the rows read, used and dropped by reason."""
        lines = dict(self.understood)
        lines["Predictors"] = (
            ", ".join(
                f"{name} ({column.nunique()} categories)" if column.dtype == "category" else name
                for name, column in self.predictors.items()
            )
            or "none"
        )
        if self.family == "binomial":
            response = self.response[self.sources != "test"]
            present = int(response.sum())
            zeros = "background points" if self.background else "absences"
            lines["Sites"] = f"{present:,} presences" + (
                f", {len(response) - present:,} {zeros}" if present < len(response) else ""
            )
        for source, title in (
            ("records", "Rows"),
            ("background", "Background rows"),
            ("test", "Test rows"),
        ):
            used = int(((self.sources == source) & (self.rows > 0)).sum())
            reasons = self.dropped["reason"][self.dropped["source"] == source].value_counts()
            if total := used + int(reasons.sum()):
                why = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
                lines[title] = f"{total:,} read, {used:,} used, {total - used:,} dropped" + (
                    f" ({why})" if why else ""
                )
        return lines

    def checksum(self, columns: Sequence[str] = ()) -> str:
        """A digest of the sites and of some of the input's other columns."""
        digest = hashlib.sha256(repr((list(self.predictors), self.family, self.crs)).encode())
        parts = [getattr(self, name) for name in _BY_SITE if name != "columns"]
        for part in (*parts, *(self.column(name, "a design").labels() for name in columns)):
            if part is not None and np.size(part):
                hashes = pd.util.hash_pandas_object(pd.DataFrame(part), index=False)
                digest.update(hashes.to_numpy().tobytes())
        return digest.hexdigest()


_NO_COLUMNS = pd.DataFrame()
_BY_SITE = (
    "predictors", "response", "rows", "sources", "coordinates", "groups", "weights", "columns",
)  # fmt: skip


def _take(part: Any, which: Indices | Mask) -> Any:
    if isinstance(part, pd.DataFrame):
        if not len(part):
            return part
        taken = part.take(np.flatnonzero(which) if np.asarray(which).dtype == bool else which)
        taken.index = pd.RangeIndex(len(taken))
        return taken
    return None if part is None else part[which]


def _join(first: Sites, second: Sites, name: str) -> Any:
    """Stack one part of two sets of sites. What only the first has is blank for the second."""
    top, bottom = getattr(first, name), getattr(second, name)
    if top is None and name == "weights" and bottom is not None:
        top = np.ones(len(first))
    if top is None:
        return None
    if not isinstance(top, pd.DataFrame):
        blank = 1.0 if name == "weights" else np.nan
        return np.concatenate(
            [top, np.full((len(second), *top.shape[1:]), blank) if bottom is None else bottom]
        )
    top = top.loc[:, ~top.columns.duplicated()]
    bottom = pd.DataFrame() if bottom is None else bottom.loc[:, ~bottom.columns.duplicated()]
    # Blanks of each column's own type, or the whole column would become Python objects.
    blanks = top.iloc[:0].reindex(range(len(second)))
    for shared in top.columns.intersection(bottom.columns):
        blanks[shared] = bottom[shared].array
    both = pd.concat([top, blanks], ignore_index=True)
    lost = [name for name in top.select_dtypes("category") if both[name].dtype != "category"]
    return both.astype(dict.fromkeys(lost, "category")) if lost else both
