"""The folder of a run's results, and the record that tells one run from another."""

import errno
import glob
import hashlib
import json
import os
import platform
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from rangecast.data.local_files import file_checksum, files_checksum
from rangecast.data.request import Request
from rangecast.data.sites import Sites
from rangecast.errors import InputError, listed
from rangecast.folds.base import Design
from rangecast.settings import check_choice
from rangecast.storage.files import clear_scratch, scratch_prefix
from rangecast.version import __version__

RECORD, FINISHED, MODEL = "run.json", "finished.json", "model.rangecast"
FORMAT = 1
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba")
RESERVED_NAMES = (
    *(RECORD, FINISHED, "species.csv", "audit.csv", "coverage.csv", "distances.csv"),
    *("scores.csv", "fold_scores.csv", "folds.csv", "predictions.csv", "dropped.csv"),
    *("coefficients.csv", "curves.csv", "notes.csv", "report.html"),
    *("differences.csv", "importance.csv", "calibration.csv", "by_distance.csv", "complexity.csv"),
    *("nulls.csv", "selection.csv"),
    *("runs.csv", "rules.csv", "votes.tif", "all_runs.tif", "consensus.tif", MODEL),
)
FIGURES, FIGURE_FORMATS = "figures", ("svg", "pdf", "png", "tiff")
_FIGURE_NAMES = (
    *("scores", "complexity", "by_distance", "folds", "distances", "coverage", "response_curves"),
    *("partial_dependence", "importance", "calibration", "fold_means", "map", "outside"),
    *("region", "measures", "votes"),
)
_FIGURE_FILES = tuple(
    f"{FIGURES}/{name}.{form}" for name in _FIGURE_NAMES for form in FIGURE_FORMATS
)


@dataclass(frozen=True)
class Run:
    """What makes a run the one that it is.

    `settings` and `checksums` decide the results. `inputs` says what was read, and `repeat` holds
    the `command` that repeats the run, with `notes` on what that lacks.
    """

    command: str
    settings: Mapping[str, Any]
    checksums: Mapping[str, str]
    inputs: Mapping[str, Any] = field(default_factory=dict)
    repeat: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, command: str, settings: Mapping[str, Any], sites: Sites, designs: Mapping[str, Design]
    ) -> "Run":
        """The run of a command on some sites."""
        columns = [column for design in designs.values() for column in design.columns]
        checksums = {"sites": sites.checksum(columns)}
        requests = {"sites": sites.request, "test": sites.test_request}
        inputs: dict[str, Any] = {role: _described(one) for role, one in requests.items() if one}
        if sites.layers is not None:
            inputs["layers"] = sites.layers.describe()
            checksums |= {f"layer {name}": one["sha256"] for name, one in inputs["layers"].items()}
        described = {label: repr(design) for label, design in designs.items()}
        return cls(command, {**settings, "designs": described}, checksums, inputs)

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        record = {
            "format": FORMAT,
            "command": self.command,
            "repeat": self.repeat,
            "seed": self.settings["seed"],
            "settings": self.settings,
            "inputs": self.inputs,
            "checksums": self.checksums,
            "versions": versions(),
        }
        plain: dict[str, Any] = json.loads(json.dumps(record, default=_plain))
        return plain


@cache
def versions() -> Mapping[str, str]:
    """The versions of the software that decides the results."""
    own = {"rangecast": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


class RunFolder:
    """A folder that holds one run's results. Making one checks that the run may write there."""

    def __init__(
        self, path: str | os.PathLike[str], run: Run, overwrite: bool = False,
        figure_format: str = "svg",
    ) -> None:  # fmt: skip
        check_choice("figure format", figure_format, FIGURE_FORMATS)
        self.path, self.run, self.overwrite = Path(path), run, overwrite
        self.figure_formats = tuple(dict.fromkeys(("svg", figure_format)))
        if (self.path / FIGURES).is_file():
            raise InputError(f"{self.path / FIGURES} is a file. Move it, or choose another --out.")
        self._earlier_results()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.path):
                pass
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise InputError(
                f"Cannot write to the folder {self.path}: {error.strerror}. Choose another --out."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a folder to write into. Its files move into place if the block finishes."""
        prefix = scratch_prefix(self.path / RECORD)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=self.path) as name:
            staging = Path(name)
            yield staging
            files = (path for path in staging.rglob("*") if path.is_file())
            names = sorted(path.relative_to(staging).as_posix() for path in files)
            record = json.dumps(self.run.record() | {"files": names}, indent=2, ensure_ascii=False)
            (staging / RECORD).write_text(record + "\n", encoding="utf-8")
            # Old files go first and the record leads, so no two runs' files are ever side by side.
            kept = names if self._same_run(_read_record(self.path)) else []
            _delete({*self._earlier_results()} - {self.path / name for name in kept}, self.path)
            for file in (RECORD, *names):
                (self.path / file).parent.mkdir(exist_ok=True)
                (staging / file).replace(self.path / file)
        clear_scratch(self.path, [self.path / RECORD])

    def _same_run(self, earlier: Mapping[str, Any]) -> bool:
        record = self.run.record()
        return all(earlier.get(key) == record[key] for key in ("command", "settings", "checksums"))

    def _earlier_results(self) -> list[Path]:
        """The results already here. Refuses to replace any but this same run's."""
        earlier = _read_record(self.path)
        if not self._same_run(earlier):
            figures = [name for name in _FIGURE_FILES if name.endswith(self.figure_formats)]
            found = [name for name in (*RESERVED_NAMES, *figures) if (self.path / name).exists()]
            if found and not self.overwrite:
                raise InputError(
                    f"{self.path} already holds results of a different run ({listed(found, 3)}). "
                    "Choose another --out, or give --overwrite to replace them."
                )
        return _results_in(self.path)


def discard_results(folder: Path) -> None:
    """Delete a run's results, and leave whatever else a user has put in its folder."""
    if _read_record(folder):
        _delete([*_results_in(folder), folder / RECORD], folder)
        with suppress(OSError):
            folder.rmdir()


def read_json(path: Path) -> dict[str, Any]:
    """A record of ours, or nothing if there is no such thing."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def fingerprint(value: Any) -> str:
    """A digest of settings and inputs, and of this release, since another's results may differ."""
    return hashlib.sha256(json.dumps([__version__, value], default=_plain).encode()).hexdigest()


def contents(source: Any) -> Any:
    """For paths, what tells whether the files have changed. Anything else speaks for itself."""
    if isinstance(source, list | tuple):
        return list(map(contents, source))
    if not isinstance(source, str | os.PathLike) or not Path(source).exists():
        return source
    path = Path(source)
    if path.is_dir():
        return files_checksum(sorted(path.iterdir()))
    # A shapefile or a grid has companions.
    return files_checksum(sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")) or [path])


def _delete(files: Iterable[Path], folder: Path) -> None:
    for path in files:
        path.unlink()
        if path.parent == folder / FIGURES:
            with suppress(OSError):  # It stays while it holds anything.
                path.parent.rmdir()


def _read_record(folder: Path) -> dict[str, Any]:
    return read_json(folder / RECORD)


def _results_in(folder: Path) -> list[Path]:
    files = _read_record(folder).get("files", ())
    names = (*RESERVED_NAMES, *_FIGURE_FILES)
    ours = [name for name in names if name in files or (files and name == FINISHED)]
    return [folder / name for name in ours if (folder / name).exists()]


def _described(request: Request) -> dict[str, Any]:
    """The options that were given, with a checksum beside each file."""
    options = {name: value for name, value in vars(request).items() if value is not None}
    for name in options.keys() & {"records", "background", "area", "bias"}:
        if isinstance(path := options[name], str | os.PathLike) and Path(path).is_file():
            options[name] = {"path": str(path), "sha256": file_checksum(Path(path))}
    return options


def _plain(value: Any) -> Any:
    """A setting as JSON, in a form that is the same from one process to the next."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {"class": type(value).__name__, **value.get_params(deep=False)}
    if isinstance(value, Sites):
        return value.checksum()
    if isinstance(value, pd.DataFrame):
        return f"a table with the hash {pd.util.hash_pandas_object(value.astype(str)).sum()}"
    if hasattr(value, "describe") and hasattr(value, "grid"):
        return [str(value.grid), {name: one["sha256"] for name, one in value.describe().items()}]
    if hasattr(value, "dims"):
        return f"a {type(value).__name__} with the hash {joblib.hash(value)}"
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__code__"):
        # Two lambdas have one name.
        constants = [one for one in value.__code__.co_consts if not hasattr(one, "co_code")]
        return f"{value.__qualname__} {joblib.hash((value.__code__.co_code, constants))}"
    return getattr(value, "__qualname__", None) or str(value)
