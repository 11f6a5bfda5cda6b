"""What the commands print."""

import errno
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console

from rangecast.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rangecast.report.page import Sheet
    from rangecast.workflows.result import Result

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(*lines: object, error: bool = False) -> None:
    """Print lines as they are: a user's names are never markup or control codes."""
    stream = sys.stderr if error else sys.stdout
    for line in lines:
        print(_printable(line), file=stream, flush=True)


def show_facts(facts: Mapping[str, str]) -> None:
    """Say what was understood of the input, or what is about to be done."""
    width = max([12, *map(len, facts)])
    say(*(f"{name:<{width}} {text}" for name, text in facts.items()), "")


def show_sheets(sheets: Iterable["Sheet"]) -> None:
    """Print tables whole, however narrow the terminal, with the best scores in bold."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    console = Console(width=10_000)
    for sheet in sheets:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for position, name in enumerate(sheet.cells.columns):
            text = position < sheet.text_columns
            table.add_column(
                Text(_printable(name)), justify="left" if text else "right", max_width=70
            )
        for row, cells in enumerate(sheet.cells.to_numpy()):
            styles = ["bold" if (row, column) in sheet.best else "" for column in range(len(cells))]
            table.add_row(*map(Text, map(_printable, cells), styles))
        say("", sheet.title)
        console.print(table)
        say(*sheet.footnotes)


def show_result(result: "Result", out: Path) -> None:
    """Print the tables and the answer. A run that gave no model ends with status 1."""
    show_sheets(result.sheets())
    say("", *result.findings, "", f"Report: {out / 'report.html'}")
    if not result.succeeded:
        raise typer.Exit(1)


def show_species(table: "pd.DataFrame", out: Path) -> None:
    """Sum up a batch. If any species failed, end with status 1."""
    from rangecast.evaluation.ranking import format_score
    from rangecast.report.page import Sheet

    shown = table.drop(columns=["message", "folder"]).dropna(axis=1, how="all").astype(object)
    cells = shown.fillna("").map(
        lambda cell: format_score(cell) if isinstance(cell, float) else str(cell)
    )
    remarks = [f"{row.species}: {row.message}" for row in table.itertuples() if row.message]
    show_sheets([Sheet("Species", cells, remarks, text_columns=2)])
    say("", f"Summary: {out / 'species.csv'}")
    if (table["status"] != "done").any():
        raise typer.Exit(1)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that draws a bar or, in a log, writes a line at every tenth."""
    from rich import progress

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn(unit.capitalize()),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        refresh_per_second=4,
    )
    task, tenths = bar.add_task(unit), [-1]

    def report(done: int, total: int) -> None:
        if console.is_terminal:
            bar.update(task, completed=done, total=total)
            bar.start() if done < total else bar.stop()
        elif total and 10 * done // total != tenths[0]:
            tenths[0] = 10 * done // total
            filled = "#" * (20 * done // total)
            say(f"[{filled:<20}] {done:,} of {total:,} {unit}", error=True)

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one message: status 2 for bad input, 1 for a fault of the machine."""
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        reason = str(error) or "Out of memory. Try fewer --jobs."
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            reason = "The disk is full. Free some space, and run the same command again."
        say(f"Error: {reason}", error=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from error


def _printable(text: object) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL.sub(" ", str(text)).encode(encoding, "replace").decode(encoding)
