"""What a model knows of its predictors, and how a table becomes a matrix of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from rangecast.arrays import Floats, Indices
from rangecast.data.values import label_text, natural_order
from rangecast.errors import InputError, listed

UNSEEN = -1
"""The code of a category that did not occur in training."""


@dataclass(frozen=True)
class Predictors:
    """The names of a model's predictors and, for each categorical one, its categories.

    Columns of an array are called x0, x1 and so on. A category is known by its text, so the
    integer 3, the raster value 3.0 and the string "3" are the same category.
    """

    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]
    named: bool

    @classmethod
    def learn(cls, X: Any, categorical: Sequence[str | int] | None) -> "Predictors":
        """Read the names and categories off a DataFrame or a two-dimensional array."""
        named = _has_names(X)
        names = tuple(X.columns.tolist()) if named else tuple(f"x{j}" for j in range(X.shape[1]))
        if len(set(names)) < len(names):
            raise InputError(f"Predictors need distinct names, but they are {listed(names)}.")
        asked = [categorical] if isinstance(categorical, str | int) else list(categorical or ())
        unknown = [one for one in asked if one not in names and one not in range(len(names))]
        if unknown:
            raise InputError(
                f"categorical names {listed(unknown)}, but the predictors are {listed(names)}."
            )
        table = isinstance(X, pd.DataFrame)
        kinds = [dtype.kind for dtype in X.dtypes] if table else ["f"] * len(names)
        categories = tuple(
            tuple(sorted(set(_factorize(X, j, name)[1]), key=natural_order))
            if name in asked or j in asked or kinds[j] in "OSU"
            else None
            for j, name in enumerate(names)
        )
        return cls(names, categories, named)

    def encode(self, X: Any, model: str) -> Floats:
        """Make a float64 matrix in training order, with each category as its position."""
        X = as_table(X)
        if self.named and _has_names(X) and tuple(X.columns.tolist()) != self.names:
            missing = [name for name in self.names if name not in X.columns]
            if missing:
                raise InputError(
                    f"The model needs the predictors {listed(missing)}, but the table has "
                    f"only {listed(X.columns)}. Add or rename those columns."
                )
            X = X[list(self.names)]
        if X.shape[1] != len(self.names):
            raise InputError(
                f"X has {X.shape[1]} features, but {model} is expecting {len(self.names)} "
                "features as input."
            )
        if any(self.categories):
            matrix = np.empty(X.shape, order="F")
            numeric = [j for j, known in enumerate(self.categories) if known is None]
            matrix[:, numeric] = (
                X.iloc[:, numeric] if isinstance(X, pd.DataFrame) else X[:, numeric]
            )
            for j, known in enumerate(self.categories):
                if known is not None:
                    matrix[:, j] = self.positions(X, j)
        else:
            matrix = np.asarray(X.to_numpy() if isinstance(X, pd.DataFrame) else X, np.float64)
        if not np.isfinite(matrix).all():
            row, j = np.argwhere(~np.isfinite(matrix))[0]
            raise InputError(_gap_message(self.names[j], row))
        return matrix

    def positions(self, X: Any, j: int) -> Indices:
        """Where each value of a categorical column stands among its categories, or UNSEEN."""
        codes, texts = _factorize(X, j, self.names[j])
        known = {text: position for position, text in enumerate(self.categories[j] or ())}
        return np.asarray(np.array([known.get(text, UNSEEN) for text in texts], np.intp)[codes])

    def decode(self, matrix: Floats) -> pd.DataFrame:
        """The table that would be encoded as this matrix."""
        table = pd.DataFrame(matrix, columns=self.names, copy=False)
        for j, known in enumerate(self.categories):
            if known is not None:
                # The empty label is never a category, so it stands for any unseen one.
                codes = matrix[:, j].astype(np.intp) + 1
                table[self.names[j]] = pd.Categorical.from_codes(codes, ["", *known])
        return table


def as_table(X: Any) -> Any:
    """Leave a DataFrame or a float matrix as it is; have scikit-learn check anything else."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"
    if (plain or isinstance(X, pd.DataFrame)) and X.size:
        return X
    return check_array(X, ensure_all_finite=False, input_name="X")


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns.tolist())


def _column(X: Any, j: int) -> Any:
    return X.iloc[:, j] if isinstance(X, pd.DataFrame) else X[:, j]


def _factorize(X: Any, j: int, name: str) -> tuple[Indices, list[str]]:
    codes, values = pd.factorize(_column(X, j))
    if (codes < 0).any():
        raise InputError(_gap_message(name, int(np.argmin(codes))))
    return codes, [label_text(value) for value in np.asarray(values, dtype=object)]


def _gap_message(name: str, row: int) -> str:
    return (
        f"The predictor {name!r} is NaN or infinite in row {row + 1}. "
        "Fill in or leave out the rows with missing values."
    )
