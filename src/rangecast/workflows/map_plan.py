"""Which files a run of `predict_map` makes, and which of them are there already."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rangecast.data.layers import Layers
from rangecast.errors import InputError, listed
from rangecast.mapping.geotiff import read_tags
from rangecast.mapping.projection import AREAS, KEY, UNITS, MapFile
from rangecast.mapping.units import TRUSTED
from rangecast.storage.names import file_names
from rangecast.storage.run_folder import contents, fingerprint
from rangecast.workflows.map_models import MapModels
from rangecast.workflows.maps import RICHNESS

Paths = dict[tuple[str, str], Path]
"""The file of each species in each scenario."""

_AREAS_FILE = "areas.csv"


def map_paths(out: Path, species: list[str], scenarios: list[str], richness: bool) -> Paths:
    """Where each map goes."""
    if richness and RICHNESS in species:
        raise InputError(f"The sum is called {RICHNESS!r}, and so is a species. Rename that.")
    if {"", "baseline"} & set(scenarios):
        raise InputError("--layers is the baseline. Give each --scenario a name other than that.")
    safe = dict(zip(["", *scenarios], ["", *file_names(scenarios, [_AREAS_FILE])], strict=True))
    folder = next(path for path in (out, *out.parents)[_is_map(out) :] if path.exists())
    if species == [""] and not _is_map(out):
        raise InputError(f"A map is written as GeoTIFF, so end {out.name} in .tif.")
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, but --out needs a folder there. Choose another.")
    if _is_map(out) and (species == [""] or richness):
        name = RICHNESS if richness else ""
        return {(name, s): out.with_stem(f"{out.stem}_{safe[s]}") if s else out for s in safe}
    if _is_map(out):
        raise InputError(
            f"There are {len(species):,} species, so --out must be a folder, not {out.name}. To "
            "write their sum alone there, give --richness."
        )
    names = dict(zip(species, file_names(species, [RICHNESS]), strict=True))
    names |= {RICHNESS: RICHNESS} if richness else {}
    return {(n, s): out / safe[s] / f"{names[n]}.tif" for s in safe for n in names}


def input_digest(layers: Layers, area: Any) -> str:
    """A digest of all that is read for one scenario."""
    return fingerprint([layers, contents(area), str(getattr(area, "crs", ""))])


def plan_maps(
    paths: Paths, models: MapModels, stacks: Mapping[str, Layers], inputs: Mapping[str, str]
) -> dict[str, list[MapFile]]:
    """The maps of each scenario, each with a key that changes whenever its content could."""
    numbers = {subject.name: number for number, subject in enumerate(models.subjects)}
    digests, recipe = [subject.digest for subject in models.subjects], models.recipe
    changes = {
        name: bool(name) and recipe.threshold is not None and one.grid.same_cells(stacks[""].grid)
        for name, one in stacks.items()
    }
    plans: dict[str, list[MapFile]] = {name: [] for name in stacks}
    for (name, scenario), path in paths.items():
        subject = numbers.get(name)
        compared = subject is not None and changes[scenario]
        own = [digests, models.failed] if subject is None else digests[subject]
        key = fingerprint([name, own, vars(recipe), inputs[scenario], compared and inputs[""]])
        plans[scenario].append(MapFile(path, key, subject, paths[name, ""] if compared else None))
    return plans


def unfinished_maps(files: Sequence[MapFile], overwrite: bool, trust_units: bool) -> list[MapFile]:
    """The maps that are not there yet. Refuses to replace a different file unasked."""
    unfinished = []
    for file in files:
        tags = read_tags(file.path) if file.path.exists() else {}
        # A map that skipped the check of units must not answer for one that asks for it.
        if tags.get(KEY) == file.key and (trust_units or tags.get(UNITS) != TRUSTED):
            continue
        if file.path.is_dir() or (file.path.exists() and not overwrite):
            raise _taken(file.path)
        unfinished.append(file)
    return unfinished


def spare_inputs(paths: Paths, inputs: Iterable[Path]) -> None:
    """Refuse to write a map over one of its own layers."""
    read = {path.resolve() for path in inputs}
    if both := [path for path in paths.values() if path.exists() and path.resolve() in read]:
        raise InputError(f"{listed(both, 3)} is one of the layers. Choose another --out.")


def areas_file(out: Path, needed: bool, overwrite: bool) -> Path | None:
    """Where the areas go, unless that is a file of the user's that this run can leave alone."""
    path = out.with_name(f"{out.stem}_{_AREAS_FILE}") if _is_map(out) else out / _AREAS_FILE
    if not path.exists() or _holds_areas(path):
        return path
    if needed and (path.is_dir() or not overwrite):
        raise _taken(path)
    return path if needed else None


def other_maps(out: Path, paths: Paths) -> list[Path]:
    """The maps that earlier runs left in a folder of species, and that this one does not make."""
    ours = set(paths.values())
    found = () if _is_map(out) else sorted([*out.glob("*.tif"), *out.glob("*/*.tif")])
    return [path.relative_to(out) for path in found if path not in ours and KEY in read_tags(path)]


def _holds_areas(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        names = set(next(csv.reader([file.readline(1000)]), ()))
    return {"scenario", "mapped", "unit"} <= names <= {"species", "scenario", "unit", *AREAS}


def _taken(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and was not made from these inputs and settings. Choose another --out, "
        "or give --overwrite."
    )


def _is_map(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")
