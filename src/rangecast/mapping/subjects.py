"""A model as a run of maps holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rangecast.arrays import Indices
from rangecast.data.grid import Grid
from rangecast.data.local_files import file_checksum
from rangecast.errors import InputError
from rangecast.mapping.bands import Projector, Recipe
from rangecast.mapping.units import landmark_cells
from rangecast.models.predictors import Predictors
from rangecast.storage.fitted_model import FittedModel, load


@dataclass(frozen=True)
class Subject:
    """A species' model. Where there are too many to hold, it is loaded again from its file."""

    name: str
    digest: str
    schema: Predictors
    tags: Mapping[str, str]
    held: Projector | Path
    landmarks: tuple[Indices, Indices] = (np.arange(0), np.arange(0))

    def model(self) -> FittedModel:
        """The model that `digest` stands for."""
        if not isinstance(self.held, Path):
            return self.held.model
        model = load(self.held)
        if file_checksum(self.held) != self.digest:
            raise InputError(f"{self.held} changed while it was mapped. Run the command again.")
        return model

    def projector(self, recipe: Recipe) -> Projector:
        """The model, ready to draw."""
        return Projector(self.model(), recipe) if isinstance(self.held, Path) else self.held

    def on(self, grid: Grid) -> "Subject":
        """This model with its landmarks found on a grid."""
        return replace(self, landmarks=landmark_cells(self.model(), grid))
