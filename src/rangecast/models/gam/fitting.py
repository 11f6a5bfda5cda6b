"""Fit the blocks of a GAM so that the result is finite and usable, whatever the rows hold."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.errors import listed
from rangecast.models.gam.design import Block, join
from rangecast.models.gam.reml import Penalty, fit_reml
from rangecast.models.gam.terms import Term, term_name
from rangecast.models.linear.families import GAUSSIAN, LOGIT, Response
from rangecast.models.linear.fitting import PRIOR_SD, Problem, fit_formula
from rangecast.models.linear.terms import standard_formula
from rangecast.models.predictors import Predictors

CASES_PER_SLOPE = 5
"""With fewer presences (or absences) than this for each slope, the slopes are shrunk."""
LEAST_SMOOTHING = 1e-5
"""Lets a niche be a twentieth of a predictor's spread, but stops a logit from running away."""
LEAST_CATEGORY_SMOOTHING = 1e-2
"""The effects of categories have an sd of at most 10 on the scale of the link."""


@dataclass(frozen=True)
class Fit:
    """A fitted GAM, with the effective degrees of freedom of each term."""

    intercept: float
    terms: tuple[Term, ...]
    edf: tuple[float, ...]
    dispersion: float
    converged: bool
    notes: tuple[str, ...]


def fit_blocks(
    blocks: list[Block], response: Response, predictors: Predictors, cases: float
) -> Fit:
    """Fit the terms. `cases` is the size of the rarer class, or of the sample."""
    # The smooths have a maximum just when their unpenalised parts do, and those are a GLM.
    sloped = [k for k, block in enumerate(blocks) if block.has_slope]
    names = tuple(term_name(blocks[k].axes, predictors) for k in sloped)
    lines = np.empty((len(response.y), len(sloped)), order="F")
    for j, k in enumerate(sloped):
        lines[:, j] = blocks[k].column(0)
    plain = Predictors(names, (None,) * len(names), True)
    formula = standard_formula(plain, lines, False, {})
    glm = fit_formula(Problem(plain, lines, response, None, {}), formula)
    kept = [sloped[one.term.variables[0].predictor] for one in glm.design.columns if one.term]
    notes = [f"straight-line parts: {note}" for note in glm.notes]

    blocks = [
        block.without_slope() if block.has_slope and k not in kept else block
        for k, block in enumerate(blocks)
    ]
    design, spans = join(blocks, len(response.y))
    free, to_raw = [0, *(spans[k].start for k in kept)], glm.design.to_raw()
    start, ridge = np.zeros((2, design.basis.shape[1]))
    start[free], shrinkage = to_raw @ glm.solution.optimum.point, glm.ridge.copy()
    strength = min(1.0, response.total_weight / (2 * cases))
    if response.family == LOGIT and cases < CASES_PER_SLOPE * len(kept):
        shrinkage[1:] = strength / PRIOR_SD**2
        start[free[1:]], start[0] = 0.0, np.log(response.mean / (1 - response.mean))
        notes.append(
            f"the rarer class has a size of {cases:.0f}, under {CASES_PER_SLOPE} for each slope, "
            "so the slopes were shrunk towards 0"
        )
    ridge[free] = shrinkage / to_raw.diagonal() ** 2

    penalty, owners = _penalty(blocks, spans, ridge, response.family == GAUSSIAN, strength)
    estimate, converged = fit_reml(design, response, penalty, start)
    held = owners[estimate.log_smoothing < np.log(penalty.least) + 1e-6]
    if len(held) and response.family != GAUSSIAN:
        held_names = listed(dict.fromkeys(term_name(blocks[k].axes, predictors) for k in held))
        notes.append(
            f"separation: some rows are predicted almost perfectly, so the smoothing of "
            f"{held_names} was held at its lower limit"
        )
    if not converged:
        notes.append("the fit did not converge, so its estimates are unreliable")
    edf = 1 - penalty.diagonal(estimate.log_smoothing) * estimate.covariance.diagonal()
    return Fit(
        float(estimate.coefficients[0]),
        tuple(
            block.term(estimate.coefficients[span], predictors)
            for block, span in zip(blocks, spans, strict=True)
        ),
        tuple(max(float(edf[span].sum()), 0.0) for span in spans),
        estimate.dispersion,
        converged,
        tuple(notes),
    )


def _penalty(
    blocks: list[Block], spans: list[slice], ridge: Floats, gaussian: bool, strength: float
) -> tuple[Penalty, Indices]:
    """A smoothing parameter for each axis that is not a straight line, and the block of each."""
    rows, least, owners = [], [], []
    for k, (block, span) in enumerate(zip(blocks, spans, strict=True)):
        for axis, roughness in zip(block.axes, block.roughness, strict=True):
            if roughness.any():
                rows.append(np.zeros(len(ridge)))
                rows[-1][span] = roughness
                floor = LEAST_SMOOTHING if len(axis.knots) else LEAST_CATEGORY_SMOOTHING
                least.append(1e-8 if gaussian else floor * strength)
                owners.append(k)
    roughness = np.reshape(rows, (len(rows), len(ridge)))
    return Penalty(ridge, roughness, np.array(least)), np.array(owners, dtype=np.intp)
