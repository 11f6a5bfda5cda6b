"""What all models share: checked input on the way in, scikit-learn's contract on the way out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from rangecast.arrays import Floats, Indices, Mask
from rangecast.errors import InputError, listed
from rangecast.models.predictors import Predictors, as_table
from rangecast.parallel import one_thread

_ROUNDING = 1e-14


@dataclass(frozen=True)
class Training:
    """Checked training rows. The arrays may be the caller's own, so never write to them.

    `X` holds categories as codes, `y` is 0 or 1 for a classifier, `groups` is as the caller gave
    it, and `background` says that the zeros of `y` are background points, not absences.
    """

    X: Floats
    y: Floats
    weights: Floats
    groups: Any
    background: bool

    def take(self, rows: Indices | Mask) -> "Training":
        """Some of the rows."""
        groups = None if self.groups is None else pd.DataFrame(self.groups).iloc[rows]
        return Training(self.X[rows], self.y[rows], self.weights[rows], groups, self.background)

    def balanced(self) -> "Training":
        """Give both classes the total weight of the lighter one."""
        present = self.y > 0
        totals = self.weights[~present].sum(), self.weights[present].sum()
        factors = min(totals) / np.where(present, totals[1], totals[0])
        return replace(self, weights=self.weights * factors)

    def distinct(self) -> tuple["Training", Indices]:
        """Merge equal rows by adding their weights, in an order set by their values alone.

        A random fit on the result depends neither on the order of the rows nor on whether a row
        came twice or with weight 2. Also returns each original row's position in the result.
        """
        keys = np.zeros(len(self.y), dtype=np.uint64)
        for column in (*self.X.T, self.y):
            keys ^= (column + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
            for _ in range(2):
                keys ^= keys >> np.uint64(32)
                keys *= np.uint64(0x9E3779B97F4A7C15)
        order = np.argsort(keys)
        starts = np.ones(len(keys), dtype=bool)
        starts[1:] = np.diff(keys[order]) != 0
        positions = np.empty(len(keys), dtype=np.intp)
        positions[order] = np.cumsum(starts) - 1
        first = order[starts]
        weights = np.asarray(np.bincount(positions, self.weights), dtype=np.float64)
        return Training(self.X[first], self.y[first], weights, None, self.background), positions


class Model(BaseEstimator):
    """A model of one response. Subclasses supply `_fit` and `_predict`.

    Attributes
    ----------
    predictors_ : Predictors
        Names and categories. A DataFrame given to `predict` is matched to them by name.
    notes_ : list of str
        What the user should know about this fit, such as a predictor that was ignored.
    """

    categorical: Sequence[str | int] | None

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Remembered, since a small fit takes less time than reading the signature does."""
        return list(super()._get_param_names())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        background: bool = False,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array of shape (n_sites, n_predictors)
            Columns of text or of pandas' category type are categorical, as are those named in
            the setting `categorical`.
        y : array of shape (n_sites,)
        sample_weight : array of shape (n_sites,), optional
            A weight of 2 counts as the same row twice.
        groups : array of shape (n_sites,) or (n_sites, n_levels), optional
            For the random intercepts of a mixed model, outermost level first. Other models
            ignore it.
        background : bool
            Whether the zeros of `y` are background points instead of absences.
        """
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = as_table(X)
        y = _checked_response(y)
        weights = _checked_weights(sample_weight, X.shape[0])
        for name, values in (("y", y), ("groups", groups)):
            if values is not None and len(values) != X.shape[0]:
                raise InputError(f"X has {X.shape[0]} rows but {name} has {len(values)}.")
        predictors = Predictors.learn(X, self.categorical)
        matrix = predictors.encode(X, type(self).__name__)
        response = self._learn_response(y, weights)
        return self._fit_checked(
            predictors, Training(matrix, response, weights, groups, background)
        )

    def fit_encoded(self, predictors: Predictors, training: Training) -> Self:
        """Fit to rows that another model has checked and encoded already."""
        self._learn_response(training.y, training.weights)
        return self._fit_checked(predictors, training)

    def predict_encoded(self, X: Floats) -> Floats:
        """The expected response for each row of a matrix that `predictors_` has encoded."""
        return self._predict(X)

    def count_parameters(self) -> float:
        """How many numbers the fit has learnt, by which the simplest of some models is told."""
        return np.nan

    def _fit_checked(self, predictors: Predictors, training: Training) -> Self:
        self.predictors_ = predictors
        self.n_features_in_ = len(predictors.names)
        self.__dict__.pop("feature_names_in_", None)
        if predictors.named:
            self.feature_names_in_ = np.array(predictors.names, dtype=object)
        # A forest must know its training rows again, and has no slope to be ruined.
        rounding = 0.0 if hasattr(self, "out_of_bag") else _ROUNDING
        training, constant = settle_constants(training, rounding)
        self.notes_ = [
            f"{predictors.names[j]} is constant in the training rows and was ignored"
            for j in constant
        ]
        # On matrices this small, threads only wait for one another, most of all on a busy machine.
        with one_thread():
            self._fit(training)
        return self

    def _expected(self, X: Any) -> Floats:
        if not hasattr(self, "predictors_"):
            check_is_fitted(self)
        return self._predict(self.predictors_.encode(X, type(self).__name__))

    def _learn_response(self, y: Any, weights: Floats) -> Floats:
        raise NotImplementedError

    def _fit(self, training: Training) -> None:
        raise NotImplementedError

    def _predict(self, X: Floats) -> Floats:
        """The expected response for each row of an encoded matrix."""
        raise NotImplementedError


class Classifier(ClassifierMixin, Model):
    """A model of presence. The greater of the two labels in `y` is the presence."""

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of absence and presence, in two columns."""
        presence = self._expected(X)
        return np.column_stack([1 - presence, presence])

    def predict(self, X: Any) -> Any:
        """The more probable label of each row."""
        present = self._expected(X) > 0.5
        return self.classes_[present.astype(np.intp)]

    def _learn_response(self, y: Any, weights: Floats) -> Floats:
        if y.dtype.kind in "biuf" and ((y == 0) | (y == 1)).all():
            self.classes_ = np.array([0, 1], dtype=y.dtype)
        else:
            kind = type_of_target(y, input_name="y", raise_unknown=True)
            if kind != "binary":
                raise InputError(
                    f"Only binary classification is supported. The response is {kind}, with the "
                    f"values {listed(np.unique(y), 5)}. Use a regressor for counts and amounts."
                )
            self.classes_ = np.unique(y)
        present = y == self.classes_[-1]
        if not (weights[present].any() and weights[~present].any()):
            raise InputError(
                f"The training rows hold only one class ({y[weights > 0][0]}). "
                "A model needs presences and either absences or background."
            )
        return np.asarray(present, dtype=np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Regressor(RegressorMixin, Model):
    """A model of an amount (family "gaussian") or a count (family "poisson")."""

    family: str

    def predict(self, X: Any) -> Floats:
        """The expected response of each row."""
        return self._expected(X)

    def _learn_response(self, y: Any, weights: Floats) -> Floats:
        if self.family not in ("gaussian", "poisson"):
            raise InputError(f"family is {self.family!r}; it must be 'gaussian' or 'poisson'.")
        response: Floats = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if self.family == "poisson" and response.min() < 0:
            raise InputError(
                f"The poisson family needs counts, but the response goes down to "
                f"{response.min():g}. Use the gaussian family."
            )
        return response

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags


def settle_constants(training: Training, rounding: float = _ROUNDING) -> tuple[Training, list[int]]:
    """Find the constant predictors, and make those exactly so that differ by rounding alone.

    Standardised, such a difference would get a slope that ruins every prediction elsewhere.
    """
    counted = training.X if training.weights.all() else training.X[training.weights > 0]
    first, constant = counted[0], []
    with np.errstate(over="ignore"):
        low, high = first - rounding * np.abs(first), first + rounding * np.abs(first)
    for j in np.flatnonzero((low <= counted[-1]) & (counted[-1] <= high)).tolist():
        least, most = counted[:, j].min(), counted[:, j].max()
        if low[j] <= least and most <= high[j]:
            constant.append(j)
            if least < most:
                training = replace(training, X=training.X.copy())
                training.X[:, j] = first[j]
    return training, constant


def _checked_response(y: Any) -> Any:
    # scikit-learn's check takes a tenth as long as a small fit.
    plain = y.to_numpy() if isinstance(y, pd.Series) and isinstance(y.dtype, np.dtype) else y
    if type(plain) is np.ndarray and plain.ndim == 1 and plain.dtype.kind in "biuf":
        return np.ascontiguousarray(plain)
    return column_or_1d(y, warn=True)


def _checked_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows but sample_weight has the shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(
            f"The weights run from {weights.min():g} to {weights.max():g}. They must be "
            "finite, not negative and not all zero."
        )
    return weights
