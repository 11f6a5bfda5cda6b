"""Fixtures for every test, and the way to the real data and R's reference values."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds data/ and reference/."""
    folder = os.environ.get("RANGECAST_SHARED")
    if not folder:
        pytest.skip("needs the real data: set RANGECAST_SHARED to the folder that holds it")
    return Path(folder)


@pytest.fixture(scope="session")
def swiss(shared):
    """The Swiss tree plots, unscaled, with the extra columns beside them."""
    names = ["swiss_trees.csv", "swiss_trees_extra.csv"]
    return pd.concat([pd.read_csv(shared / "reference" / name) for name in names], axis=1)


@pytest.fixture
def survey():
    """A small survey in degrees, where presence depends on `temp` alone."""
    rng = np.random.default_rng(0)
    n = 240
    temp = rng.normal(12, 3, n).round(2)
    return pd.DataFrame(
        {
            "lon": rng.uniform(5, 10, n).round(4),
            "lat": rng.uniform(44, 48, n).round(4),
            "temp": temp,
            "rain": rng.uniform(500, 990, n).round(1),
            "soil": rng.choice(["clay", "loam", "sand"], n),
            "basin": [f"{number:03d}" for number in rng.integers(1, 13, n)],
            "year": rng.integers(2001, 2005, n),
            "seen": (rng.random(n) < 1 / (1 + np.exp(12 - temp))).astype(int),
        }
    )
