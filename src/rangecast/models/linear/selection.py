"""Choose a model's terms by AIC or BIC: backwards from the full model, or among candidates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rangecast.errors import listed
from rangecast.models.linear.fitting import Fit, Problem, fit_formula
from rangecast.models.linear.newton import solve
from rangecast.models.linear.terms import Formula, Term

CLOSE = 0.5
"""A removal is refitted if it would be the best at this share of its Wald statistic."""

CLOSE_AT_THE_END = 0.1
"""The same, before the search stops, where a miss would change the result."""


@dataclass(frozen=True)
class Trial:
    """A model that was tried. Unless it is `exact`, its score comes from a Wald statistic."""

    step: int
    dropped: str
    terms: str
    score: float
    exact: bool
    accepted: bool


def choose_formula(
    problem: Problem, formulas: list[Formula], criterion: str
) -> tuple[Fit, list[Trial]]:
    """Fit each candidate and keep the best; the first of them if they tie."""
    best, best_rank, trials, notes = None, (True, math.inf), [], []
    for formula in formulas:
        fit = fit_formula(problem, formula)
        unsound = len(fit.ridge) >= problem.n_rows or not fit.solution.optimum.converged
        if unsound and len(formulas) > 1:
            notes.append(
                f"the candidate {formula} has too many terms for the rows or did not converge, "
                "so it was ranked last"
            )
        rank = (unsound, fit.score(criterion))
        trials.append(Trial(0, "", str(formula), rank[1], True, False))
        if best is None or rank < best_rank:
            best, best_rank, position = fit, rank, len(trials) - 1
    assert best is not None
    trials[position] = replace(trials[position], accepted=True)
    return replace(best, notes=(*best.notes, *notes)), trials


def select_backwards(problem: Problem, full: Formula, criterion: str) -> tuple[Fit, list[Trial]]:
    """Remove the term whose removal lowers the criterion most, until none does."""
    start, notes = _affordable(problem, full)
    fit = first = fit_formula(problem, start)
    trials = [Trial(0, "", str(fit.formula), _score(fit, criterion), True, True)]
    while True:
        smaller, tried = _best_removal(fit, criterion, trials[-1].step + 1)
        trials += tried
        if smaller is None:
            break
        fit = smaller
    if first.ridge.any() and fit is not first:
        # The separation may have left with a term.
        fit = fit_formula(problem, fit.formula)
        notes += [f"in the full model, {note}" for note in first.notes if note not in fit.notes]
    return replace(fit, notes=(*notes, *fit.notes)), trials


def _score(fit: Fit, criterion: str) -> float:
    """The criterion with any penalty left in, so that a smaller model never fits better."""
    return fit.cost(criterion) * fit.n_parameters - 2 * fit.solution.optimum.value


def _removable(fit: Fit) -> list[Term]:
    squared = {term.variables[:1] for term in fit.formula.terms if len(term.variables) > 1}
    return [
        term
        for term in fit.formula.terms
        if term.variables not in squared and term.variables[0].predictor not in fit.problem.shapes
    ]


def _best_removal(fit: Fit, criterion: str, step: int) -> tuple[Fit | None, list[Trial]]:
    optimum, rows = fit.solution.optimum, fit.problem.n_rows
    covariance, current = optimum.covariance(), _score(fit, criterion)
    positions = fit.design.positions()
    losses, savings, starts, scores = {}, {}, {}, {}
    for term in _removable(fit):
        own = positions[term]
        pull = solve(covariance[own][:, own], optimum.point[own])
        # This turns a Gaussian model's Wald statistic into its likelihood ratio.
        losses[term] = rows * math.log1p(float(optimum.point[own] @ pull) / rows)
        savings[term] = fit.cost(criterion) * len(own)
        starts[term] = optimum.point - covariance[:, own] @ pull
        scores[term] = current + losses[term] - savings[term]

    best, best_score, dropped, refitted = None, current, None, set()
    for term in sorted(scores, key=scores.__getitem__):
        share = CLOSE_AT_THE_END if best is None else CLOSE
        if current + share * losses[term] - savings[term] < best_score:
            smaller = fit.without(term, starts[term])
            scores[term] = _score(smaller, criterion)
            refitted.add(term)
            if scores[term] < best_score - 1e-7:
                best, best_score, dropped = smaller, scores[term], term
    names = [term.name for term in fit.formula.terms]
    return best, [
        Trial(
            step,
            term.name,
            " + ".join(name for name in names if name != term.name) or "1",
            score,
            term in refitted,
            term is dropped,
        )
        for term, score in scores.items()
    ]


def _affordable(problem: Problem, full: Formula) -> tuple[Formula, list[str]]:
    """Cut the full model down to one coefficient for two rows, by correlation with the response.

    A model near saturation fits anything, and the criterion then keeps every term.
    """
    room = max(2, int(problem.n_rows / 2))
    if room > len(full.terms) + sum(len(one or ()) for one in problem.predictors.categories):
        return full, []
    design, response = problem.design(full), problem.response
    if len(design.columns) <= room:
        return full, []
    shares = response.weights / response.total_weight
    matrix = design.matrix(problem.X)
    matrix -= shares @ matrix
    explained = ((shares * response.y) @ matrix) ** 2 / np.maximum(shares @ matrix**2, 1e-12)
    positions = design.positions()
    own = {term: positions[term] for term in full.terms}
    kept = {term for term in own if term.variables[0].predictor in problem.shapes}
    for term in sorted(own, key=lambda term: -explained[own[term]].mean()):
        wider = kept | {term, Term(term.variables[:1], "")}
        if 1 + sum(len(own[one]) for one in wider) <= room:
            kept = wider
    note = (
        f"{len(design.columns)} coefficients are too many for {problem.n_rows:g} rows, so "
        f"selection began without the weakest: {listed(one.name for one in own if one not in kept)}"
    )
    return Formula(tuple(term for term in own if term in kept)), [note] * (len(kept) < len(own))
