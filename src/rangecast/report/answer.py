"""The opening of a report on validated models."""

import pandas as pd

from rangecast.data.target import OWN_LAYERS
from rangecast.evaluation.ranking import Ranking, format_score
from rangecast.folds import audit_words
from rangecast.folds.audit import Audit
from rangecast.folds.audit_steps import excesses, verdict_of
from rangecast.report.page import Answer

MODEL, SCORE, FLATTERY = "Which model", "What to expect", "Random validation"
_VERDICTS = {
    "alike": "suits {target}: it is about as hard a test",
    "easier": "is easier than {target}, so expect worse there",
    "harder": "is harder than {target}, so the score may understate the model there",
}


def expectation(ranking: Ranking, fold_scores: pd.DataFrame, audit: Audit, model: str) -> Answer:
    """What to expect of a model, whether the design suits the target, and what random folds say."""
    score, *warnings = ranking.expectation(model)
    spread = _spread(ranking, fold_scores, model)
    return {
        SCORE: [score + spread, *warnings, *_suitability(audit, str(ranking.design))],
        FLATTERY: ranking.flattery(model),
    }


def beyond_the_sites(audit: Audit) -> list[str]:
    """Where a target that the user gave leaves the range of the sites."""
    if audit.target is None or _own_layers(audit) or not audit.kinds:
        return []
    return audit_words.on_extrapolation(audit.coverage)


def _spread(ranking: Ranking, fold_scores: pd.DataFrame, model: str) -> str:
    """The interval is that of a mean, and one new region can be further off."""
    design = str(ranking.design)
    if ranking.kinds[design] != "transfer" or ranking.column(design, "basis")[model] == "pooled":
        return ""
    own = fold_scores[(fold_scores["model"] == model) & (fold_scores["design"] == design)]
    folds = own.groupby("fold")[ranking.metric.name].mean().dropna()
    if len(folds) < 2:
        return ""
    return f" Single folds gave {format_score(folds.min())} to {format_score(folds.max())}."


def _suitability(audit: Audit, design: str) -> list[str]:
    if design not in (excess := excesses(audit.steps)):
        ask = "Give --target to learn whether that design suits your purpose."
        return [ask] * (audit.target is None and design in audit.kinds)
    verdict = verdict_of(excess[design])
    target = "mapping these layers" if _own_layers(audit) else "the step to the target"
    sentence = f"By the audit, {design} {_VERDICTS[verdict].format(target=target)}"
    if verdict != "alike" and audit.nearest != design:
        sentence += f"; {audit.nearest} comes nearer"
    return [sentence + "."]


def _own_layers(audit: Audit) -> bool:
    return audit.target is not None and OWN_LAYERS in audit.target.understood.get("Target", "")
