"""The GAM as scikit-learn estimators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Floats
from rangecast.errors import listed
from rangecast.models.base import Classifier, Model, Regressor, Training
from rangecast.models.gam.design import make_blocks
from rangecast.models.gam.fitting import fit_blocks
from rangecast.models.gam.options import DEFAULT_KNOTS, read_interactions, read_knots
from rangecast.models.gam.terms import term_name
from rangecast.models.linear.families import FAMILIES, GAUSSIAN, LOGIT, Response, inverse_link
from rangecast.models.linear.rows import transposed
from rangecast.settings import check_choice

Knots = int | str | Mapping[str, int] | Mapping[int, int]
Interactions = str | Sequence[str | Sequence[str | int]] | None

CASES_PER_KNOT = 3


class _Additive(Model):
    """What the two GAMs share."""

    knots: Knots
    interactions: Interactions

    def summary(self) -> pd.DataFrame:
        """Each term's kind, its knots, and its effective degrees of freedom (`edf`)."""
        check_is_fitted(self)
        kinds, rows = {0: "category", 2: "line"}, []
        for term, edf in zip(self.terms_, self.edf_.values(), strict=True):
            counts = [len(axis.knots) for axis in term.axes]
            kind = " by ".join(kinds.get(count, "smooth") for count in counts)
            rows.append((kind, math.prod(filter(None, counts)) if any(counts) else 0, edf))
        index = pd.Index(list(self.edf_), name="term")
        return pd.DataFrame(rows, index=index, columns=["kind", "knots", "edf"])

    def count_parameters(self) -> float:
        """The effective degrees of freedom."""
        return 1 + float(sum(self.edf_.values()))

    def check_state(self) -> None:
        """Raise ValueError if a loaded model would read outside its tables."""
        if self.family_ not in FAMILIES.values():
            raise ValueError("The GAM's family is unknown.")
        for term in self.terms_:
            term.check(self.predictors_)

    def _train(self, training: Training, family: int, cases: float) -> None:
        predictors = self.predictors_
        limits = read_knots(self.knots, predictors)
        pairs = read_interactions(self.interactions, predictors)
        if not training.weights.all():
            training = training.take(training.weights > 0)
        weights = training.weights
        if family == GAUSSIAN:
            # The residual variance needs a sample size, which is at least the number of rows.
            weights = weights / min(1.0, weights.mean())
        elif weights.sum() < cases / 2:
            self.notes_.append(
                f"the weights add up to {weights.sum():.3g}, which counts as the sample size in "
                "choosing the smoothness"
            )
        # Merged and sorted, so that not even rounding depends on how the rows came.
        training, _ = replace(training, weights=weights).distinct()
        response = Response.of(family, training.y, training.weights)
        most = max(3, int(cases / CASES_PER_KNOT + 1e-9))
        capped = [min(limit, most) for limit in limits]
        blocks = make_blocks(training.X, response.weights, predictors, capped, pairs)
        mains = [block.axes[0] for block in blocks if len(block.axes) == 1]
        if any(len(axis.knots) == most < limits[axis.predictor] for axis in mains):
            what = "the rarer class" if family == LOGIT else "the sample"
            self.notes_.append(
                f"{what} has a size of {cases:.0f}, so each smooth was limited to {most} knots"
            )
        if extreme := [predictors.names[axis.predictor] for axis in mains if axis.asinh]:
            self.notes_.append(f"put on an asinh scale for extreme values: {listed(extreme)}")

        fit = fit_blocks(blocks, response, predictors, cases)
        self.family_, self.intercept_, self.terms_ = family, fit.intercept, fit.terms
        names = [term_name(term.axes, predictors) for term in fit.terms]
        self.edf_ = dict(zip(names, fit.edf, strict=True))
        self.residual_sd_ = math.sqrt(fit.dispersion) if family == GAUSSIAN else None
        self.converged_ = fit.converged
        self.notes_ += fit.notes

    def _predict(self, X: Floats) -> Floats:
        eta = np.full(len(X), self.intercept_)
        for rows, sites in transposed(X):
            for term in self.terms_:
                term.add_to(eta[rows], sites.T)
        return inverse_link(self.family_, eta)


class GAM(Classifier, _Additive):
    """A binomial generalised additive model: penalised cubic splines, with smoothness by REML.

    Parameters
    ----------
    knots : int, dict or str
        The most knots of each smooth; 2 or fewer give a straight line. `{"temp": 4}` or
        "temp:4+rain:6" limits some predictors and leaves the others at 10.
    interactions : list of pairs or str, optional
        `[("temp", "rain")]`, "temp*rain+temp*soil", or "all" for every pair.
    balanced : bool, optional
        Whether both classes get the same total weight. By default they do against background.
    categorical : list of str or int, optional
        Numeric columns that hold categories.

    Attributes
    ----------
    edf_ : dict
        The effective degrees of freedom of each term. A straight line has 1.
    intercept_ : float
    converged_ : bool
    """

    def __init__(
        self,
        knots: Knots = DEFAULT_KNOTS,
        *,
        interactions: Interactions = None,
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        self.knots = knots
        self.interactions = interactions
        self.balanced = balanced
        self.categorical = categorical

    def _fit(self, training: Training) -> None:
        check_choice("balanced", self.balanced, (None, True, False))
        present = training.y > 0
        cases = min(_count(training.weights[present]), _count(training.weights[~present]))
        balanced = training.background if self.balanced is None else self.balanced
        self._train(training.balanced() if balanced else training, LOGIT, cases)


class GAMRegressor(Regressor, _Additive):
    """An additive model of an amount, or of the logarithm of an expected count.

    Parameters
    ----------
    knots, interactions, categorical
        As for `GAM`, whose attributes it has too.
    family : {"gaussian", "poisson"}

    Attributes
    ----------
    residual_sd_ : float or None
        For the Gaussian family.
    """

    def __init__(
        self,
        knots: Knots = DEFAULT_KNOTS,
        *,
        family: str = "gaussian",
        interactions: Interactions = None,
        categorical: Sequence[str | int] | None = None,
    ) -> None:
        self.knots = knots
        self.family = family
        self.interactions = interactions
        self.categorical = categorical

    def _fit(self, training: Training) -> None:
        self._train(training, FAMILIES[self.family], _count(training.weights))


def _count(weights: Floats) -> float:
    """The number of rows that count, where one of weight 2 counts twice."""
    return max(float(weights.sum()), float(np.count_nonzero(weights)))
