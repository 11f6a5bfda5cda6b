"""The short texts that name a model or a design: `name[:value][,setting=value...]`."""

import inspect
import itertools
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from rangecast.errors import InputError, listed, suggestion

_MOST_IN_A_GRID = 10_000
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


@dataclass(frozen=True)
class Spec:
    """A parsed spec. Values are still text."""

    text: str
    name: str
    value: str | None
    settings: dict[str, str]

    @classmethod
    def parse(cls, text: str, kind: str, known: Collection[str]) -> "Spec":
        """Split a spec, whose name must be a known one."""
        name, rest = re.split(r"[:,]|$", text.strip(), maxsplit=1)
        name = name.strip().lower()
        if name not in known:
            raise InputError(
                f"There is no {kind} {name!r}.{suggestion(name, known)} "
                f"The {kind}s are: {listed(known, 30)}."
            )
        value, *pairs = re.split(r"(?:^|,)\s*([A-Za-z_][\w-]*)\s*=", rest)
        settings = {
            key.replace("-", "_"): setting.strip()
            for key, setting in zip(pairs[::2], pairs[1::2], strict=True)
        }
        return cls(text, name, value.strip() or None, settings)

    def arguments(
        self,
        maker: Callable[..., Any],
        main: str | None,
        aliases: Mapping[str, str],
        verbatim: Collection[str] = (),
    ) -> dict[str, Any]:
        """Keyword arguments for `maker`. The bare value is the setting `main`.

        Settings in `verbatim` are names from the user's table, so they are never made numbers.
        """
        parameters = inspect.signature(maker).parameters
        texts = {aliases.get(key, key): text for key, text in self.settings.items()}
        if self.value is not None:
            if main is None:
                raise InputError(f"In {self.text!r}, {self.name} takes no value after the colon.")
            texts[main] = self.value
        for key in texts.keys() - parameters.keys():
            known = [*parameters, *(alias for alias in aliases if aliases[alias] in parameters)]
            raise InputError(
                f"In {self.text!r}, {self.name} has no setting {key!r}.{suggestion(key, known)} "
                f"Its settings are: {listed(known, 30) or 'none'}."
            )
        for key, parameter in parameters.items():
            if parameter.default is parameter.empty and key not in texts:
                raise InputError(f"{self.text!r} needs a {key}: write {self.name}:{key.upper()}.")
        return {key: text if key in verbatim else _typed(text) for key, text in texts.items()}


def _typed(text: str) -> Any:
    if re.fullmatch(r"[+-]?\d+", text):
        return int(text)
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
        return float(text)
    if re.fullmatch(r"[\d.]+-[\d.]+", text):
        return tuple(map(_typed, text.split("-")))
    return _WORDS.get(text.lower(), text)


def spec_of(name: str, made: object, main: str | None) -> str:
    """The spec that would make an object: its main value, and the settings that it changed."""
    parameters = inspect.signature(type(made)).parameters
    changed = [
        f",{key}={getattr(made, key)}"
        for key, parameter in parameters.items()
        if key != main and repr(getattr(made, key)) != repr(parameter.default)
    ]
    value = None if main is None else getattr(made, main)
    return name + ("" if value is None else f":{value}") + "".join(changed)


def expand_grid(text: str) -> list[str]:
    """A spec for each combination of the values that slashes list.

    Examples
    --------
    >>> expand_grid("maxent:lq/lqh,rm=1/2")
    ['maxent:lq,rm=1', 'maxent:lq,rm=2', 'maxent:lqh,rm=1', 'maxent:lqh,rm=2']
    """
    parts = re.split(r"(?<=[:=])([\w.+-]+(?:[/|][\w.+-]+)+)(?=,|$)", text)
    choices = [re.split("[/|]", part) if odd % 2 else [part] for odd, part in enumerate(parts)]
    if (count := math.prod(map(len, choices))) > _MOST_IN_A_GRID:
        raise InputError(f"{text!r} lists {count:,} models; the limit is {_MOST_IN_A_GRID:,}.")
    return ["".join(choice) for choice in itertools.product(*choices)]
