"""One procedure for each of many species."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.data.species import Species
from rangecast.errors import InputError
from rangecast.settings import DEFAULT_SEED
from rangecast.storage.files import write_csv
from rangecast.storage.run_folder import RESERVED_NAMES, Run, RunFolder
from rangecast.workflows.result import Result

# What Windows forbids in a name, and what leaves the folder anywhere.
_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 60
_NOT_SETTINGS = ("jobs", "progress", "announce")


def each_species(
    procedure: Callable[..., Result],
    species: Species,
    *,
    out: str | os.PathLike[str],
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Run `assess` or `best_subsets` for each species, into a folder each, and sum them up.

    A species that fails is a row with its reason, and the rest finish. Returns the table that is
    written to species.csv.

    Parameters
    ----------
    procedure : function
    species : Species
        From `read_species`.
    out : path
    overwrite : bool
    **options
        Passed to the procedure.
    """
    if not len(species):
        raise InputError("No row names a species. Check --species and --where.")
    settings = {name: value for name, value in options.items() if name not in _NOT_SETTINGS}
    settings = {"seed": DEFAULT_SEED, **settings, "species": list(species)}
    run = Run.of(f"{procedure.__name__} each species", settings, species.described(), {})
    folder = RunFolder(out, run, overwrite)
    rows, errors = [], []
    for name, place in zip(species, folder_names(species), strict=True):
        row: dict[str, Any] = {"species": name, "status": "failed", "message": "", "folder": ""}
        try:
            sites = species[name]
            row |= _counts(sites)
            result = procedure(sites, out=Path(out, place), overwrite=overwrite, **options)
            row |= {"folder": place, **result.headline()}
            row |= {"status": "done"} if result.succeeded else {"message": result.findings[0]}
        except (OSError, MemoryError):
            raise
        except Exception as error:
            errors.append(error)
            row["message"] = str(error) if isinstance(error, InputError) else repr(error)
        rows.append(row)
    if len(errors) == len(rows) and len({str(error) for error in errors}) == 1:
        raise errors[0]  # The fault is in the request, not in any species.
    table = pd.DataFrame(rows).convert_dtypes()
    with folder.writing() as staging:
        write_csv(staging / "species.csv", table)
        write_csv(staging / "dropped.csv", species.unclaimed())
    return table


def folder_names(species: Iterable[str]) -> list[str]:
    """A folder name for each species that is safe on every system, and unlike the others."""
    safe = {name: _FORBIDDEN.sub("_", name[:_LONGEST_NAME]) for name in species}
    uses = Counter([*RESERVED_NAMES, *(name.casefold() for name in safe.values())])
    return [
        f"{text.replace('.', '_')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        if uses[text.casefold()] > 1 or _DEVICES.fullmatch(text)
        else text
        for name, text in safe.items()
    ]


def _counts(sites: Sites) -> dict[str, int]:
    counts = {"records": int((sites.sources == "records").sum()), "dropped": len(sites.dropped)}
    return counts | ({"presences": int(sites.response.sum())} if sites.family == "binomial" else {})
