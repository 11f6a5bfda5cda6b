"""Ranking the models, and saying in words what the scores show."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from rangecast.errors import InputError, listed
from rangecast.folds import Bands, Design
from rangecast.folds.names import imitated_by
from rangecast.metrics.names import Metric

_FEW_MODELS = 5
_CHANCE = {"auc": 0.5, "partial_roc": 1, **dict.fromkeys(("tss", "kappa", "boyce", "cor"), 0)}

UNSCORED = "Try fewer folds or, for a narrow range, --design blocks:3, which shares presences out."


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
    _columns: dict[tuple[str, str], pd.Series] = field(default_factory=dict, init=False, repr=False)

    def column(self, design: str, value: str = "headline") -> pd.Series:
        """One design's scores, by model."""
        if (design, value) not in self._columns:
            self._columns[design, value] = self._by_design.get(design, self._by_design[""])[value]
        return self._columns[design, value]

    @cached_property
    def _by_design(self) -> dict[str, pd.DataFrame]:
        own = self.scores[self.scores["metric"] == self.metric.name].set_index("model")
        return dict(list(own.groupby("design", sort=False))) | {"": own[:0]}

    def ranks(self, design: str, value: str = "headline") -> pd.Series:
        """Each model's place under a design, from 1. A model without a score has none."""
        return self._places(self.column(design, value))

    def _places(self, scores: pd.Series) -> pd.Series:
        return scores.round(12).rank(ascending=not self.metric.higher_is_better, method="min")

    def winners(self, design: str, value: str = "headline") -> list[str]:
        """The model in first place, or those that tie for it."""
        scores = self.column(design, value)
        merits = scores.to_numpy(dtype=float).round(12) * (
            1 if self.metric.higher_is_better else -1
        )
        return list(scores.index[merits == np.fmax.reduce(merits, initial=-np.inf)])

    @property
    def best(self) -> str | None:
        """The model that ranks first under the deciding design, if any has a score."""
        return next(iter(self.winners(self.design)), None) if self.design else None

    def order(self) -> list[str]:
        """All the models from the best to the worst, and then those without a rank."""
        ranks = self.ranks(self.design or next(iter(self.kinds)))
        return list((ranks.sort_values(kind="stable") if self.design else ranks).index)

    @property
    def baseline(self) -> str | None:
        """The random design that drops are measured from."""
        random = [label for label, kind in self.kinds.items() if kind == "random"]
        return min(
            random, key=lambda label: "pooled" in set(self.column(label, "basis")), default=None
        )

    def drops(self) -> pd.DataFrame:
        """Each model's loss from random to each non-random design, and its change of rank."""
        return self._drops.copy()

    @cached_property
    def _drops(self) -> pd.DataFrame:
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

    def choice(self, unusable: Collection[str] = ()) -> list[str]:
        """Which model to use, and which others would do as well. Some are never recommended."""
        if (design := self.design) is None:
            return ["No model is ranked: in-sample scores say nothing of new sites."]
        if not (winners := self.winners(design)):
            reason = self.column(design, "note").iloc[0]
            return [f"No model is ranked: none has a score under {design} ({reason}). {UNSCORED}"]
        count = self.column(design).count()
        claim = (
            "is the only model with a score" if count == 1
            else f"ranks first of {count:,} models" if len(winners) == 1
            else "tie for first place"
        )  # fmt: skip
        first = f"Under {design}, {' and '.join(winners)} {claim}"
        if count > 1 and len(winners) == 1 and not self._like_chance(winners[0]):
            first += ", so it is the one to use" * (
                self.kinds[design] != "random" and winners[0] not in unusable
            )
        return [f"{first}.", *filter(None, [self._close_call(design, winners[0])])]

    def expectation(self, model: str) -> list[str]:
        """The score to expect of a model that has one under the deciding design, and where."""
        design = str(self.design)
        score, low, high, basis, folds = (
            self.column(design, value)[model]
            for value in ("headline", "low", "high", "basis", "folds_total")
        )
        title = re.sub(
            "^(?!Brier|Boyce)[A-Z](?=[a-z])", lambda at: at[0].lower(), self.metric.title
        )
        interval = f" (95% interval {format_score(low)} to {format_score(high)})"
        taken = "pooled over" if basis == "pooled" else "the mean of"
        source = f"from {design}" if folds == 1 else f"{taken} the folds of {design}"
        source += f", which imitates {imitated_by(design, self.kinds[design])}"
        sentences = [
            f"Expect {title} {format_score(score)}{interval * bool(np.isfinite(low))}. "
            f"That is {'on the independent test records' if design == 'test' else source}."
        ]
        if self._like_chance(model):
            sentences.append(
                f"That does not rule out chance ({_CHANCE[self.metric.name]:g}), so the model has "
                "not shown any skill there."
            )
        if self.kinds[design] == "random":
            sentences.append("Random folds do not show how a model does in another place or time.")
        return sentences

    def _like_chance(self, model: str) -> bool:
        least = np.fmin(*(self.column(str(self.design), v)[model] for v in ("headline", "low")))
        return bool(least <= _CHANCE.get(self.metric.name, -np.inf))

    def flattery(self, model: str) -> list[str]:
        """How much better random validation makes a model look, where that was measured."""
        if self.baseline is None:
            return ["To see how much random folds would flatter it, add --design random:5."]
        return [*filter(None, [self._flattery(str(self.design), model)])]

    def cautions(self) -> list[str]:
        """Models without a score, and other ways of ranking that name another winner."""
        if self.design is None or not (winners := self.winners(self.design)):
            return []
        found = (
            self._unscored(self.design),
            self._disagreement(self.design, winners),
            self._pooling(),
        )
        many = (
            "The best of many is flattered by having won. rangecast fit, given the same models, "
            "scores the choice itself."
        ) * bool(self.column(self.design).count() > _FEW_MODELS)
        return [*filter(None, [*found, many])]

    def _flattery(self, design: str, winner: str) -> str:
        drops = self._drops[self._drops["design"] == design].set_index("model").dropna()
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
        return f"It cannot be told from {listed(close.index[close], 4)} (block bootstrap, 5%)."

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
        return f"The designs disagree: {'; '.join(others)}." if others else ""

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
