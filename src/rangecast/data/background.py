"""Background points: a sample of the conditions that were available to the species."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.bands import Layer
from rangecast.data.layers import Layers
from rangecast.data.rasters import LayerSource, open_companion
from rangecast.errors import InputError, listed
from rangecast.parallel import derive_seed

DEFAULT_POINTS = 10_000
MOST_POINTS = 10_000_000


@dataclass(frozen=True)
class CellSample:
    """Cells with their layers' values, out of `n_valid` cells that cover `area`.

    `weights` is None unless the sample is so large a share of the cells that drawing could not
    follow their chances. `lacking` counts, for each layer with gaps, the cells of the study area
    where it has no data but another layer has. `n_unreachable` of the valid cells have a bias of
    zero or none, and `notes` say what was assumed or applied in reading the bias.
    """

    cells: Indices
    values: Floats
    weights: Floats | None
    n_valid: int
    area: float
    lacking: dict[str, int]
    n_unreachable: int
    notes: tuple[str, ...]


def draw_cells(layers: Layers, count: int, seed: int, bias: LayerSource = None) -> CellSample:
    """Draw distinct valid cells in one pass, with chances as their true area times any `bias`.

    This is priority sampling (Duffield, Lund & Thorup 2007): keep the cells with the greatest
    size divided by a uniform number. The next greatest is the size that each then stands for.
    """
    effort = None if bias is None else _open_bias(bias, layers)
    # Each part holds cells, their sizes, their priorities and their values.
    parts: list[tuple[Array, ...]] = []
    held, floor, n_valid, n_unreachable, total = 0, 0.0, 0, 0, 0.0
    lacking = np.zeros(len(layers.members), dtype=np.intp)
    for window in layers.windows():
        scan = layers.scan(window, count_gaps=True)
        lacking += scan.lacking
        if not len(scan.positions):
            continue
        cells = layers.grid.cells_in(window, scan.positions)
        sizes = layers.grid.areas(window).ravel()[scan.positions]
        n_valid, total = n_valid + len(cells), total + float(sizes.sum())
        if effort is not None:
            sizes = sizes * np.nan_to_num(effort.sample(cells))
            n_unreachable += int((sizes == 0).sum())
        priorities = sizes / _uniform(cells, seed)
        rivals = np.flatnonzero(priorities > floor)
        rivals = np.sort(rivals[_greatest(priorities[rivals], count + 1)])
        values = scan.values(scan.positions[rivals])
        parts.append((cells[rivals], sizes[rivals], priorities[rivals], values))
        held += len(rivals)
        if held > 2 * count:
            parts, held = [_leaders(parts, count + 1)], count + 1
            floor = parts[0][2].min()
    gaps = {name: int(n) for name, n in zip(layers.names, lacking, strict=True) if n}
    if not held:
        raise InputError(_why_no_cell(layers, n_valid, gaps))
    cells, sizes, priorities, values = _leaders(parts, count + 1)
    threshold = priorities.min() if len(cells) > count else 0.0
    order = np.argsort(cells)
    order = order[priorities[order] > threshold]
    weights = np.maximum(sizes[order], threshold)
    uneven = weights.max() > 1.001 * weights.min()
    notes = () if effort is None else tuple(f"the bias: {note}" for note in effort.notes)
    return CellSample(
        cells[order], values[order], weights / weights.mean() if uneven else None,
        n_valid, total, gaps, n_unreachable, notes,
    )  # fmt: skip


def _open_bias(source: LayerSource, layers: Layers) -> Layer:
    bias = open_companion(source, layers.grid, "bias", codes=False)
    # Before alignment, where a mean could hide it.
    for numbers, valid in filter(None, map(bias.source.read, bias.source.filled_windows())):
        if (least := bias.source.values(numbers[valid]).min(initial=0)) < 0:
            raise InputError(
                f"The bias {bias.name} has negative values, such as {least:g}. Give relative "
                "effort, from 0 up, and not its logarithm."
            )
    return bias


def _why_no_cell(layers: Layers, n_valid: int, gaps: dict[str, int]) -> str:
    if n_valid:
        return f"The bias is zero or has no data in all {n_valid:,} valid cells. Check its extent."
    where = f" {layers.area_name}" if layers.area else ""
    if gaps:
        counts = listed(f"{name} lacks {count:,}" for name, count in gaps.items())
        return f"No cell{where} has data in every layer: {counts}. Leave out the layer with gaps."
    return f"No cell{where} has data. Check {'--area' if layers.area else '--layers'}."


def _leaders(parts: list[tuple[Array, ...]], count: int) -> tuple[Array, ...]:
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    kept = _greatest(columns[2], count)
    return tuple(column[kept] for column in columns)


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
