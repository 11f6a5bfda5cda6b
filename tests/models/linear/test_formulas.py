"""Formulas give the model that R's notation means, and nothing else."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rangecast.errors import InputError
from rangecast.models.linear import GLMRegressor
from rangecast.models.linear.formulas import parse_formula
from rangecast.models.predictors import Predictors

NAMES = ("a", "b", "c", "max.temp", "mean temp (°C)", "a-b", "soil")
PREDICTORS = Predictors(NAMES, (None,) * 6 + (("clay", "sand"),), True)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("y ~ a + b", "a + b"),
        ("a ~ b", "b"),
        ("~ a*b", "a + b + a:b"),
        ("b:a + a:b + a:a", "a + b:a"),
        ("(a + b + c)^2 - b:a", "a + b + c + a:c + b:c"),
        ("(a + b):c", "a:c + b:c"),
        ("a + a^2 + I(a**2) + I(a*a)", "a + I(a^2)"),
        ("(a)**3", "I(a^3)"),
        ("a:b^2", "a:I(b^2)"),
        ("I(a*b^2)", "I(a * b^2)"),
        ("poly(a, 2) + poly(b, degree=2, raw=TRUE)", "a + I(a^2) + b + I(b^2)"),
        ("(poly(a, 2) + b)^2", "a + I(a^2) + b + a:b + I(a^2):b"),
        ("log(a + 1) + log(a)^2 + sqrt (b)", "log(a + 1) + I(log(a)^2) + sqrt(b)"),
        ("factor(a) + C(a) + C(soil) + soil", "factor(a) + C(soil)"),
        (". - a - `a-b` - mean temp (°C)", "b + c + max.temp + soil"),
        ("mean temp (°C) + I(`mean temp (°C)`^2)", "`mean temp (°C)` + I(`mean temp (°C)`^2)"),
        ("a-b + a - b", "`a-b` + a"),
        ("-1 + a", "a - 1"),
        ("0 + a", "a - 1"),
        ("y ~ 1", "1"),
    ],
)
def test_meaning(text, meaning):
    formula = parse_formula(text, PREDICTORS)
    assert str(formula) == meaning
    assert parse_formula(meaning, PREDICTORS) == formula


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ a + (1 | basin)", "groups= in Python or --group"),
        ("a + (slope | basin)", "--group"),
        ("max.tmp", "predictors are a, b, c.*Did you mean 'max.temp'"),
        ("", "ends too soon"),
        ("(a + b", "ends too soon"),
        ("a b", "cannot be read from 'b'"),
        ("s(a)", r"calls s\(\), but the functions are I, poly"),
        ("I(print('hello'))", r"calls print\(\)"),
        ("I(a + b)", "Add the result as a predictor"),
        ("a^0.5", "whole number"),
        ("soil^2", "categorical"),
        ("log(soil)", "categorical"),
        ("poly(a)", "without a degree"),
        ("0", "neither a term nor an intercept"),
        ("(" * 500 + "a", "nests brackets"),
        ("poly(a,9):poly(b,9)", "degree above 9"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, PREDICTORS)


def test_a_vast_formula_is_refused():
    predictors = Predictors(tuple(f"x{j}" for j in range(40)), (None,) * 40, False)
    with pytest.raises(InputError, match="more than 1,000 terms"):
        parse_formula(".^9", predictors)


PIECES = [*"ab+-:*()^.,012`~| ", "soil", "I(", "poly(", "log(", "C(", "**", "1e999"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=30))
def test_any_text_is_read_or_refused(texts):
    for text in texts:
        try:
            formula = parse_formula(text, PREDICTORS)
        except InputError:
            continue
        assert set(parse_formula(str(formula), PREDICTORS).terms) == set(formula.terms)


@pytest.mark.parametrize(
    "text",
    [
        "a * b + I(a**2)",
        "I(a**2) + a:b",
        "a + a:b + I(a**3)",
        "a * b * c",
        "a + I(a**2) - 1",
        "soil * a",
        "soil + soil:a",
        "soil + a - 1",
        "C(region) * soil",
        "soil + soil:C(reach)",
        "log(area) * a + sqrt(area) + log10(area + 2) + log1p(area)",
    ],
)
def test_coefficients_are_those_of_the_raw_columns(sites, text):
    sites = sites.assign(a=20 + 3 * sites.a, b=sites.b / 50 - 1)
    X = sites.drop(columns="amount")
    model = GLMRegressor(text).fit(X, sites.amount)
    peer = ols(text, sites)
    found = model.summary().sort_values("estimate")
    expected = pd.concat([peer.params, peer.bse, peer.tvalues, peer.pvalues], axis=1)
    assert_allclose(found, expected.sort_values(0), rtol=1e-5, atol=1e-9)
    assert_allclose(model.predict(X), peer.fittedvalues, atol=1e-7)
    assert model.loglik_ == pytest.approx(peer.llf)


def ols(text, sites):
    for function in ("log", "log10", "log1p", "sqrt"):
        text = text.replace(f"{function}(", f"np.{function}(")
    return smf.ols("amount ~ " + text, sites).fit()


def test_categories_are_named_as_in_r(sites):
    model = GLMRegressor("soil * a + C(reach)").fit(sites, sites.amount)
    assert list(model.summary().index) == [
        *["(Intercept)", "soilloam", "soilsand", "a", "C(reach)1", "soilloam:a", "soilsand:a"]
    ]


def test_an_undefined_log_is_refused_in_training_and_prediction(sites):
    with pytest.raises(InputError, match=r"log\(tally\) is undefined where the predictor is 0"):
        GLMRegressor("log(tally)").fit(sites, sites.amount)
    model = GLMRegressor("log(area)").fit(sites, sites.amount)
    with pytest.raises(InputError, match="undefined where the predictor is -2"):
        model.predict(sites.assign(area=np.r_[-2, np.ones(599)]))
