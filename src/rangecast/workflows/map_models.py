"""The models of a run of `predict_map`, of which only so many stay in memory."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import joblib

from rangecast.data.local_files import file_checksum
from rangecast.errors import InputError
from rangecast.mapping.bands import Projector, Recipe
from rangecast.mapping.subjects import Subject
from rangecast.storage.batches import batch_models
from rangecast.storage.fitted_model import FittedModel, load, model_path
from rangecast.storage.model_file import unpacked_size

_BYTES_HELD = 64 * 2**20
Models = FittedModel | str | os.PathLike[str]


@dataclass(frozen=True)
class MapModels:
    """The models to map and what to draw. `failed` names the species of a batch that have none."""

    subjects: list[Subject]
    recipe: Recipe
    failed: Sequence[str]

    @classmethod
    def of(
        cls, models: Models | Mapping[str, Models], recipe: Recipe, changing: bool, summed: bool
    ) -> "MapModels":
        """Open each model once. Maps of change show presence if they can, and a sum needs it."""
        sources, failed = _sources(models)
        if summed and "" in sources:
            raise InputError(
                "Richness is a sum over species. Give the folder of a run with --species."
            )
        subjects: list[Subject] = []
        held = 0
        for name, source in sources.items():
            path = model_path(source) if isinstance(source, str | os.PathLike) else None
            # Taken first, so that a file that changes in between fails a later check.
            digest = file_checksum(path) if path and path.is_file() else ""
            model = load(path) if path else _fitted(source)
            if not subjects and (summed or (changing and model.family == "binomial")):
                recipe = Recipe.of([*recipe.extras, "presence"], recipe.threshold, recipe.clamp)
            try:
                projector = Projector(model, recipe)
            except InputError as error:
                raise InputError(f"{name}: {error}" if name else str(error)) from error
            held += unpacked_size(path) * projector.copies if path and subjects else 0
            kept = path.absolute() if path and held > _BYTES_HELD else projector
            digest = digest or joblib.hash(replace(model))
            subjects.append(Subject(name, digest, model.schema, projector.tags, kept))
        return cls(subjects, recipe, failed)

    @property
    def kinds(self) -> dict[str, bool]:
        """Whether each predictor of any model is categorical."""
        kinds: dict[str, bool] = {}
        for subject in self.subjects:
            for name, known in zip(subject.schema.names, subject.schema.categories, strict=True):
                kinds[name] = kinds.get(name, False) or known is not None
        return kinds


def _sources(models: Models | Mapping[str, Models]) -> tuple[Mapping[str, Any], list[str]]:
    if isinstance(models, str | os.PathLike):
        return batch_models(Path(models))
    if not isinstance(models, Mapping):
        return {"": models}, []
    if not models or (len(models) > 1 and "" in models):
        raise InputError("Give one or more models, each under the name of its species.")
    return {str(name): model for name, model in models.items()}, []


def _fitted(source: Any) -> FittedModel:
    model = getattr(source, "model", source)
    if not isinstance(model, FittedModel):
        raise InputError(f"A {type(source).__name__} is no model. Give what fit or load returns.")
    return model
