"""From the models and designs that a user lists to labelled objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sklearn.base import is_classifier

from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.fitting import encoded_rows
from rangecast.evaluation.procedures import CoordinatesOnly
from rangecast.selection.default_members import SampleSize
from rangecast.selection.names import LINEAR_MODELS, label_of, make_model
from rangecast.specs import expand_grid

Made = TypeVar("Made")
BASELINE = "coordinates"


def as_list(items: Any) -> list[Any]:
    """A list from a list, a tuple, one item or None."""
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]


def labelled(items: Any, make: Callable[[Any], tuple[str, Made]], kind: str) -> dict[str, Made]:
    """Make each item of a list under its own label, or of a mapping under the user's."""
    if isinstance(items, Mapping):
        return {str(label): make(item)[1] for label, item in items.items()}
    made: dict[str, Made] = {}
    for item in as_list(items):
        label, one = make(item)
        if label in made and isinstance(item, str):
            raise InputError(f"The {kind} {label} is listed twice. Give each {kind} once.")
        numbered = (label, *(f"{label} ({number})" for number in range(2, len(made) + 2)))
        made[next(name for name in numbered if name not in made)] = one
    return made


def candidate_models(
    models: Any,
    sites: Sites,
    formulas: str | Sequence[str] | None,
    shapes: Mapping[str, str] | None,
) -> dict[str, Any]:
    """Unfitted estimators by label, checked against the sites."""
    linear = {"terms": as_list(formulas), "shapes": dict(shapes or {})}
    linear = {setting: value for setting, value in linear.items() if value}

    def make(model: Any) -> tuple[str, Any]:
        if isinstance(model, str) and model == BASELINE:
            return model, CoordinatesOnly()
        if isinstance(model, str):
            return model, make_model(model, sites.family, sites.groups is not None, linear)
        if isinstance(model, type) or not hasattr(model, "get_params"):
            raise InputError(
                f"{model!r} is not a model. Give a name such as 'rf', or an estimator such as "
                "RandomForest()."
            )
        if is_classifier(model) and sites.family != "binomial":
            raise InputError(
                f"{type(model).__name__} is a classifier, but the response is {sites.family}. "
                "Use a regressor."
            )
        return label_of(model), model

    default = ["glm" if sites.groups is None else "glmm", "ann:6", "ann:12", "ann:18", "rf"]
    if sites.background:
        default = ["maxent", "garp", "rf", "brt", "ensemble"]
    models = (
        default if models is None or (isinstance(models, list | tuple) and not models) else models
    )
    if not isinstance(models, Mapping):
        models = [
            one
            for model in as_list(models)
            for one in (expand_grid(model) if isinstance(model, str) else [model])
        ]
    made = labelled(models, make, "model")
    settings = [model.get_params() for model in made.values()]
    for name, value in linear.items():
        taken = [
            own == value
            for one in settings
            for key, own in one.items()
            if key.split("__")[-1] == name
        ]
        # A spec such as glm:linear may keep its own terms beside the others; shapes are for all.
        if not any(taken) or (name == "shapes" and not all(taken)):
            raise InputError(
                f"Formulas and shapes go to the specs {' and '.join(LINEAR_MODELS)}, if they do "
                "not set their own. Add such a --model; give an estimator its settings directly."
            )
    return made


def with_members(models: dict[str, Any], sites: Sites) -> dict[str, Any]:
    """The models, with the members of any ensemble that are not among them already."""
    listed = dict(models)
    for model in models.values():
        if not hasattr(model, "member_specs"):
            continue
        rare = sites.background and SampleSize.of(encoded_rows(sites)[1]).rare
        for label, member in model.member_specs(sites.background, rare).items():
            if label not in listed and not any(
                repr(member) == repr(one) for one in listed.values()
            ):
                listed[label] = member
    return listed
