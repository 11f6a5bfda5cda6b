"""What the user asked to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rangecast.data.tables import matching_names

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Request:
    """The arguments of `read_sites` that say how to read a table, which documents them."""

    response: str | None
    predictors: Names
    categorical: Names
    family: str | None
    group: Names
    weights: str | None
    where: Mapping[str, Any] | None
    x: str | None
    y: str | None
    crs: str | None


def split_names(names: Names, known: Sequence[str], separator: str = ",") -> list[str]:
    """Names from a list, or from text like "a,b", unless that text is itself a known name."""
    items = [names] if isinstance(names, str) else [] if names is None else list(names)
    parts = [[item] if matching_names(item, known) else item.split(separator) for item in items]
    return [name.strip() for part in parts for name in part if name.strip()]
