"""What a report says and shows of where a model can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.report.overview import Overview, make_overview
from rangecast.report.page import Picture

TRUST = "Where not to trust it"
NOVELTY = "Cells outside the training range of any predictor are marked on a map."


@dataclass(frozen=True)
class Reach:
    """How far a `model` of some `predictors` reaches. Without `predict`, only that is mapped."""

    sites: Sites
    model: str
    predictors: list[str]
    predict: Callable[[pd.DataFrame], Floats] | None = None

    @cached_property
    def _made(self) -> tuple[Overview | None, str]:
        try:
            return make_overview(self.sites, self.predictors, self.predict), ""
        except Exception as error:
            # The layers may be gone by now, and a picture must not cost the run its results.
            return None, f"The map could not be drawn ({error})."

    @property
    def overview(self) -> Overview | None:
        """The thinned map, if there are layers to draw it from."""
        return self._made[0]

    def sentences(self) -> list[str]:
        """Where not to trust the model."""
        overview, failure = self._made
        if overview is None:
            rule = (
                "Do not trust predictions where a predictor is outside its range at these sites; "
                "rangecast predict marks such places."
            )
            return [rule, failure] if failure else [rule]
        area = "the area around the sites" if overview.cropped else "the mapped area"
        if self.sites.layers and self.sites.layers.area:
            area = "the study area"
        training = "the presences and background" if self.sites.background else "the sites"
        if not overview.outside:
            return [
                f"No cell examined in {area} is outside the range of {training}, though "
                "combinations of predictors may be new, and so may another place or time."
            ]
        shares = listed((f"{name} {_percent(one)}" for name, one in overview.shares.items()), 3)
        return [
            f"Do not trust the map where a predictor is outside the range of {training}. That is "
            f"{_percent(overview.outside)} of {area} ({shares})."
        ]

    def pictures(self) -> dict[str, Picture]:
        """The map, if there is one."""
        if (overview := self.overview) is None:
            return {}
        from rangecast.report.place_figures import overview_map

        where = "the model extrapolates: beyond a predictor's training range, or in a new category."
        caption = f"Where {where}"
        if overview.prediction is not None:
            caption = (
                f"The prediction of {self.model}, fitted to all sites. It is pale where {where}"
            )
        if overview.step > 1:
            caption += (
                f" One cell in {overview.step} each way is drawn; rangecast predict maps them all."
            )
        draw = partial(overview_map, overview, presences(self.sites), quantity(self.sites))
        return {"map" if overview.prediction is not None else "outside": Picture(draw, caption)}


def presences(sites: Sites) -> Floats:
    """The coordinates of the training presences. A count or an amount has none."""
    if sites.coordinates is None or sites.family != "binomial":
        return np.empty((0, 2))
    return np.asarray(sites.coordinates[(sites.sources == "records") & (sites.response > 0)])


def quantity(sites: Sites) -> str:
    """What a prediction is, as the label of an axis."""
    if sites.family != "binomial":
        return "Expected count" if sites.family == "poisson" else "Expected response"
    return "Suitability" if sites.background else "Probability of presence"


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.{int(not 0.1 <= share <= 0.99)}%}"
