"""The GLM and the GLMM as scikit-learn estimators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Array, Floats, Indices
from rangecast.errors import InputError
from rangecast.models.base import Classifier, Model, Regressor, Training
from rangecast.models.linear.families import FAMILIES, GAUSSIAN, Response, inverse_link
from rangecast.models.linear.fitting import Fit, Problem, is_exact
from rangecast.models.linear.formulas import parse_formula
from rangecast.models.linear.groups import Level, Tree, read_levels
from rangecast.models.linear.irls import expected_information
from rangecast.models.linear.selection import Trial, choose_formula, select_backwards
from rangecast.models.linear.terms import check_shapes, read_shapes, standard_formula
from rangecast.settings import check_choice


@dataclass(frozen=True)
class RandomIntercepts:
    """The groups of one level, with the conditional mode and sd of each one's intercept."""

    name: str
    labels: Array
    modes: Floats
    sds: Floats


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

    def _prepare(self, training: Training) -> tuple[int, Training]:
        """Check the settings that only some models have. Returns the family and the rows."""
        raise NotImplementedError

    def _levels(self, groups: Any, rows: Indices | slice) -> list[Level]:
        return []

    def _finish(self, fit: Fit, levels: list[Level]) -> Fit:
        return fit

    def _fit(self, training: Training) -> None:
        check_choice("criterion", self.criterion, ("aic", "bic"))
        counted = np.count_nonzero(training.weights)
        if training.weights.sum() < counted / 2:
            self.notes_.append(
                f"the weights of {counted} rows add up to {training.weights.sum():.3g}, which "
                "counts as the sample size in selection and standard errors"
            )
        self.family_, training = self._prepare(training)
        rows = slice(None) if training.weights.all() else np.flatnonzero(training.weights)
        levels = self._levels(training.groups, rows)
        tree = None
        if usable := [level for level in levels if not level.problem]:
            tree, order = Tree.of(usable)
            rows = order if isinstance(rows, slice) else rows[order]
        problem = Problem(
            self.predictors_,
            np.asfortranarray(training.X[rows]),
            Response.of(self.family_, training.y[rows], training.weights[rows]),
            tree,
            read_shapes(self.shapes, self.predictors_),
        )
        fit, trials = self._choose(problem)
        self.trials_ = tuple(trials)
        self.notes_ += fit.notes
        self._keep(self._finish(fit, levels))

    def _choose(self, problem: Problem) -> tuple[Fit, list[Trial]]:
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

        self.notes_ += _shape_notes(fit)
        if is_exact(fit):
            self.notes_.append("the terms fit the response exactly, so AIC and p mean nothing")
        if not self.converged_:
            self.notes_.append("the fit did not converge, so its estimates are unreliable")

    def _predict(self, X: Floats) -> Floats:
        return inverse_link(self.family_, self.design_.linear_predictor(X, self.standardised_coef_))


class MixedModel(LinearModel):
    """What random intercepts add to a linear model."""

    def random_effects(self) -> pd.DataFrame:
        """Each group's intercept: its level, its label, and its conditional mode and sd."""
        check_is_fitted(self)
        rows = [
            (level.name, *row)
            for level in self.random_intercepts_
            for row in zip(level.labels.tolist(), level.modes, level.sds, strict=True)
        ]
        return pd.DataFrame(rows, columns=["level", "group", "mode", "sd"])

    def _levels(self, groups: Any, rows: Indices | slice) -> list[Level]:
        levels = [] if groups is None else read_levels(groups, rows, self.family_)
        if not levels:
            self.notes_.append("no groups were given, so there is no random intercept")
        return levels

    def _finish(self, fit: Fit, levels: list[Level]) -> Fit:
        laplace, optimum = fit.laplace, fit.solution.optimum
        if laplace:
            modes, sds = laplace.modes(fit.matrix, fit.solution)
            variances = laplace.variances(optimum.point) * fit.solution.dispersion
        self.random_sd_ = np.zeros(len(levels))
        intercepts, depth = [], 0
        for k, level in enumerate(levels):
            name, size = level.name, len(level.labels)
            if level.problem or not laplace:
                reason = level.problem or "has nothing left to explain"
                self.notes_.append(f"{name} {reason}, so it has no random intercept")
                intercepts.append(RandomIntercepts(name, level.labels, *np.zeros((2, size))))
                continue
            own = laplace.tree.depths == depth
            intercepts.append(RandomIntercepts(name, level.labels, modes[own], sds[own]))
            self.random_sd_[k] = math.sqrt(variances[depth])
            if not variances[depth]:
                self.notes_.append(f"the sd of the random intercepts of {name} is estimated as 0")
            elif not optimum.free[len(fit.ridge) + depth] or self._groups_decide(fit, k):
                self.notes_.append(
                    f"{name} all but decides the response (sd {self.random_sd_[k]:.3g}), so the "
                    "estimates are unreliable; use larger groups or a GLM"
                )
            if size == len(level.codes):
                self.notes_.append(f"{name} has one row in each group, so it models overdispersion")
            depth += 1
        self.random_intercepts_ = tuple(intercepts)
        return fit

    def _groups_decide(self, fit: Fit, level: int) -> bool:
        return fit.problem.response.family != GAUSSIAN and bool(self.random_sd_[level] > 8)


class GLM(LinearModel, Classifier):
    """A binomial generalised linear model.

    Parameters
    ----------
    terms : str or list of str
        "select" removes linear and squared terms one at a time for as long as `criterion`
        falls. "linear" and "quadratic" keep them all. Any other text is a formula, such as
        "temp + I(temp^2) + log(area)", and a list holds candidates to choose among.
    criterion : {"aic", "bic"}
    shapes : dict, optional
        Predictors whose response must be "rising", "falling" or a "hump".
    link : {"logit", "cloglog"}
    balanced : bool, optional
        Whether both classes get the same total weight. By default they do against background.
    categorical : list of str or int, optional
        Numeric columns that hold categories.

    Attributes
    ----------
    formula_ : str
        The terms that were fitted.
    intercept_ : float
    coef_ : array
        In the units of X, and in the order of `summary()`.
    loglik_, aic_, bic_ : float
    converged_ : bool
    """

    def __init__(
        self,
        terms: str | Sequence[str] = "select",
        *,
        criterion: str = "aic",
        shapes: Mapping[str, str] | None = None,
        link: str = "logit",
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        super().__init__(terms, criterion, shapes, categorical)
        self.link = link
        self.balanced = balanced

    def _prepare(self, training: Training) -> tuple[int, Training]:
        check_choice("link", self.link, ("logit", "cloglog"))
        check_choice("balanced", self.balanced, (None, True, False))
        balanced = training.background if self.balanced is None else self.balanced
        return FAMILIES[self.link], training.balanced() if balanced else training


class GLMRegressor(LinearModel, Regressor):
    """A linear model of an amount, or a log-linear model of a count.

    Parameters
    ----------
    terms, criterion, shapes, categorical
        As for `GLM`, whose attributes it has too.
    family : {"gaussian", "poisson"}

    Attributes
    ----------
    residual_sd_ : float or None
        For the Gaussian family.
    """

    def __init__(
        self,
        terms: str | Sequence[str] = "select",
        *,
        family: str = "gaussian",
        criterion: str = "aic",
        shapes: Mapping[str, str] | None = None,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        super().__init__(terms, criterion, shapes, categorical)
        self.family = family

    def _prepare(self, training: Training) -> tuple[int, Training]:
        return FAMILIES[self.family], training


class GLMM(MixedModel, GLM):
    """A `GLM` with random intercepts for the `groups` given to `fit`, by Laplace's likelihood.

    It has the settings and attributes of `GLM`. Predictions use the fixed effects only.

    Attributes
    ----------
    random_sd_ : array of shape (n_levels,)
        The sd of the random intercepts, outermost level first.
    """


class GLMMRegressor(MixedModel, GLMRegressor):
    """A `GLMRegressor` with random intercepts, which has the attributes of `GLMM` too.

    Parameters
    ----------
    terms, family, criterion, shapes, categorical
        As for `GLMRegressor`.
    reml : bool
        Whether to refit a Gaussian model by restricted maximum likelihood. Terms are always
        chosen by the full likelihood, since the restricted one cannot compare them.
    """

    def __init__(
        self,
        terms: str | Sequence[str] = "select",
        *,
        family: str = "gaussian",
        criterion: str = "aic",
        shapes: Mapping[str, str] | None = None,
        reml: bool = False,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        super().__init__(
            terms, family=family, criterion=criterion, shapes=shapes, categorical=categorical
        )
        self.reml = reml

    def _prepare(self, training: Training) -> tuple[int, Training]:
        check_choice("reml", self.reml, (True, False))
        if self.reml and self.family != "gaussian":
            raise InputError(f"reml needs the gaussian family, but family is {self.family!r}.")
        return super()._prepare(training)

    def _finish(self, fit: Fit, levels: list[Level]) -> Fit:
        if self.reml and fit.laplace:
            fit = fit.solved(fit.solution.optimum.point, reml=True)
            # The restricted likelihood depends on the units of the columns.
            loglik = fit.solution.loglik + float(np.linalg.slogdet(fit.design.to_raw())[1])
            fit = replace(fit, solution=replace(fit.solution, loglik=loglik))
        elif self.reml:
            self.notes_.append("without a random intercept, loglik_ is the full likelihood")
        return super()._finish(fit, levels)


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
