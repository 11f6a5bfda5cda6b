import numpy as np
import pytest
from scipy.special import expit, log_expit

from rangecast.models.linear.families import (
    CLOGLOG,
    LOGIT,
    POISSON,
    exponentials,
    inverse_link,
    row_likelihoods,
)

SIZES = np.append(np.geomspace(1e-20, 300, 20_000), np.linspace(0, 40, 20_001))
ETA = np.append(-SIZES, SIZES)


@pytest.mark.parametrize(
    ("family", "exact"),
    [(LOGIT, expit), (POISSON, np.exp), (CLOGLOG, lambda eta: -np.expm1(-np.exp(eta)))],
)
def test_links_are_exact_but_for_rounding(family, exact):
    np.testing.assert_allclose(inverse_link(family, ETA.copy()), exact(ETA), rtol=1e-15)
    least, gap, most = inverse_link(family, np.array([-np.inf, np.nan, np.inf]))
    assert 0 <= least < 1e-300
    assert np.isnan(gap)
    assert most == pytest.approx(exact(300.0), rel=1e-15)


def test_the_likelihood_of_an_absence_is_exact_but_for_rounding():
    found = row_likelihoods(LOGIT, np.zeros(len(ETA)), ETA, exponentials(LOGIT, ETA))
    np.testing.assert_allclose(found, log_expit(-ETA), rtol=1e-15)
