"""The opening of a report on validated models."""

from rangecast.data.target import OWN_LAYERS
from rangecast.evaluation.ranking import Ranking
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


def expectation(ranking: Ranking, audit: Audit, model: str) -> Answer:
    """What to expect of a model, whether the design suits the target, and what random folds say."""
    return {
        SCORE: [*ranking.expectation(model), *_suitability(audit, str(ranking.design))],
        FLATTERY: ranking.flattery(model),
    }


def beyond_the_sites(audit: Audit) -> list[str]:
    """Where a target that the user gave leaves the range of the sites."""
    if audit.target is None or _own_layers(audit) or not audit.kinds:
        return []
    return audit_words.on_extrapolation(audit.coverage)


def _suitability(audit: Audit, design: str) -> list[str]:
    if design not in (excess := excesses(audit.steps)):
        ask = "Whether that is the step to your target is untested: give --target to learn it."
        return [ask] * (audit.target is None and design in audit.kinds)
    verdict = verdict_of(excess[design])
    target = "mapping these layers" if _own_layers(audit) else "the step to the target"
    sentence = f"By the audit, {design} {_VERDICTS[verdict].format(target=target)}"
    if verdict != "alike" and audit.nearest != design:
        sentence += f"; {audit.nearest} comes nearer"
    return [sentence + "."]


def _own_layers(audit: Audit) -> bool:
    return audit.target is not None and OWN_LAYERS in audit.target.understood.get("Target", "")
