"""What random intercepts add to a linear model."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Array, Floats, Indices
from rangecast.models.base import Training
from rangecast.models.linear.families import GAUSSIAN
from rangecast.models.linear.fitting import Fit
from rangecast.models.linear.groups import Level, Tree, read_levels
from rangecast.models.linear.model import LinearModel
from rangecast.models.linear.selection import Trial

IMPLAUSIBLE_SD = 8.0
"""On the scale of a link. Where most groups hold one class, Laplace's likelihood has a false
maximum out there, at which the fixed effects predict 0 or 1 everywhere."""


@dataclass(frozen=True)
class RandomIntercepts:
    """The groups of one level, with the conditional mode and sd of each one's intercept."""

    name: str
    labels: Array
    modes: Floats
    sds: Floats


class MixedModel(LinearModel):
    """A linear model with a random intercept for each group."""

    def random_effects(self) -> pd.DataFrame:
        """Each group's intercept: its level, its label, and its conditional mode and sd."""
        check_is_fitted(self)
        rows = [
            (level.name, *row)
            for level in self.random_intercepts_
            for row in zip(level.labels.tolist(), level.modes, level.sds, strict=True)
        ]
        return pd.DataFrame(rows, columns=["level", "group", "mode", "sd"])

    def _refine(self, fit: Fit) -> Fit:
        """A last refit of the chosen model, for those that have one."""
        return fit

    def _search(self, training: Training, rows: Indices) -> tuple[Fit, list[Trial]]:
        levels = [] if training.groups is None else read_levels(training.groups, rows, self.family_)
        while True:
            used = [k for k, level in enumerate(levels) if not level.problem]
            tree, order = Tree.of([levels[k] for k in used]) if used else (None, slice(None))
            fit, trials = self._choose(training, rows[order], tree)
            if fit.laplace is None or self.family_ == GAUSSIAN:
                break
            variances = fit.laplace.variances(fit.solution.optimum.point)
            if variances.max() <= IMPLAUSIBLE_SD**2:
                break
            worst = used[int(variances.argmax())]
            problem = (
                "has groups too small or too uniform for Laplace's approximation "
                f"(its sd ran past {IMPLAUSIBLE_SD:g})"
            )
            levels[worst] = replace(levels[worst], problem=problem)
        fit = self._refine(fit)
        notes = self._keep_intercepts(fit, levels)
        return replace(fit, notes=(*fit.notes, *notes)), trials

    def _keep_intercepts(self, fit: Fit, levels: list[Level]) -> list[str]:
        """Store each level's sd and intercepts, and return notes on them."""
        notes = [] if levels else ["no groups were given, so there is no random intercept"]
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
                notes.append(f"{name} {reason}, so it has no random intercept")
                intercepts.append(RandomIntercepts(name, level.labels, *np.zeros((2, size))))
                continue
            own = laplace.tree.depths == depth
            intercepts.append(RandomIntercepts(name, level.labels, modes[own], sds[own]))
            self.random_sd_[k] = math.sqrt(variances[depth])
            if not variances[depth]:
                notes.append(f"the sd of the random intercepts of {name} is estimated as 0")
            elif not optimum.free[len(fit.ridge) + depth]:
                notes.append(
                    f"nothing is left to explain within the groups of {name}, so the estimates "
                    "are unreliable; fit one row for each group instead"
                )
            if size == len(level.codes):
                notes.append(f"{name} has one row in each group, so it models overdispersion")
            depth += 1
        self.random_intercepts_ = tuple(intercepts)
        return notes
