"""What the user asked to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import pandas as pd

from rangecast.data.tables import matching_names
from rangecast.settings import DEFAULT_SEED

Names = str | Sequence[str] | None
TARGET_GROUP = "target-group"


@dataclass(frozen=True)
class Request:
    """The arguments of `read_sites`, which documents them."""

    records: Any
    response: Names = None
    predictors: Names = None
    layers: Any = None
    categorical: Names = None
    continuous: Names = None
    family: str | None = None
    group: Names = None
    weights: str | None = None
    where: Mapping[str, Any] | None = None
    species: str | None = None
    x: str | None = None
    y: str | None = None
    crs: Any = None
    sheet: str | None = None
    layers_crs: Any = None
    align: bool | str = False
    nodata: float | None = None
    max_uncertainty: str | float | None = None
    uncertainty: str | None = None
    duplicates: str | None = None
    time: str | None = None
    thin: str | float | None = None
    max_correlation: float | None = None
    max_vif: float | None = None
    background: Any = None
    area: Any = None
    bias: Any = None
    keep_columns: Names = None
    seed: int = DEFAULT_SEED
    for_folds: bool = False

    @property
    def target_group(self) -> bool:
        """Whether the background is the places of all species' records."""
        return isinstance(self.background, str) and self.background == TARGET_GROUP

    @property
    def draws_background(self) -> bool:
        """Whether any background is cells drawn from the layers."""
        return self.background is None or isinstance(self.background, Real)

    def without_tables(self) -> "Request":
        """This request with words for its DataFrames, which each species' sites would carry."""
        words: dict[str, Any] = {
            name: f"a table of {len(table):,} rows"
            for name in ("records", "background")
            if isinstance(table := getattr(self, name), pd.DataFrame)
        }
        return replace(self, **words)

    def columns(self) -> list[str]:
        """Every name that may be a column, for formats that read only the columns needed."""
        lists = (self.response, self.predictors, self.keep_columns, list(self.where or ()))
        single = (self.weights, self.species, self.x, self.y, self.uncertainty, self.time)
        names = [name for names in (*lists, self.group) for name in _as_list(names)]
        parts = [*split_names(names, ()), *split_names(self.group, (), "/")]
        return [*names, *parts, *(str(name) for name in single if name is not None)]


def split_names(names: Names, known: Sequence[str], separator: str = ",") -> list[str]:
    """Names from a list, or from text like "a,b", unless that text is itself a known name."""
    parts = [
        [item] if matching_names(item, known) else item.split(separator) for item in _as_list(names)
    ]
    return [name.strip() for part in parts for name in part if name.strip()]


def _as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))
