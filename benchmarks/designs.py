"""Time and memory of every design and of the audit, at 10,000 and 100,000 sites."""

import os
import tracemalloc

import numpy as np
import pandas as pd
from harness import TROUT_PREDICTORS, cpu_seconds, trout, use_one_core

import rangecast as rc
from rangecast.data.target import read_target
from rangecast.evaluation.plan import draw_folds
from rangecast.folds.audit import audit_folds
from rangecast.folds.names import DEFAULT_DESIGNS, make_design

DESIGNS = [
    "random:5", "loo", "bands:5", "bands:5,whole=basin", "group:basin", "forward:year", "blocks:5",
    "quadrants", "checkerboard", "clusters:5", "environment:5", "buffer:10km",
    "blocks:5,buffer=10km", "knndm:5", "knndm:5,space=environment",
]  # fmt: skip
PREDICTORS = [f"p{number}" for number in range(6)]


def survey(n, north, seed):
    """Sites clustered around towns, with predictors that vary smoothly and by chance."""
    rng = np.random.default_rng(seed)
    towns = rng.uniform((0, 35), (30, north), (n // 100, 2))
    places = towns[rng.integers(len(towns), size=n)] + rng.normal(0, 0.1, (n, 2))
    waves = np.sin(places @ np.random.default_rng(0).normal(0, 0.5, (2, len(PREDICTORS))))
    table = pd.DataFrame(waves + rng.normal(0, 0.2, waves.shape), columns=PREDICTORS)
    return table.assign(
        lon=places[:, 0],
        lat=places[:, 1],
        basin=(places // 2) @ [100, 1],
        year=rng.integers(2001, 2011, n),
        seen=(rng.random(n) < 0.5 + waves[:, 0] / 3).astype(int),
    )


def measure(work):
    """CPU seconds, the most memory allocated in MB, and the result."""
    seconds, result = cpu_seconds(work, repeats=1)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, result


def draw_and_audit(name, specs, sites, target):
    designs = {spec: make_design(spec)[1].aimed_at(target) for spec in specs}
    *drawing, draws = measure(lambda: draw_folds(sites, designs, 1, 0))
    *auditing, facts = measure(lambda: audit_folds(sites, draws, target).facts())
    assert "Audit" not in facts, facts["Audit"]
    return name, len(sites), *drawing, *auditing


def main():
    rows = []
    for n in (10_000, 100_000):
        sites = rc.read_sites(survey(n, 55, 1), response="seen", predictors=PREDICTORS)
        grid = survey(20_000, 58, 2)
        target = read_target(grid.assign(p0=grid["p0"] + 0.3), sites, 0)
        rows += [draw_and_audit(spec, [spec], sites, target) for spec in DESIGNS]
        rows.append(draw_and_audit("the defaults", DEFAULT_DESIGNS, sites, target))
    if "RANGECAST_SHARED" in os.environ:
        sites = rc.read_sites(trout(), response="pres", predictors=TROUT_PREDICTORS)
        rows.append(draw_and_audit("the defaults, trout", DEFAULT_DESIGNS, sites, None))
    columns = ["design", "sites", "folds s", "folds MB", "audit s", "audit MB"]
    print("CPU seconds on one core, and the most memory allocated at once")
    print(pd.DataFrame(rows, columns=columns).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    use_one_core()
    main()
