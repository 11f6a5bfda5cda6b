"""The command that predicts, on a table or on layers."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import rangecast
from rangecast.cli.options import Running, option, pairs, with_shared_options
from rangecast.cli.records import Text, Texts
from rangecast.cli.terminal import plain_errors, progress_bar, say, show_facts, show_sheets
from rangecast.errors import InputError

_layers, _maps = partial(option, "Layers"), partial(option, "Maps")
_MOST_FILES = 8


@dataclass(frozen=True)
class Mapping:
    """The arguments of `predict_map` that a table has no use for."""

    scenario: Annotated[Texts, _layers("NAME=PATH", "Another time or place. Repeatable.")] = None
    fixed: Annotated[Texts, _layers("A,B", "Layers that the scenarios reuse.")] = None
    area: Annotated[Text, _layers("FILE", "Map only inside these polygons, or this mask.")] = None
    align: Annotated[bool, _layers(None, "Resample to the first one's grid.", "--align")] = False
    align_to: Annotated[Text, _layers("LAYER", "Resample to this one's grid.")] = None
    layers_crs: Annotated[Text, _layers("CRS", "The system of layers that state none.")] = None
    nodata: Annotated[float | None, _layers("N", "One more value that means no data.")] = None
    trust_units: Annotated[
        bool, _layers(None, "Go on though the units seem to differ.", "--trust-units")
    ] = False
    band: Annotated[Texts, _maps("NAME", "presence, spread, mess, mop or aoa. Repeatable.")] = None
    threshold: Annotated[Text, _maps("NAME", "max-tss, max-kappa, mtp, p10, or a number.")] = None
    richness: Annotated[bool, _maps(None, "Sum a folder of species.", "--richness")] = False

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for `predict_map`."""
        arguments, scenarios = dict(vars(self)), dict[str, list[str]]()
        for name, path in pairs(arguments.pop("scenario"), "--scenario", "NAME=PATH"):
            scenarios.setdefault(name, []).append(path)
        arguments["align"] = arguments.pop("align_to") or self.align
        arguments["bands"] = arguments.pop("band") or ()
        return arguments | {"scenarios": scenarios, "fixed": self.fixed or ()}


@with_shared_options
@plain_errors()
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.rangecast, or the folder of a run.")
    ],
    out: Annotated[Path, option("Run", "FILE", "A .csv or .tif; a folder for many species.")],
    mapping: Mapping,
    running: Running,
    table: Annotated[
        list[Path] | None, typer.Argument(metavar="[TABLE]", help="Rows with the predictors.")
    ] = None,
    layers: Annotated[list[Path] | None, _layers("PATH...", "Rasters, or their folder.")] = None,
    clamp: Annotated[
        bool | None,
        _maps(None, "Hold predictors to their training range; by default only Maxent does."),
    ] = None,
    sheet: Annotated[Text, option("Run", "NAME", "The table's worksheet or layer.")] = None,
) -> None:
    """Predict with a fitted model, on a table or on layers."""
    if layers:
        # The shell expands `--layers *.tif` into one option and further arguments.
        _map(model, [*layers, *(table or ())], out, clamp, mapping, running)
    elif table and len(table) == 1 and mapping == Mapping():
        _table(model, table[0], out, clamp, sheet, running.overwrite)
    else:
        raise InputError(
            "Give one TABLE of rows, or --layers for a map. Options for maps need --layers."
        )


def _map(
    model: Path, layers: list[Path], out: Path, clamp: bool | None, mapping: Mapping,
    running: Running,
) -> None:  # fmt: skip
    options = mapping.arguments() | running.arguments()
    del options["seed"]
    with progress_bar("windows") as progress:
        maps = rangecast.predict_map(
            model, layers, clamp=clamp, out=out, announce=show_facts, progress=progress, **options
        )
    show_sheets(maps.sheets())
    say("")
    if maps.reused:
        say(f"{maps.reused:,} of the maps were there already, from the same inputs.")
    files = list(maps.files.values())
    say(*([f"Map: {f}" for f in files] if len(files) <= _MOST_FILES else [f"Maps: {out}"]))


def _table(
    model: Path, table: Path, out: Path, clamp: bool | None, sheet: str | None, overwrite: bool
) -> None:
    fitted = rangecast.load(model)
    facts = {"Model": f"{fitted.label}, which predicts {fitted.quantity}"}
    facts |= {"Predictors": ", ".join(fitted.schema.names), "Clamping": fitted.clamping(clamp)}
    rows = rangecast.predict_table(
        fitted, table, sheet=sheet, clamp=clamp, out=out, overwrite=overwrite
    )
    done = rows["prediction"].count()
    facts["Rows"] = f"{len(rows):,} read, {done:,} predicted, {len(rows) - done:,} blank"
    if "prediction_note" in rows:
        notes = rows["prediction_note"].value_counts().drop("", errors="ignore")
        counts = (
            notes.set_axis(notes.index.str.split("; ")).reset_index().explode("prediction_note")
        )
        totals = counts.groupby("prediction_note")["count"].sum()
        facts["Notes"] = "; ".join(f"{count:,} {note}" for note, count in totals.items())
    show_facts(facts)
    say(f"Predictions: {out}")
