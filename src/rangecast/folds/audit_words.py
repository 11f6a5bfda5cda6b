"""The audit in plain sentences."""

from collections.abc import Mapping

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.folds.audit_steps import (
    ENVIRONMENT,
    GEOGRAPHY,
    SHIFT,
    Steps,
    excesses,
    nearest_design,
    verdict_of,
)
from rangecast.folds.audit_tables import TARGET, zeros_name
from rangecast.folds.names import imitated_by
from rangecast.folds.spaces import distance_text

_FEW_PRESENCES = 5
_MANY_FOLDS = 20
_MUCH_OUTSIDE, _SOME_OUTSIDE, _LITTLE_COVERED = 0.1, 0.01, 0.5
_MOST_NAMED = 3
_NOVELTIES = {GEOGRAPHY: "over the ground", ENVIRONMENT: "in its conditions", SHIFT: "by a shift"}
_REMEDIES = {SHIFT: "environment:5", GEOGRAPHY: "knndm:5", ENVIRONMENT: "knndm:5,space=environment"}


def step_text(distance: float, unit: str) -> str:
    """A distance in metres, in standard deviations or in unknown units."""
    if unit == "SD":
        return f"{distance:.2f} SD"
    return distance_text(round(distance, 1 if unit else 6), unit or None)


def advice(spaces: list[Steps]) -> str:
    """Which design suits the target."""
    excess = excesses(spaces)
    if (nearest := nearest_design(excess)) is None:
        if any(steps.target is not None for steps in spaces):
            return "No design has both test and training sites to compare with the target."
        return (
            "Random folds imitate more sites among those sampled; the other designs imitate new "
            "places or times. To learn which suits, give --target with the layers or sites that "
            "the model is meant for."
        )
    verdict = verdict_of(excess[nearest])
    if verdict == "alike":
        return (
            f"{nearest} suits the target: its test sites differ from its training sites about as "
            "much as the target differs from all the sites."
        )
    novel = {steps.space for steps in spaces if steps.novel}
    remedy = next((design for space, design in _REMEDIES.items() if space in novel), "random:5")
    hint = "" if remedy in excess else f" Try --design {remedy}."
    if all(one < -1 for one in excess.values()):
        return (
            "The target is further from the sites than any of these designs can imitate. "
            f"{nearest} comes nearest, but expect a model to do worse there than it scores.{hint}"
        )
    effect = "flatter" if verdict == "easier" else "understate"
    return (
        f"No design matches the target. {nearest} comes nearest, but it is {verdict}, so its "
        f"scores may {effect} a model.{hint}"
    )


def on_steps(spaces: list[Steps], kinds: Mapping[str, str], sites: Sites) -> list[str]:
    """The target's step and the designs beside it or, with no target, what each imitates."""
    if not (excess := excesses(spaces)):
        return [
            f"{design} imitates {imitated_by(design, kind)}"
            + (f": on average, its test sites are {far}." if far else ".")
            for design, kind in kinds.items()
            for far in [_how_far(spaces, design, sites)]
        ]
    nearest = str(nearest_design(excess))
    sentences = [
        f"On average, the target is {_how_far(spaces, None, sites)}. Under {nearest}, test sites "
        f"are {_how_far(spaces, nearest, sites)}."
    ]
    sentences += [
        f"At the sites' own places the target's {steps.predictor} differs by "
        f"{steps.target[0]:.2f} SD, as in another period. Under {nearest}, its mean differs by "
        f"{steps.designs[nearest].mean():.2f} SD between test and training sites."
        for steps in spaces
        if steps.space == SHIFT and steps.target is not None
    ]
    if novel := [_NOVELTIES[steps.space] for steps in spaces if steps.novel]:
        sentences.append(
            f"The target stands apart from the sites {' and '.join(novel)}, so designs are judged "
            "by that."
        )
    effects = {
        "alike": "Also like the target",
        "easier": "Easier than the target, which can flatter a model",
        "harder": "Harder than the target, which can understate a model",
    }
    for verdict, effect in effects.items():
        if designs := [
            d for d, one in excess.items() if verdict_of(one) == verdict and d != nearest
        ]:
            sentences.append(f"{effect}: {'; '.join(designs)}.")
    return sentences


def _how_far(spaces: list[Steps], design: str | None, sites: Sites) -> str:
    """The mean steps of a design, or of the target."""
    training = "" if design is None else "training "
    ends = {
        GEOGRAPHY: f"from the nearest {training}{'presence' if sites.background else 'site'}",
        ENVIRONMENT: f"from the nearest {training}conditions",
    }
    return " and ".join(
        f"{step_text(own.mean(), steps.unit)} {ends[steps.space]}"
        for steps in spaces
        if steps.space in ends
        and (own := steps.target if design is None else steps.designs.get(design)) is not None
    )


def on_counts(counts: pd.DataFrame, sites: Sites) -> list[str]:
    """Folds that cannot be trained or scored, and else how few presences a fold has."""
    faults = {"Nothing is left to train": counts["train"] == 0}
    if sites.family != "binomial":
        return _faults(counts, faults) or [
            f"The smallest training set has {_least(counts, 'train')}."
        ]
    zeros = zeros_name(sites)
    # Very many folds are scored together, so one need not hold both classes.
    alone = counts["folds_total"] <= _MANY_FOLDS
    trained = counts["train"] > 0
    for name in ("presences", zeros):
        faults[f"With no {name} to train on, no model can be fitted"] = trained & (
            counts[f"train_{name}"] == 0
        )
        faults[f"With no {name} to test on, there is no AUC"] = alone & (
            counts[f"test_{name}"] == 0
        )
    faults[f"Fewer than {_FEW_PRESENCES} test presences make the score unsteady"] = alone & counts[
        "test_presences"
    ].between(1, _FEW_PRESENCES - 1)
    if sentences := _faults(counts, faults):
        return sentences
    if not alone.any():
        return [f"The fewest presences in a training set are {_least(counts, 'train_presences')}."]
    which = "Every fold" if alone.all() else f"In designs of up to {_MANY_FOLDS} folds, every fold"
    least = _least(counts[alone], "test_presences")
    return [f"{which} holds both classes. The fewest test presences are {least}."]


def _faults(counts: pd.DataFrame, faults: Mapping[str, pd.Series]) -> list[str]:
    examined = counts["design"].value_counts()
    return [
        f"{fault} in "
        + "; ".join(
            f"{count:,} of {examined[design]:,} folds of {design}"
            for design, count in counts["design"][found].value_counts(sort=False).items()
        )
        + "."
        for fault, found in faults.items()
        if found.any()
    ]


def _least(counts: pd.DataFrame, column: str) -> str:
    row = counts.iloc[counts[column].argmin()]
    return f"{row[column]:,} ({row['design']}, fold {row['fold']})"


def on_coverage(coverage: pd.DataFrame) -> list[str]:
    """The worst fold of each design that makes a model extrapolate, the worst design first."""
    folds = coverage[coverage["design"] != TARGET]
    if folds.empty:
        return []
    # One test site is all of its fold, so with many folds only the range itself says anything.
    few = folds.groupby("design")["fold"].transform("nunique") <= _MANY_FOLDS
    poor = folds[(few & (folds["outside"] >= _MUCH_OUTSIDE))]
    if poor.empty:
        row = folds.iloc[folds["covered"].argmin()]
        every = "Every training set" if few.all() else "Every training set examined"
        if row["covered"] == 1:
            return [f"{every} covers the whole range of every predictor."]
        rest = (
            f" Less than {_MUCH_OUTSIDE:.0%} of any fold's test sites lie outside it."
            if few.all()
            else ""
        )
        return [
            f"{every} covers at least {row['covered']:.0%} of each predictor's range "
            f"(the least is {row['predictor']} in fold {row['fold']} of {row['design']}).{rest}"
        ]
    worst = poor.sort_values("outside", ascending=False, kind="stable").drop_duplicates("design")
    sentences = [
        f"In fold {row.fold} of {row.design}, {row.outside:.0%} of the test sites lie outside the "
        f"training {'categories' if row.lacking else 'range'} of {row.predictor}, which "
        f"{'are' if row.lacking else 'is'} {row.covered:.0%} of the whole."
        for row in worst[:_MOST_NAMED].itertuples()
    ]
    if len(worst) > _MOST_NAMED:
        sentences.append(
            f"Models also extrapolate under {'; '.join(worst['design'][_MOST_NAMED:])}."
        )
    if (poor["covered"] < _LITTLE_COVERED).any():
        sentences.append(
            "A model that has seen under half of a range can hardly learn the response to it. "
            "More folds, or bands along another bearing, leave more of it in training."
        )
    return sentences


def on_extrapolation(coverage: pd.DataFrame) -> list[str]:
    """The predictors in which the target goes beyond all the sites."""
    beyond = coverage[(coverage["design"] == TARGET) & (coverage["outside"] >= _SOME_OUTSIDE)]
    if beyond.empty:
        return []
    beyond = beyond.sort_values("outside", ascending=False, kind="stable")
    shares = listed((f"{row.outside:.0%} in {row.predictor}" for row in beyond.itertuples()), 5)
    units = " Check that it has the same units." if beyond["outside"].max() == 1 else ""
    return [
        f"Part of the target lies outside the sites' range or categories: {shares}. No design can "
        f"test a model there.{units}"
    ]
