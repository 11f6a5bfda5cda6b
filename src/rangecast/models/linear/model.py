"""From settings and training rows to a fitted linear model, and what is kept of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Floats, Indices
from rangecast.errors import InputError
from rangecast.models.base import Model, Training
from rangecast.models.linear.families import FAMILIES, GAUSSIAN, Response, inverse_link
from rangecast.models.linear.fitting import Fit, Problem, is_exact
from rangecast.models.linear.formulas import parse_formula
from rangecast.models.linear.groups import Tree
from rangecast.models.linear.irls import expected_information
from rangecast.models.linear.selection import Trial, choose_formula, select_backwards
from rangecast.models.linear.terms import check_shapes, read_shapes, standard_formula
from rangecast.settings import check_choice


class LinearModel(Model):
    """What the four linear models share."""

    def __init__(
        self,
        terms: str | Sequence[str],
        criterion: str,
        shapes: Mapping[str, str] | None,
        categorical: Sequence[str | int] | None,
    ) -> None:
        self.terms = terms
        self.criterion = criterion
        self.shapes = shapes
        self.categorical = categorical

    def summary(self) -> pd.DataFrame:
        """Each coefficient's estimate, std_error, z and two-sided p, in the units of X."""
        check_is_fitted(self)
        z = self.estimates_ / self.std_errors_
        tail = ndtr(-abs(z)) if self.residual_df_ is None else stdtr(self.residual_df_, -abs(z))
        table = {"estimate": self.estimates_, "std_error": self.std_errors_, "z": z, "p": 2 * tail}
        names = [column.name for column in self.design_.columns]
        return pd.DataFrame(table, index=pd.Index(names, name="term"))

    def selection(self) -> pd.DataFrame:
        """The models that were tried, each with its AIC or BIC and whether it was accepted."""
        check_is_fitted(self)
        columns = ["step", "dropped", "terms", self.criterion, "exact", "accepted"]
        return pd.DataFrame(map(astuple, self.trials_), columns=columns)

    def check_state(self) -> None:
        """Raise ValueError if a loaded model would read outside its arrays."""
        matching = np.shape(self.standardised_coef_) == (len(self.design_.columns),)
        if not (
            matching and self.family_ in FAMILIES.values() and self.design_.fits(self.predictors_)
        ):
            raise ValueError(
                "The linear model's terms do not match its predictors and coefficients."
            )

    def _prepare(self, training: Training) -> tuple[int, Training]:
        """Check the settings that only some models have. Returns the family and the rows."""
        raise NotImplementedError

    def count_parameters(self) -> float:
        """The number of coefficients."""
        return float(len(self.estimates_))

    def _fit(self, training: Training) -> None:
        check_choice("criterion", self.criterion, ("aic", "bic"))
        counted = np.count_nonzero(training.weights)
        if training.weights.sum() < counted / 2:
            self.notes_.append(
                f"the weights of {counted} rows add up to {training.weights.sum():.3g}, which "
                "counts as the sample size in selection and standard errors"
            )
        self.family_, training = self._prepare(training)
        fit, trials = self._search(training, np.flatnonzero(training.weights))
        self.trials_ = tuple(trials)
        self._keep(fit)

    def _search(self, training: Training, rows: Indices) -> tuple[Fit, list[Trial]]:
        """Find the best model of the rows that count."""
        return self._choose(training, rows, None)

    def _choose(
        self, training: Training, rows: Indices, tree: Tree | None
    ) -> tuple[Fit, list[Trial]]:
        problem = Problem(
            self.predictors_,
            np.take(training.X.T, rows, axis=1).T,
            Response.of(self.family_, training.y[rows], training.weights[rows]),
            tree,
            read_shapes(self.shapes, self.predictors_),
        )
        terms, predictors, shapes = self.terms, self.predictors_, problem.shapes
        if isinstance(terms, str) and terms == "select":
            full = standard_formula(predictors, problem.X, True, shapes)
            return select_backwards(problem, full, self.criterion)
        texts = terms if isinstance(terms, list | tuple) else [terms]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise InputError(
                f"terms is {terms!r}; it must be 'select', 'linear', 'quadratic', a formula or a "
                "list of formulas."
            )
        formulas = []
        for text in map(str, texts):
            if text in ("linear", "quadratic"):
                formulas.append(standard_formula(predictors, problem.X, text != "linear", shapes))
            else:
                formulas.append(parse_formula(text, predictors))
                check_shapes(formulas[-1], shapes, predictors)
        return choose_formula(problem, formulas, self.criterion)

    def _keep(self, fit: Fit) -> None:
        response, optimum, size = fit.problem.response, fit.solution.optimum, len(fit.ridge)
        free, dispersion = optimum.free[:size], fit.solution.dispersion
        self.residual_df_: float | None = None
        if fit.laplace is None:
            information = expected_information(
                fit.matrix, response, fit.solution, np.diag(fit.ridge)
            )
            if self.family_ == GAUSSIAN:
                total = response.total_weight
                self.residual_df_ = max(total - float(free.sum()), total / fit.problem.n_rows)
                information = information * self.residual_df_ / total
                dispersion *= total / self.residual_df_
            optimum = replace(optimum, information=information)
        elif self.family_ == GAUSSIAN:
            # As in lme4, a Gaussian model's standard errors take the variances as known.
            optimum = replace(optimum, information=optimum.information[:size, :size], free=free)

        to_raw = fit.design.to_raw()
        variances = ((to_raw @ optimum.covariance()[:size, :size]) * to_raw).sum(axis=1)
        self.design_ = fit.design
        self.standardised_coef_ = optimum.point[:size]
        self.estimates_ = to_raw @ self.standardised_coef_
        self.std_errors_ = np.sqrt(np.where(free, variances, np.nan))
        self.intercept_ = float(self.estimates_[0]) if fit.formula.intercept else 0.0
        self.coef_ = self.estimates_[int(fit.formula.intercept) :]
        self.formula_ = str(fit.formula)
        self.loglik_, self.aic_, self.bic_ = fit.solution.loglik, fit.score("aic"), fit.score("bic")
        self.residual_sd_ = math.sqrt(dispersion) if self.family_ == GAUSSIAN else None
        self.converged_ = optimum.converged

        self.notes_ += [*fit.notes, *_shape_notes(fit)]
        if is_exact(fit):
            self.notes_.append("the terms fit the response exactly, so AIC and p mean nothing")
        if not self.converged_:
            self.notes_.append("the fit did not converge, so its estimates are unreliable")

    def _predict(self, X: Floats) -> Floats:
        return inverse_link(self.family_, self.design_.linear_predictor(X, self.standardised_coef_))


def _shape_notes(fit: Fit) -> list[str]:
    """Say where the data contradict a shape."""
    notes = []
    optimum, columns = fit.solution.optimum, fit.design.columns
    for predictor, shape in fit.problem.shapes.items():
        name = fit.problem.predictors.names[predictor]
        own = [
            j
            for j, column in enumerate(columns)
            if column.term and column.term.variables[0].predictor == predictor
        ]
        own.sort(key=lambda j: len(columns[j].parts))
        if own and not optimum.free[own[-1]]:
            notes.append(
                f"the data contradict the shape {shape!r} of {name}, so the coefficient of "
                f"{columns[own[-1]].name} is held at 0"
            )
        elif shape == "hump" and len(own) == 1:
            notes.append(f"{name} has too few distinct values of its own for a hump")
        elif shape == "hump" and own:
            effect = fit.matrix[:, own] @ optimum.point[own]
            values = fit.problem.X[:, predictor]
            if values[effect.argmax()] in (values.min(), values.max()):
                notes.append(f"the hump of {name} peaks at or beyond the edge of the training data")
    return notes
