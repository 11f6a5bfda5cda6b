"""What `assess`, `fit` and `assign_folds` share: the target, and the record of the run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rangecast.data.sites import Sites
from rangecast.data.target import read_target
from rangecast.folds.base import Design
from rangecast.storage.run_folder import Run

MOST_REPEATS = 10_000


def aimed(
    designs: Mapping[str, Design], target: Any, sites: Sites, seed: int
) -> tuple[dict[str, Design], Sites | None]:
    """The designs aimed at the target, and a sample of that target if one was given."""
    aim = read_target(target, sites, seed)
    return {label: design.aimed_at(aim) for label, design in designs.items()}, aim


def aimed_run(
    command: str, settings: Mapping[str, Any], sites: Sites, designs: Mapping[str, Design],
    aim: Sites | None,
) -> Run:  # fmt: skip
    """The record of a run, with what was taken of its target."""
    run = Run.of(command, {**settings, "target": aim}, sites, designs)
    return replace(run, inputs={**run.inputs, "target": aim.understood["Target"]}) if aim else run
