"""Projecting fitted models on layers."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rangecast.cluster import Cluster
from rangecast.data.layers import Layers
from rangecast.data.rasters import LayerSource
from rangecast.data.request import split_names
from rangecast.errors import InputError, listed
from rangecast.mapping.bands import Recipe
from rangecast.mapping.projection import MapFile, Projection
from rangecast.mapping.scenarios import open_scenarios
from rangecast.mapping.spool import Spool
from rangecast.mapping.units import UNPAIRED
from rangecast.parallel import Progress, choose_workers, counting, one_thread, spread
from rangecast.storage.files import clear_scratch, whole_file, write_csv
from rangecast.workflows import map_plan
from rangecast.workflows.candidates import as_list
from rangecast.workflows.map_models import MapModels, Models
from rangecast.workflows.maps import Maps
from rangecast.workflows.preparation import Announce, layer_files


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
    scenarios = dict(scenarios or {})
    extras = [name.strip().lower() for text in as_list(bands) for name in text.split(",")]
    with one_thread():
        models = MapModels.of(model, Recipe.of(extras, threshold, clamp), bool(scenarios), richness)
    kinds, species = models.kinds, [subject.name for subject in models.subjects]
    folder = TemporaryDirectory(prefix="rangecast-") if out is None else None
    place = Path(out or Path(folder.name if folder else "", "map.tif" * ("" in species))).absolute()
    paths = map_plan.map_paths(place, species, list(scenarios), richness)
    stacks = open_scenarios(
        layers, scenarios, split_names(fixed or None, list(kinds)), kinds, area,
        align=align, nodata=nodata, crs=layers_crs,
    )  # fmt: skip
    map_plan.spare_inputs(paths, [path for one in stacks.values() for path in layer_files(one)])
    inputs = {name: map_plan.input_digest(one, area) for name, one in stacks.items()}
    passes = [
        _Pass(name, stacks[name], files, map_plan.unfinished_maps(files, overwrite, trust_units))
        for name, files in map_plan.plan_maps(paths, models, stacks, inputs).items()
    ]
    tabled = len(paths) > 1 or (models.recipe.threshold is not None and not richness)
    table = map_plan.areas_file(place, tabled, overwrite)
    workers = choose_workers(jobs, scheduler)
    if announce:
        announce(_facts(models, stacks, map_plan.other_maps(place, paths)))

    advance = counting(progress, sum(one.steps for one in passes)) or (lambda _: None)
    with one_thread():
        for one in passes:
            if one.unfinished:
                projection, filled, units = one.draw(models, workers, trust_units, advance)
                # Arrays in memory are not hashed twice.
                if (
                    layer_files(one.layers)
                    and map_plan.input_digest(one.layers, area) != inputs[one.name]
                ):
                    shutil.rmtree(projection.spool.folder)
                    raise InputError(f"{one.whose} changed while they were read. Map them again.")
                if announce and (unpaired := [n for n in units if units[n] == UNPAIRED]):
                    announce({"Units": one.caution([species[n] for n in unpaired])})
                if table:
                    table.unlink(missing_ok=True)  # It must not outlast the maps that it is of.
                one.assemble(projection, filled, units, workers, advance)
            clear_scratch(one.files[0].path.parent, [file.path for file in one.files])
    reused = len(paths) - sum(len(one.unfinished) for one in passes)
    unit = "km²" if stacks[""].grid.crs else "map units²"
    maps = Maps(paths, reused, {"": layers, **scenarios}, unit, folder)
    if table and tabled:
        with whole_file(table) as partial:
            write_csv(partial, maps.areas)
        clear_scratch(table.parent, [table])
    return maps


@dataclass(frozen=True)
class _Pass:
    """One reading of the layers of one scenario."""

    name: str
    layers: Layers
    files: list[MapFile]
    unfinished: list[MapFile]

    @property
    def whose(self) -> str:
        return f"The layers of {self.name}" if self.name else "The layers"

    @property
    def steps(self) -> int:
        return len(self.layers.windows()) + len(self.unfinished) if self.unfinished else 0

    def draw(
        self, models: MapModels, workers: int | Cluster, trust_units: bool,
        advance: Callable[[int], None],
    ) -> tuple[Projection, list[int], dict[int, str]]:  # fmt: skip
        """Fill a spool. Also returns the windows with data, and how units were checked."""
        by_key = {file.key: file for file in self.files}
        spool = Spool.open(self.files[0].path, [f.key for f in self.unfinished], list(by_key))
        subjects = [subject.on(self.layers.grid) for subject in models.subjects]
        planned = [by_key[key] for key in spool.plan]
        projection = Projection(
            self.layers, self.layers.windows(), subjects, models.recipe, planned, spool,
            models.failed,
        )  # fmt: skip
        if isinstance(workers, Cluster):
            held = [subject.held for subject in subjects if isinstance(subject.held, Path)]
            workers.require_files([spool.folder, *held[:1], *layer_files(self.layers)])
        try:
            filled, units = projection.draw(workers, None if trust_units else self.whose, advance)
            # One species without a cell would leave a sum without any.
            blank = [one for n, one in enumerate(subjects) if n not in units]
            if not filled or (blank and planned[-1].subject is None):
                raise InputError(
                    f"{self.whose} have no cell where all of {listed(blank[0].schema.names)} have "
                    "data. Check that they overlap one another, and any --area."
                )
        except InputError:
            shutil.rmtree(spool.folder, ignore_errors=True)
            raise
        return projection, filled, units

    def assemble(
        self, projection: Projection, filled: list[int], units: dict[int, str],
        workers: int | Cluster, advance: Callable[[int], None],
    ) -> None:  # fmt: skip
        wanted = {file.key for file in self.unfinished}
        threads = workers if isinstance(workers, int) and len(wanted) == 1 else 1
        positions = [n for n, file in enumerate(projection.files) if file.key in wanted]
        with closing(
            spread(lambda n: projection.assemble(n, filled, units, threads), positions, workers)
        ) as results:
            for _ in results:
                advance(1)

    def caution(self, species: list[str]) -> str:
        whom = f" of {listed(species, 3)}" if any(species) else ""
        return (
            f"{self.whose} could not be compared at the training sites{whom}, so other units may "
            "go unnoticed. Check them yourself."
        )


def _facts(models: MapModels, stacks: Mapping[str, Layers], others: list[Path]) -> dict[str, str]:
    tags, count = models.subjects[0].tags, len(models.subjects)
    first = f" (the first of {count:,} species)" * (count > 1)
    facts = {"Model": f"{tags['model']}, which predicts {tags['quantity']}{first}"}
    if models.failed:
        facts["Left out"] = f"{listed(models.failed)}: no model was fitted; see species.csv"
    for name, layers in stacks.items():
        lines = [f"{listed(layers.names, 30)}; {layers.grid}", *layers.notes]
        facts[f"Scenario {name}" if name else "Layers"] = "; ".join(lines)
    facts |= {"Clamping": tags["clamping"], "Bands": ", ".join(models.recipe.bands)}
    if others:
        facts["Older maps"] = f"{listed(others, 5)}: not of this run, and left as they are"
    return facts
