"""One run of best subsets for a model other than GARP."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rangecast.arrays import Floats
from rangecast.errors import InputError
from rangecast.evaluation.fitting import count_parameters
from rangecast.models.base import Classifier, Training
from rangecast.parallel import seed_from
from rangecast.selection.members import fit_member, predict_member

TRAINING_SHARE = 0.7


class ResampledRun(Classifier):
    """A model fitted to a random 70% of each class, and cut at a threshold to give yes or no.

    The threshold is the highest that omits no more than `omission` of the training presences.
    A flexible model omits none of those, so the run is measured on the rows that it did not see.

    Attributes
    ----------
    threshold_ : float
    confusion_ : ndarray of shape (2, 3)
        As for GARP, but over the unseen rows.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        omission: float = 0.05,
        categorical: Sequence[str | int] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.omission = omission
        self.categorical = categorical
        self.random_state = random_state

    def check_state(self) -> None:
        """Refuse a loaded model that could not take this run's encoded rows."""
        if self.member_.predictors_ != self.predictors_ or not np.isfinite(self.threshold_):
            raise ValueError("a resampled run does not fit its model")

    def count_parameters(self) -> float:
        """Those of the model, and its threshold."""
        return 1 + count_parameters(self.member_)

    def _fit(self, training: Training) -> None:
        seed = seed_from(self.random_state)
        rng = np.random.default_rng(seed)
        seen = np.zeros(len(training.y), dtype=bool)
        for label, name in ((1, "presences"), (0, "absences or background points")):
            rows = rng.permutation(np.flatnonzero((training.y == label) & (training.weights > 0)))
            if len(rows) < 2:
                raise InputError(
                    f"Resampled runs need at least 2 {name}, but there is {len(rows)}."
                )
            seen[rows[: round(TRAINING_SHARE * len(rows))]] = True
        own, unseen = training.take(seen), training.take(~seen)
        self.member_ = fit_member(self.estimator, self.predictors_, own, seed)
        self.notes_ = list(getattr(self.member_, "notes_", ()))
        self.threshold_ = self._threshold(own)
        present = self._predict(unseen.X) > 0
        cells = 3 * (unseen.y == 0) + ~present
        self.confusion_ = np.bincount(cells, unseen.weights, minlength=6).reshape(2, 3)

    def _threshold(self, own: Training) -> float:
        present = own.y > 0
        if hasattr(self.member_, "out_of_bag"):
            # A forest all but memorises its rows, so their own scores would set the bar too high.
            scores = self.member_.out_of_bag(self.predictors_.decode(own.X))[present]
        else:
            scores = predict_member(self.member_, self.predictors_, own.X[present])
        known = np.flatnonzero(np.isfinite(scores))
        order = known[np.argsort(scores[known])]
        omitted = np.cumsum(own.weights[present][order])
        first_kept = np.searchsorted(omitted[:-1], (self.omission + 1e-12) * omitted[-1])
        return float(scores[order[first_kept]])

    def _predict(self, X: Floats) -> Floats:
        scores = predict_member(self.member_, self.predictors_, X)
        return np.asarray(scores >= self.threshold_, dtype=np.float64)
