"""The Laplace likelihood of a model with nested random intercepts, and its maximum."""

from dataclasses import replace

import numpy as np

from rangecast.arrays import Floats
from rangecast.models.linear.families import GAUSSIAN, Response, differentiate, exponentials
from rangecast.models.linear.groups import Tree
from rangecast.models.linear.integral import (
    SHRINKAGE,
    SPREAD,
    VARIANCE,
    derivatives,
    find_modes,
)
from rangecast.models.linear.irls import Solution, penalise
from rangecast.models.linear.newton import Evaluation, maximise, solve
from rangecast.models.linear.products import combine

LARGEST_SD = 20.0
"""On the scale of the link. Beyond it the groups alone decide the response."""

LARGEST_GAUSSIAN_SD = 1e5
"""As a multiple of the residual sd."""


class Laplace:
    """The likelihood of one response and its groups, for any design on the same rows.

    Each variance is searched as log(1 + variance * a typical group's information). The
    likelihood is nearly quadratic in that, and a variance of 0 is an ordinary bound. A Gaussian
    model's variances are relative to its residual variance, which is profiled out.

    Parameters
    ----------
    design, glm
        A fit without random intercepts, whose residuals suggest `start` for the variances.
    """

    def __init__(self, response: Response, tree: Tree, design: Floats, glm: Solution) -> None:
        self.response, self.tree = response, tree
        self.totals = np.zeros(len(tree.parents) + 1)
        self.nodes = np.zeros((4, len(self.totals)))
        self.rows = np.empty((4, len(response.y)))
        self.leaves = np.empty((2, len(tree.starts) - 1))

        family = response.family
        eta = combine(np.ascontiguousarray(design.T), glm.optimum.point)
        rate = exponentials(family, eta)
        differentiate(family, response.y, response.weights, eta, rate, self.rows)
        sums = np.add.reduceat(self.rows[:2], tree.starts[:-1], axis=1)
        score, information = (
            np.array([np.bincount(groups, one, len(tree.parents)) for groups in tree.ancestors])
            for one in sums
        )
        self.typical = (information**2).sum(axis=1) / sums[1].sum()
        excess = (score**2).sum(axis=1) / sums[1].sum() / glm.dispersion - 1
        self.start = np.log1p(np.maximum(2 * excess / len(excess), 0.5))
        largest = LARGEST_GAUSSIAN_SD if family == GAUSSIAN else LARGEST_SD
        self.bounds = np.array([np.zeros(len(excess)), np.log1p(largest**2 * self.typical)])

    def variances(self, point: Floats) -> Floats:
        """The variance of each level, relative to the dispersion."""
        return np.asarray(np.expm1(point[-len(self.typical) :]) / self.typical)

    def fit(
        self, design: Floats, start: Floats, penalty: Floats, bounds: Floats, reml: bool = False
    ) -> Solution:
        """Maximise the likelihood. The arguments are those of `fit_glm`."""
        columns = np.ascontiguousarray(design.T)
        optimum = maximise(
            lambda point: self.evaluate(columns, penalty, point, reml),
            start,
            np.hstack([bounds, self.bounds]),
            1e-7 * min(1.0, self.response.total_weight / len(self.response.y)),
        )
        coefficients = optimum.point[: len(columns)]
        dispersion = 1.0
        if self.response.family == GAUSSIAN:
            value, _, information = self.evaluate(columns, penalty, optimum.point, reml)
            optimum = replace(optimum, value=value, information=information)
            dispersion = self.dispersion
        loglik = optimum.value + float(coefficients @ penalty @ coefficients) / (2 * dispersion)
        return Solution(optimum, loglik, dispersion)

    def modes(self, design: Floats, solution: Solution) -> tuple[Floats, Floats]:
        """Each group's own intercept: its conditional mode and sd, in the order of the tree."""
        self._find_modes(np.ascontiguousarray(design.T), solution.optimum.point)
        parents = self.tree.parents
        variance, shrinkage = self.nodes[VARIANCE, :-1], self.nodes[SHRINKAGE, :-1]
        spread = variance * shrinkage + self.nodes[SPREAD, parents] * (1 - shrinkage) ** 2
        return self.totals[:-1] - self.totals[parents], np.sqrt(spread * solution.dispersion)

    def evaluate(self, columns: Floats, penalty: Floats, point: Floats, reml: bool) -> Evaluation:
        """The penalised log-likelihood with its exact gradient and information."""
        tree, n_fixed, size = self.tree, len(columns), len(point)
        gradients, curvatures = np.zeros((2, size)), np.zeros((2, size, size))
        joint = self._find_modes(columns, point)
        if not np.isfinite(joint):
            self.totals[:] = 0
            return -np.inf, gradients[0], curvatures[0]
        score_slopes = np.empty((size, self.leaves.shape[1]))
        volume = derivatives(
            columns,
            tree.starts,
            tree.ancestors,
            tree.parents,
            tree.depths,
            self.nodes,
            self.rows,
            self.leaves,
            gradients,
            curvatures,
            score_slopes,
        )
        joint -= penalise(penalty, point, gradients[0], curvatures[0])
        rows = self.response.total_weight
        if reml:
            rows = max(rows - n_fixed, rows / len(self.response.y))
        value, self.dispersion = self.response.profile(joint, rows)
        gradient = gradients[0] / self.dispersion - gradients[1]
        information = curvatures[0] / self.dispersion + curvatures[1]
        if self.response.family == GAUSSIAN:
            # The coefficients' share of this term is 0 at the maximum, and misleads far from it.
            slope = gradients[0, n_fixed:] / self.dispersion
            information[n_fixed:, n_fixed:] -= 2 / rows * np.outer(slope, slope)

        chain = np.ones(size)
        chain[n_fixed:] = np.exp(point[n_fixed:]) / self.typical
        gradient *= chain
        information *= chain * chain[:, None]
        information[n_fixed:, n_fixed:] -= np.diag(gradient[n_fixed:])
        if reml:
            # Nearly linear in the parameters as they are searched, so it adds no curvature.
            fixed = curvatures[0, :n_fixed, :n_fixed]
            value -= float(np.linalg.slogdet(fixed)[1]) / 2
            for k, groups in enumerate(tree.ancestors, n_fixed):
                pooled = np.array([np.bincount(groups, x) for x in score_slopes[:n_fixed]], float)
                gradient[k] += chain[k] * (pooled * solve(fixed, pooled)).sum() / 2
        return value - volume, gradient, information

    def _find_modes(self, columns: Floats, point: Floats) -> float:
        self.nodes[VARIANCE, :-1] = self.variances(point)[self.tree.depths]
        return find_modes(
            self.response.family,
            columns,
            self.response.y,
            self.response.weights,
            point,
            self.tree.starts,
            self.tree.parents,
            self.nodes,
            self.totals,
            self.rows,
            self.leaves,
        )
