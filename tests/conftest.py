"""Fixtures for every test, and the way to the real data and R's reference values."""

import os
from pathlib import Path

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
