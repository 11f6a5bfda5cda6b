"""The model file: a zip of JSON and NumPy arrays, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rangecast.arrays import Array
from rangecast.errors import InputError
from rangecast.storage.encoding import decode, encode
from rangecast.storage.files import whole_file
from rangecast.version import __version__

Made = TypeVar("Made")
FORMAT = 1
MOST_BYTES = 32 * 2**30
_INDEX = "model.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, LookupError, TypeError),
    *(AttributeError, RuntimeError),
)


def write_model_file(path: Path, parts: Mapping[str, Any]) -> None:
    """Write the parts of a model."""
    arrays: list[Array] = []
    index = {
        "format": FORMAT,
        "rangecast": __version__,
        "model": {name: encode(part, arrays) for name, part in parts.items()},
        "arrays": len(arrays),
    }
    with (
        whole_file(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_INDEX, "w") as file:
            file.write(json.dumps(index, allow_nan=False).encode())
        for position, array in enumerate(arrays):
            with archive.open(f"arrays/{position}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def read_model_file(path: Path, make: Callable[..., Made]) -> Made:
    """Read the parts of a model, and hand them to `make` by name."""
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(_foreign(path))
        with zipfile.ZipFile(path) as archive:
            index = _read_index(archive, path)
            arrays = [
                np.lib.format.read_array(archive.open(f"arrays/{position}.npy"), allow_pickle=False)
                for position in range(index["arrays"])
            ]
        return make(**{name: decode(part, arrays) for name, part in index["model"].items()})
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is cut off or damaged ({error}). Copy it again, or fit the model again."
        ) from error


def unpacked_size(path: Path) -> int:
    """About how many bytes a sound file's model takes in memory."""
    with zipfile.ZipFile(path) as archive:
        return _size(archive)


def _size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _read_index(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if _INDEX not in archive.namelist():
        raise InputError(_foreign(path))
    if (size := _size(archive)) > MOST_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:,.0f} GB; a model file holds at most 32."
        )
    index = dict(json.loads(archive.read(_INDEX)))
    if "rangecast" not in index:
        raise InputError(_foreign(path))
    if index["format"] > FORMAT:
        raise InputError(
            f"{path} has format {index['format']}, from rangecast {index['rangecast']}, but this "
            f"is rangecast {__version__}, which reads format {FORMAT}. Upgrade rangecast."
        )
    return index


def _foreign(path: Path) -> str:
    return f"{path} is not a rangecast model. Give the model.rangecast that `rangecast fit` wrote."
