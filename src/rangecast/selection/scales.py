"""How the predictions of unlike models are made comparable, on the training rows alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit, logsumexp

from rangecast.arrays import Floats
from rangecast.evaluation.fitting import last_step
from rangecast.models.base import Model, Training
from rangecast.models.maxent import Maxent
from rangecast.models.network.inputs import standardise


@dataclass(frozen=True)
class Calibration:
    """A rising logistic curve from a model's scores to probabilities (Platt 1999)."""

    centre: float
    unit: float
    intercept: float
    slope: float

    @classmethod
    def learn(cls, scores: Floats, rows: Training) -> Self:
        """Fit the curve. Against background both classes get the same total weight."""
        weights = (rows.balanced() if rows.background else rows).weights
        absences, presences = np.bincount(rows.y.astype(np.intp), weights)
        # Platt's targets stop short of 0 and 1, so scores that separate the classes have a fit.
        targets = np.where(rows.y > 0, (presences + 1) / (presences + 2), 1 / (absences + 2))
        shares = weights / weights.sum()
        centre, unit = standardise(scores, shares)
        scaled = (scores - centre) / (unit or 1.0)

        def loss(line: Floats) -> tuple[float, Floats]:
            logits = line[0] + line[1] * scaled
            errors = shares * (expit(logits) - targets)
            value = shares @ ((1 - targets) * logits - log_expit(logits))
            return value, np.array([errors.sum(), errors @ scaled])

        best = minimize(loss, [0.0, 0.0], jac=True, bounds=[(None, None), (0, None)], tol=1e-12)
        return cls(centre, unit or 1.0, float(best.x[0]), float(best.x[1]))

    @classmethod
    def of_intensity(cls, logs: Floats, rows: Training) -> Self:
        """The exact curve for the logarithm of an intensity: odds of 1 at the background's mean."""
        weights = rows.weights[rows.y == 0]
        return cls(float(logsumexp(logs[rows.y == 0], b=weights / weights.sum())), 1.0, 0.0, 1.0)

    def apply(self, scores: Floats) -> Floats:
        """The probability for each score."""
        return np.asarray(expit(self.intercept + self.slope * (scores - self.centre) / self.unit))


def is_intensity(member: Any) -> bool:
    """Whether a member models the density of presences, up to a factor."""
    return isinstance(member, Maxent)


def log_intensity(member: Maxent, scores: Floats) -> Floats:
    """Undo Maxent's output transform, which crowds together the best sites."""
    limits = np.finfo(np.float64)
    if member.output == "raw":
        return np.log(np.maximum(scores, limits.tiny))
    shares = scores.clip(limits.tiny, 1 - limits.epsneg)
    return np.asarray(logit(shares) if member.output == "logistic" else np.log(-np.log1p(-shares)))


def on_common_scale(member: Any, background: bool) -> bool:
    """Whether a classifier needs no calibration.

    The scale for surveys is the probability of presence. Against background it is that probability
    when both classes weigh the same, which is a half where conditions are as good as average.
    """
    model = last_step(member)[1]
    settings = model.get_params(deep=False)
    if not isinstance(model, Model):
        return not background and hasattr(model, "predict_proba") and not _reweights(settings)
    return "balanced" in settings and settings["balanced"] in (None, background)


def _reweights(settings: dict[str, Any]) -> bool:
    return settings.get("class_weight") is not None


def best_threshold(scores: Floats, rows: Training) -> float:
    """The cut that maximises sensitivity plus specificity, midway between two scores."""
    levels, positions = np.unique(scores, return_inverse=True)
    weights = rows.balanced().weights
    gains = np.cumsum(np.bincount(positions, np.where(rows.y > 0, -weights, weights)))
    best = int(np.argmax(gains >= gains.max() - 1e-9 * weights.sum()))
    return float(levels[best : best + 2].mean())
