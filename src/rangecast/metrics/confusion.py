"""The measures of a yes-or-no prediction in Anderson, Lew & Peterson (2003).

Each takes numbers or arrays. As in the paper, a is presences predicted present, b background
predicted present, c presences predicted absent, and d background predicted absent.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr

from rangecast.arrays import Floats

# Cochran's rule: below this expected count the chi-square approximation fails.
_SMALLEST_EXPECTED = 5


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part` over `whole`, and NaN where the whole is nothing."""
    return np.asarray(np.divide(part, np.where(np.equal(whole, 0), np.nan, whole)))


def confusion_measures(a: ArrayLike, b: ArrayLike, c: ArrayLike, d: ArrayLike) -> dict[str, Floats]:
    """Omission, the commission index, the correct classification rate, and Cohen's kappa.

    Examples
    --------
    >>> {name: float(value) for name, value in confusion_measures(9, 4, 1, 6).items()}
    {'omission': 0.1, 'commission': 0.4, 'correct_rate': 0.75, 'kappa': 0.5}
    """
    a, b, c, d = (np.asarray(count, dtype=np.float64) for count in (a, b, c, d))
    return {
        "omission": share(c, a + c),
        "commission": share(b, b + d),
        "correct_rate": share(a + d, a + b + c + d),
        "kappa": share(2 * (a * d - b * c), (a + b) * (b + d) + (a + c) * (c + d)),
    }


def area_tests(inside: ArrayLike, tested: ArrayLike, area: ArrayLike) -> dict[str, Floats]:
    """Whether more test records fall `inside` the prediction than its share of the `area` explains.

    Both tests are one-tailed. `p` is that of the chi-square test or, where an expected count is
    under five, of the exact binomial test.
    """
    inside, tested = np.asarray(inside, dtype=np.float64), np.asarray(tested, dtype=np.float64)
    area = np.where(tested > 0, np.clip(area, 0, 1), np.nan)
    expected = tested * area
    z = share(inside - expected, np.sqrt(expected * (1 - area)))
    exact = np.where((inside == 0) & (tested > 0), 1, betainc(inside, tested - inside + 1, area))
    large = np.minimum(expected, tested - expected) >= _SMALLEST_EXPECTED
    return {
        "chi_square": z**2,
        "chi_square_p": ndtr(-z),
        "binomial_p": exact,
        "p": np.where(large, ndtr(-z), exact),
    }
