"""The terms of a linear model, their names, and the shapes that may be asked of a predictor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rangecast.arrays import Floats
from rangecast.errors import InputError, listed, suggestion
from rangecast.models.predictors import Predictors
from rangecast.settings import check_choice

TRANSFORMS = {"log": np.log, "log1p": np.log1p, "log10": np.log10, "sqrt": np.sqrt}
CATEGORY = "category"
SIGNS = {"rising": 1, "falling": -1, "hump": -1}
PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*")


@dataclass(frozen=True, order=True)
class Variable:
    """A predictor as it is, as categories, or as `transform(predictor + shift)`."""

    predictor: int
    transform: str = ""
    shift: float = 0.0
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Term:
    """A product of variables. A variable is repeated for each power of it."""

    variables: tuple[Variable, ...]
    name: str = field(compare=False)

    def power(self, exponent: int) -> "Term":
        """This term raised to a power."""
        if exponent == 1:
            return self
        base = self.name if len(self.variables) == 1 else f"({self.name})"
        return Term(tuple(sorted(self.variables * exponent)), f"I({base}^{exponent})")


@dataclass(frozen=True)
class Formula:
    """The fixed effects of a model."""

    terms: tuple[Term, ...]
    intercept: bool = True

    def __str__(self) -> str:
        names = [term.name for term in self.terms] or ["1"]
        return " + ".join(names) + ("" if self.intercept else " - 1")

    def without(self, term: Term) -> "Formula":
        """The formula that is left when a term goes."""
        return replace(self, terms=tuple(one for one in self.terms if one != term))


def main_effect(predictors: Predictors, j: int) -> Term:
    """The term that a predictor's bare name stands for."""
    name = predictors.names[j]
    name = name if PLAIN_NAME.fullmatch(name) else f"`{name}`"
    transform = "" if predictors.categories[j] is None else CATEGORY
    return Term((Variable(j, transform, name=name),), name)


def standard_formula(
    predictors: Predictors, X: Floats, squares: bool, shapes: dict[int, str]
) -> Formula:
    """All predictors that vary, then their squares. A shape overrules `squares`."""
    linear, squared = [], []
    for j, values in enumerate(X.T):
        low, high = values.min(), values.max()
        if low < high:
            linear.append(main_effect(predictors, j))
            wanted = shapes[j] == "hump" if j in shapes else squares
            if wanted and not predictors.categories[j] and ((low < values) & (values < high)).any():
                squared.append(linear[-1].power(2))
    return Formula((*linear, *squared))


def read_shapes(shapes: Any, predictors: Predictors) -> dict[int, str]:
    """Check the setting `shapes`, and key it by the predictors' positions."""
    if shapes is None:
        return {}
    if not isinstance(shapes, Mapping):
        raise InputError(
            f"shapes is {shapes!r}; it must give predictors their shapes, as in {{'temp': 'hump'}}."
        )
    for name, shape in shapes.items():
        if name not in predictors.names:
            raise InputError(
                f"shapes names {name!r}, but the predictors are {listed(predictors.names)}."
                + suggestion(str(name), predictors.names)
            )
        check_choice(f"The shape of {name}", shape, SIGNS)
        if predictors.categories[predictors.names.index(name)]:
            raise InputError(f"{name} is categorical, so it cannot be {shape!r}. Remove its shape.")
    return {predictors.names.index(name): shape for name, shape in shapes.items()}


def check_shapes(formula: Formula, shapes: dict[int, str], predictors: Predictors) -> None:
    """Refuse a formula in which one sign cannot give a predictor its shape."""
    for j, shape in shapes.items():
        using = [term for term in formula.terms if any(v.predictor == j for v in term.variables)]
        if not using:
            continue
        variable = next(one for one in using[0].variables if one.predictor == j)
        allowed = {(variable,), (variable, variable)} if shape == "hump" else {(variable,)}
        if {term.variables for term in using} != allowed or variable.transform == CATEGORY:
            needs = "its linear term and its square" if shape == "hump" else "its linear term"
            raise InputError(
                f"The shape {shape!r} of {predictors.names[j]} needs {needs} and no other, but the "
                f"formula has {listed(term.name for term in using)}. Change one or the other."
            )


def required_sign(term: Term, shapes: dict[int, str]) -> int:
    """The sign that a shape asks of a term's coefficient, or 0 if it asks none."""
    shape = shapes.get(term.variables[0].predictor)
    return SIGNS[shape] if shape and len(term.variables) == (2 if shape == "hump" else 1) else 0
