"""What `assess` and `fit` do before the first fit: draw the folds, and audit them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rangecast.data.sites import Sites
from rangecast.data.target import read_target
from rangecast.evaluation.comparison import Protocol
from rangecast.folds.base import Design
from rangecast.storage.run_folder import Run

MOST_REPEATS = 10_000


def aimed(
    designs: Mapping[str, Design], target: Any, sites: Sites, seed: int
) -> tuple[dict[str, Design], Sites | None]:
    """The designs aimed at the target, and a sample of that target if one was given."""
    aim = read_target(target, sites, seed)
    return {label: design.aimed_at(aim) for label, design in designs.items()}, aim


def validated_run(
    command: str, settings: Mapping[str, Any], protocol: Protocol, designs: Mapping[str, Design],
    aim: Sites | None,
) -> Run:  # fmt: skip
    """The record of a run under a protocol."""
    run = Run.of(
        command, {**settings, **protocol.settings(), "target": aim}, protocol.sites, designs
    )
    return replace(run, inputs={**run.inputs, "target": aim.understood["Target"]}) if aim else run
