"""Read R's model formulas. A formula is only ever matched against a grammar, never evaluated.

General parsers of formulas take `x^2` for `x`, and hand what is inside a call to Python.
"""

import re
from dataclasses import dataclass, replace
from typing import NoReturn

from rangecast.errors import InputError, listed, suggestion
from rangecast.models.linear.terms import (
    CATEGORY,
    PLAIN_NAME,
    TRANSFORMS,
    Formula,
    Term,
    Variable,
    main_effect,
)
from rangecast.models.predictors import Predictors

MOST_COLUMNS = 1000
MOST_DEPTH = 30
HIGHEST_POWER = 9
KEYWORDS = ("select", "linear", "quadratic")
FUNCTIONS = ("I", "poly", *TRANSFORMS, "C", "factor", "as.factor")

NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])")
CALL = re.compile(rf"({PLAIN_NAME.pattern})\s*\(")
QUOTED = re.compile(r"`([^`]*)`")
RESPONSE = re.compile(r"(?:`[^`]*`|[^`~])*~")
RAW = re.compile(r",\s*raw\s*=\s*(?:TRUE|True|T)")

Factor = tuple[Term, ...]
"""What `:` joins: one term, or the powers of a polynomial."""

Product = tuple[Factor, ...]


def parse_formula(text: str, predictors: Predictors) -> Formula:
    """Read a formula, whose left side is optional and ignored."""
    reader = _Reader(text, predictors)
    masked = text
    for name in predictors.names:
        if "~" in name or "|" in name:
            masked = masked.replace(name, "_" * len(name))
    if left_side := RESPONSE.match(masked):
        reader.position = left_side.end()
    if "|" in masked[reader.position :]:
        reader.fail(
            "has a random effect. Leave it out, and give the groups of the random intercepts "
            "as groups= in Python or --group on the command line."
        )
    products = reader.sum()
    if reader.rest():
        reader.unexpected()
    terms = [term for one in sorted(products, key=len) for term in reader.expand(one)]
    reader.check_size(len(terms))
    if not (terms or reader.intercept):
        reader.fail("has neither a term nor an intercept. Add one.")
    return Formula(tuple(dict.fromkeys(terms)), reader.intercept)


@dataclass
class _Reader:
    """Recursive descent, with R's precedence: `^`, then `:`, then `*`, then `+` and `-`."""

    text: str
    predictors: Predictors
    position: int = 0
    depth: int = 0
    intercept: bool = True

    def sum(self) -> list[Product]:
        products: list[Product] = []
        sign = self.take("+", "-") or "+"
        while sign:
            if not self.name_here() and (number := self.match(NUMBER)):
                if number[0] not in ("0", "1"):
                    self.fail(f"has the number {number[0]} as a term. Only 0 and 1 can be one.")
                self.intercept = (number[0] == "1") == (sign == "+")
            elif sign == "+":
                products = self.distinct(products + self.crossing())
            else:
                removed = {frozenset(one) for one in self.crossing()}
                products = [one for one in products if frozenset(one) not in removed]
            sign = self.take("+", "-")
        return products

    def crossing(self) -> list[Product]:
        products = self.interaction()
        while self.take("*"):
            other = self.interaction()
            products = self.distinct(products + other + self.interact(products, other))
        return products

    def interaction(self) -> list[Product]:
        products = self.power()
        while self.take(":"):
            products = self.interact(products, self.power())
        return products

    def power(self) -> list[Product]:
        everything = False
        if not self.name_here() and self.take("("):
            self.descend()
            products = self.sum()
            self.close()
        elif not (self.name_here() or PLAIN_NAME.match(self.rest())) and self.take("."):
            everything = True
            count = len(self.predictors.names)
            products = [((main_effect(self.predictors, j),),) for j in range(count)]
        else:
            products = [(self.factor(),)]
        if not self.take("^", "**"):
            return products
        exponent = self.exponent()
        if len(products) == 1 and not everything:
            return [tuple((self.numeric(factor).power(exponent),) for factor in products[0])]
        crossed = products
        for _ in range(exponent - 1):
            crossed = self.distinct(crossed + self.interact(crossed, products))
        return crossed

    def factor(self) -> Factor:
        name, call = self.name_here(), CALL.match(self.rest())
        if call and len(call[0]) > len(name) and (call[1] in FUNCTIONS or call[1] != name):
            self.match(CALL)
            self.descend()
            factor = self.call(call[1])
            self.close()
            return factor
        if name:
            self.position += len(name)
        elif found := self.match(QUOTED):
            name = found[1]
        elif found := self.match(PLAIN_NAME):
            name = found[0]
        else:
            self.unexpected()
        names = self.predictors.names
        if name not in names:
            hint = suggestion(name, names + KEYWORDS if name == self.text else names)
            self.fail(f"names {name!r}, but the predictors are {listed(names)}.{hint}")
        return (main_effect(self.predictors, names.index(name)),)

    def call(self, function: str) -> Factor:
        if function not in FUNCTIONS:
            self.fail(f"calls {function}(), but the functions are {listed(FUNCTIONS)}.")
        if function == "I":
            return (self.arithmetic(),)
        inner = self.factor()
        if function == "poly":
            if not self.take(","):
                self.fail("has poly() without a degree. Write it as poly(x, 2).")
            self.take("degree =", "degree=")
            degree = self.exponent()
            self.match(RAW)
            return tuple(self.numeric(inner).power(k + 1) for k in range(degree))
        variable, *others = inner[0].variables
        if others or inner[1:] or variable.transform in TRANSFORMS:
            self.fail(f"has a function inside {function}(). Add the result as a predictor.")
        transform, shift, name = CATEGORY, 0.0, variable.name
        if function in TRANSFORMS:
            self.numeric(inner)
            transform = function
            if sign := self.take("+", "-"):
                number = self.match(NUMBER) or self.unexpected()
                shift, name = float(sign + number[0]), f"{name} {sign} {number[0]}"
        variable = replace(variable, transform=transform, shift=shift, name=f"{function}({name})")
        return (Term((variable,), variable.name),)

    def arithmetic(self) -> Term:
        """The inside of I(): a product of powers."""
        variables: list[Variable] = []
        names: list[str] = []
        while not names or self.take("*"):
            term = self.numeric(self.factor())
            exponent = self.exponent() if self.take("^", "**") else 1
            variables += term.variables * exponent
            names.append(term.name if exponent == 1 else f"{term.name}^{exponent}")
            self.check_degree(len(variables))
        if self.rest()[:1] in ("+", "-", "/"):
            self.fail("has more than products and powers in I(). Add the result as a predictor.")
        return Term(tuple(sorted(variables)), f"I({' * '.join(names)})")

    def exponent(self) -> int:
        number = self.match(NUMBER)
        if not number or float(number[0]) not in range(1, HIGHEST_POWER + 1):
            self.fail(f"has a power that is not a whole number from 1 to {HIGHEST_POWER}.")
        return int(float(number[0]))

    def numeric(self, factor: Factor) -> Term:
        if len(factor) > 1:
            self.fail("does arithmetic on poly(). Write out the powers instead.")
        if factor[0].variables[0].transform == CATEGORY:
            self.fail(f"does arithmetic on {factor[0].name}, which is categorical.")
        return factor[0]

    def interact(self, left: list[Product], right: list[Product]) -> list[Product]:
        products: list[Product] = []
        for one in left:
            products += [tuple(dict.fromkeys(one + other)) for other in right]
            if len(products) > 2 * MOST_COLUMNS:
                products = self.distinct(products)
        return self.distinct(products)

    def distinct(self, products: list[Product]) -> list[Product]:
        first: dict[frozenset[Factor], Product] = {}
        for one in products:
            first.setdefault(frozenset(one), one)
        self.check_size(len(first))
        return list(first.values())

    def expand(self, product: Product) -> list[Term]:
        terms = list(product[0])
        for factor in product[1:]:
            terms = [
                Term(tuple(sorted(one.variables + other.variables)), f"{one.name}:{other.name}")
                for other in factor
                for one in terms
            ]
            self.check_size(len(terms))
        self.check_degree(len(terms[-1].variables))
        return terms

    def rest(self) -> str:
        rest = self.text[self.position :].lstrip()
        self.position = len(self.text) - len(rest)
        return rest

    def name_here(self) -> str:
        """The longest predictor's name that stands next, unquoted, whatever its characters."""
        rest = self.rest()
        names = [
            name
            for name in self.predictors.names
            if rest.startswith(name) and not re.match(r"[\w.]", rest[len(name) :])
        ]
        return max(names, key=len, default="")

    def take(self, *symbols: str) -> str:
        rest = self.rest()
        symbol = next((one for one in symbols if rest.startswith(one)), "")
        self.position += len(symbol)
        return symbol

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.rest())
        self.position += found.end() if found else 0
        return found

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            self.fail(f"nests brackets more than {MOST_DEPTH} deep. Simplify it.")

    def close(self) -> None:
        self.depth -= 1
        if not self.take(")"):
            self.unexpected()

    def check_size(self, count: int) -> None:
        if count > MOST_COLUMNS:
            self.fail(f"has more than {MOST_COLUMNS:,} terms. Ask for fewer interactions.")

    def check_degree(self, degree: int) -> None:
        if degree > HIGHEST_POWER:
            self.fail(f"has a term of a degree above {HIGHEST_POWER}. Simplify it.")

    def unexpected(self) -> NoReturn:
        rest = self.rest()
        if not rest:
            self.fail("ends too soon. Complete its last term or bracket.")
        self.fail(f"cannot be read from {rest[:20]!r} on. Join terms with +, -, : or *.")

    def fail(self, problem: str) -> NoReturn:
        shown = self.text if len(self.text) <= 200 else self.text[:200] + "..."
        raise InputError(f"The formula {shown!r} {problem}")
