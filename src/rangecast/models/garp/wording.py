"""Rules as text, in the predictors' own names and units."""

import numpy as np

from rangecast.arrays import Array, Floats
from rangecast.models.garp.rules import BYTE, GENES, INTERCEPT, LOGIT, LOGIT_UNIT, NEGATED, TYPE
from rangecast.models.predictors import Predictors


def rule_text(rule: Array, predictors: Predictors, edges: Floats, category_levels: Array) -> str:
    """The condition under which a rule applies. `edges` holds each level's lowest value."""
    genes = rule[GENES:].reshape(-1, 2).tolist()
    if rule[TYPE] == LOGIT:
        return _logit_text(int(rule[INTERCEPT]), genes, predictors.names)
    conditions = []
    tables = iter(category_levels)
    for name, categories, own, (low, high) in zip(
        predictors.names, predictors.categories, edges, genes, strict=True
    ):
        if categories is None:
            upper = own[high + 1] if high < BYTE else np.inf
            conditions.append(_interval_text(name, own[low], upper))
            continue
        members = [c for c, at in zip(categories, next(tables), strict=False) if low <= at <= high]
        if (low, high) != (0, BYTE):
            conditions.append(f"{name} in {{{', '.join(members)}}}")
    text = " and ".join(filter(None, conditions))
    return f"not ({text})" if rule[TYPE] == NEGATED else text


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _interval_text(name: str, lower: float, upper: float) -> str:
    if upper == np.inf:
        return "" if lower == -np.inf else f"{name} >= {_number(lower)}"
    start = "" if lower == -np.inf else f"{_number(lower)} <= "
    return f"{start}{name} < {_number(upper)}"


def _logit_text(intercept: int, genes: list[list[int]], names: tuple[str, ...]) -> str:
    terms = [(intercept * LOGIT_UNIT**2, "")]
    for name, (linear, square) in zip(names, genes, strict=True):
        terms += [(linear * LOGIT_UNIT, f" * level({name})"), (square, f" * level({name})^2")]
    text = " ".join(f"{'-' if size < 0 else '+'} {abs(size)}{of}" for size, of in terms if size)
    return f"{text.removeprefix('+ ')} > 0"
