"""Background points: a sample of the conditions that were available to the species."""

from dataclasses import dataclass, field

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.data.layers import Layers
from rangecast.errors import InputError
from rangecast.parallel import derive_seed

DEFAULT_POINTS = 10_000
MOST_POINTS = 10_000_000


@dataclass(frozen=True)
class CellSample:
    """Cells with their layers' values, out of `n_valid` cells that cover `area`.

    `weights` is None unless the sample is so large a share of the cells that drawing could not
    follow their areas.
    """

    cells: Indices
    values: Floats
    weights: Floats | None
    n_valid: int
    area: float
    lacking: dict[str, int] = field(default_factory=dict)


def draw_cells(layers: Layers, count: int, seed: int, bias: object = None) -> CellSample:
    """Draw distinct valid cells with chances in proportion to their true area, in one pass.

    This is priority sampling (Duffield, Lund & Thorup 2007): keep the cells with the greatest
    area divided by a uniform number. The next greatest is the area that each then stands for.
    """
    if bias is not None:
        raise NotImplementedError
    cells, values = np.arange(0), np.empty((0, len(layers.members)))
    areas, priorities, n_valid, total = np.empty(0), np.empty(0), 0, 0.0
    for window in layers.windows():
        positions, found = layers.valid_cells(window)
        if not len(positions):
            continue
        new_cells = layers.grid.cells_in(window, positions)
        new_areas = layers.grid.areas(window).ravel()[positions]
        n_valid, total = n_valid + len(positions), total + float(new_areas.sum())
        new_priorities = new_areas / _uniform(new_cells, seed)
        rivals = _greatest(new_priorities, count + 1)
        priorities = np.concatenate([priorities, new_priorities[rivals]])
        kept = _greatest(priorities, count + 1)
        priorities = priorities[kept]
        cells = np.concatenate([cells, new_cells[rivals]])[kept]
        areas = np.concatenate([areas, new_areas[rivals]])[kept]
        values = np.concatenate([values, found[rivals]])[kept]
    if not n_valid:
        raise InputError("No cell has data in every layer. Leave out the layer with the gaps.")
    threshold = priorities.min() if n_valid > count else 0.0
    order = np.argsort(cells)
    order = order[priorities[order] > threshold]
    weights = np.maximum(areas[order], threshold)
    uneven = weights.max() > 1.001 * weights.min()
    return CellSample(
        cells[order], values[order], weights / weights.mean() if uneven else None, n_valid, total
    )


def _greatest(priorities: Floats, count: int) -> Indices:
    if len(priorities) <= count:
        return np.arange(len(priorities))
    return np.argpartition(priorities, -count)[-count:]


def _uniform(cells: Indices, seed: int) -> Floats:
    """A number in (0, 1] for each cell, so that the draw does not depend on how files are tiled."""
    bits = (cells.astype(np.uint64) << np.uint64(1)) + np.uint64(
        derive_seed(seed, "background") << 32
    )
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(11)) + 1.0) * 2.0**-53
