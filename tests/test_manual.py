"""The manual's examples work, and its command reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.model_selection import cross_val_score
from typer.testing import CliRunner

import rangecast as rc
from rangecast.cli.commands import app
from rangecast.data.simulation import simulate_landscape
from rangecast.folds import Bands
from rangecast.parallel import derive_seed
from rangecast.settings import DEFAULT_SEED
from rangecast.workflows.demo_data import demo_tables, write_demo_data

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DEMO_FILES = re.compile(r"west\.csv|records\.csv\"?,? (--)?layers")


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rangecast ")]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(DEMO_FILES.search(b) for _, b in blocks(page))],
    ids=lambda page: page.name,
)
def test_examples_on_the_demos_files(page, tmp_path, monkeypatch):
    landscape = simulate_landscape(derive_seed(DEFAULT_SEED, "landscape"))
    write_demo_data(tmp_path, landscape, demo_tables(landscape, DEFAULT_SEED), False)
    monkeypatch.chdir(tmp_path)
    names = {"rc": rc}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
        for command in commands(block):
            if command[0] != "demo" and "--scheduler" not in command:
                done = CliRunner().invoke(app, command, catch_exceptions=False)
                assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p.parent.name == "models" or p.stem == "designs"],
    ids=lambda page: page.name,
)
def test_examples_of_estimators(page, survey):
    X, y = survey[["temp", "rain"]], survey["seen"]
    names = {"X": X, "new": X, "y": y, "presence": y, "counts": np.floor(survey["temp"].abs())}
    names |= {
        "table": survey,
        "sites": pd.DataFrame({"region": survey["year"], "basin": survey["basin"]}),
    }
    names |= {"model": rc.models.GLM(), "Bands": Bands, "cross_val_score": cross_val_score}
    examples = [block for language, block in blocks(page) if language == "python"]
    assert examples
    for block in examples:
        exec(block, names)


def test_every_option_that_is_named_exists():
    everything = typer.main.get_command(app).commands
    known = {
        name: {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
        for name, command in everything.items()
    }
    for page in PAGES:
        for name, *words in (command for _, block in blocks(page) for command in commands(block)):
            assert {word for word in words if word.startswith("--")} <= known[name], page
        inline = set(re.findall(r"`(--[a-z-]+)", page.read_text("utf-8"))) - {"--help", "--no-r"}
        assert inline <= set.union(*known.values()), page


def test_the_command_reference_is_current():
    writer = runpy.run_path(str(ROOT / "docs" / "write_commands.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run docs/write_commands.py"
