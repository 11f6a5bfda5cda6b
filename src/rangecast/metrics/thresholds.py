"""Thresholds that turn a score into presence (at or above) and absence, and the rates they give.

A threshold is meant to be fixed on training rows and then applied to held-out ones. Choosing it
on the rows that are scored flatters every model.
"""

import numpy as np
from numpy.typing import ArrayLike

from rangecast.metrics.confusion import confusion_measures, share
from rangecast.metrics.scores import as_floats

RULES = {
    "max-tss": "the greatest sum of sensitivity and specificity",
    "max-kappa": "the greatest kappa",
    "mtp": "the lowest score of a presence",
    "p10": "the score that 90% of the presences reach",
}


def find_thresholds(
    observed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> dict[str, float]:
    """The threshold of each rule in `RULES`. Every distinct score is tried, with no grid.

    "p10" follows ENMeval: of n presences, the score of the ⌈0.9n⌉-th highest, or ⌊0.9n⌋-th if
    there are fewer than ten.

    Examples
    --------
    >>> find_thresholds([0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.6, 0.9])
    {'max-tss': 0.6, 'max-kappa': 0.6, 'mtp': 0.2, 'p10': 0.6}
    """
    observed, predicted, weights = as_floats(observed, predicted, weights)
    scores, levels = np.unique(predicted, return_inverse=True)
    a, b = (
        np.bincount(levels, weights * rows)[::-1].cumsum()[::-1]
        for rows in (observed > 0, observed <= 0)
    )
    if not (a[0] and b[0]):
        return dict.fromkeys(RULES, np.nan)
    measures = confusion_measures(a, b, a[0] - a, b[0] - b)
    falling = np.sort(predicted[observed > 0])[::-1]
    reached = -(-9 * len(falling) // 10) if len(falling) >= 10 else max(1, 9 * len(falling) // 10)
    return {
        "max-tss": float(
            scores[np.argmin((measures["omission"] + measures["commission"]).round(12))]
        ),
        "max-kappa": float(scores[np.argmax(measures["kappa"].round(12))]),
        "mtp": float(falling[-1]),
        "p10": float(falling[reached - 1]),
    }


def rates_at(
    observed: ArrayLike,
    predicted: ArrayLike,
    threshold: ArrayLike,
    weights: ArrayLike | None = None,
) -> dict[str, float]:
    """Sensitivity, specificity, omission, TSS and kappa, at one threshold or one for each site."""
    observed, predicted, weights = as_floats(observed, predicted, weights)
    cells = 2 * (predicted < np.asarray(threshold)) + (observed <= 0)
    a, b, c, d = np.bincount(cells, weights, minlength=4) + 0 * np.sum(threshold)
    sensitivity, specificity = float(share(a, a + c)), float(share(d, b + d))
    both = np.isfinite(sensitivity + specificity)
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "omission": float(share(c, a + c)),
        "tss": sensitivity + specificity - 1,
        "kappa": float(confusion_measures(a, b, c, d)["kappa"]) if both else np.nan,
    }
