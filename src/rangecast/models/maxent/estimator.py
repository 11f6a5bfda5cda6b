"""The Maxent estimator."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Floats
from rangecast.errors import InputError
from rangecast.models.base import Classifier, Training
from rangecast.models.lasso.solver import EXACT, Solver
from rangecast.models.lasso.terms import check_magnitudes
from rangecast.models.linear.families import CLOGLOG, LOGIT, POISSON, Response, inverse_link
from rangecast.models.maxent.columns import FeatureColumns
from rangecast.models.maxent.features import CLASSES, Features, automatic_classes, varies
from rangecast.models.maxent.kernels import moments
from rangecast.models.predictors import Predictors
from rangecast.settings import check_choice, check_number

BACKGROUND_WEIGHT = 100.0
"""So heavy a background makes logistic regression nearly the maximum-entropy fit."""
OUTPUTS = {"cloglog": CLOGLOG, "logistic": LOGIT, "raw": POISSON}


class Maxent(Classifier):
    """Maximum-entropy model of presences against background, as in the R package maxnet.

    The zeros of `y` are always taken as background. The second column of `predict_proba` is the
    chosen output: a suitability, not a probability of presence.

    Parameters
    ----------
    features : str
        Letters for the classes: l(inear), q(uadratic), p(roduct), h(inge), t(hreshold). "auto" is
        l, with q from 10 presences, h from 15 and p from 80.
    regularization : float
        The multiplier of every feature's default penalty.
    output : {"cloglog", "logistic", "raw"}
    clamp : bool
        Whether predictors and features are held to their training range in a prediction.
    categorical : list of str or int, optional
        Predictors whose numbers are categories.

    Attributes
    ----------
    feature_classes_ : str
        The letters of the classes that were offered.
    n_coefficients_ : int
        The number of features with a non-zero coefficient.
    entropy_ : float
        Of the raw output over the background.
    aicc_ : float
        NaN if there are too many coefficients for the presences; `aicc_note_` then says so.
    """

    def __init__(
        self,
        features: str = "auto",
        *,
        regularization: float = 1.0,
        output: str = "cloglog",
        clamp: bool = True,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        self.features = features
        self.regularization = regularization
        self.output = output
        self.clamp = clamp
        self.categorical = categorical

    def summary(self) -> pd.DataFrame:
        """The features in use, in the predictors' own units, with coefficients and penalties.

        `low` and `high` are the ends of a hinge, the knot of a threshold, or the training range.
        """
        check_is_fitted(self)
        table = self.features_.describe(self.predictors_)
        return table.assign(coefficient=self.coefficients_, penalty=self.penalties_)

    def check_state(self) -> None:
        """Raise ValueError if a loaded state is not one that the kernels can use safely."""
        layout: object = self.coefficients_.shape, self.coefficients_.dtype
        fitting = layout == ((len(self.features_.table),), float)
        if not (fitting and self.features_.in_bounds(self.predictors_)):
            raise ValueError("Maxent's features do not match its predictors and coefficients.")

    def count_parameters(self) -> float:
        """The number of coefficients that are not zero."""
        return 1.0 + self.n_coefficients_

    def _fit(self, training: Training) -> None:
        check_number("regularization", self.regularization, 0.001, 1000)
        check_choice("output", self.output, OUTPUTS)
        check_choice("clamp", self.clamp, (True, False))
        sites, present, background = _merged_sites(training, self.predictors_)
        check_magnitudes(self.predictors_, sites)
        presences = float(present.sum())
        self._note_light_background(training)
        self.feature_classes_ = self._classes(presences)
        features = Features.learn(self.feature_classes_, self.predictors_, sites)
        ranges = features.ranges
        for j in np.flatnonzero((ranges[:, 0] < ranges[:, 1]) & ~varies(ranges)):
            name = self.predictors_.names[j]
            self.notes_.append(f"{name} varies only after its tenth digit and was ignored")
        seen = np.flatnonzero(present)
        centres, squares = moments(
            features.table, features.bounds, sites.take(seen, axis=1), present[seen]
        )
        penalties = self.regularization * features.penalties(squares, presences)

        weights = present + BACKGROUND_WEIGHT * background
        response = Response.of(LOGIT, present / weights, weights)
        solver = Solver(FeatureColumns(features, centres, sites), response)
        solver.minimise(np.append(0.0, presences * penalties), EXACT * presences)

        used = np.flatnonzero(solver.coefficients[1:])
        self.features_, self.penalties_ = features.take(used), penalties[used]
        self.coefficients_, self.n_coefficients_ = solver.coefficients[used + 1], len(used)
        eta = self.features_.combine(self.coefficients_, sites, clamp=False)
        self.intercept_ = -float(eta.max() + np.log(background @ np.exp(eta - eta.max())))
        log_raw = eta + self.intercept_
        self.entropy_ = -float(background @ (np.exp(log_raw) * log_raw))
        self._set_aicc(float(present @ log_raw), presences)
        if not len(used):
            self.notes_.append("the penalty keeps every feature out, so the prediction is constant")

    def _note_light_background(self, training: Training) -> None:
        present, background = training.weights[training.y > 0], training.weights[training.y == 0]
        if background.mean() < present.mean() / 10 and background.sum() < 10 * present.sum():
            self.notes_.append(
                "the background weighs so little that the presences added to it flatten the "
                "prediction; give background points a mean weight like that of the presences"
            )

    def _classes(self, presences: float) -> str:
        letters = self.features.lower() if isinstance(self.features, str) else ""
        if letters == "auto":
            return automatic_classes(presences)
        if not letters or set(letters) - set(CLASSES):
            known = ", ".join(f"{letter} ({name})" for letter, name in CLASSES.items())
            raise InputError(
                f"features is {self.features!r}; it must be 'auto' or letters among {known}."
            )
        return "".join(letter for letter in CLASSES if letter in letters)

    def _set_aicc(self, log_likelihood: float, presences: float) -> None:
        count = self.n_coefficients_
        if count < presences - 1:
            correction = 2 * count * (count + 1) / (presences - count - 1)
            self.aicc_, self.aicc_note_ = 2 * count - 2 * log_likelihood + correction, ""
        else:
            self.aicc_ = math.nan
            self.aicc_note_ = (
                f"AICc needs more than {count + 1} presences for {count} coefficients, "
                f"but there are {presences:g}"
            )

    def _predict(self, X: Floats) -> Floats:
        check_choice("output", self.output, OUTPUTS)
        eta = self.features_.combine(self.coefficients_, X.T, bool(self.clamp))
        eta += self.intercept_ + (0.0 if self.output == "raw" else self.entropy_)
        return inverse_link(OUTPUTS[self.output], eta)


def _merged_sites(training: Training, predictors: Predictors) -> tuple[Floats, Floats, Floats]:
    """The distinct sites as columns, with the weight of each as a presence and as background."""
    rows = training if training.weights.all() else training.take(training.weights > 0)
    merged, positions = replace(rows, y=np.zeros(len(rows.y))).distinct()
    present = np.bincount(positions, rows.weights * rows.y).astype(np.float64)
    background = np.bincount(positions, rows.weights * (1 - rows.y))
    sites = np.array(merged.X.T, order="C")
    # maxnet adds the presences that the background lacks, but all of them if there are categories.
    if any(known and np.ptp(sites[j]) for j, known in enumerate(predictors.categories)):
        return sites, present, background + present
    return sites, present, np.where(background > 0, background, present)
