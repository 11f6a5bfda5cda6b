"""The vote maps of many runs, and the area that each run predicts, in one pass over the layers."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.data.grid import Window
from rangecast.data.layers import Layers
from rangecast.mapping.geotiff import map_writer
from rangecast.parallel import Workers, spread
from rangecast.selection.runs import count_votes

VOTES, ALL_RUNS, CONSENSUS = "votes.tif", "all_runs.tif", "consensus.tif"


def map_votes(
    models: Sequence[Any],
    chosen: Mask,
    consensus: tuple[int, int] | None,
    layers: Layers,
    categorical: Collection[str],
    folder: Path,
    jobs: Workers,
) -> tuple[Floats, Floats]:
    """Write the maps, and return each model's share of the area predicted present and undecided.

    With no model chosen there is no map of votes, since zeros would read as absence.
    """
    bands = {ALL_RUNS: f"votes of all {len(models)} runs"}
    if chosen.any():
        bands[VOTES] = f"votes of the {chosen.sum()} selected runs"
    if consensus:
        bands[CONSENSUS] = "present in at least {} of {} runs".format(*consensus)

    def work(window: Window) -> tuple[Indices, dict[str, Array], Floats]:
        positions, values = layers.valid_cells(window)
        if not len(positions):
            return positions, {}, np.zeros((3, len(models)))
        cells, areas = (
            layers.table(values, categorical),
            layers.grid.areas(window).ravel()[positions],
        )
        everyone, selected, present, undecided = count_votes(models, cells, areas, chosen)
        maps = {ALL_RUNS: everyone, VOTES: selected}
        if consensus:
            least, count = consensus
            maps[CONSENSUS] = count_votes(models[:count], cells, areas, chosen[:count])[0] >= least
        return positions, maps, np.array([present, undecided, np.full(len(models), areas.sum())])

    totals = np.zeros((3, len(models)))
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(map_writer(folder / name, layers.grid, [band], "uint16"))
            for name, band in bands.items()
        }
        windows = layers.windows()
        for window, (positions, maps, sums) in zip(
            windows, spread(work, windows, jobs), strict=True
        ):
            totals += sums
            for name in maps.keys() & writers.keys():
                writers[name].write(window, positions, maps[name])
    return totals[0] / totals[2], totals[1] / totals[2]
