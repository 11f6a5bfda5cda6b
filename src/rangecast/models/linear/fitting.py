"""Fit one formula so that the result is finite and usable, whatever the training rows hold."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rangecast.arrays import Floats, Mask
from rangecast.errors import InputError, listed
from rangecast.models.linear.design import Design, independent_columns
from rangecast.models.linear.families import GAUSSIAN, Response
from rangecast.models.linear.groups import Tree
from rangecast.models.linear.irls import Solution, diverging, fit_glm, has_maximum, unbounded
from rangecast.models.linear.laplace import Laplace
from rangecast.models.linear.products import add_cross
from rangecast.models.linear.terms import Formula, Term, required_sign
from rangecast.models.predictors import Predictors

PRIOR_SD = 2.5
"""Of a standardised coefficient that the data leave unbounded, on the scale of the link."""


@dataclass(frozen=True)
class Problem:
    """The training rows, all of positive weight and in the order of the tree if there is one."""

    predictors: Predictors
    X: Floats
    response: Response
    tree: Tree | None
    shapes: dict[int, str]

    @property
    def n_rows(self) -> float:
        """The number of rows, where one of weight 2 counts twice."""
        return max(self.response.total_weight, len(self.X))

    def design(self, formula: Formula) -> Design:
        """The columns of a formula on these rows."""
        return Design.learn(formula, self.predictors, self.X, self.response.weights)


@dataclass(frozen=True)
class Fit:
    """A fitted formula. `ridge` is the diagonal of its penalty, which is usually all zeros."""

    problem: Problem
    formula: Formula
    design: Design
    matrix: Floats
    ridge: Floats
    bounds: Floats
    laplace: Laplace | None
    solution: Solution
    notes: tuple[str, ...]

    @property
    def n_parameters(self) -> int:
        """Coefficients that no shape holds at 0, the levels' variances and the dispersion."""
        tree, gaussian = self.problem.tree, self.problem.response.family == GAUSSIAN
        free = int(self.solution.optimum.free[: len(self.ridge)].sum())
        return free + (len(tree.ancestors) if tree else 0) + gaussian

    def cost(self, criterion: str) -> float:
        """What a criterion charges for one parameter."""
        return 2.0 if criterion == "aic" else math.log(max(self.problem.response.total_weight, 1))

    def score(self, criterion: str) -> float:
        """The AIC or the BIC."""
        return self.cost(criterion) * self.n_parameters - 2 * self.solution.loglik

    def without(self, term: Term, start: Floats) -> "Fit":
        """Refit without a term that no other contains, from a guess at all the parameters."""
        gone = self.design.positions()[term]
        kept = [j for j in range(len(self.ridge)) if j not in gone]
        columns = tuple(self.design.columns[j] for j in kept)
        smaller = replace(
            self,
            formula=self.formula.without(term),
            design=replace(self.design, columns=columns),
            matrix=self.matrix.T[kept].T,
            ridge=self.ridge[kept],
            bounds=self.bounds[:, kept],
        )
        refit = smaller.solved(np.delete(start, gone))
        if refit.solution.optimum.converged:
            return refit
        # Extreme predictors can throw a warm start far out.
        return smaller.solved(None)

    def solved(self, start: Floats | None, reml: bool = False) -> "Fit":
        """The same model, maximised from `start` or else from the mean response."""
        penalty, response = np.diag(self.ridge), self.problem.response
        if self.laplace is None or start is None:
            solution = fit_glm(self.matrix, response, start, penalty, self.bounds)
        if self.laplace is not None:
            if start is None:
                start = np.concatenate([solution.optimum.point, self.laplace.start])
            solution = self.laplace.fit(self.matrix, start, penalty, self.bounds, reml)
        return replace(self, solution=solution)


def fit_formula(problem: Problem, formula: Formula) -> Fit:
    """Fit a formula, leaving out redundant columns and shrinking those that have no maximum."""
    response, notes = problem.response, []
    design = problem.design(formula)
    matrix = design.matrix(problem.X)
    cross = np.zeros((len(design.columns), len(design.columns)))
    add_cross(cross, matrix.T, matrix.T, response.weights)
    crowded = len(cross) >= problem.n_rows and len(cross) > 1
    kept = cross.diagonal() > 0 if crowded else independent_columns(cross)
    if not kept.any():
        raise InputError(f"The formula {formula} is 0 in every training row. Add an intercept.")
    if not kept.all():
        notes.append(
            f"left out as constant or collinear with earlier terms: {_names(design, ~kept)}"
        )
        design = design.keep(kept)
        matrix = design.matrix(problem.X)
    used = {column.term for column in design.columns}
    formula = replace(formula, terms=tuple(term for term in formula.terms if term in used))

    bounds = unbounded(len(design.columns))
    for j, column in enumerate(design.columns):
        if column.term and (sign := required_sign(column.term, problem.shapes)):
            bounds[int(sign < 0), j] = 0.0

    slopes = np.array([column.term is not None for column in design.columns])
    shrunk = slopes & crowded
    strength = min(1.0, response.total_weight / len(problem.X))
    strength /= 1.0 if response.family == GAUSSIAN else PRIOR_SD**2
    while True:
        penalty = np.diag(shrunk * strength)
        start = None
        if problem.tree is not None:
            # A mixed model needs the GLM only as a start and as a test for separation.
            glm = fit_glm(matrix, response, None, penalty, bounds, tolerance=1e-3)
            if has_maximum(matrix, response, glm):
                break
            start = glm.optimum.point
        glm = fit_glm(matrix, response, start, penalty, bounds)
        loose = diverging(matrix, response, glm, penalty) & ~shrunk
        if not loose.any():
            break
        shrunk = shrunk | (loose & slopes if (loose & slopes).any() else loose)
    if crowded:
        notes.append(
            f"{len(shrunk)} coefficients are too many for {problem.n_rows:g} rows, so they were "
            "shrunk towards 0; use fewer terms"
        )
    elif shrunk.any():
        notes.append(
            "separation: some rows are predicted perfectly, so the coefficients of "
            f"{_names(design, shrunk)} have no finite estimate and were shrunk towards 0"
        )

    fit = Fit(problem, formula, design, matrix, shrunk * strength, bounds, None, glm, tuple(notes))
    if problem.tree is None or is_exact(fit):
        return fit
    laplace = Laplace(response, problem.tree, matrix, glm)
    return replace(fit, laplace=laplace).solved(np.concatenate([glm.optimum.point, laplace.start]))


def is_exact(fit: Fit) -> bool:
    """Whether a Gaussian fit leaves no residuals."""
    response = fit.problem.response
    return response.family == GAUSSIAN and fit.solution.dispersion <= response.least_dispersion


def _names(design: Design, chosen: Mask) -> str:
    return listed(design.columns[j].name for j in np.flatnonzero(chosen))
