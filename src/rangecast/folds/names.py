"""The table of designs by name."""

import re
from collections.abc import Sequence
from typing import Any

from rangecast.errors import InputError
from rangecast.folds.bands import Bands, Quadrants
from rangecast.folds.base import Design
from rangecast.folds.blocks import Blocks, Checkerboard
from rangecast.folds.buffers import Buffered, BufferedLeaveOneOut
from rangecast.folds.clusters import Clusters, EnvironmentalClusters
from rangecast.folds.columns import Forward, Groups
from rangecast.folds.conventional import Borrowed, InSample, LeaveOneOut, RandomFolds
from rangecast.folds.independent import Independent
from rangecast.folds.knndm import Knndm
from rangecast.specs import Spec, spec_of

DESIGNS: dict[str, tuple[type[Design], str | None]] = {
    "in-sample": (InSample, None),
    "random": (RandomFolds, "n_splits"),
    "loo": (LeaveOneOut, None),
    "bands": (Bands, "n_splits"),
    "blocks": (Blocks, "n_splits"),
    "quadrants": (Quadrants, None),
    "checkerboard": (Checkerboard, None),
    "clusters": (Clusters, "n_splits"),
    "environment": (EnvironmentalClusters, "n_splits"),
    "buffer": (BufferedLeaveOneOut, "distance"),
    "knndm": (Knndm, "n_splits"),
    "group": (Groups, "column"),
    "forward": (Forward, "column"),
    "test": (Independent, None),
}
"""Each name's class, and the setting that the value after the colon gives."""

DEFAULT_DESIGNS = ("in-sample", "random:5", "bands:10", "bands:5", "bands:2")
_ALIASES = {"k": "n_splits", "folds": "n_splits", "bearing": "along", "seed": "random_state"}


def make_design(design: Any) -> tuple[str, Design]:
    """The label and design for a spec, a design, or any scikit-learn splitter."""
    if isinstance(design, str):
        spec = Spec.parse(design, "design", DESIGNS)
        maker, main = DESIGNS[spec.name]
        buffer = spec.settings.pop("buffer", None)
        foreign = spec.settings.keys() - {"column", "n_splits", "k", "folds"}
        if maker is Groups and foreign and buffer is None and _name(spec.value or "") in DESIGNS:
            # A column of folds.csv is named after its design, settings and all.
            return design, Groups(design.strip().partition(":")[2])
        made = maker(**spec.arguments(maker, main, _ALIASES, ("column", "whole")))
        return design, made if buffer is None else Buffered(made, buffer)
    if isinstance(design, Buffered):
        label, inner = make_design(design.design)
        return f"{label},buffer={design.distance}", Buffered(inner, design.distance)
    if isinstance(design, Design):
        named = design.with_target(None) if isinstance(design, Knndm) else design
        for name, (maker, main) in DESIGNS.items():
            if type(design) is maker:
                return spec_of(name, named, main), design
        return repr(design), design
    if hasattr(design, "get_n_splits") and not isinstance(design, type):
        return repr(design) if len(repr(design)) <= 60 else type(design).__name__, Borrowed(design)
    raise InputError(f"{design!r} is not a design. Give a name such as 'bands:5', or a splitter.")


def columns_of(specs: str | Sequence[str] | None) -> list[str]:
    """The columns of the input that some designs need."""
    texts = [specs] if isinstance(specs, str) else specs or ()
    return [column for text in texts for column in make_design(text)[1].columns]


def imitated_by(label: str, kind: str) -> str:
    """What a design's held-out sites stand for, from its name or else from its kind."""
    usual = RandomFolds if kind == "random" else Design
    named = DESIGNS.get(_name(label), (usual,))[0]
    return (named if named.kind == kind else usual).imitates


def _name(spec: str) -> str:
    return re.split("[:,]", spec)[0]
