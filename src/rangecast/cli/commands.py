"""The commands. Each gathers its options, calls one public function, and prints the result."""

from pathlib import Path
from typing import Annotated

import typer

import rangecast
from rangecast.cli.options import Out, Records, Running, option, pairs, with_shared_options
from rangecast.cli.terminal import plain_errors, progress_bar, say, show_sheets, show_sites

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"rangecast {rangecast.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Species distribution models that can be trusted somewhere else."""


@app.command()
@with_shared_options
@plain_errors()
def demo(running: Running, out: Out = Path("rangecast-demo")) -> None:
    """Try it all on a simulated landscape, where the truth is known."""
    with progress_bar("fits") as progress:
        result = rangecast.demo(out, progress=progress, **running.arguments())
    show_sheets(result.assessment.sheets()[:1])
    say("", *result.assessment.findings, *result.truth, "")
    say(*(f"Report: {report}" for report in result.reports))


@app.command()
@with_shared_options
@plain_errors()
def assess(
    records: Records,
    out: Out,
    running: Running,
    model: Annotated[
        list[str] | None,
        option("Models", "SPEC", "glm, glmm, ann:HIDDEN or rf, with settings. Repeatable."),
    ] = None,
    formula: Annotated[
        list[str] | None, option("Models", "TEXT", "A candidate for glm and glmm. Repeatable.")
    ] = None,
    shape: Annotated[
        list[str] | None,
        option("Models", "COL=SHAPE", "rising, falling or hump, for glm and glmm. Repeatable."),
    ] = None,
    design: Annotated[
        list[str] | None,
        option(
            "Validation",
            "SPEC",
            "in-sample, random:K, bands:K, loo, group:COL or forward:COL. Repeatable.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None, option("Validation", "NAME", "Repeatable; the first ranks the models.")
    ] = None,
    test: Annotated[
        Path | None, option("Validation", "FILE", "Independent records; adds the design 'test'.")
    ] = None,
    test_response: Annotated[
        str | None, option("Validation", "COL", "Their response, if it has another name.")
    ] = None,
    rank_by: Annotated[
        str | None, option("Validation", "DESIGN", "The design that ranks; bands:5 by default.")
    ] = None,
    repeats: Annotated[int, option("Validation", "N", "The paper's protocol is 100.")] = 5,
) -> None:
    """Score models under random and non-random validation (Wenger & Olden 2012)."""
    sites = rangecast.read_sites(**records.arguments())
    with progress_bar("fits") as progress:
        result = rangecast.assess(
            sites,
            model,
            design,
            metrics=metric,
            test=test,
            test_response=test_response,
            formulas=formula,
            shapes=dict(pairs(shape, "--shape", "COL=SHAPE")),
            rank_by=rank_by,
            repeats=repeats,
            out=out,
            announce=show_sites,
            progress=progress,
            **running.arguments(),
        )
    show_sheets(result.sheets())
    say("", *result.findings, "", f"Report: {out / 'report.html'}")
    if not result.models:
        raise typer.Exit(1)
