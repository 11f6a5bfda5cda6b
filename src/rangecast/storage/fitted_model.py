"""The fitted model that a user keeps."""

import copy
import html
import os
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.data.formats import Source, read_table
from rangecast.data.records import predictor_values
from rangecast.data.sites import Sites
from rangecast.data.tables import Table, matching_names
from rangecast.errors import InputError, listed
from rangecast.evaluation.fitting import training_thresholds
from rangecast.metrics.thresholds import RULES
from rangecast.models.base import Model, Training
from rangecast.models.predictors import Predictors
from rangecast.selection.members import predict_member
from rangecast.storage.model_file import read_model_file, write_model_file
from rangecast.storage.run_folder import MODEL

_MOST_LANDMARKS = 500


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """A fitted estimator with what is needed to use it elsewhere. `fit` and `load` return one.

    Attributes
    ----------
    label : str
    estimator : estimator
    family : str
    background : bool
        Whether it was fitted against background, so that it predicts suitability, not probability.
    schema : Predictors
        The predictors' names and categories.
    X, y, weights, groups : ndarray
        The training rows, with categories and groups as positions.
    thresholds : dict
        For presence, the threshold of each rule, from the training rows.
    landmarks, places, crs
        Some training rows without the species and their coordinates, at which the units of new
        layers are checked. Where the species was found is never stored.
    validation : dict
        If it was validated: the `design` and `metric`, the `score` with its interval from `low` to
        `high`, and the score inside the area of applicability.
    folds : ndarray or None
        Which rows trained each fold of that design or, if it is `test`, of the next.
    applicability : dict
        The predictors' `weights`, and the `threshold` of dissimilarity that the folds of a
        `design` give.
    """

    label: str
    estimator: Any
    family: str
    background: bool
    schema: Predictors
    X: Floats
    y: Floats
    weights: Floats
    groups: Array | None
    thresholds: dict[str, float]
    landmarks: Indices
    places: Floats
    crs: str | None
    validation: dict[str, Any] = field(default_factory=dict)
    folds: Mask | None = None
    applicability: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Kernels do not check their indices, so a damaged file must not reach them.
        own = self.estimator.predictors_ if isinstance(self.estimator, Model) else self.schema
        if own != self.schema or self.X.shape != (len(self.y), len(own.names)):
            raise ValueError("the estimator and its training rows have different predictors")

    @classmethod
    def of(cls, label: str, estimator: Any, sites: Sites) -> "FittedModel":
        """Wrap an estimator that was fitted to these sites."""
        own = isinstance(estimator, Model)
        schema = estimator.predictors_ if own else Predictors.learn(sites.predictors, None)
        groups = None
        if sites.groups is not None:
            groups = np.column_stack([pd.factorize(level)[0] for _, level in sites.groups.items()])
        landmarks, places = _landmarks(sites)
        return cls(
            label, estimator, sites.family, sites.background, schema,
            schema.encode(sites.predictors, label), sites.response,
            np.ones(len(sites)) if sites.weights is None else sites.weights, groups,
            training_thresholds(estimator, sites) if sites.family == "binomial" else {},
            landmarks, places, sites.crs,
        )  # fmt: skip

    def __repr__(self) -> str:
        return f"{self.label}, fitted to {len(self.y):,} sites\n{self.predictors}"

    def _repr_html_(self) -> str:
        heading = html.escape(f"{self.label}, fitted to {len(self.y):,} sites")
        return f"<p>{heading}</p>{self.predictors.to_html(na_rep='')}"

    @property
    def quantity(self) -> str:
        """What a prediction is."""
        if self.family != "binomial":
            return "expected response"
        return "suitability" if self.background else "probability of presence"

    @property
    def training(self) -> Training:
        """The training rows, as a model takes them."""
        return Training(self.X, self.y, self.weights, self.groups, self.background)

    @cached_property
    def limits(self) -> Floats:
        """The least and greatest training value of each predictor. A new category is below both."""
        return np.array([self.X.min(axis=0), self.X.max(axis=0)])

    @property
    def predictors(self) -> pd.DataFrame:
        """Each predictor's type, and its range or categories in training."""
        rows = [
            ("categorical", np.nan, np.nan, known) if known else ("continuous", *limits, ())
            for known, limits in zip(self.schema.categories, self.limits.T, strict=True)
        ]
        return pd.DataFrame(rows, self.schema.names, ["type", "min", "max", "categories"])

    def threshold(self, rule: str | float) -> float:
        """The value of a named threshold, or a number as it is."""
        if rule in self.thresholds:
            return self.thresholds[str(rule)]
        try:
            value = float(rule)
        except ValueError:
            value = np.nan
        if self.family != "binomial" and not np.isfinite(value):
            raise InputError(
                f"The threshold is {rule!r}; for a count or amount it must be a number."
            )
        if self.family == "binomial" and not 0 <= value <= 1:
            raise InputError(
                f"The threshold is {rule!r}; it must be from 0 to 1, or one of {listed(RULES)}."
            )
        return value

    def predict(self, table: Source, *, clamp: bool | None = None) -> Floats:
        """A prediction for each row, with columns matched by name. A row with a gap gets NaN.

        With `clamp`, predictors are held to their training range. By default only Maxent does so.
        """
        if isinstance(table, pd.DataFrame) and table.empty:
            return np.empty(0)
        return self.predict_rows(read_table(table, self.schema.names), clamp)[0]

    def predict_rows(self, table: Table, clamp: bool | None) -> tuple[Floats, pd.Series]:
        """Each row's prediction, and a note if it has a gap or lies outside the training data."""
        if missing := [name for name in self.schema.names if not matching_names(name, table.names)]:
            raise InputError(
                f"The model needs the predictors {listed(missing, 40)}, but {table.origin} has "
                f"only: {listed(table.all_names, 40)}. Add or rename those columns."
            )
        kinds = dict(zip(self.schema.names, self.schema.categories, strict=True))
        predictors = pd.DataFrame(
            {
                name: predictor_values(table.column(name, "a predictor"), known is not None)
                for name, known in kinds.items()
            }
        )
        complete = predictors.notna().all(axis=1).to_numpy()
        predicted, novel = np.full(len(predictors), np.nan), np.zeros(predictors.shape, dtype=bool)
        if complete.any():
            X = self.schema.encode(predictors[complete], self.label)
            model = self.unclamped() if clamp is False else self
            predicted[complete] = model.expected(self.clamped(X) if clamp else X)
            novel[complete] = self.outside(X)
        remarks = [
            f"new category of {name}" if known else f"{name} outside the training range"
            for name, known in kinds.items()
        ]
        faults = [predictors.isna().add_prefix("missing "), pd.DataFrame(novel, columns=remarks)]
        return predicted, _joined(pd.concat(faults, axis=1))

    def expected(self, X: Floats) -> Floats:
        """The prediction for each row of a matrix that `schema` has encoded."""
        return predict_member(self.estimator, self.schema, X)

    def outside(self, X: Floats) -> Mask:
        """Which encoded values are beyond the training range, or new categories."""
        return np.asarray(np.less(X, self.limits[0]) | np.greater(X, self.limits[1]))

    def clamped(self, X: Floats) -> Floats:
        """Encoded rows with each continuous predictor held to its training range."""
        coded = [known is not None for known in self.schema.categories]
        return np.asarray(X.clip(np.where(coded, -np.inf, self.limits[0]), self.limits[1]))

    def clamping(self, clamp: bool | None) -> str:
        """In words, what is held to its training range under this choice."""
        if clamp is None and any(getattr(part, "clamp", False) for part in _parts(self.estimator)):
            return "by Maxent alone"
        return "all predictors held to their training range" if clamp else "none"

    def unclamped(self) -> "FittedModel":
        """A copy in which no part clamps."""
        estimator = copy.deepcopy(self.estimator)
        for part in _parts(estimator):
            if getattr(part, "clamp", False):
                part.clamp = False
        return replace(self, estimator=estimator)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model file: a zip of JSON and NumPy arrays, with no pickle."""
        write_model_file(Path(path), {part.name: getattr(self, part.name) for part in fields(self)})
        return Path(path)


def load(path: str | os.PathLike[str]) -> FittedModel:
    """Open a model file, or the one in a run's folder. Opening runs no code of the file's."""
    file = model_path(path)
    if not file.exists() and (inner := next(Path(path).glob(f"[!.]*/{file.name}"), None)):
        raise InputError(f"{path} holds a model for each species. Give one, as in {inner.parent}.")
    return read_model_file(file, FittedModel)


def model_path(path: str | os.PathLike[str]) -> Path:
    """The model file itself, given it or its run's folder."""
    return Path(path, MODEL) if Path(path).is_dir() else Path(path)


def _parts(estimator: Any) -> list[Any]:
    """A fitted estimator, its members, and theirs."""
    members = getattr(estimator, "members_", [])
    inner = [*(members.values() if isinstance(members, dict) else members)]
    inner += [estimator.member_] if hasattr(estimator, "member_") else []
    inner += [step for _, step in getattr(estimator, "steps", ())]
    return [estimator, *(part for member in inner for part in _parts(member))]


def _landmarks(sites: Sites) -> tuple[Indices, Floats]:
    """The place of a record can endanger a species, so only zeros serve."""
    if sites.coordinates is None:
        return np.arange(0), np.empty((0, 2))
    usable = (sites.response == 0) & np.isfinite(sites.coordinates).all(axis=1)
    # Background, above all a target group's, can lie just where the species was found.
    places = sites.coordinates @ np.array([1, 1j])
    usable &= ~np.isin(places, places[sites.response != 0])
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(usable))[:_MOST_LANDMARKS])
    return rows, sites.coordinates[rows]


def _joined(faults: pd.DataFrame) -> pd.Series:
    """For each row, the names of its true columns. Rows with the same ones share the work."""
    faults = faults.loc[:, faults.any()]
    if faults.empty:
        return pd.Series("", faults.index)
    kinds = faults.groupby(list(faults), sort=False).ngroup()
    texts = ["; ".join(faults.columns[row]) for row in faults[~kinds.duplicated()].to_numpy()]
    return pd.Series(pd.array(texts, dtype="str").take(kinds.to_numpy()))
