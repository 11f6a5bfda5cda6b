"""Signs that the input is not what it was taken for. A sure one is refused, the rest are told."""

import re
from dataclasses import replace
from shlex import quote

import numpy as np
import pandas as pd

from rangecast.arrays import Mask
from rangecast.data.cleaning import REPEATED
from rangecast.data.request import Request, split_names
from rangecast.data.sites import Sites
from rangecast.data.tables import Table, bare_name, matching_names
from rangecast.data.values import Column
from rangecast.errors import InputError, listed

FEW_CODES = 20
FEW_PRESENCES = 15
"""Below this Maxent too gives up its flexible features."""
# Matched to bare names. A count is often left blank, but a blank answer may be a no.
_ANSWER = (
    r"(species|sp|is)?(pres(ent|ence|encia|enca)?(or)?(abs(ent|ence)?|background|bg)?"
    r"|prab|prbg|occupied|occupancy|detected|detection|seen|found|observed)(01|yn)?"
)
_AMOUNT = (
    r"(total|rel|relative|observation)?(abund(ance|ancia)?|counts?|density|catch|cpue)"
    r"|n|pa|pb|occ|occurr?ence(status)?|detections|organismquantity|aantal|anzahl|response"
    r"|(n|no|num|number)?(of)?individuals|individualcount"
)
_ABSENT = r"(?i)absen(t|ce)|not[ _]?(detected|found|seen)"
_YES_AND_NO = (
    *({"0", "1"}, {"0.0", "1.0"}, {"true", "false"}, {"yes", "no"}, {"y", "n"}, {"p", "a"}),
    *({"present", "absent"}, {"presence", "absence"}),
)
_SAMPLE = 2_000


def doubting(sites: Sites, *doubts: str) -> Sites:
    """The sites, with more for the user to check among what was understood."""
    told = ". ".join(filter(None, [sites.understood.get("Check"), *doubts]))
    return replace(sites, understood={**sites.understood, "Check": told}) if told else sites


def require_presences(sites: Sites, family: str | None) -> None:
    """Refuse to take rows as presences when a column says that some are not."""
    if family not in (None, "binomial"):
        raise InputError(f"The family {family} needs observed values. Give --response.")
    for name in sites.columns.columns:
        bare = bare_name(re.sub(r"(?<=.)[(\[].*", "", name))
        answer = re.fullmatch(_ANSWER, bare)
        named = answer or bare == "status" or re.fullmatch(_AMOUNT, bare)
        if not named or matching_names(name, sites.predictors.columns):
            continue
        column = sites.column(name, "absences")
        # Other values of a status, such as N for native, say nothing of absence.
        zeros = _spelt(column, _ABSENT) if bare == "status" else column.means_absent()
        if answer and not zeros.any():
            blank = column.labels().isna()
            zeros = _spelt(column, r"(?i)-1?|n\.?d\.?|none") | (blank & ~blank.all())
        if zeros.any():
            column.refuse(
                zeros,
                "but without --response every row counts as a presence",
                f"Give --response {quote(name)}, or pick the presences with --where, such as "
                f"--where '{name}=1' or --where '{name}>0'.",
            )


def unused_outcomes(table: Table, request: Request) -> str:
    """Name the columns of yes and no in a table whose rows are all taken as presences."""
    if table.layout.absent or table.layout.uncertainty:  # GBIF's or iNaturalist's own columns.
        return ""
    sample = table.cells.iloc[:: max(1, len(table.rows) // _SAMPLE)]
    asked = request.columns()
    names = [
        str(name)
        for name, cells in sample.items()
        if set(cells.dropna().astype("str").str.strip().str.lower().unique()) in _YES_AND_NO
        and not matching_names(str(name), asked)
    ]
    if not names:
        return ""
    return f"If {listed(names, 4)} tells presences from absences, give it as the --response"


def undeclared_codes(sites: Sites, request: Request) -> str:
    """Name the columns of a few whole numbers that are taken as continuous."""
    declared = split_names(request.continuous, list(sites.predictors))
    declared += sites.layers.names if sites.layers else []
    names = [
        str(name)
        for name, column in sites.predictors.select_dtypes("number").items()
        if not matching_names(str(name), declared)
        and len(column) > 2 * FEW_CODES
        and _are_codes(column.head(_SAMPLE), 0)
        and _are_codes(column, 3)
    ]
    if not names:
        return ""
    return f"If the few whole numbers of {listed(names, 4)} are codes, give --categorical"


def leaks(sites: Sites) -> str:
    """Name the predictors that are 0 at just the absences, as the density of the species is."""
    present = sites.response > 0
    if min(present.sum(), (~present).sum()) < 10:
        return ""
    numbers = sites.predictors.select_dtypes("number")
    names = [name for name in numbers if np.array_equal(numbers[name] != 0, present)]
    if not names:
        return ""
    return f"{listed(names, 4)} is 0 at the absences and nowhere else, so gives the response away"


def few_presences(sites: Sites) -> str:
    """Say that the presences are too few, and whether coarse layers made them so."""
    if sites.family != "binomial" or (count := int(sites.response.sum())) >= FEW_PRESENCES:
        return ""
    few = f"With {count} presence{'s' * (count != 1)}, any model and its map are rough"
    if (merged := (sites.dropped["reason"] == REPEATED[0]).sum()) > count:
        return f"{few}. {merged:,} more records share their cells, so finer layers may keep more"
    return few


def _spelt(column: Column, pattern: str) -> Mask:
    labels = column.labels()
    return np.asarray(labels.isin(labels.categories[labels.categories.str.fullmatch(pattern)]))


def _are_codes(column: pd.Series, fewest: int) -> bool:
    values = column.unique()
    return fewest <= len(values) <= FEW_CODES and not (values % 1).any()
