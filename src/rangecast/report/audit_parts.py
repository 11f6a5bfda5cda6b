"""The tables and figures of an audit of folds, for any page that has folds."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.folds.audit import Audit
from rangecast.folds.audit_steps import ENVIRONMENT, GEOGRAPHY, SHIFT
from rangecast.folds.audit_tables import TARGET, zeros_name
from rangecast.folds.audit_words import step_text
from rangecast.report.page import Part, Picture, Sheet

_MOST_FOLDS_LISTED = 20
_HEADINGS = {GEOGRAPHY: "ground", ENVIRONMENT: "conditions", SHIFT: "shift"}


def audit_parts(audit: Audit, pictures: Mapping[str, Picture]) -> list[Part]:
    """The whole audit as part of another page, which holds its `pictures`."""
    return [
        " ".join(audit.on_target()[: None if audit.target else 1]),  # The table has the steps.
        designs_sheet(audit),
        pictures.get("distances"),
        " ".join(audit.on_folds()),
        pictures.get("coverage"),
    ]


def designs_sheet(audit: Audit) -> Sheet | None:
    """A line for each design: its folds, its coverage and its steps beside the target's."""
    if not audit.kinds:
        return None
    counts = audit.counts.groupby("design", sort=False)
    held = "presences" if audit.sites.family == "binomial" else "sites"
    tested = counts["test_presences" if held == "presences" else "test"]
    folds = audit.coverage[audit.coverage["design"] != TARGET]
    columns = {
        "folds": counts["folds_total"].first().map("{:,}".format),
        f"test {held}": tested.agg(lambda own: _span(own.min(), own.max())),
        "cover": folds.groupby("design")["covered"].min().map("{:.0%}".format),
    }
    for space, rows in audit.distances.set_index("design").groupby("space", sort=False):
        columns[_HEADINGS[space]] = rows["mean"].combine(rows["unit"], step_text)
        if rows["verdict"].any():
            columns["verdict"] = rows["verdict"]
    designs = [*audit.kinds, *[TARGET] * ("verdict" in columns)]
    order = sorted((name for name in columns if len(columns[name])), key="verdict".__ne__)
    cells = pd.DataFrame(columns).reindex(designs)[order].fillna("").reset_index(names="design")
    footnote = (
        "Cover is the least share of a predictor's range that a training set spans. Ground and "
        "conditions are mean distances from a test site to the nearest training site, or from the "
        "target to the nearest site; conditions are in standard deviations (SD) of the predictors."
    )
    shifts = [
        f"The shift is the difference in mean {steps.predictor} between test and training sites."
        for steps in audit.steps
        if steps.space == SHIFT
    ]
    best = {(designs.index(audit.nearest), 1)} if audit.nearest else set()
    return Sheet("What each design asks of a model", cells, [footnote, *shifts], frozenset(best))


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def counts_sheet(audit: Audit) -> Sheet | None:
    """The sites of each class in each fold of the first repeat, for designs of few folds."""
    if not audit.kinds:
        return None
    counts = audit.counts
    shown = counts[(counts["repeat"] == 1) & (counts["folds_total"] <= _MOST_FOLDS_LISTED)]
    if shown.empty:
        return None
    binomial = audit.sites.family == "binomial"
    ends = ("_presences", f"_{zeros_name(audit.sites)}") if binomial else ("", "_mean")
    names = [part + end for part in ("test", "train") for end in ends]
    cells = shown[["design", "fold"]].assign(
        design=shown["design"].mask(shown.duplicated("design"), "")
    )
    for name in names + ["withheld"] * bool(shown["withheld"].any()):
        form = "{:.3g}" if name.endswith("mean") else "{:,}"
        cells[name.replace("_", " ")] = shown[name].map(form.format)
    more = ["audit.csv has the other folds and repeats."] * (len(shown) < len(counts))
    return Sheet("Sites in each fold", cells.reset_index(drop=True), more, text_columns=2)


def fold_picture(sites: Sites, folds: pd.DataFrame, designs: list[str]) -> dict[str, Picture]:
    """The folds of some designs on a map, if the sites have coordinates."""
    from rangecast.report.place_figures import fold_map

    if sites.coordinates is None or not designs:
        return {}
    return {
        "folds": Picture(
            partial(fold_map, folds, designs, sites.crs),
            "The sites, coloured by the fold in which they are held out.",
        )
    }


def audit_pictures(audit: Audit) -> dict[str, Picture]:
    """A figure for each of the two principles, where there is something to draw."""
    from rangecast.report.audit_figures import coverage_figure, steps_figure

    pictures = {}
    if spaces := [steps for steps in audit.steps if steps.designs and steps.space != SHIFT]:
        aimed = any(steps.target is not None for steps in spaces)
        pictures["distances"] = Picture(
            partial(steps_figure, spaces, list(audit.kinds)),
            "How far test sites are from the nearest training site. "
            + (
                "The thick black line is the target's distance from the sites: a design to its "
                "left is easier than the target, and one to its right is harder."
                if aimed
                else "The further right a design lies, the harder its test."
            ),
        )
    if audit.kinds and len(folds := audit.coverage[audit.coverage["design"] != TARGET]):
        least = folds.pivot_table("covered", "predictor", "design", aggfunc="min", sort=False)
        pictures["coverage"] = Picture(
            partial(coverage_figure, least),
            "The share of each predictor's range, or of its categories, in the training set that "
            "covers least of it. Beyond that, a model must extrapolate.",
        )
    return pictures
