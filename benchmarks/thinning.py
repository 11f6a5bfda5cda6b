"""Time and memory of thinning by distance, at one and ten times the size."""

import tracemalloc

import numpy as np
import pandas as pd
from harness import cpu_seconds, show, use_one_core

import rangecast as rc


def records(n):
    """Clustered records, as near towns, with the same density at any size."""
    rng = np.random.default_rng(0)
    towns = rng.uniform(0.1, 30 * np.sqrt(n / 100_000), (n // 100, 2)) * [1, 0.5]
    places = towns[rng.integers(len(towns), size=n)] + rng.normal(0, 0.1, (n, 2))
    return pd.DataFrame(places, columns=["lon", "lat"]).assign(temp=1.0, seen=np.arange(n) % 2)


def measure(n):
    table = records(n)

    def thin():
        return rc.read_sites(table, response="seen", predictors="temp", thin="5km")

    seconds, sites = cpu_seconds(thin, repeats=1)
    tracemalloc.start()
    thin()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"program": f"{n:,} records", "seconds": seconds, "kept": len(sites), "MB": peak / 1e6}


if __name__ == "__main__":
    use_one_core()
    show("Thinning to 5 km (CPU seconds)", [measure(n) for n in (10_000, 100_000, 1_000_000)])
