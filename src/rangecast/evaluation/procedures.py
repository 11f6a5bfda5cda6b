"""Models that need more of the sites than their predictors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rangecast.data.coordinates import on_plane
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.fitting import Procedure
from rangecast.models import RandomForest, RandomForestRegressor


class OnPredictors(Procedure):
    """A model that sees only some of the predictors."""

    def __init__(self, estimator: Any, names: Sequence[str]) -> None:
        self.estimator = estimator
        self.names = names

    def prepare(self, sites: Sites, seed: int) -> tuple[Any, Sites]:
        """The model, and the sites with those predictors."""
        return self.estimator, self.view(sites)

    def view(self, sites: Sites) -> Sites:
        """The sites with those predictors."""
        return replace(sites, predictors=sites.predictors[list(self.names)])


class NullModel(Procedure):
    """A model fitted to presences at random training sites, as many as there really are."""

    def __init__(self, estimator: Any, random_state: int | None = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def prepare(self, sites: Sites, seed: int) -> tuple[Any, Sites]:
        """The model, and the sites with their responses shuffled."""
        shuffled = np.random.default_rng(seed).permutation(sites.response)
        return self.estimator, replace(sites, response=shuffled)


class CoordinatesOnly(Procedure):
    """A forest that knows only where each site is, as the baseline for predictors to beat."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def prepare(self, sites: Sites, seed: int) -> tuple[Any, Sites]:
        """A forest, and the sites with their positions as the predictors."""
        if sites.coordinates is None:
            raise InputError("It needs coordinates, and none were found. Give --x and --y.")
        self.around_ = sites.coordinates
        settings: dict[str, Any] = {"n_estimators": 300, "min_samples_leaf": 3}
        if sites.family == "binomial":
            return RandomForest(**settings), self.view(sites)
        return RandomForestRegressor(family=sites.family, **settings), self.view(sites)

    def view(self, sites: Sites) -> Sites:
        """Positions along four bearings, so that trees can cut diagonally too."""
        if sites.coordinates is None or np.isnan(sites.coordinates).any():
            raise InputError("It needs coordinates at the test sites too.")
        x, y = on_plane(sites.coordinates, sites.crs, self.around_).T
        return replace(
            sites, predictors=pd.DataFrame({"x": x, "y": y, "x + y": x + y, "x - y": x - y})
        )
