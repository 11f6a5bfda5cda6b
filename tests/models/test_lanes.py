import numba
import numpy as np
import pytest

from rangecast.models.elementary import exp, expm1, log1p_share
from rangecast.models.lanes import makers, store

load, _ = makers(8)


@numba.njit
def functions(x, shares, out):
    for start in range(0, len(x), 8):
        store(out[0], start, exp(load(x, start)))
        store(out[1], start, expm1(load(x, start)))
        store(out[2], start, log1p_share(load(shares, start)))


@pytest.mark.parametrize(("dtype", "limit", "close"), [("f4", 30, 3e-6), ("f8", 700, 1e-15)])
def test_elementary_functions_of_lanes_agree_with_numpy(dtype, limit, close):
    sizes = np.geomspace(1e-20, limit, 8000)
    x, shares = np.append(-sizes, sizes).astype(dtype), np.linspace(0, 1, 16000, dtype=dtype)
    found = np.empty((3, len(x)), dtype)
    functions(x, shares, found)
    exact = np.exp(x.astype(float)), np.expm1(x.astype(float)), np.log1p(shares.astype(float))
    np.testing.assert_allclose(found, exact, rtol=close)
