"""The files that a raster is made of: that they are all local, and their checksum."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from math import inf
from pathlib import Path
from xml.etree import ElementTree

from rangecast.errors import InputError

_WHOLE_BYTES, _END_BYTES = 32 * 2**20, 2**20
_MARKUP = re.compile(rb'(\xef\xbb\xbf)?\s*(<[?!A-Za-z][^\0]*(</\w|/>|xmlns)|\{\s*"\w+"\s*:)')


def local_path(path: Path) -> Path:
    """The absolute path of something that exists here, which GDAL cannot take for an address."""
    if re.match(r"\w{2,}[\w+]*:[/\\]|[/\\]vsi", str(path)) and not path.exists():
        raise InputError(f"{path} is not a local file, and nothing is fetched. Download it first.")
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    return path.absolute()


def source_files(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The rasters that a VRT draws on, at any depth, found before GDAL can follow an address."""
    if path.is_dir():
        return []
    with path.open("rb") as file:
        start = file.read(1024)
    if b"<VRTDataset" not in start:
        if _MARKUP.match(start):
            raise InputError(
                f"{path} is XML or JSON, which may describe a service, and nothing is fetched. "
                "Give the raster itself."
            )
        return []
    if path.resolve() in above:
        raise InputError(f"{path} is one of its own sources. Build it again.")
    try:
        elements = list(ElementTree.parse(path).iter())
    except ElementTree.ParseError as error:
        raise InputError(f"Cannot read {path} as a VRT: {error}. Build it again.") from error
    found = []
    for element in elements:
        if element.tag.lower() in ("sourcefilename", "sourcedataset"):
            name = (element.text or "").strip()
            if variable := re.fullmatch(r'(?i:netcdf|hdf5):"?(.+?)"?:[^:]+', name):
                name = variable[1]
            relative = any(k.lower() == "relativetovrt" and v == "1" for k, v in element.items())
            source = path.parent / name if relative else Path(name)
            if not source.exists():
                raise InputError(
                    f"{path} draws on {name}, which is not a local file, and nothing is fetched. "
                    "Put the file there, or build the VRT again."
                )
            found += [source.absolute(), *source_files(source, (*above, path.resolve()))]
    return list(dict.fromkeys(found))


def files_checksum(files: Iterable[Path]) -> str:
    """A digest of the files' bytes or, past 32 MB, of a file's size, time of change and ends."""
    digests = [_digest(file, _WHOLE_BYTES) for file in files if file.is_file()]
    return hashlib.sha256(b"".join(digests)).hexdigest()


def file_checksum(path: Path) -> str:
    """The SHA-256 of a whole file."""
    return _digest(path, inf).hex()


def _digest(path: Path, most_bytes: float) -> bytes:
    state = path.stat()
    whole = state.st_size <= most_bytes
    return _read_digest(path.absolute(), whole, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@lru_cache(maxsize=256)
def _read_digest(path: Path, whole: bool, size: int, modified: int, _changed: int) -> bytes:
    """Remembered, since all the bands of a file ask for it, and all the species of a table."""
    with path.open("rb") as file:
        if whole:
            return hashlib.file_digest(file, "sha256").digest()
        start = file.read(_END_BYTES)
        file.seek(size - _END_BYTES)
        return hashlib.sha256(f"{size} {modified}".encode() + start + file.read()).digest()
