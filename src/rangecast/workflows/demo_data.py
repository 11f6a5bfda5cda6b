"""The simulated landscape as the files that a user would have, for the demo and the tutorials."""

from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.transform import Affine

from rangecast.data.grid import Grid, Window
from rangecast.data.simulation import CELL_SIZE, Landscape
from rangecast.mapping.geotiff import map_writer
from rangecast.parallel import derive_seed
from rangecast.storage.files import whole_file, write_csv

CRS = "EPSG:6933"  # Of equal areas, in metres.
WARMING = 2.0


def demo_tables(landscape: Landscape, seed: int) -> dict[str, pd.DataFrame]:
    """Surveys of the first species in the `west` and `east`, and `records` of the second."""
    west = np.indices(landscape.shape)[1] < landscape.shape[1] // 2
    return {
        "west": landscape.survey(2000, derive_seed(seed, "west"), west),
        "east": landscape.survey(5000, derive_seed(seed, "east"), ~west),
        "records": landscape.survey(80, derive_seed(seed, "museum"), landscape.niche)[["x", "y"]],
    }


def write_demo_data(
    folder: Path, landscape: Landscape, tables: dict[str, pd.DataFrame], overwrite: bool
) -> Grid:
    """Write the tables, the layers, and a warmer future. Returns the layers' grid."""
    for name, table in tables.items():
        with whole_file(folder / f"{name}.csv", overwrite) as partial:
            write_csv(partial, table.round(3))
    height, width = landscape.shape
    grid = Grid(Affine(CELL_SIZE, 0, 0, 0, -CELL_SIZE, height * CELL_SIZE), height, width, CRS)
    future = {"temperature": landscape.layers["temperature"] + WARMING}
    for place, layers in (("layers", landscape.layers), ("future", future)):
        for name, layer in layers.items():
            with (
                whole_file(folder / place / f"{name}.tif", overwrite) as partial,
                map_writer(partial, grid, [name]) as writer,
            ):
                writer.write(Window(0, 0, height, width), slice(None), layer.ravel())
    return grid
