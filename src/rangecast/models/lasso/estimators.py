"""The lasso GLM, with its penalty chosen by cross-validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Floats
from rangecast.models.base import Classifier, Model, Regressor, Training
from rangecast.models.lasso.solver import EXACT, Solver
from rangecast.models.lasso.terms import Terms
from rangecast.models.linear.families import FAMILIES, LOGIT, Response, inverse_link
from rangecast.settings import check_choice, check_number

PATH = np.logspace(0, -4, 25)
"""The penalties that are tried, as shares of the least one that keeps every term out."""
PATIENCE = 4
"""The path ends after this many penalties in a row that do not lower the held-out deviance."""
UNVALIDATED_SHARE = 0.1


class _Lasso(Model):
    penalty: float | None
    folds: int

    def summary(self) -> pd.DataFrame:
        """The non-zero coefficients, with each predictor in its own units less its `centre`."""
        check_is_fitted(self)
        curves, predictors = self.curves_, self.predictors_
        rows = [("(Intercept)", np.nan, curves.intercept)]
        for j, name in enumerate(predictors.names):
            rows.append((name, curves.centres[j], curves.linear[j]))
            rows.append((f"{name}^2", curves.centres[j], curves.quadratic[j]))
            for label, effect in zip(
                predictors.categories[j] or (), curves.effects[j], strict=True
            ):
                rows.append((f"{name} = {label}", np.nan, effect))
        kept = [rows[0], *(row for row in rows[1:] if row[2] != 0)]
        return pd.DataFrame(kept, columns=["term", "centre", "coefficient"])

    def check_state(self) -> None:
        """Raise ValueError if a loaded model would read outside its arrays."""
        if not self.curves_.fits(self.predictors_):
            raise ValueError("The lasso's coefficients do not match its predictors.")

    def _family(self) -> int:
        raise NotImplementedError

    def count_parameters(self) -> float:
        """The number of coefficients that are not zero."""
        return 1.0 + self.n_coefficients_

    def _fit(self, training: Training) -> None:
        check_number("folds", self.folds, 2, 100, whole=True)
        if self.penalty is not None:
            check_number("penalty", self.penalty, 1e-6)
        rows, _ = training.distinct()
        rows = rows if rows.weights.all() else rows.take(rows.weights > 0)
        terms = Terms(self.predictors_, rows.X, rows.weights)
        response = Response.of(self._family(), rows.y, rows.weights / rows.weights.sum())
        solver = Solver(terms, response)
        largest = float(np.abs(solver.slope()[1:]).max(initial=0.0))
        if self.penalty is not None:
            self.penalty_ = float(self.penalty)
        elif largest == 0:
            self.penalty_ = 1.0
        else:
            self.penalty_ = self._choose_penalty(terms, response, largest)
        solver.minimise(_penalties(terms, self.penalty_), EXACT * response.variance)
        self.n_coefficients_ = int(np.count_nonzero(solver.coefficients[1:]))
        self.curves_ = terms.curves(solver.coefficients)
        if not self.n_coefficients_:
            self.notes_.append("the penalty keeps every term out, so the prediction is constant")

    def _choose_penalty(self, terms: Terms, response: Response, largest: float) -> float:
        family, y, weights = response.family, response.y, response.weights
        if (min(y.sum(), (1 - y).sum()) if family == LOGIT else len(y)) < 2:
            self.notes_.append(
                "a single site of a class cannot be cross-validated, so the penalty is "
                f"{UNVALIDATED_SHARE} of the least that keeps every term out"
            )
            return UNVALIDATED_SHARE * largest
        # Distinct rows come in a scrambled order, so dealing them by response stratifies the folds.
        folds = np.empty(len(y), dtype=np.intp)
        folds[np.argsort(y, kind="stable")] = np.arange(len(y)) % self.folds
        fits = []
        for fold in range(min(self.folds, len(y))):
            held_out = np.where(folds == fold, weights, 0.0)
            kept = weights - held_out
            fits.append((Solver(terms, Response.of(family, y, kept / kept.sum())), held_out))
        # A Newton step that gains this little leaves an error far below the noise of the folds.
        tolerance = 4e-3 * response.variance
        deviances: list[float] = []
        for penalty in largest * PATH:
            for solver, _ in fits:
                solver.minimise(_penalties(terms, penalty), tolerance)
            deviances.append(sum(2 * held_out @ solver.losses for solver, held_out in fits))
            if len(deviances) - np.argmin(deviances) > PATIENCE:
                break
        if np.argmin(deviances) == 0:
            self.notes_.append("no terms predicted held-out rows better than a constant")
        # The first penalty leaves a constant, which could rank no site above another.
        return float(largest * PATH[1 + np.argmin(deviances[1:])])

    def _predict(self, X: Floats) -> Floats:
        return inverse_link(self._family(), self.curves_.linear_predictor(X))


def _penalties(terms: Terms, penalty: float) -> Floats:
    penalties = np.full(terms.size, penalty)
    penalties[0] = 0.0
    return penalties


class Lasso(_Lasso, Classifier):
    """Logistic regression on linear and quadratic terms, thinned by an L1 penalty.

    Parameters
    ----------
    penalty : float, optional
        glmnet's lambda, on standardised terms. By default, that of least held-out deviance.
    folds : int
        The number of folds, within the training rows, that choose the penalty.
    balanced : bool, optional
        Whether both classes get the same total weight. By default they do with background points.
    categorical : list of str or int, optional
        Predictors whose numbers are categories.

    Attributes
    ----------
    penalty_ : float
    n_coefficients_ : int
        The number of terms that the penalty left in.
    """

    def __init__(
        self,
        penalty: float | None = None,
        *,
        folds: int = 5,
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        self.penalty = penalty
        self.folds = folds
        self.balanced = balanced
        self.categorical = categorical

    def _family(self) -> int:
        return LOGIT

    def _fit(self, training: Training) -> None:
        check_choice("balanced", self.balanced, (None, True, False))
        balanced = training.background if self.balanced is None else self.balanced
        super()._fit(training.balanced() if balanced else training)


class LassoRegressor(_Lasso, Regressor):
    """The lasso for amounts and counts. See `Lasso` for the other settings.

    Parameters
    ----------
    family : {"gaussian", "poisson"}
    """

    def __init__(
        self,
        penalty: float | None = None,
        *,
        family: str = "gaussian",
        folds: int = 5,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        self.penalty = penalty
        self.family = family
        self.folds = folds
        self.categorical = categorical

    def _family(self) -> int:
        return FAMILIES[self.family]
