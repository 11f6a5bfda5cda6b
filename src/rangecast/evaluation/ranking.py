"""Ranking the models, and saying in words what the scores show."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rangecast.errors import InputError, listed
from rangecast.folds import Bands, Design
from rangecast.metrics.names import Metric


def deciding_design(designs: Mapping[str, Design], asked: str | None) -> str | None:
    """The design that ranks the models: five bands of latitude, or the first non-random one."""
    held_out = [label for label, design in designs.items() if design.kind != "in-sample"]
    if asked is not None and asked not in held_out:
        raise InputError(
            f"The models cannot be ranked by {asked!r}. The designs of this run that hold sites "
            f"out are: {listed(held_out) or 'none'}."
        )
    held_out.sort(
        key=lambda label: (repr(designs[label]) != repr(Bands()), designs[label].kind == "random")
    )
    return asked or next(iter(held_out), None)


@dataclass(frozen=True)
class Ranking:
    """The models compared on one metric. `kinds` gives each design's kind, in the user's order."""

    scores: pd.DataFrame
    metric: Metric
    kinds: Mapping[str, str]
    design: str | None

    def column(self, design: str, value: str = "headline") -> pd.Series:
        """One design's scores, by model."""
        rows = (self.scores["design"] == design) & (self.scores["metric"] == self.metric.name)
        return self.scores[rows].set_index("model")[value]

    def ranks(self, design: str, value: str = "headline") -> pd.Series:
        """Each model's place under a design, from 1. A model without a score has none."""
        return self._places(self.column(design, value))

    def _places(self, scores: pd.Series) -> pd.Series:
        return scores.round(12).rank(ascending=not self.metric.higher_is_better, method="min")

    def winners(self, design: str, value: str = "headline") -> list[str]:
        """The model in first place, or those that tie for it."""
        ranks = self.ranks(design, value)
        return list(ranks.index[ranks == 1])

    @property
    def baseline(self) -> str | None:
        """The random design that drops are measured from."""
        random = [label for label, kind in self.kinds.items() if kind == "random"]
        return min(
            random, key=lambda label: "pooled" in set(self.column(label, "basis")), default=None
        )

    def drops(self) -> pd.DataFrame:
        """Each model's loss from random to each non-random design, and its change of rank."""
        columns = [
            "model",
            "design",
            "random",
            "score",
            "drop",
            "random_rank",
            "rank",
            "rank_change",
        ]
        tables = []
        for design, kind in self.kinds.items():
            if kind == "transfer" and self.baseline is not None:
                # A pooled score and a mean of folds are unlike, and a missing one shifts no rank.
                alike = self.column(self.baseline, "basis") == self.column(design, "basis")
                random, score = (
                    self.column(self.baseline).where(alike),
                    self.column(design).where(alike),
                )
                before, after = self._places(random), self._places(score)
                drop = (random - score) * (1 if self.metric.higher_is_better else -1)
                parts = [design, random, score, drop, before, after, before - after]
                tables.append(
                    pd.DataFrame(dict(zip(columns[1:], parts, strict=True))).reset_index()
                )
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        if self.design is None:
            return ["No model is ranked: in-sample scores say nothing of new sites."]
        if not (winners := self.winners(self.design)):
            reason = self.column(self.design, "note").iloc[0]
            return [
                f"No model is ranked: none has a score under {self.design} ({reason}). "
                "Try fewer folds, or another design."
            ]
        sentences = [
            self._winner(self.design, winners),
            self._close_call(self.design, winners[0]),
            self._flattery(self.design, winners[0]),
            self._unscored(self.design),
            self._disagreement(self.design, winners),
            self._pooling(),
        ]
        return [sentence for sentence in sentences if sentence]

    def _winner(self, design: str, winners: list[str]) -> str:
        scores = self.column(design)
        pooled = self.column(design, "basis")[winners[0]] == "pooled"
        single = self.column(design, "folds_total")[winners[0]] == 1
        basis = " (pooled)" if pooled else "" if single else " (mean of folds)"
        claim = (
            "is the only model with a score" if scores.count() == 1
            else "ranks first" if len(winners) == 1
            else "tie for first place"
        )  # fmt: skip
        sentence = (
            f"Under {design}, {' and '.join(winners)} {claim}: "
            f"{self.metric.title} {format_score(scores[winners[0]])}{basis}."
        )
        low, high = (self.column(design, end)[winners[0]] for end in ("low", "high"))
        if np.isfinite(low):
            sentence += f" The 95% interval is {format_score(low)} to {format_score(high)}."
        if self.kinds[design] == "random":
            sentence += " Random folds do not show how a model does in another place or time."
        return sentence

    def _flattery(self, design: str, winner: str) -> str:
        drops = self.drops()
        drops = drops[drops["design"] == design].set_index("model").dropna()
        if winner not in drops.index:
            return ""
        random, drop = drops.loc[winner, ["random", "drop"]]
        sentence = f"Random validation ({self.baseline}) gives it {format_score(random)}"
        pooled_gap = (
            self.column(str(self.baseline), "pooled")[winner]
            - self.column(design, "pooled")[winner]
        )
        # Folds of unequal spread can make a mean of errors look better where it is not.
        if drop >= 5e-4:
            sentence += f", which flatters it by {format_score(drop)}"
        elif drop <= -5e-4 and (pooled_gap < 0) == self.metric.higher_is_better:
            sentence += f", which understates it by {format_score(-drop)}"
        sentence += "."
        if (worst := drops["drop"].idxmax()) != winner and drops["drop"][worst] >= 5e-4:
            sentence += f" {worst} drops most, by {format_score(drops['drop'][worst])}."
        return sentence

    def _close_call(self, design: str, winner: str) -> str:
        close = self.column(design, "best_set").drop(winner).dropna()
        if close.empty:
            return ""
        if not close.any():
            return "It beats every other model by more than chance (block bootstrap, 5%)."
        return f"It cannot be told from {listed(close.index[close])} (block bootstrap, 5%)."

    def _unscored(self, design: str) -> str:
        notes = self.column(design, "note")[self.column(design).isna()]
        return " ".join(f"{model} has no score: {note}." for model, note in notes.items())

    def _disagreement(self, design: str, winners: list[str]) -> str:
        others = [
            f"{label} favours {rivals[0]}"
            for label, kind in self.kinds.items()
            if kind != "in-sample" and (rivals := self.winners(label))
            if not set(rivals) & set(winners)
        ]
        return f"The designs disagree: {listed(others)}." if others else ""

    def _pooling(self) -> str:
        cases = [
            f"under {label} the mean of folds favours {means[0]} and the pooled score {pooled[0]}"
            for label, kind in self.kinds.items()
            if kind != "in-sample" and (means := self.winners(label, "fold_mean"))
            if (pooled := self.winners(label, "pooled")) and not set(means) & set(pooled)
        ]
        if not cases:
            return ""
        return (
            f"Pooling names a different winner: {'; '.join(cases)}. The mean of folds decides, "
            "since a pooled score mixes skill within regions with differences between them."
        )


def format_score(value: float, sign: str = "") -> str:
    """A score to three decimals or, in the response's own units, to a useful precision."""
    if not np.isfinite(value):
        return "–"
    if 0 < abs(value) < 5e-4:
        return f"{value:{sign}.1g}"
    return f"{value:{sign},.{3 if abs(value) < 10 else 2 if abs(value) < 1000 else 0}f}"
