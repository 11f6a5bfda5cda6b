"""The command that repeats a run, whether that was made at the command line or from Python."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from rangecast.data.request import TARGET_GROUP, Request
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.names import make_design
from rangecast.selection.names import LINEAR_MODELS, label_of, make_model
from rangecast.storage.run_folder import Run, fingerprint
from rangecast.workflows.candidates import as_list

NOT_SETTINGS = ("jobs", "scheduler", "out", "overwrite", "figure_format", "announce", "progress")
_NOT_TYPED = ("sites", "records", "keep_columns", "for_folds", *NOT_SETTINGS)
_FILES = ("records", "layers", "bias", "test", "target")
_SINGULAR = ("models", "designs", "metrics", "formulas", "shapes")
_JOINED = {"response": ",", "group": "/", "band": "-", "consensus": "/"}
_NAMES = ("predictors", "categorical", "continuous")


def repeatable(run: Run, given: Mapping[str, Any], procedure: str = "") -> Run:
    """A run with its command, from the arguments `given`. A batch names its `procedure`."""
    sites: Sites = given["sites"]
    request, command = sites.request or Request(None), _Command(sites, given)
    words = [command.file("records", request.records)]
    for name, value in {**vars(request), **given}.items():
        if name not in _NOT_TYPED and value is not None and value is not False:
            words += command.option(name, value)
    if request.species is not None:
        command.notes.append("The command runs every species, each into a folder of its name.")
    elif _was_changed(sites):
        command.notes.append("Sites were taken out in Python after reading; the command uses all.")
    random = request.thin is not None or (sites.background and request.draws_background)
    if random and request.seed != given.get("seed"):
        command.notes.append(
            f"The records were read with the seed {request.seed}, but a command has one seed. So "
            "it draws other background, or thins otherwise, and scores will differ by chance."
        )
    name = (procedure or run.command).removeprefix("assign_").replace("_", "-")
    words = ["rangecast", name, *words, "--out", "repeated"]
    repeat = {"command": " ".join(map(quoted, words)), "notes": list(dict.fromkeys(command.notes))}
    return replace(run, repeat=repeat)


def quoted(word: str, windows: bool = os.name == "nt") -> str:
    """A word as this system's shell needs it."""
    if not windows:
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w./\\:-]+", word) else '"{}"'.format(word.replace('"', '""'))


class _Command:
    """Turns arguments into words. What cannot be typed gets a placeholder, and a note."""

    def __init__(self, sites: Sites, given: Mapping[str, Any]) -> None:
        self._sites, self._given = sites, given
        self.notes: list[str] = []

    def option(self, name: str, value: Any) -> list[str]:
        """The words for one argument."""
        flag = "--" + (name[:-1] if name in _SINGULAR else name).replace("_", "-")
        if value is True:
            return [flag]
        if name == "align":
            return ["--align-to", str(value)]
        if name in ("nulls", "test_share") and not value:
            return []
        return [word for text in self._texts(name, value) for word in (flag, text)]

    def file(self, name: str, value: Any) -> str:
        """A path. Sites hold a table that was passed from Python only as words about it."""
        if isinstance(value, os.PathLike) or (isinstance(value, str) and Path(value).exists()):
            return f"./{value}" if str(value).startswith("-") else str(Path(value))
        self.notes.append(
            f"{name.upper()} stands for data that was passed from Python and cannot be typed. "
            "Save it as a file, and put the path there."
        )
        return name.upper()

    def _texts(self, name: str, value: Any) -> list[str]:
        if name in ("background", "area"):
            typed = isinstance(value, Real) or (
                isinstance(value, str) and (name == "area" or value == TARGET_GROUP)
            )
            return [str(value) if typed else self.file(name, value)]
        if name in _FILES:
            return [self.file(name, one) for one in as_list(value)]
        if name in ("model", "models"):
            return self._specs("model", value, self._model_spec)
        if name in ("design", "designs"):
            return self._specs("design", value, _design_spec)
        if isinstance(value, Mapping):
            return [
                f"{key}{'' if re.match('[<>]', str(one)) else '='}{one}"
                for key, own in value.items()
                for one in (own if np.iterable(own) and not isinstance(own, str) else [own])
            ]
        texts = [str(one) for one in as_list(value)]
        if name in _JOINED or (name in _NAMES and "," not in "".join(texts)):
            return [_JOINED.get(name, ",").join(texts)] if texts else []
        return texts

    def _specs(self, kind: str, value: Any, spec_of: Callable[[Any], str | None]) -> list[str]:
        items = list(value.values()) if isinstance(value, Mapping) else as_list(value)
        specs = [item if isinstance(item, str) else spec_of(item) for item in items]
        if None in specs:
            self.notes.append(
                f"{kind.upper()} stands for a {kind} that was passed from Python and cannot be "
                "typed. Only Python can repeat that part, with the settings in run.json."
            )
        elif isinstance(value, Mapping) and list(value) != specs:
            self.notes.append(
                f"The {kind}s had labels that cannot be typed. Labels seed what is random, so "
                "those scores will differ by chance."
            )
        return [spec or kind.upper() for spec in specs]

    def _model_spec(self, model: Any) -> str | None:
        """The spec of an estimator, if that spec makes the same estimator again."""
        spec, sites = label_of(model), self._sites
        shared = self._given.get("formulas") or self._given.get("shapes")
        try:
            made = make_model(spec, sites.family, sites.groups is not None, {})
        except InputError:
            return None
        alike = type(made) is type(model) and fingerprint(made) == fingerprint(model)
        return spec if alike and not (shared and spec.startswith(LINEAR_MODELS)) else None


def _design_spec(design: Any) -> str | None:
    spec, own = make_design(design)
    try:
        return spec if repr(make_design(spec)[1]) == repr(own) else None
    except InputError:
        return None


def _was_changed(sites: Sites) -> bool:
    """Whether some row of the records is neither used nor listed as dropped."""
    dropped = sites.dropped["row"][sites.dropped["source"] == "records"]
    rows = np.concatenate([sites.rows[sites.sources == "records"], dropped])
    return bool(len(rows) != rows.max(initial=0))
