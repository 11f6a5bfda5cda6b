"""The bands of one model's map, for any rows of predictors."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.errors import InputError, listed, suggestion
from rangecast.mapping.applicability import learn_applicability
from rangecast.mapping.novelty import Space
from rangecast.parallel import derive_seed
from rangecast.selection.best_subsets import BestSubsets
from rangecast.selection.members import fit_member, predict_member
from rangecast.storage.fitted_model import FittedModel

EXTRAS = {
    "presence": ("presence",),
    "spread": ("spread",),
    "mess": ("mess", "limiting_predictor"),
    "mop": ("mop",),
    "aoa": ("dissimilarity", "applicable"),
}
"""What can be asked for beside the prediction, and the bands that each adds."""

DEFAULT_THRESHOLD = "max-tss"


@dataclass(frozen=True)
class Recipe:
    """What a map holds, whichever the model."""

    extras: tuple[str, ...]
    threshold: str | float | None
    clamp: bool | None

    @classmethod
    def of(
        cls, extras: Collection[str], threshold: str | float | None, clamp: bool | None
    ) -> "Recipe":
        """Check the names. A threshold asks for presence, and presence has a default threshold."""
        for name in set(extras) - EXTRAS.keys():
            raise InputError(
                f"There is no band {name!r}.{suggestion(name, EXTRAS)} The bands are: "
                f"{listed(EXTRAS)}."
            )
        asked = {*extras, *["presence"] * (threshold is not None)}
        if "presence" in asked and threshold is None:
            threshold = DEFAULT_THRESHOLD
        return cls(tuple(name for name in EXTRAS if name in asked), threshold, clamp)

    @property
    def bands(self) -> list[str]:
        """The names of the bands, in order."""
        return ["prediction", "outside_range", *(b for name in self.extras for b in EXTRAS[name])]


class Projector:
    """A model made ready to draw a recipe. `tags` say what its bands mean."""

    def __init__(self, model: FittedModel, recipe: Recipe) -> None:
        self.model = model.unclamped() if recipe.clamp is False else model
        self.recipe = recipe
        self._refitted: list[Any] = []
        self.tags = {
            "model": model.label,
            "quantity": model.quantity,
            "clamping": model.clamping(recipe.clamp),
        }
        if recipe.threshold is not None:
            self._threshold = model.threshold(recipe.threshold)
            rule = f" ({recipe.threshold})" if recipe.threshold in model.thresholds else ""
            self.tags["threshold"] = f"{self._threshold:.6g}{rule}"
        if "spread" in recipe.extras:
            self._ready_spread()
        self._plain = Space(model.schema, model.X, np.ones(model.X.shape[1]))
        if "mess" in recipe.extras:
            numbered = enumerate(model.schema.names, 1)
            self.tags["limiting_predictor"] = "; ".join(f"{n} = {name}" for n, name in numbered)
        if "aoa" in recipe.extras:
            self._ready_applicability()

    @property
    def copies(self) -> int:
        """About how many times the model's own size this takes in memory, once it has drawn."""
        novelty = {"mess", "mop", "aoa"} & set(self.recipe.extras)
        return 1 + len(self._refitted) + 2 * len(novelty)

    def draw(self, X: Floats, limits: Floats) -> dict[str, Array]:
        """Each band's values for some encoded rows, whose least and greatest values are given."""
        model, extras = self.model, self.recipe.extras
        seen = model.clamped(X) if self.recipe.clamp else X
        outside = np.zeros(len(X), dtype=np.uint16)
        for j in np.flatnonzero(model.outside(limits).any(axis=0)):
            outside += (X[:, j] < model.limits[0, j]) | (X[:, j] > model.limits[1, j])
        bands: dict[str, Array] = {"prediction": model.expected(seen), "outside_range": outside}
        if "presence" in extras:
            bands["presence"] = bands["prediction"] >= self._threshold
        if "spread" in extras:
            bands["spread"] = self._spread(seen, bands["prediction"])
        if "mess" in extras:
            least, limiting = self._plain.mess(X)
            bands["mess"] = np.where(np.isfinite(least), least, np.nan)
            bands["limiting_predictor"] = np.where(np.isfinite(least), limiting + 1, np.nan)
        if "mop" in extras:
            bands["mop"] = self._plain.mop(X)
        if "aoa" in extras:
            bands["dissimilarity"] = self._weighted.dissimilarity(X)
            bands["applicable"] = bands["dissimilarity"] <= self._farthest
        return bands

    @property
    def _design(self) -> str:
        """The design of the model's folds, which is another than a `test` that gave its score."""
        return str(self.model.applicability.get("design", self.model.validation["design"]))

    def _ready_spread(self) -> None:
        model = self.model
        members = getattr(model.estimator, "members_", ())
        if len(members) > 1:
            self.tags["spread"] = f"standard deviation among the {len(members)} members"
            return
        if model.folds is None or len(model.folds) < 2:
            raise InputError(
                f"Spread is among members or folds, and {model.label} has neither. Fit it with a "
                "--design such as bands:5, or fit an ensemble."
            )
        for number, trains in enumerate(model.folds):
            rows, seed = model.training.take(trains), derive_seed("spread", number)
            self._refitted.append(fit_member(model.estimator, model.schema, rows, seed))
        self.tags["spread"] = f"standard deviation among {len(model.folds)} folds of {self._design}"

    def _spread(self, X: Floats, predicted: Floats) -> Floats:
        estimator, schema = self.model.estimator, self.model.schema
        if self._refitted:
            each = np.array([predict_member(one, schema, X) for one in self._refitted])
        elif isinstance(estimator, BestSubsets):
            runs = len(estimator.members_)
            return np.sqrt(predicted * (1 - predicted) * runs / (runs - 1))
        else:
            each = estimator.member_predictions(schema.decode(X)).to_numpy().T
        return np.asarray(each.std(axis=0, ddof=1))

    def _ready_applicability(self) -> None:
        model, validation = self.model, self.model.validation
        if model.applicability:
            weights, self._farthest = (model.applicability[n] for n in ("weights", "threshold"))
            expected = (
                f"expect {validation['metric']} {validation['inside']:.3f} there, as under "
                f"{self._design}"
                if np.isfinite(validation["inside"])
                else f"too few sites under {self._design} lie in it to give a score"
            )
        else:
            weights, self._farthest, _ = learn_applicability(model, None)
            expected = "fit with a --design of folds to learn what score to expect there"
        self._weighted = Space(model.schema, model.X, weights)
        self.tags["applicable"] = f"dissimilarity of at most {self._farthest:.3g}; {expected}"
