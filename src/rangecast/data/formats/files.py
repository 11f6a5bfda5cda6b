"""The bytes of a local file, a gzip or a member of a zip, within limits on their size."""

import gzip
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from rangecast.data.tables import find_name, matching_names
from rangecast.errors import InputError, listed

MOST_BYTES = 4 * 10**9
"""The limit, once unpacked, on a file that is held in memory whole."""
MOST_DOWNLOAD_BYTES = 50 * 10**9
"""The limit, once unpacked, on a GBIF download, of which only a few columns are held."""

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".tab", *_WORKBOOK_SUFFIXES),
    *(".parquet", ".gpkg", ".shp", ".geojson"),
)
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_BLOCK = 2**22


@dataclass(frozen=True)
class File:
    """Bytes that can be read from the start any number of times."""

    name: str
    size: int
    """Once unpacked. For a gzip this is an estimate, so readers also count what they read."""
    open: Callable[[], Any]
    path: Path | None = None
    """Where the bytes lie on disk, unless they are packed."""
    sidecars: Sequence["File"] = ()
    """The other parts of a shapefile."""

    def start(self) -> bytes:
        """Enough of the first bytes to hold a signature or a header."""
        with self.open() as stream:
            return bytes(stream.read(2**16))

    def content(self) -> bytes:
        """All the bytes."""
        check_size(self.name, self.size)
        if self.path is not None:
            return self.path.read_bytes()
        blocks: list[bytes] = []
        with self.open() as stream:
            while block := stream.read(_BLOCK):
                blocks.append(block)
                check_size(self.name, stream.tell())
        return b"".join(blocks)


def check_size(name: str, size: int, download: bool = False) -> None:
    """Refuse a file that is past its limit."""
    limit = MOST_DOWNLOAD_BYTES if download else MOST_BYTES
    if size > limit:
        raise InputError(
            f"{name} holds about {size / 1e9:,.1f} GB once unpacked; the limit is "
            f"{limit / 1e9:g} GB. Export only the species, region or columns that you need."
        )


def choose(names: Sequence[str], asked: str | None, origin: str, what: str) -> str:
    """The sheet, layer or file that the user named, or else the only one."""
    if not names:
        raise InputError(f"{origin} has no {what} with records. Check that it is the right file.")
    if asked is not None:
        return find_name(asked, names, f"{origin} has no {what} with data called", "--sheet")
    if len(names) > 1:
        raise InputError(
            f"{origin} has {len(names)} {what}s with data: {listed(map(repr, names))}. "
            "Choose one with --sheet."
        )
    return names[0]


def local_file(source: str | os.PathLike[str]) -> File:
    """The file at a path, or the records of an unpacked GBIF download."""
    if re.match(r"[a-zA-Z][\w+.-]+:[/\\]|[/\\]vsi[a-z0-9_]+[/\\?]", os.fspath(source)):
        raise InputError(
            f"{source} is an address, and only local files are opened. Download it first."
        )
    path = Path(source).expanduser()
    if path.is_dir():
        names = sorted(one.name for one in path.iterdir() if one.is_file())
        if len(tables := _tables(names)) != 1:
            raise InputError(
                f"{source} is a folder with {listed(tables) or 'no table of records'}. "
                "Give the path of one file."
            )
        path /= tables[0]
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{source} is a pipe or a device. Save the records to a file first.")
    with path.open("rb") as packed:
        if packed.read(2) != b"\x1f\x8b":
            endings = [*_SHAPEFILE_PARTS, *map(str.upper, _SHAPEFILE_PARTS)]
            parts = filter(Path.is_file, map(path.with_suffix, endings))
            sidecars = map(_on_disk, parts) if path.suffix.lower() == ".shp" else ()
            return replace(_on_disk(path), sidecars=list(sidecars))
        # A gzip states its size only modulo 4 GB, so scale up from how its start unpacks.
        packed.seek(0)
        unpacked = len(gzip.GzipFile(fileobj=packed).read(8 * _BLOCK))
        size = size * unpacked // packed.tell()
    return File(re.sub(r"(?i)\.gz$", "", path.name), size, partial(gzip.open, path))


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Whether a zip is an Excel or OpenDocument workbook. Refuses one that is too large."""
    if not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
        return False
    check_size(Path(str(archive.filename)).name, sum(one.file_size for one in archive.infolist()))
    return True


def member_of(archive: zipfile.ZipFile, origin: str, sheet: str | None) -> tuple[File, str | None]:
    """The records in a zip, and `sheet` unless it served to pick them."""

    def member(name: str, sidecars: Sequence[File] = ()) -> File:
        def open_member() -> Any:
            try:
                return archive.open(name)
            except (RuntimeError, NotImplementedError) as error:
                raise InputError(
                    f"{origin} has a password or an unusual compression. Unpack it first."
                ) from error

        size = archive.getinfo(name).file_size
        return File(PurePosixPath(name.replace("\\", "/")).name, size, open_member, None, sidecars)

    tables = _tables(archive.namelist())
    picks = sheet is not None and (len(tables) > 1 or bool(matching_names(sheet, tables)))
    name = choose(tables, sheet if picks else None, origin, "file")
    parts = [name[:-4].lower() + suffix for suffix in _SHAPEFILE_PARTS]
    sidecars = [member(other) for other in archive.namelist() if other.lower() in parts]
    return member(name, sidecars), None if picks else sheet


def unpack(file: File, folder: Path) -> File:
    """A copy on disk, for the libraries that need one. No name in an archive becomes a path."""
    if file.start().startswith(b"PK") and not file.name.lower().endswith(_WORKBOOK_SUFFIXES):
        raise InputError(f"{file.name} is an archive inside an archive. Unpack it first.")
    check_size(file.name, sum(part.size for part in (file, *file.sidecars)))
    for part in (*file.sidecars, file):
        path = folder / f"records.{re.sub(r'[^a-z]', '', Path(part.name).suffix.lower()) or 'bin'}"
        path.write_bytes(part.content())
    return replace(_on_disk(path), name=file.name)


def _on_disk(path: Path) -> File:
    return File(path.name, path.stat().st_size, partial(path.open, "rb"), path.absolute())


def _tables(names: Sequence[str]) -> list[str]:
    """The files that may hold records: of a Darwin Core archive, only the interpreted ones."""
    paths = {name: PurePosixPath(name.lower()) for name in names}
    tables = [
        name
        for name, path in paths.items()
        if path.suffix in _TABLE_SUFFIXES
        and not path.name.startswith((".", "~$", "readme", "licen", "citation"))
    ]
    return [name for name in tables if paths[name].name == "occurrence.txt"] or tables
