"""Raster files that stay open from one window to the next, within limits on files and memory."""

import os
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import rasterio

Options = tuple[tuple[str, str], ...]
"""GDAL's options for opening a file."""

_BLOCK_CACHE_BYTES = 128 * 2**20
_MOST_IDLE = 64
_CELLS_PER_OPENING = 2**21

_idle: list[tuple[Hashable, Any, int]] = []
"""Open files that no thread is reading, oldest first, with the cells read from each."""
_idle_lock = threading.Lock()


@contextmanager
def borrowed(path: Path, cells: int, more: bool) -> Iterator[Any]:
    """A GeoTIFF to read so many cells from. It stays open only if `more` windows are likely.

    Opening costs half as much as decoding a window, but only closing frees GDAL's blocks, and
    lets Windows replace the file.
    """
    version = (str(path), _version(path))
    with _idle_lock:
        found = [at for at, (kept, _, _) in enumerate(_idle) if kept == version]
        _, raster, read = _idle.pop(found[0]) if found else (None, None, 0)
    raster = raster or _open(str(path), (("driver", "GTiff"),))
    spare = [raster]
    try:
        yield raster
        with _idle_lock:
            if not more:
                spare += [one for kept, one, _ in _idle if kept == version]
                _idle[:] = [entry for entry in _idle if entry[0] != version]
            elif read + cells < _CELLS_PER_OPENING:
                _idle.append((version, raster, read + cells))
                spare = [_idle.pop(0)[1]] if len(_idle) > _MOST_IDLE else []
    finally:
        for one in spare:
            one.close()


@contextmanager
def shared(address: str, options: Options, path: Path, by_thread: bool) -> Iterator[Any]:
    """A file that is slow to open, or whose bands share their blocks."""
    raster, lock = _kept_open(
        address, options, (_version(path), by_thread and threading.get_ident())
    )
    with lock:
        yield raster


@lru_cache(maxsize=128)
def _kept_open(
    address: str, options: Options, _owner_and_version: Hashable
) -> tuple[Any, threading.Lock]:
    return _open(address, options), threading.Lock()


def _version(path: Path) -> Hashable:
    state = path.stat()
    return os.getpid(), state.st_ino, state.st_size, state.st_mtime_ns


def _open(address: str, options: Options) -> Any:
    # GDAL would otherwise keep the blocks of open files until they fill 5% of the machine.
    if "GDAL_CACHEMAX" not in os.environ:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", _BLOCK_CACHE_BYTES)
    return rasterio.open(address, **dict(options))
