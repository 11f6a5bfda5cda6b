"""Projecting fitted models on layers."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from rangecast.cluster import Cluster
from rangecast.data.layers import Layers
from rangecast.data.rasters import LayerSource
from rangecast.data.request import split_names
from rangecast.errors import InputError, listed
from rangecast.mapping.bands import Projector, Recipe
from rangecast.mapping.geotiff import read_tags
from rangecast.mapping.projection import KEY, MapFile, Projection, Subject
from rangecast.mapping.scenarios import open_scenarios
from rangecast.mapping.spool import Spool
from rangecast.parallel import Progress, choose_workers, one_thread, spread
from rangecast.storage.batches import batch_models
from rangecast.storage.files import clear_scratch, file_checksum, whole_file, write_csv
from rangecast.storage.fitted_model import FittedModel, load, model_path
from rangecast.storage.names import file_names
from rangecast.storage.run_folder import contents, fingerprint
from rangecast.workflows.candidates import as_list
from rangecast.workflows.maps import RICHNESS, Maps
from rangecast.workflows.preparation import Announce, layer_files

_BYTES_HELD = 128 * 2**20
Models = FittedModel | str | os.PathLike[str]


def predict_map(
    model: Models | Mapping[str, Models],
    layers: LayerSource,
    *,
    scenarios: Mapping[str, LayerSource] | None = None,
    fixed: str | Sequence[str] = (),
    bands: str | Sequence[str] = (),
    threshold: str | float | None = None,
    clamp: bool | None = None,
    richness: bool = False,
    trust_units: bool = False,
    area: Any = None,
    align: bool | str = False,
    nodata: float | None = None,
    layers_crs: object = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    announce: Announce | None = None,
    progress: Progress | None = None,
) -> Maps:
    """Map one model or many, window by window. A run that was cut off goes on where it stopped.

    Parameters
    ----------
    model : FittedModel, path or mapping
        A model, its file or its folder; or the folder of many species, or models by species.
    layers : path, xarray object, or a list of them
        Matched to the predictors by name.
    scenarios : mapping from name to layers, optional
        Other times or places. Each needs every predictor but the `fixed`, which come from `layers`.
        On the same grid, its map shows the range that is gained, lost and stable.
    bands : list of {"presence", "spread", "mess", "mop", "aoa"}
        What to add to the prediction and the count of predictors outside their training range.
    threshold : {"max-tss", "max-kappa", "mtp", "p10"} or float, optional
        Where presence begins; "max-tss" wherever one is needed.
    clamp : bool, optional
        Whether to hold predictors to their training range. By default only Maxent does so.
    richness : bool
        Also sum the species. If `out` is a file, that is the only map.
    trust_units : bool
        Go on even if a layer seems to be in other units than in training.
    area, align, nodata, layers_crs
        As for `read_sites`; `area` is polygons or a mask.
    out : path, optional
        A .tif for one model, or a folder for many. Without it the files last as long as the result.
    jobs, scheduler, overwrite, announce, progress
        As for `assess`.
    """
    sources = dict(model) if isinstance(model, Mapping) else _models_at(model)
    scenarios = dict(scenarios or {})
    if richness and "" in sources:
        raise InputError("Richness is a sum over species. Give the folder of a run with --species.")
    if not sources or "" in scenarios or (richness and RICHNESS in sources):
        raise InputError("Give some models, and names to all scenarios; no species is 'richness'.")
    extras = [name.strip().lower() for text in as_list(bands) for name in text.split(",")]
    subjects, digests, recipe = _subjects(
        sources, Recipe.of(extras, threshold, clamp), bool(scenarios) or richness
    )
    kinds = _kinds(subjects)
    stacks = open_scenarios(
        layers, scenarios, split_names(fixed or None, list(kinds)), kinds, area,
        align=align, nodata=nodata, crs=layers_crs,
    )  # fmt: skip
    folder = TemporaryDirectory(prefix="rangecast-") if out is None else None
    place = Path(out or Path(folder.name if folder else "", "map.tif" * ("" in sources)))
    paths = _paths(place.absolute(), list(sources), list(scenarios), richness)
    plans = _plan(paths, list(sources), digests, stacks, recipe, area, trust_units)
    unfinished = {name: _unfinished(files, overwrite) for name, files in plans.items()}
    workers = choose_workers(jobs, scheduler)
    if announce:
        announce(_facts(subjects, recipe, stacks))

    total = sum(len(stacks[n].windows()) + len(files) for n, files in unfinished.items() if files)
    steps = count(1)
    with one_thread():
        for name, files in plans.items():
            if unfinished[name]:
                whose = f"The layers of {name}" if name else "The layers"
                run = _Pass(stacks[name], subjects, recipe, files, unfinished[name], whose)
                run.make(workers, trust_units, lambda: progress and progress(next(steps), total))
            clear_scratch(files[0].path.parent, [file.path for file in files])
    reused = len(paths) - sum(map(len, unfinished.values()))
    unit = "km²" if stacks[""].grid.crs else "map units²"
    maps = Maps(paths, reused, {"": layers, **scenarios}, unit, folder)
    if len(paths) > 1 or (recipe.threshold is not None and not richness):
        table = (
            place.with_name(f"{place.stem}_areas.csv") if _is_map(place) else place / "areas.csv"
        )
        with whole_file(table) as partial:
            write_csv(partial, maps.areas)
    return maps


@dataclass(frozen=True)
class _Pass:
    """One reading of one set of layers."""

    layers: Layers
    subjects: list[Subject]
    recipe: Recipe
    files: list[MapFile]
    unfinished: list[MapFile]
    whose: str

    def make(self, workers: int | Cluster, trust_units: bool, advance: Any) -> None:
        by_key, wanted = {file.key: file for file in self.files}, [f.key for f in self.unfinished]
        spool = Spool.open(self.files[0].path, wanted, list(by_key))
        subjects = [subject.on(self.layers, self.recipe) for subject in self.subjects]
        planned = [by_key[key] for key in spool.plan]
        projection = Projection(
            self.layers, self.layers.windows(), subjects, self.recipe, planned, spool
        )
        try:
            if isinstance(workers, Cluster):
                held = [subject.held for subject in subjects if isinstance(subject.held, Path)]
                workers.require_files([spool.folder, *held[:1], *layer_files(self.layers)])
            filled = projection.draw(workers, None if trust_units else self.whose, advance)
            if not filled:
                raise InputError(
                    f"{self.whose} have no cell where all of {listed(self.layers.names)} have "
                    "data. Check that they overlap one another, and any --area."
                )
        except InputError:
            shutil.rmtree(spool.folder)
            raise
        threads = workers if isinstance(workers, int) and len(wanted) == 1 else 1
        positions = [position for position, key in enumerate(spool.plan) if key in set(wanted)]
        for _ in spread(lambda n: projection.assemble(n, filled, threads), positions, workers):
            advance()


def _models_at(model: Models) -> dict[str, Any]:
    if isinstance(model, str | os.PathLike):
        return dict(batch_models(Path(model)))
    return {"": getattr(model, "model", model)}


def _subjects(
    sources: Mapping[str, Any], recipe: Recipe, binary: bool
) -> tuple[list[Subject], list[str], Recipe]:
    """The models, each with a digest. A map of change or richness is `binary`, if it can be."""
    subjects: list[Subject] = []
    digests, held = [], 0
    for source in sources.values():
        path = model_path(source) if isinstance(source, str | os.PathLike) else None
        fitted = load(path) if path else getattr(source, "model", source)
        if not isinstance(fitted, FittedModel):
            raise InputError(
                f"A {type(source).__name__} is no model. Give what fit or load returns."
            )
        if binary and not subjects and (fitted.family == "binomial" or len(sources) > 1):
            recipe = Recipe.of([*recipe.extras, "presence"], recipe.threshold, recipe.clamp)
        digests.append(file_checksum(path) if path else joblib.hash(replace(fitted)))
        with one_thread():
            projector = Projector(fitted, recipe)
        held += path.stat().st_size if path and subjects else 0
        subjects.append(
            Subject(fitted.schema, path.absolute() if held > _BYTES_HELD and path else projector)
        )
    return subjects, digests, recipe


def _kinds(subjects: Sequence[Subject]) -> dict[str, bool]:
    """Whether each predictor of any model is categorical."""
    return {
        name: known is not None
        for subject in subjects
        for name, known in zip(subject.schema.names, subject.schema.categories, strict=True)
    }


def _is_map(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def _paths(
    out: Path, species: list[str], scenarios: list[str], richness: bool
) -> dict[tuple[str, str], Path]:
    """The file of each species in each scenario."""
    safe = dict(zip(["", *scenarios], ["", *file_names(scenarios, ["areas.csv"])], strict=True))
    if _is_map(out) and (species == [""] or richness):
        name = RICHNESS if richness else ""
        return {(name, s): out.with_stem(f"{out.stem}_{safe[s]}") if s else out for s in safe}
    if species == [""]:
        raise InputError(f"A map is written as GeoTIFF, so end {out.name} in .tif.")
    if _is_map(out):
        raise InputError(
            f"There are {len(species):,} species, so --out must be a folder, not {out.name}. To "
            "write their sum alone there, give --richness."
        )
    names = dict(zip(species, file_names(species, [RICHNESS]), strict=True))
    names |= {RICHNESS: RICHNESS} if richness else {}
    return {(n, s): out / safe[s] / f"{names[n]}.tif" for s in safe for n in names}


def _plan(
    paths: Mapping[tuple[str, str], Path], species: list[str], digests: list[str],
    stacks: Mapping[str, Layers], recipe: Recipe, area: Any, trust_units: bool,
) -> dict[str, list[MapFile]]:  # fmt: skip
    """The maps of each scenario, each with a key that changes whenever its content could."""
    numbers = {name: number for number, name in enumerate(species)}
    plans: dict[str, list[MapFile]] = {name: [] for name in stacks}
    inputs = {name: fingerprint([layers, contents(area)]) for name, layers in stacks.items()}
    for (name, scenario), path in paths.items():
        subject = numbers.get(name)
        compared = bool(scenario) and subject is not None and recipe.threshold is not None
        compared = compared and stacks[scenario].grid.same_cells(stacks[""].grid)
        models = digests if subject is None else digests[subject]
        key = fingerprint([name, models, vars(recipe), inputs[scenario], compared and inputs[""]])
        # A map that skipped the check of units must not answer for one that asks for it.
        key += "-unchecked" * trust_units
        plans[scenario].append(MapFile(path, key, subject, paths[name, ""] if compared else None))
    return plans


def _unfinished(files: Sequence[MapFile], overwrite: bool) -> list[MapFile]:
    """The maps that are not there yet. Refuses to replace a different file unasked."""
    stale = [f for f in files if not f.path.exists() or read_tags(f.path).get(KEY) != f.key]
    for file in stale:
        if file.path.is_dir() or (file.path.exists() and not overwrite):
            raise InputError(
                f"{file.path} exists, and was not made from these inputs and settings. Choose "
                "another --out, or give --overwrite."
            )
    return stale


def _facts(
    subjects: Sequence[Subject], recipe: Recipe, stacks: Mapping[str, Layers]
) -> dict[str, str]:
    tags = subjects[0].projector(recipe).tags
    others = f" (the first of {len(subjects):,} species)" * (len(subjects) > 1)
    facts = {"Model": f"{tags['model']}, which predicts {tags['quantity']}{others}"}
    for name, layers in stacks.items():
        lines = [f"{listed(layers.names, 30)}; {layers.grid}", *layers.notes]
        facts[f"Scenario {name}" if name else "Layers"] = "; ".join(lines)
    return facts | {"Clamping": tags["clamping"], "Bands": ", ".join(recipe.bands)}
