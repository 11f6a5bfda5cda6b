"""Which models the ensemble averages unasked. docs/accuracy.md has the evidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangecast.data.doubts import FEW_PRESENCES
from rangecast.models.base import Training

FEW_PLACES = 100

_NETWORK = "ann:8,decay=0.2,iterations=50"
SURVEY_MEMBERS = ("gam", "rf:100,leaf=4", _NETWORK)
BACKGROUND_MEMBERS = ("maxent", "maxent:lqph,rm=2", *SURVEY_MEMBERS, "brt:100")
RARE_MEMBERS = ("maxent", "rf:200", _NETWORK, "brt:100")


@dataclass(frozen=True)
class SampleSize:
    """How many sites with distinct predictors hold presences, and how many hold zeros."""

    presences: int
    zeros: int

    @classmethod
    def of(cls, rows: Training) -> Self:
        """Count rows that all have some weight. Repeats of a site tell no more of the niche."""
        zeros, presences = np.bincount(rows.distinct()[0].y.astype(np.intp))
        return cls(int(presences), int(zeros))

    @property
    def rare(self) -> bool:
        """Whether there are too few presences for splines."""
        return self.presences < FEW_PRESENCES

    def notes(self, background: bool, default: bool) -> list[str]:
        """What a user should know of a small sample, and of any change to the default members."""
        notes = []
        if self.rare:
            changed = "; the ensemble left out its GAM and second Maxent" * (background and default)
            notes.append(
                f"fewer than {FEW_PRESENCES} distinct presences give only a rough model{changed}"
            )
        if background and self.zeros < FEW_PLACES:
            notes.append(
                f"fewer than {FEW_PLACES} distinct background places describe the available "
                "conditions only roughly; more would give a better model"
            )
        return notes


def default_members(background: bool, rare: bool) -> tuple[str, ...]:
    """The specs of the members."""
    if not background:
        return SURVEY_MEMBERS
    return RARE_MEMBERS if rare else BACKGROUND_MEMBERS
