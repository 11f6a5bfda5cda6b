"""Fitted models as plain JSON values and arrays, and back, without running any code of the file's.

A tuple, mapping, array or object is a JSON object with one of those words as a key. An object
names one of this package's models or their frozen dataclasses; no other class can be made.
"""

import dataclasses
import sys
from functools import cache
from typing import Any

import numpy as np

from rangecast.arrays import Array
from rangecast.errors import InputError
from rangecast.folds.base import Design
from rangecast.models.base import Model
from rangecast.selection import names

_HOMES = ("rangecast.models.", "rangecast.selection.", "rangecast.folds.")


def encode(value: Any, arrays: list[Array]) -> Any:
    """The value as JSON. Its arrays are appended to `arrays`, and referred to by position."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"labels": encode(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list | tuple):
        items = [encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"mapping": [[encode(part, arrays) for part in pair] for pair in value.items()]}
    if _classes().get(_name(type(value))) is not type(value):
        raise InputError(
            f"A {type(value).__name__} cannot be saved, since a model file holds no code. "
            "Use rangecast's own models, or keep this one in Python."
        )
    state = {name: encode(part, arrays) for name, part in vars(value).items()}
    return {"object": _name(type(value)), "state": state}


def storable(estimator: Any) -> bool:
    """Whether a model file can hold this estimator, once it is fitted."""
    try:
        encode(estimator, [])
    except InputError:
        return False
    return True


def decode(value: Any, arrays: list[Array]) -> Any:
    """The reverse of `encode`."""
    match value:
        case list():
            return [decode(item, arrays) for item in value]
        case {"float": text}:
            return float(text)
        case {"labels": labels}:
            return np.array(decode(labels, arrays), dtype=object)
        case {"array": position}:
            return arrays[position]
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"mapping": pairs}:
            return dict(decode(pairs, arrays))
        case {"object": name, "state": state}:
            return _restore(_classes()[name], {key: decode(state[key], arrays) for key in state})
    return value


def _restore(kind: type, state: dict[str, Any]) -> Any:
    if shadowing := [key for key in state if callable(getattr(kind, key, None))]:
        raise ValueError(f"{shadowing[0]} is not part of a {kind.__name__}'s state")
    made: Any = object.__new__(kind)
    vars(made).update(state)
    # Kernels do not check their indices, so a damaged state must not reach them.
    if "predictors_" in state and hasattr(made, "check_state"):
        made.check_state()
    return made


def _name(kind: type) -> str:
    """A name that outlives moves of the class between the files of its model."""
    _, package, part, *_ = [*kind.__module__.split("."), "", ""]
    inner = package == "models" and not issubclass(kind, Model)
    return f"{part}.{kind.__name__}" if inner else kind.__name__


@cache
def _classes() -> dict[str, type]:
    assert names.MODELS  # Importing the table has imported every model.
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_HOMES)]
    return {
        _name(kind): kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and kind.__module__ == module.__name__
        if issubclass(kind, Model | Design) or dataclasses.is_dataclass(kind)
    }
