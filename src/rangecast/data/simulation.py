"""A simulated landscape and species, for which the truth is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from rangecast.arrays import Floats, Mask

CELL_SIZE = 2000.0
_WATERSHED_CELLS = 12


@dataclass(frozen=True)
class Landscape:
    """Square layers, north row first, with cells of 2 km, and the truth about two species.

    `probability` is the chance that the first is present. `niche` is where the second can live.
    """

    layers: dict[str, Floats]
    probability: Floats
    niche: Mask

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""
        return self.probability.shape

    def survey(self, n_sites: int, seed: int, within: Mask | None = None) -> pd.DataFrame:
        """Visit distinct random cells, and record whether the species is there."""
        rng = np.random.default_rng(seed)
        allowed = np.flatnonzero(np.ones(self.shape) if within is None else within)
        cells = np.sort(rng.choice(allowed, n_sites, replace=False))
        row, column = np.unravel_index(cells, self.shape)
        truth = self.probability[row, column]
        return pd.DataFrame(
            {
                "x": (column + 0.5) * CELL_SIZE,
                "y": (self.shape[0] - row - 0.5) * CELL_SIZE,
                "watershed": row // _WATERSHED_CELLS * 1000 + column // _WATERSHED_CELLS,
                **{name: layer[row, column] for name, layer in self.layers.items()},
                "probability": truth,
                "presence": (rng.random(n_sites) < truth).astype(int),
            }
        )


def simulate_landscape(seed: int, size: int = 200) -> Landscape:
    """Make a landscape with a species whose response varies by region.

    Everywhere the species prefers middling temperatures and gentle slopes. Its response to
    forest changes from region to region, and its history leaves patches that no layer explains.
    Rainfall and soil do not matter, but they are smooth enough to tell a flexible model where it
    is, so it can learn the patches: a gain under random validation that does not transfer.

    A second species lives wherever it is cool, wet and wooded enough.
    """
    rng = np.random.default_rng(seed)

    def field(reach: float) -> Floats:
        return smooth_field(rng, size, reach)

    northing = np.linspace(1, -1, size)[:, np.newaxis]
    warmth, steepness, cover = field(3) - 0.5 * northing, field(1.5), field(4)
    layers = {
        "temperature": 14 + 3 * warmth,
        "slope": 8 * np.exp(0.5 * steepness),
        "forest": 100 * expit(cover),
        "rainfall": 900 + 180 * field(14),
        "soil_ph": 6.2 + 0.5 * field(11),
    }
    general = 0.7 - 0.8 * warmth**2 - 0.7 * steepness
    regional = (0.4 + 0.8 * field(16)) * cover + 1.6 * field(9)
    niche = (np.abs(warmth + 0.6) < 0.5) & (layers["rainfall"] > 820) & (layers["forest"] > 25)
    return Landscape(layers, expit(general + regional), niche)


def smooth_field(rng: np.random.Generator, size: int, reach: float) -> Floats:
    """Standard noise blurred over `reach` cells, cut from a larger field so it does not wrap."""
    padded = size + int(4 * reach)
    frequencies = np.hypot(np.fft.fftfreq(padded)[:, np.newaxis], np.fft.rfftfreq(padded))
    blur = np.exp(-2 * (np.pi * reach * frequencies) ** 2)
    noise = np.fft.rfft2(rng.standard_normal((padded, padded)))
    field = np.fft.irfft2(noise * blur, (padded, padded))[:size, :size]
    return np.asarray((field - field.mean()) / field.std())
