"""Read the settings `knots` and `interactions`, as Python values or as the text of a spec."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from numbers import Integral
from typing import Any

from rangecast.errors import InputError, listed, suggestion
from rangecast.models.predictors import Predictors
from rangecast.settings import check_number

DEFAULT_KNOTS = 10
MOST_KNOTS = 100


def read_knots(knots: Any, predictors: Predictors) -> list[int]:
    """The most knots for each predictor. Text is of the form `temp:4+rain:6`."""
    if isinstance(knots, str):
        parts = [part.rpartition(":") for part in knots.split("+")]
        if not all(name and count.strip().isdecimal() for name, _, count in parts):
            raise InputError(
                f"knots is {knots!r}; it must be a whole number, or limits such as temp:4+rain:6."
            )
        knots = {name.strip(): int(count) for name, _, count in parts}
    if not isinstance(knots, Mapping):
        check_number("knots", knots, 0, MOST_KNOTS, whole=True)
        return [max(int(knots), 2)] * len(predictors.names)
    limits = [DEFAULT_KNOTS] * len(predictors.names)
    for name, count in knots.items():
        position = _position("knots", name, predictors)
        if predictors.categories[position] is not None:
            raise InputError(f"knots names {name!r}, which is categorical and so has no knots.")
        check_number(f"knots for {name!r}", count, 0, MOST_KNOTS, whole=True)
        limits[position] = max(int(count), 2)
    return limits


def read_interactions(interactions: Any, predictors: Predictors) -> list[tuple[int, ...]]:
    """The distinct pairs of predictors. Text is `all`, or of the form `temp*rain+temp*soil`."""
    if interactions is None:
        return []
    asked = interactions
    if isinstance(interactions, str):
        if interactions == "all":
            return list(combinations(range(len(predictors.names)), 2))
        asked = interactions.split("+")
    pairs: dict[frozenset[int], tuple[int, ...]] = {}
    for pair in asked if isinstance(asked, Iterable) else [asked]:
        names = [name.strip() for name in pair.split("*")] if isinstance(pair, str) else pair
        positions = tuple(
            _position("interactions", name, predictors)
            for name in (names if isinstance(names, Iterable) else ())
        )
        if len(positions) != 2 or positions[0] == positions[1]:
            raise InputError(
                f"interactions is {interactions!r}; it must be 'all' or pairs of different "
                "predictors, such as temp*rain+temp*soil or [('temp', 'rain')]."
            )
        pairs.setdefault(frozenset(positions), positions)
    return list(pairs.values())


def _position(setting: str, name: Any, predictors: Predictors) -> int:
    if name in predictors.names:
        return predictors.names.index(name)
    if isinstance(name, Integral) and int(name) in range(len(predictors.names)):
        return int(name)
    raise InputError(
        f"{setting} names {name!r}, but the predictors are {listed(predictors.names)}."
        f"{suggestion(str(name), predictors.names)}"
    )
