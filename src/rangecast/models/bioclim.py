"""BIOCLIM (Nix 1986), the percentile envelope of the presences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rangecast.arrays import Floats
from rangecast.models.base import Classifier, Training


class Bioclim(Classifier):
    """An envelope around the presences. Absences and background take no part in it.

    On each predictor a site scores twice the share of the presences that lie beyond it in the
    nearer tail, with ties counting a half: 1 at the median and 0 outside their range. A category
    scores its presences as a share of those of the commonest. The least score is the prediction.

    Parameters
    ----------
    categorical : sequence of str or int, optional
        Numeric columns that hold categories.

    Attributes
    ----------
    percentiles_ : list of (int, array, array)
        For each amount: its column, the presences' distinct values, and the share below each,
        followed by 1.
    category_scores_ : list of (int, array)
        For each categorical predictor: its column, and the score of an unseen category followed by
        that of each code. A category without training rows scores 1, so it limits nothing.

    Examples
    --------
    >>> model = Bioclim().fit([[1], [2], [3], [4], [9]], [1, 1, 1, 1, 0])
    >>> model.predict_proba([[0], [1], [1.5], [2.5], [9]])[:, 1].tolist()
    [0.0, 0.25, 0.5, 1.0, 0.0]
    """

    def __init__(self, *, categorical: Sequence[str | int] | None = None) -> None:
        self.categorical = categorical

    def check_state(self) -> None:
        """Raise ValueError if a loaded envelope does not match the predictors."""
        categories = dict(enumerate(self.predictors_.categories))
        amounts = all(
            categories.get(j, ()) is None
            and values.shape == (len(below) - 1,)
            and (np.diff(values) > 0).all()
            for j, values, below in self.percentiles_
        )
        if not amounts or not all(
            categories.get(j) and scores.shape == (len(categories[j] or ()) + 1,)
            for j, scores in self.category_scores_
        ):
            raise ValueError("The envelope does not match its predictors.")

    def count_parameters(self) -> float:
        """Two bounds on each predictor."""
        return 2.0 * self.n_features_in_

    def _fit(self, training: Training) -> None:
        counted = training.weights > 0
        present = counted & (training.y > 0)
        weights = training.weights[present]
        self.percentiles_, self.category_scores_ = [], []
        for j, known in enumerate(self.predictors_.categories):
            column = training.X[:, j]
            if np.ptp(column[counted]) == 0:
                continue
            if known is None:
                values, positions = np.unique(column[present], return_inverse=True)
                below = np.append(0, np.cumsum(np.bincount(positions, weights)))
                self.percentiles_.append((j, values, below / below[-1]))
            else:
                slots = column.astype(np.intp) + 1
                totals = np.bincount(slots[present], weights, len(known) + 1)
                seen = np.isin(np.arange(len(totals)), slots[counted])
                self.category_scores_.append((j, np.where(seen, totals / totals.max(), 1.0)))

    def _predict(self, X: Floats) -> Floats:
        least = np.ones(len(X))
        for j, values, below in self.percentiles_:
            first = np.searchsorted(values, X[:, j])
            tied = values.take(first, mode="clip") == X[:, j]
            doubled = below[first] + below[first + tied]
            np.minimum(least, np.minimum(doubled, 2 - doubled), out=least)
        for j, scores in self.category_scores_:
            np.minimum(least, scores[X[:, j].astype(np.intp) + 1], out=least)
        return least

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
