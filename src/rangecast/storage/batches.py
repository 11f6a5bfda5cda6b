"""The folder of a run over many species."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rangecast.errors import InputError
from rangecast.storage.files import whole_file
from rangecast.storage.fitted_model import model_path
from rangecast.storage.run_folder import FINISHED, MODEL, RECORD, read_json


def mark_finished(folder: Path, key: str, row: Mapping[str, Any]) -> None:
    """Record what a species' folder was made from, what it holds, and its row of species.csv."""
    names = [RECORD, *read_json(folder / RECORD)["files"]]
    sizes = {name: (folder / name).stat().st_size for name in names}
    with whole_file(folder / FINISHED) as partial:
        text = json.dumps({"key": key, "row": row, "sizes": sizes}, default=lambda n: n.item())
        partial.write_text(text, encoding="utf-8")


def finished_row(folder: Path, key: str) -> dict[str, Any] | None:
    """The row of a species whose folder is whole and was made from the same inputs."""
    mark = read_json(folder / FINISHED)
    if mark.get("key") != key:
        return None
    files = {folder / name: size for name, size in mark["sizes"].items()}
    whole = all(path.is_file() and path.stat().st_size == size for path, size in files.items())
    return dict(mark["row"]) if whole else None


def list_finished(folder: Path, keys: Mapping[str, str]) -> None:
    """Record which species a batch finished, and from what."""
    (folder / FINISHED).write_text(json.dumps({"species": keys}), encoding="utf-8")


def batch_models(path: Path) -> tuple[dict[str, Path], list[str]]:
    """The model files at a path by species, and those that failed. A lone model has no name."""
    if not path.is_dir() or (path / MODEL).exists():
        return {"": model_path(path)}, []
    folders = read_json(path / RECORD).get("settings", {}).get("folders", {})
    found = _finished_models(path, folders) if folders else _loose_models(path)
    if not found:
        raise InputError(f"{path} holds no {MODEL}. Give the folder that `rangecast fit` wrote.")
    return found, [name for name in folders if name not in found]


def _finished_models(path: Path, folders: Mapping[str, str]) -> dict[str, Path]:
    keys = read_json(path / FINISHED).get("species")
    if keys is None:
        raise InputError(f"The run in {path} was cut off. Run its command again to finish it.")
    for name, key in keys.items():
        # A run with --overwrite that is cut off leaves the species of two runs side by side.
        mark, model = read_json(path / folders[name] / FINISHED), path / folders[name] / MODEL
        if mark.get("key") != key or (MODEL in mark["sizes"] and not model.exists()):
            raise InputError(
                f"The results of {name} in {path} are gone, or from another run than the rest. Run "
                "the command that fitted them again or, to choose models yourself, copy them to "
                "one folder as SPECIES.rangecast."
            )
    files = {name: path / folders[name] / MODEL for name in keys}
    return {name: file for name, file in files.items() if file.exists()}


def _loose_models(path: Path) -> dict[str, Path]:
    found = {file.parent.name: file for file in sorted(path.glob(f"[!.]*/{MODEL}"))}
    for file in sorted(path.glob("[!.]*.rangecast")):
        if found.setdefault(file.stem, file) != file:
            raise InputError(f"Both {file} and {found[file.stem]} are {file.stem}. Move one away.")
    return found
