"""The GLM and the GLMM as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rangecast.errors import InputError
from rangecast.models.base import Classifier, Regressor, Training
from rangecast.models.linear.families import FAMILIES
from rangecast.models.linear.fitting import Fit
from rangecast.models.linear.mixed import MixedModel
from rangecast.models.linear.model import LinearModel
from rangecast.settings import check_choice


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

    def _refine(self, fit: Fit) -> Fit:
        if self.reml and fit.laplace:
            fit = fit.solved(fit.solution.optimum.point, reml=True)
            # The restricted likelihood depends on the units of the columns.
            loglik = fit.solution.loglik + float(np.linalg.slogdet(fit.design.to_raw())[1])
            fit = replace(fit, solution=replace(fit.solution, loglik=loglik))
        elif self.reml:
            self.notes_.append("without a random intercept, loglik_ is the full likelihood")
        return fit
