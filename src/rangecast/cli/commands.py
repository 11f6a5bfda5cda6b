"""The commands. Each gathers its options, calls one public function, and prints the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import rangecast
from rangecast.cli.options import (
    Designs,
    FigureFormat,
    Formulas,
    Metrics,
    Models,
    Out,
    RankBy,
    Running,
    Shapes,
    Target,
    Test,
    TestResponse,
    option,
    pairs,
    two_numbers,
    with_shared_options,
)
from rangecast.cli.predict import predict
from rangecast.cli.records import Records
from rangecast.cli.terminal import (
    plain_errors,
    progress_bar,
    say,
    show_facts,
    show_result,
    show_sheets,
    show_species,
)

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
    say("", *result.assessment.findings, *result.assessment_truth)
    show_sheets(result.subsets.sheets()[:1])
    say("", *result.subsets.findings, *result.subsets_truth, "")
    say(*(f"Report: {report}" for report in result.reports))


@app.command()
@with_shared_options
@plain_errors()
def assess(
    records: Records,
    out: Out,
    running: Running,
    model: Models = None,
    formula: Formulas = None,
    shape: Shapes = None,
    design: Designs = None,
    metric: Metrics = None,
    target: Target = None,
    test: Test = None,
    test_response: TestResponse = None,
    rank_by: RankBy = None,
    nulls: Annotated[
        int, option("Validation", "N", "Also refit each model N times to random presences.")
    ] = 0,
    repeats: Annotated[int, option("Validation", "N", "The paper's protocol is 100.")] = 5,
    figure_format: FigureFormat = "svg",
) -> None:
    """Score models under random and non-random validation (Wenger & Olden 2012)."""
    _run(
        rangecast.assess,
        records,
        running,
        out,
        "fits",
        figure_format=figure_format,
        models=model,
        designs=design,
        metrics=metric,
        target=_one_or_all(target),
        test=test,
        test_response=test_response,
        formulas=formula,
        shapes=dict(pairs(shape, "--shape", "COL=SHAPE")),
        rank_by=rank_by,
        repeats=repeats,
        nulls=nulls,
    )


@app.command()
@with_shared_options
@plain_errors()
def best_subsets(
    records: Records,
    out: Out,
    running: Running,
    model: Annotated[str, option("Runs", "SPEC", "The model to run many times.")] = "garp",
    runs: Annotated[
        int | None, option("Runs", "N", "1,000 for garp and 100 for other models by default.")
    ] = None,
    until: Annotated[int | None, option("Runs", "N", "Stop once this many runs pass.")] = None,
    omission: Annotated[float, option("Selection", "SHARE", "The limit on omission.")] = 0.05,
    soft: Annotated[
        float | None, option("Selection", "SHARE", "Instead, pass this share of the runs.")
    ] = None,
    extrinsic: Annotated[
        bool, option("Selection", None, "Limit the omission of test records.", "--extrinsic")
    ] = False,
    keep: Annotated[int | None, option("Selection", "N", "A tenth of the runs by default.")] = None,
    centre: Annotated[
        str, option("Selection", "NAME", "Keep runs near the median or mean commission.")
    ] = "median",
    band: Annotated[
        str | None, option("Selection", "LOW-HIGH", "Pass only runs of this commission.")
    ] = None,
    consensus: Annotated[
        str | None, option("Selection", "K/N", "Also map where K of the first N runs agree.")
    ] = None,
    test: Test = None,
    test_response: TestResponse = None,
    test_share: Annotated[
        float, option("Validation", "SHARE", "Hold out a random share of the records in each run.")
    ] = 0.0,
    design: Annotated[
        str | None, option("Validation", "SPEC", "Runs hold out this design's folds in turn.")
    ] = None,
    figure_format: FigureFormat = "svg",
) -> None:
    """Make many runs, and select by omission and commission (Anderson et al. 2003)."""
    _run(
        rangecast.best_subsets,
        records,
        running,
        out,
        "runs",
        figure_format=figure_format,
        model=model,
        runs=runs,
        omission=omission,
        keep=keep,
        soft=soft,
        centre=centre,
        band=two_numbers(band, float, "--band", "0.45-0.65"),
        until=until,
        extrinsic=extrinsic,
        test=test,
        test_response=test_response,
        test_share=test_share,
        design=design,
        consensus=two_numbers(consensus, int, "--consensus", "3/5"),
    )


@app.command()
@with_shared_options
@plain_errors()
def folds(
    records: Records,
    out: Out,
    running: Running,
    design: Designs = None,
    target: Target = None,
    test: Test = None,
    test_response: TestResponse = None,
    repeats: Annotated[int, option("Validation", "N", "Redraws of random designs.")] = 1,
    figure_format: FigureFormat = "svg",
) -> None:
    """Assign and audit folds, without fitting, and say which design suits the target."""
    _run(
        rangecast.assign_folds,
        records,
        running,
        out,
        "designs",
        figure_format=figure_format,
        designs=design,
        target=_one_or_all(target),
        test=test,
        test_response=test_response,
        repeats=repeats,
    )


@app.command()
@with_shared_options
@plain_errors()
def fit(
    records: Records,
    out: Out,
    running: Running,
    model: Models = None,
    formula: Formulas = None,
    shape: Shapes = None,
    design: Designs = None,
    metric: Metrics = None,
    target: Target = None,
    test: Test = None,
    test_response: TestResponse = None,
    rank_by: RankBy = None,
    repeats: Annotated[int, option("Validation", "N", "Repeats of each design.")] = 1,
    rule: Annotated[
        str | None,
        option("Selection", "NAME", "average (for presence), best, simplest, omission-aicc."),
    ] = None,
    omission: Annotated[float, option("Selection", "SHARE", "The limit of omission-aicc.")] = 0.1,
    forward: Annotated[
        bool, option("Selection", None, "Also select predictors, one at a time.", "--forward")
    ] = False,
    figure_format: FigureFormat = "svg",
) -> None:
    """Fit the final model: the ensemble, one that is named, or a choice among several."""
    _run(
        rangecast.fit,
        records,
        running,
        out,
        "fits",
        figure_format=figure_format,
        models=model,
        designs=design,
        metrics=metric,
        target=_one_or_all(target),
        omission=omission,
        forward=forward,
        test=test,
        test_response=test_response,
        formulas=formula,
        shapes=dict(pairs(shape, "--shape", "COL=SHAPE")),
        rank_by=rank_by,
        repeats=repeats,
        rule=rule or None,
    )


app.command()(predict)


def _one_or_all(paths: list[Path] | None) -> Any:
    return paths[0] if paths and len(paths) == 1 else paths or None


def _run(
    procedure: Callable[..., Any],
    records: Records,
    running: Running,
    out: Path,
    unit: str,
    **options: Any,
) -> None:
    """Read the records, run the procedure for their species, and print the result."""
    from rangecast.data.request import Request
    from rangecast.data.species import Species
    from rangecast.folds.names import columns_of

    columns = columns_of(options.get("designs") or options.get("design"))
    for_folds = procedure.__name__ == "assign_folds"
    species = Species(
        Request(**records.arguments(), keep_columns=columns, seed=running.seed, for_folds=for_folds)
    )
    with progress_bar("species" if species.several else unit) as progress:
        options |= {"out": out, "announce": show_facts, "progress": progress, **running.arguments()}
        if species.several:
            show_species(rangecast.each_species(procedure, species, **options), out)
        else:
            show_result(procedure(species.only(), **options), out)
