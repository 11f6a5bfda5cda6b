"""The audit of designs, by the two principles of Wenger & Olden (2012).

Training sites should cover most of each predictor's range. And folds should differ from one
another about as much as the sites differ from the target.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.data.target import OWN_LAYERS, own_target
from rangecast.folds import audit_words as words
from rangecast.folds.audit_steps import (
    Steps,
    distance_table,
    excesses,
    measure_steps,
    nearest_design,
)
from rangecast.folds.audit_tables import Division, count_table, coverage_table

_MOST_CELLS_UNASKED = 20_000_000


@dataclass(frozen=True, eq=False)
class Audit:
    """What some designs ask of a model. Those that hold nothing out are left out.

    Attributes
    ----------
    counts : DataFrame
        A row for each design, repeat and fold, up to 1,000 folds of a draw.
    coverage : DataFrame
        A row for each design, fold (up to 50 of the first draw) and predictor, and for the target.
    distances : DataFrame
        A row for each design and space, and for the target.
    steps : list of Steps
        The distances behind that table.
    kinds, notes : mapping
        Each design's kind, and what it chose for itself.
    target : Sites or None
    failure : str
        Why there is no audit, if there is none.
    """

    sites: Sites
    counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    coverage: pd.DataFrame = field(default_factory=pd.DataFrame)
    distances: pd.DataFrame = field(default_factory=pd.DataFrame)
    steps: list[Steps] = field(default_factory=list)
    kinds: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)
    target: Sites | None = None
    failure: str = ""

    @property
    def nearest(self) -> str | None:
        """The design most like the target, though it may still be easier or harder."""
        return nearest_design(excesses(self.steps))

    @property
    def advice(self) -> str:
        """Which design suits the target, in plain words."""
        advice = words.advice(self.steps)
        if self.target is not None and OWN_LAYERS in self.target.understood.get("Target", ""):
            advice += " That is for mapping these layers; for another place or time, give --target."
        return advice

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that have rows, by the names of their files."""
        tables = {"audit": self.counts, "coverage": self.coverage, "distances": self.distances}
        return {f"{name}.csv": table for name, table in tables.items() if len(table)}

    def facts(self) -> dict[str, str]:
        """A few named lines to read before the fits."""
        if not self.kinds:
            return {"Audit": self.failure} if self.failure else {}
        lines = {
            "Folds": " ".join(words.on_counts(self.counts, self.sites)),
            **{f"Design {design}": note for design, note in self.notes.items()},
            "Coverage": " ".join(words.on_coverage(self.coverage)[:1]),
            "Target": "" if self.target is None else self.target.understood.get("Target", ""),
            "Advice": self.advice,
        }
        return {name: line for name, line in lines.items() if line}

    def findings(self) -> list[str]:
        """What the audit shows, in plain sentences. The first says which design suits."""
        return [*self.on_target(), *self.on_folds()]

    def on_target(self) -> list[str]:
        """The findings on what the designs imitate: the second principle."""
        if not self.kinds:
            return [self.failure] if self.failure else []
        return [
            self.advice,
            *words.on_steps(self.steps, self.kinds, self.sites),
            *words.on_extrapolation(self.coverage),
        ]

    def on_folds(self) -> list[str]:
        """The findings on what the folds hold and cover: the first principle."""
        if not self.kinds:
            return []
        return [
            *words.on_counts(self.counts, self.sites),
            *words.on_coverage(self.coverage),
            *(f"{design}: {note}" for design, note in self.notes.items()),
        ]


def audit_folds(
    sites: Sites, draws: Mapping[str, Sequence[Division]], target: Sites | None = None
) -> Audit:
    """Audit the draws of each design, against a target from `read_target` or else the layers.

    It only advises, so an error becomes the audit's `failure` and never stops a run.
    """
    draws = {design: drawn for design, drawn in draws.items() if drawn[0].kind != "in-sample"}
    if not draws:
        return Audit(sites)
    firsts = {design: drawn[0] for design, drawn in draws.items()}
    try:
        grid = None if sites.layers is None else sites.layers.grid
        if target is None and grid and grid.height * grid.width <= _MOST_CELLS_UNASKED:
            target = own_target(sites)
        steps = list(measure_steps(sites, firsts, target))
        return Audit(
            sites,
            count_table(sites, draws),
            coverage_table(sites, draws, target),
            distance_table(steps),
            steps,
            {design: draw.kind for design, draw in firsts.items()},
            {design: draw.folds[0].note for design, draw in firsts.items() if draw.folds[0].note},
            target,
        )
    except Exception as error:
        return Audit(sites, failure=f"The folds could not be audited: {error!r}")
