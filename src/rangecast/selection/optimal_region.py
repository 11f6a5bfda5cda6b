"""Choosing runs by omission and commission (Anderson, Lew & Peterson 2003)."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Array, Floats, Mask

SELECTED = "selected"
FAILED = "no model or no measure"
OMISSION = "omission too high"
OUTSIDE_BAND = "commission outside the band"
OFF_CENTRE = "commission far from the centre"
REASONS = (FAILED, OMISSION, OUTSIDE_BAND, OFF_CENTRE, SELECTED)
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Choice:
    """Each run's reason, and the region: the highest omission and the central commission."""

    reasons: Array
    omission_limit: float
    centre: float

    @property
    def selected(self) -> Mask:
        """Which runs are kept."""
        return np.asarray(self.reasons == SELECTED)

    @property
    def passed(self) -> Mask:
        """Which runs lie in the optimal region, kept or not."""
        return np.isin(self.reasons, [SELECTED, OFF_CENTRE])


def choose_runs(
    omission: Floats,
    commission: Floats,
    *,
    limit: float,
    soft: float | None,
    band: tuple[float, float] | None,
    centre: str,
    keep: int,
) -> Choice:
    """Keep at most `keep` runs of low omission and central commission. Ties go by run order.

    With `soft`, that share of the runs with least omission pass, whatever the `limit`.
    A run with a NaN has failed.
    """
    measured = np.isfinite(omission) & np.isfinite(commission)
    low = measured & (omission <= limit + _ROUNDING)
    if soft is not None:
        order = np.argsort(np.where(measured, omission, np.inf), kind="stable")
        low = measured & np.isin(np.arange(len(order)), order[: max(1, round(soft * len(order)))])
        limit = float(omission[low].max(initial=0))
    passed = low if band is None else low & (commission >= band[0]) & (commission <= band[1])
    reasons = np.select([~measured, ~low, ~passed], [FAILED, OMISSION, OUTSIDE_BAND], OFF_CENTRE)
    if not passed.any():
        return Choice(reasons, limit, np.nan)
    middle = float(
        np.median(commission[passed]) if centre == "median" else commission[passed].mean()
    )
    distances = np.abs(commission[passed] - middle).round(12)
    reasons[np.flatnonzero(passed)[np.argsort(distances, kind="stable")[:keep]]] = SELECTED
    return Choice(reasons, limit, middle)
