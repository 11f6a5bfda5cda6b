"""What the species of a batch are sent with, and what each worker reads only once for them all."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from rangecast.arrays import Floats, Indices
from rangecast.data.companions import KeptTable
from rangecast.data.layers import Layers
from rangecast.data.sites import Sites
from rangecast.data.tables import matching_names

_PATHS = ("records", "layers", "background", "area", "bias")


def with_columns(sites: Sites, names: Sequence[str]) -> Sites:
    """Without the other species' columns. If a name is unknown, all stay for its message."""
    found = [matching_names(name, list(sites.columns)) for name in names]
    if not all(found):
        return sites
    wanted = [name for matches in found for name in matches]
    return replace(sites, columns=sites.columns.loc[:, sites.columns.columns.isin(wanted)])


def absolute(source: Any) -> Any:
    """Any paths in full, for a worker that was started in another folder."""
    if isinstance(source, list | tuple):
        return list(map(absolute, source))
    if isinstance(source, str | os.PathLike) and Path(source).exists():
        return Path(source).absolute()
    return source


def with_absolute_paths(sites: Sites) -> Sites:
    """Sites whose record of what was read holds on any worker."""
    if (request := sites.request) is None:
        return sites
    paths = {name: absolute(getattr(request, name)) for name in _PATHS}
    return replace(sites, request=replace(request, **paths))


@dataclass(frozen=True)
class SharedReading:
    """Gives all of one run's species in a process the same layers and test table.

    Each task arrives with its own copy of the layers, but what was drawn from them is remembered
    by their identity.
    """

    own_areas: bool
    run: str = field(default_factory=secrets.token_hex)

    def close(self) -> None:
        """Forget what this process has read."""
        _kept.cache_clear()

    def applied(self, sites: Sites, options: Mapping[str, Any]) -> tuple[Sites, dict[str, Any]]:
        """A species' sites and options, with what this process has read already."""
        kept, options = _kept(self.run), dict(options)
        if isinstance(test := options.get("test"), str | os.PathLike):
            options["test"] = kept.setdefault("test", KeptTable(test))
        if sites.layers is not None:
            layers = _SampledLayers(**vars(sites.layers), last=kept.setdefault("sample", {}))
            if not self.own_areas:
                layers = kept.setdefault(tuple(layers.names), layers)
            sites = replace(sites, layers=layers)
        return sites, options


@dataclass(frozen=True, eq=False, repr=False)
class _SampledLayers(Layers):
    """Remembers its last sample, which is that of the test sites."""

    last: dict[Any, Floats] = field(default_factory=dict)

    def sample(self, cells: Indices) -> Floats:
        key = (tuple(self.names), cells.tobytes())
        if (values := self.last.get(key)) is None:
            values = super().sample(cells)
            self.last.clear()
            self.last[key] = values
        return values.copy()


@lru_cache(maxsize=1)
def _kept(_run: str) -> dict[Any, Any]:
    return {}
