"""Simulated sites for the linear models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def sites():
    """600 sites in 6 regions of 5 basins of 2 reaches, with one response of each family."""
    rng = np.random.default_rng(0)
    reach = rng.integers(60, size=600)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
    table["area"] = rng.lognormal(size=600)
    table["soil"] = rng.choice(["clay", "loam", "sand"], 600, p=[0.2, 0.3, 0.5])
    table["region"], table["basin"], table["reach"] = reach // 10, reach // 2 % 5, reach % 2
    eta = 0.5 + table.a - 0.5 * table.a**2 - 0.6 * table.b + 0.8 * (table.soil == "sand")
    for size in (10, 2, 1):
        eta += rng.normal(0, 0.6, 60)[reach // size]
    table["present"] = (rng.random(600) < expit(eta)).astype(int)
    table["tally"] = rng.poisson(np.exp(eta / 2))
    table["amount"] = eta + rng.normal(size=600)
    return table
