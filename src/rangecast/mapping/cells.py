"""From a window of the layers to the rows that each model takes."""

from dataclasses import dataclass, field, replace
from typing import Any

from rangecast.arrays import Floats, Indices
from rangecast.data.bands import Stored
from rangecast.data.grid import Window
from rangecast.data.layers import Layers
from rangecast.models.predictors import Predictors


@dataclass
class _ReadOnce:
    """Stands in for a layer while several models ask for the same window of it."""

    layer: Any
    windows: dict[Window, Stored | None] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.layer, name)

    def read(self, window: Window) -> Stored | None:
        if window not in self.windows:
            self.windows[window] = self.layer.read(window)
        return self.windows[window]


class Cells:
    """One window of the layers. Each model's cells are those where its own predictors have data."""

    def __init__(self, layers: Layers, window: Window) -> None:
        self._layers, self._window = layers, window
        self._members: dict[str, Any] = {one.name: _ReadOnce(one) for one in layers.members}
        self._schema: Predictors | None = None

    def encoded(self, schema: Predictors) -> tuple[Indices, Floats]:
        """The positions of the valid cells in the flattened window, and a row for each."""
        if schema != self._schema:
            own = replace(self._layers, members=tuple(self._members[n] for n in schema.names))
            positions, values = own.valid_cells(self._window)
            self._schema, self._last = schema, (positions, encode_codes(values, schema))
        return self._last


def encode_codes(values: Floats, schema: Predictors) -> Floats:
    """Turn the codes of categorical layers into their positions in the schema, in place."""
    for j, known in enumerate(schema.categories):
        if known:
            values[:, j] = schema.positions(values, j)
    return values
