"""Rules as text, in the predictors' own names and units."""

from math import floor, log10

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.models.garp.breeding import LOG_ODDS_UNIT
from rangecast.models.garp.rules import BYTE, GENES, INTERCEPT, LOGIT, LOGIT_UNIT, NEGATED, TYPE
from rangecast.models.garp.scale import PIECES, STEPS, TOP_LEVEL
from rangecast.models.predictors import Predictors

_SCORE_UNIT = LOG_ODDS_UNIT * LOGIT_UNIT**2


class Wording:
    """Writes the rules of one model. `edges` holds the lowest value of each level."""

    def __init__(
        self, predictors: Predictors, knots: Floats, edges: Floats, category_levels: Array
    ) -> None:
        self.predictors, self.edges, self.category_levels = predictors, edges, category_levels
        self.variables = list(map(_variable, predictors.names, knots, edges))

    def rule(self, rule: list[int]) -> str:
        """The condition under which a rule applies."""
        genes = list(zip(rule[GENES::2], rule[GENES + 1 :: 2], strict=True))
        if rule[TYPE] == LOGIT:
            return self._logit(rule[INTERCEPT], genes)
        conditions = []
        tables = iter(self.category_levels.tolist())
        for name, categories, own, (low, high) in zip(
            self.predictors.names, self.predictors.categories, self.edges, genes, strict=True
        ):
            if categories is None:
                upper = own[high + 1] if high < BYTE else np.inf
                conditions.append(_interval(name, own[low], upper))
                continue
            levels = zip(categories, next(tables), strict=False)
            members = [category for category, level in levels if low <= level <= high]
            if (low, high) != (0, BYTE):
                conditions.append(f"{name} in {{{', '.join(members)}}}")
        text = " and ".join(filter(None, conditions))
        return f"not ({text})" if rule[TYPE] == NEGATED else text

    def _logit(self, intercept: int, genes: list[tuple[int, int]]) -> str:
        """The score as a constant and squares, each with a centre and a width in real units."""
        constant, terms = intercept / LOG_ODDS_UNIT, ""
        for (variable, start, step), (linear, square) in zip(self.variables, genes, strict=True):
            if not (linear or square):
                continue
            a, b = linear * LOGIT_UNIT / _SCORE_UNIT, square / _SCORE_UNIT
            centre = -a / (2 * b) if b else 0.5
            constant += (a + b * centre) * centre
            width = step / (abs(b) ** 0.5 or abs(a))
            # Digits are dropped only where they are worth far less than a level.
            offset = _rounded(start + (centre - 0.5) * step, step / 100)
            width = _rounded(width, width / (50 * (abs(centre) + TOP_LEVEL)))
            term = f"({variable} {'+' if offset < 0 else '-'} {_number(abs(offset))})"
            term = f"{term} / {_number(width)}"
            terms += f" {'+' if (b or a) > 0 else '-'} " + (f"({term})^2" if b else term)
        # A spreadsheet would take a leading minus for a formula.
        return f"0 < {_number(round(constant, 5))}{terms}"


def _variable(name: str, knots: Floats, edges: Floats) -> tuple[str, float, float]:
    """A quantity that grows in step with the levels: its text, least value and step."""
    step = float(knots[-1] / (TOP_LEVEL - 1) - knots[0] / (TOP_LEVEL - 1))
    if np.abs(knots - (knots[0] + step * STEPS * np.arange(PIECES + 1))).max() <= step / 10:
        ends = _rounded(knots[0], step / 10), edges[TOP_LEVEL]
        return f"clip({name}, {_number(ends[0])}, {_number(ends[1])})", knots[0], step
    least = _rounded(knots[0], (knots[1] - knots[0]) / (10 * STEPS))
    quantiles = ", ".join(map(_number, [least, *edges[1 + STEPS : TOP_LEVEL + 1 : STEPS]]))
    return f"rank({name}, [{quantiles}])", 0, 1 / STEPS


def _rounded(value: float, precision: float) -> float:
    return round(float(value), -floor(log10(precision))) if precision > 0 else value


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _interval(name: str, lower: float, upper: float) -> str:
    if upper == np.inf:
        return "" if lower == -np.inf else f"{name} >= {_number(lower)}"
    start = "" if lower == -np.inf else f"{_number(lower)} <= "
    return f"{start}{name} < {_number(upper)}"
