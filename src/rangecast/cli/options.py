"""Options that several commands share, each written once."""

import inspect
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from rangecast.errors import InputError, listed, suggestion
from rangecast.settings import DEFAULT_SEED


def option(panel: str, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    """An option under a heading of the help."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, **more)


def pairs(texts: list[str] | None, flag: str, form: str) -> list[tuple[str, str]]:
    """Split repeated options of the form NAME=VALUE."""
    split = [text.partition("=") for text in texts or ()]
    for name, equals, _ in split:
        if not equals:
            raise InputError(f"{flag} is {name!r}; it must have the form {form}.")
    return [(name.strip(), value.strip()) for name, _, value in split]


def two_numbers(text: str | None, kind: type, flag: str, example: str) -> Any:
    """Split an option such as 3/5 or 0.45-0.65."""
    if text is None:
        return None
    try:
        first, second = map(kind, re.split(r"[-/,:]|of", text))
    except ValueError as error:
        raise InputError(
            f"{flag} is {text!r}; it must be two numbers, such as {example}."
        ) from error
    return first, second


def _load_config(context: typer.Context, path: Path | None) -> None:
    """Make a file's settings the defaults, so that the command line still wins."""
    if path is None:
        return
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise typer.BadParameter(f"{path} cannot be read as TOML: {error}") from error
    known = {p.opts[0].lstrip("-"): p for p in context.command.params if p.name != "config"}
    defaults: dict[str, Any] = {}
    for key, value in settings.items():
        if (parameter := known.get(key.replace("_", "-"))) is None:
            raise typer.BadParameter(
                f"{path} has the setting {key!r}.{suggestion(key, known)} "
                f"The settings are: {listed(known, 60)}."
            )
        if isinstance(value, dict):
            value = [f"{name}={one}" for name, one in value.items()]
        if parameter.multiple:
            value = [str(one) for one in value] if isinstance(value, list) else [str(value)]
        elif isinstance(value, list):
            raise typer.BadParameter(f"In {path}, {key} is a list; it must be one value.")
        defaults[str(parameter.name)] = value
    context.default_map = defaults


@dataclass(frozen=True)
class Running:
    """How a command runs."""

    seed: Annotated[int, option("Run", "N", "The same seed gives the same results.")] = DEFAULT_SEED
    jobs: Annotated[int | None, option("Run", "N", "Cores to use; all by default.")] = None
    scheduler: Annotated[
        str | None, option("Run", "ADDRESS", "Do the work on this Dask scheduler's workers.")
    ] = None
    overwrite: Annotated[
        bool, option("Run", None, "Replace a different run's results.", "--overwrite")
    ] = False
    config: Annotated[
        Path | None,
        option("Run", "FILE.toml", "Options from a file.", is_eager=True, callback=_load_config),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for a workflow."""
        return {name: value for name, value in vars(self).items() if name != "config"}


Out = Annotated[Path, option("Run", "DIR", "The folder for the results.")]
FigureFormat = Annotated[str, option("Run", "NAME", "Also write the figures as pdf, png or tiff.")]
Models = Annotated[
    list[str] | None,
    option(
        "Models",
        "SPEC",
        "glm, glmm, gam, lasso, ann:HIDDEN, rf, brt, maxent, garp, bioclim, ensemble or "
        "best-subsets, with settings as in rf:trees=200, or a grid as in ann:3/6/12. Repeatable.",
    ),
]
Formulas = Annotated[
    list[str] | None, option("Models", "TEXT", "A candidate for glm and glmm. Repeatable.")
]
Shapes = Annotated[
    list[str] | None, option("Models", "COL=SHAPE", "rising, falling or hump. Repeatable.")
]
Designs = Annotated[
    list[str] | None,
    option(
        "Validation",
        "SPEC",
        "in-sample, random:K, loo, bands:K, group:COL, forward:COL, blocks:K, quadrants, "
        "checkerboard, clusters:K, environment:K, buffer:DISTANCE or knndm:K. Repeatable.",
    ),
]
Metrics = Annotated[
    list[str] | None, option("Validation", "NAME", "Repeatable; the first ranks the models.")
]
RankBy = Annotated[
    str | None, option("Validation", "DESIGN", "The design that ranks; bands:5 by default.")
]
Target = Annotated[
    list[Path] | None, option("Validation", "PATH", "The layers or sites that the model is for.")
]
Test = Annotated[Path | None, option("Validation", "FILE", "Independent records to test on.")]
TestResponse = Annotated[str | None, option("Validation", "COL", "Their response, if it differs.")]


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's dataclass parameters as options of its own."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [own[name]]
        )
    ]

    @wraps(command)
    def flat(**values: Any) -> None:
        gathered = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**gathered, **values)

    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    flat.__dict__["__signature__"] = inspect.Signature(parameters)
    return flat
