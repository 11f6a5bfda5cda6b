"""The folder of a run over many species."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rangecast.errors import InputError
from rangecast.storage.files import whole_file
from rangecast.storage.run_folder import FINISHED, RECORD, read_json

MODEL = "model.rangecast"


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


def batch_models(path: Path) -> dict[str, Path]:
    """The model files at a path, by species. A lone model has an empty name."""
    if not path.is_dir() or (path / MODEL).exists():
        return {"": path / MODEL if path.is_dir() else path}
    record = read_json(path / RECORD)
    if "folders" not in record.get("settings", {}):
        found = {file.parent.name: file for file in sorted(path.glob(f"[!.]*/{MODEL}"))}
        found |= {file.stem: file for file in sorted(path.glob("*.rangecast"))}
    elif "species.csv" not in record["files"]:
        raise InputError(f"The run in {path} was cut off. Run its command again to finish it.")
    else:
        files = {
            name: path / place / MODEL for name, place in record["settings"]["folders"].items()
        }
        found = {name: file for name, file in files.items() if file.exists()}
    if not found:
        raise InputError(f"{path} holds no {MODEL}. Give the folder that `rangecast fit` wrote.")
    return found
