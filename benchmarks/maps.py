"""Maps beside the peers on the same cores, and peak memory from 10 million to 900 million cells.

The layers are simulated: eight smooth fields with noise, as tiled and compressed int16 GeoTIFFs
with a third of their cells at sea. Give "speed" or "memory" to run one part.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio
from harness import command_cost, found, show, use_one_core
from sklearn.ensemble import RandomForestClassifier

import rangecast as rc
from rangecast.parallel import spread

NAMES = [f"bio{number}" for number in range(1, 9)]
TILES = {"driver": "GTiff", "tiled": True, "blockxsize": 512, "blockysize": 512}
CORES = os.cpu_count()


def write_layers(folder, height, width, filled=1.0):
    """The same landscape at any resolution. Only a share `filled` of the tiles is written."""
    folder.mkdir()
    step = rasterio.Affine(360 / width, 0, -180, 0, -180 / height, 90)
    profile = {"height": height, "width": width, "count": 1, "crs": "EPSG:4326", "transform": step}
    profile |= {"dtype": "int16", "nodata": -9999, "compress": "deflate", "sparse_ok": True}
    for number, name in enumerate(NAMES):
        rng, (a, b, c) = np.random.default_rng(number), np.random.default_rng(number).random(3) * 6
        with rasterio.open(folder / f"{name}.tif", "w", **TILES, **profile) as raster:
            for tile, window in raster.block_windows(1):
                if np.random.default_rng(tile).random() < filled:
                    y, x = (np.arange(*span) for span in window.toranges())
                    y, x = y[:, None] / height, x / width
                    values = 200 * np.sin(3 * a * x + c) * np.cos(2 * b * y) + 300 * (y - x) ** 2
                    values += rng.integers(0, 16, values.shape)
                    sea = np.sin(9 * x) * np.cos(7 * y + 1) < -0.2
                    raster.write(np.where(sea, -9999, values).astype("int16"), 1, window=window)
    return folder


def sites_on(layers):
    """200 presences of a simulated species, and 10,000 background cells."""
    rng = np.random.default_rng(0)
    places = pd.DataFrame({"lon": rng.uniform(-179, 179, 6000), "lat": rng.uniform(-89, 89, 6000)})
    everywhere = rc.read_sites(places, layers=layers, background=100)
    values = everywhere.predictors
    niche = (
        -(((values["bio1"] - 100) / 60) ** 2) + values["bio2"] / 80 + rng.gumbel(size=len(values))
    )
    chosen = niche[everywhere.sources == "records"].nlargest(200).index
    return rc.read_sites(places.iloc[everywhere.rows[chosen] - 1], layers=layers)


def plain_map(layers, out, predict):
    """Read the layers by windows on all cores, and write one compressed band."""

    def work(window):
        stack = []
        for name in NAMES:
            with rasterio.open(layers / f"{name}.tif") as raster:
                stack.append(raster.read(1, window=window))
        band, land = np.full(stack[0].shape, np.nan, "float32"), stack[0] != -9999
        if land.any():
            band[land] = predict(stack, land)
        return band

    with rasterio.open(layers / "bio1.tif") as raster:
        profile = raster.profile | {"dtype": "float32", "nodata": np.nan, "num_threads": CORES}
        windows = [window for _, window in raster.block_windows(1)]
    with rasterio.open(out, "w", **profile) as raster:
        for window, band in zip(windows, spread(work, windows, CORES), strict=True):
            raster.write(band, 1, window=window)


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def speed(folder):
    small, large = write_layers(folder / "s", 1024, 1024), write_layers(folder / "l", 2236, 4472)
    sites = sites_on(small)
    X, y = sites.predictors.to_numpy(), sites.response

    def ours(spec, layers):
        model = rc.fit(sites, spec).model
        return {
            "program": f"rangecast {spec}",
            "seconds": seconds(lambda: rc.predict_map(model, layers), 3),
        }

    def theirs(name, predict, layers, repeats=1):
        return {
            "program": name,
            "seconds": seconds(lambda: plain_map(layers, folder / "p.tif", predict), repeats),
        }

    def rows(stack, land):
        return np.column_stack([values[land] for values in stack])

    noise = np.random.default_rng(0).random(512 * 512, "float32")
    plain = [
        theirs("read, and write a probability", lambda _, land: noise[: land.sum()], large, 3),
        theirs("read, and write a layer", lambda stack, land: stack[0][land], large, 3),
    ]
    others = ("glm", "garp", "maxent", "gam", "best-subsets", "ensemble")
    show("10 million cells", [*plain, *(ours(spec, large) for spec in others)])

    # Each tree sees as many background points as presences, as rangecast's do, so sizes match.
    forest = RandomForestClassifier(1000, max_features=2, max_samples=400, random_state=0)
    balanced = np.r_[np.tile(np.flatnonzero(y), 50), np.flatnonzero(y == 0)]
    forest.fit(X[balanced], y[balanced])
    peer = theirs("scikit-learn", lambda *w: forest.predict_proba(rows(*w))[:, 1], small)
    show("A forest of 1,000 trees on a million cells", [ours("rf", small), peer])
    if found("elapid"):
        from elapid import MaxentModel

        maxent = MaxentModel().fit(X, y)
        peer = theirs("elapid", lambda *w: maxent.predict(rows(*w).astype(float)), small, 2)
        show("Maxent on a million cells", [ours("maxent", small), peer])


def memory(folder):
    model = rc.fit(sites_on(write_layers(folder / "few", 1024, 1024)), "maxent").model
    model.save(folder / "model.rangecast")
    for height, width, filled in ((2236, 4472, 1), (7071, 14142, 1), (21600, 43200, 0.05)):
        with TemporaryDirectory() as own:
            layers = write_layers(Path(own, "layers"), height, width, filled)
            command = ["-m", "rangecast", "predict", folder, "--layers", layers]
            cost = command_cost(*command, "--out", Path(own, "map.tif"))
            print(
                f"{height:,} x {width:,} cells, {filled:.0%} of the tiles: "
                f"{cost['seconds']:.1f} s, {cost['MB']:.0f} MB"
            )


if __name__ == "__main__":
    use_one_core()  # For each library: both sides spread their windows over all cores themselves.
    for part in sys.argv[1:] or ["speed", "memory"]:
        with TemporaryDirectory() as name:
            {"speed": speed, "memory": memory}[part](Path(name))
