"""Time and peak memory of reading layers, at 1x and 10x and on a sparse global grid.

Run as `python benchmarks/layers.py`. Each case runs in a process of its own, on files that this
script writes. The yardsticks are rasterio's own `sample`, and only decoding the files.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from harness import cpu_seconds, use_one_core

from rangecast.data.background import draw_cells
from rangecast.data.rasters import open_layers

N_LAYERS = 4
STACKS = {
    "1x": (2500, 4000, 10_000),
    "10x": (8000, 12_500, 100_000),
    "sparse": (21_600, 43_200, 30),
}


def write_stack(folder, height, width, sparse):
    """Compressed int16 layers, a third of them sea, or with land in one tile of a hundred."""
    rng = np.random.default_rng(0)
    transform = rasterio.Affine(1 / 120, 0, -180, 0, -1 / 120, 90 if sparse else 60)
    for number in range(N_LAYERS):
        tile = (rng.integers(0, 9, (256, 256)) + np.arange(256)).astype("int16")
        with rasterio.open(
            folder / f"layer{number}.tif", "w", "GTiff", width, height, 1, "EPSG:4326", transform,
            "int16", -32768, tiled=True, compress="deflate", zlevel=1, sparse_ok=sparse,
        ) as raster:  # fmt: skip
            for (row, column), window in raster.block_windows(1):
                if not sparse or row % 10 == column % 10 == 0:
                    sea = (window.col_off + np.arange(256)) % 900 < 300
                    values = np.where(sea, -32768, tile)[: window.height, : window.width]
                    raster.write(values, 1, window=window)


def measure(folder, n_points):
    layers = open_layers(folder)
    grid, files = layers.grid, sorted(Path(folder).iterdir())
    points = grid.centres(np.random.default_rng(0).integers(0, grid.height * grid.width, n_points))

    def read_all():
        for window in layers.windows():
            layers.valid_cells(window)

    def decode():
        for file in files:
            with rasterio.Env(GDAL_CACHEMAX=2**24), rasterio.open(file) as raster:
                for window in layers.windows():
                    raster.read(1, window=window.ranges)

    def rasterio_sample():
        for file in files:
            with rasterio.open(file) as raster:
                list(raster.sample(points))

    def timed(tasks):
        return {name: cpu_seconds(work, repeats=1)[0] for name, work in tasks.items()}

    ours = timed(
        {
            "open": lambda: open_layers(folder),
            "sample": lambda: layers.sample(grid.cells_at(points)),
            "valid_cells": read_all,
            "draw": lambda: draw_cells(layers, 10_000, 0),
        }
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        ours
        | {"peak MB": megabytes}
        | timed({"rasterio sample": rasterio_sample, "decode": decode})
    )


def main():
    rows = []
    for name, (height, width, n_points) in STACKS.items():
        with tempfile.TemporaryDirectory() as folder:
            write_stack(Path(folder), height, width, name == "sparse")
            command = [sys.executable, __file__, folder, str(n_points)]
            figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        rows.append({"stack": name, "cells": height * width, "points": n_points} | figures)
    print(f"CPU seconds for {N_LAYERS} layers")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    use_one_core()
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
    else:
        main()
