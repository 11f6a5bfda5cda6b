"""Checks of settings, so that every model and design refuses a bad one in the same words."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from rangecast.errors import InputError, listed

DEFAULT_SEED = 2012


def check_number(
    name: str, value: Any, low: float, high: float = inf, *, whole: bool = False
) -> None:
    """Refuse a setting that is not a number from `low` to `high`."""
    right_kind = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (right_kind and isfinite(value) and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        span = f"of at least {low:,}" if high == inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} is {value!r}; it must be {kind} {span}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in tuple(choices):
        raise InputError(f"{name} is {value!r}; it must be one of {listed(map(repr, choices))}.")
