"""Landscapes for the simulation study: a surveyed square, a region beside it, and the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import rangecast as rc
from rangecast.data.simulation import CELL_SIZE, smooth_field

PREDICTORS = ["warmth", "slope", "cover", "rain", "soil"]
WORLD, SURVEYED = 120, 80
CLUMPS, CLUMP_RADIUS = 20, 2.5
TRUTH_CELLS = 1500
BACKGROUND = 600


@dataclass(frozen=True)
class Scenario:
    """`quirks` is the SD of what no layer explains, on the logit scale, and `reach` its scale."""

    sites: int
    clumped: bool = False
    quirks: float = 1.5
    reach: float = 5
    prevalence: float = 0.4
    latitude: bool = False
    background: bool = False


SCENARIOS = {
    "even, no quirks": Scenario(300, quirks=0),
    "even": Scenario(300),
    "even, broad quirks": Scenario(600, reach=10),
    "even, latitude": Scenario(400, quirks=1, latitude=True),
    "clumped": Scenario(300, clumped=True),
    "clumped, fine quirks": Scenario(600, clumped=True, reach=2.5),
    "clumped, rare": Scenario(400, clumped=True, prevalence=0.15),
    "clumped, latitude": Scenario(150, clumped=True, quirks=1, latitude=True),
    "background, even": Scenario(100, prevalence=0.2, background=True),
    "background, clumped": Scenario(150, clumped=True, prevalence=0.2, background=True),
}


def simulate(scenario, seed):
    """The sites, and cells with their true `probability` for each place that a model may meet."""
    rng = np.random.default_rng(seed)
    row, column = np.indices((WORLD, WORLD)).reshape(2, -1)
    surveyed = (row < SURVEYED) & (column < SURVEYED)
    cells = _environment(scenario, row, surveyed, rng)
    cells = cells.assign(x=(column + 0.5) * CELL_SIZE, y=(row + 0.5) * CELL_SIZE)
    effort = np.ones(len(cells))
    if scenario.clumped:
        north, east = rng.uniform(0, SURVEYED, (2, CLUMPS, 1))
        apart = np.hypot(row - north, column - east)
        effort = np.exp(-0.5 * (apart / CLUMP_RADIUS) ** 2).sum(axis=0)
    effort = effort * surveyed

    def visit(count, chance):
        chosen = cells.iloc[rng.choice(len(cells), count, p=chance / chance.sum())]
        x, y = rng.uniform(-0.5, 0.5, (2, count)) * CELL_SIZE
        return chosen.assign(x=chosen["x"] + x, y=chosen["y"] + y).reset_index(drop=True)

    options = {"predictors": PREDICTORS, "x": "x", "y": "y"}
    if scenario.background:
        # The background shares the presences' bias, as that of a target group would.
        found = visit(scenario.sites, effort * cells["probability"].to_numpy())
        sites = rc.read_sites(found, background=visit(BACKGROUND, effort), **options)
    else:
        visited = visit(scenario.sites, effort)
        seen = rng.random(len(visited)) < visited["probability"]
        sites = rc.read_sites(visited.assign(seen=seen), response="seen", **options)
    along, across = (row, column) if rng.random() < 0.5 else (column, row)
    places = {
        "new region": (along >= SURVEYED) & (across < SURVEYED),
        "map": surveyed,
        "like the sites": effort,
    }
    return sites, {name: visit(TRUTH_CELLS, 1.0 * where) for name, where in places.items()}


def _environment(scenario, row, surveyed, rng):
    """Rain and soil do not matter, but are smooth enough to tell a flexible model where it is."""

    def field(reach):
        return smooth_field(rng, WORLD, reach).ravel()

    warmth, slope, cover = field(4), field(1.5), field(3)
    suits = -0.6 * warmth**2 + 0.4 * warmth
    if scenario.latitude:
        warmth = 0.3 * warmth - (row - SURVEYED / 2) / (SURVEYED / 3)
        suits = -0.6 * warmth**2 - 1.2 * warmth
    suits += -0.6 * slope + 0.9 * np.tanh(1.5 * cover) + 0.4 * slope * cover
    suits += scenario.quirks * (field(scenario.reach) + 0.4 * cover * field(2 * scenario.reach))
    level = brentq(lambda a: expit(a + suits[surveyed]).mean() - scenario.prevalence, -20, 20)
    layers = dict(zip(PREDICTORS, [warmth, slope, cover, field(8), field(6)], strict=True))
    return pd.DataFrame(layers).assign(probability=expit(level + suits))
