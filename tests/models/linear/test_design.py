from dataclasses import replace

import numpy as np
import pytest

from rangecast.models import GLMRegressor


def test_a_prediction_is_the_formula_worked_out_by_hand(sites):
    X = sites[["a", "b", "area", "soil"]]
    model = GLMRegressor("soil*a + I(a^2*b^3) + log(area):b").fit(X, sites["amount"])
    new = X.sample(40_000, replace=True, random_state=0).replace({"soil": {"clay": "peat"}})
    a, b, area, soil = (new[name].to_numpy() for name in new)
    loam, sand = (
        np.where(soil == "peat", (X["soil"] == one).mean(), soil == one) for one in ("loam", "sand")
    )
    columns = {
        "(Intercept)": 1,
        "soilloam": loam,
        "soilsand": sand,
        "a": a,
        "I(a^2 * b^3)": a**2 * b**3,
        "soilloam:a": loam * a,
        "soilsand:a": sand * a,
        "log(area):b": np.log(area) * b,
    }
    expected = sum(value * columns[name] for name, value in model.summary()["estimate"].items())
    np.testing.assert_allclose(model.predict(new), expected, atol=1e-12)


@pytest.mark.parametrize("damage", ["predictor", "scaling", "level", "coefficients", "family"])
def test_a_damaged_state_is_refused(sites, damage):
    model = GLMRegressor("a").fit(sites[["a"]], sites["amount"])
    model.check_state()
    (scaling,), (intercept, column) = model.design_.scalings, model.design_.columns
    if damage == "predictor":
        scaling = replace(scaling, variable=replace(scaling.variable, predictor=1))
    elif damage == "coefficients":
        model.standardised_coef_ = model.standardised_coef_[:1]
    elif damage == "family":
        model.family_ = 9
    else:
        column = replace(column, parts=(replace(column.parts[0], **{damage: 1}),))
    model.design_ = replace(model.design_, scalings=(scaling,), columns=(intercept, column))
    with pytest.raises(ValueError, match="do not match"):
        model.check_state()
