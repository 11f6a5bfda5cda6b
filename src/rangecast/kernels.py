"""How numeric kernels are compiled, and the random generator that they share."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from rangecast.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function once, keep it on disk, and let it run beside other threads."""
    # No kernel is called from C, and each wrapper takes time to compile.
    compiler = numba.njit(
        cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )

    def compiled(function: Function) -> Function:
        try:
            dispatcher = compiler(function)
        except RuntimeError:
            # Numba has tried the package's folder and the user's cache, and can write to neither.
            numba.config.CACHE_DIR = _private_temporary_folder()
            dispatcher = compiler(function)
        # Numba would keep stale code when a kernel that this one calls changes in another file.
        folder = Path(function.__code__.co_filename).parent
        index = getattr(getattr(dispatcher, "_cache", None), "_cache_file", None)
        if index is not None:
            index._source_stamp = (index._source_stamp, _stamp(folder))
        return cast("Function", dispatcher)

    return compiled


class _Announcer(event.Listener):
    """Says once that kernels are being compiled, since the pause would look like a hang."""

    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and compiling.data["dispatcher"].__module__.startswith("rangecast."):
            self.said = True
            logging.getLogger("rangecast").warning(
                "Compiling for this machine. Each model needs this once, for a few seconds."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _private_temporary_folder() -> str:
    """Cached kernels are code, so no other user may be able to put any there."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir(), f"rangecast-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if (folder.lstat().st_uid, folder.lstat().st_mode & 0o77) == (os.getuid(), 0):
            return str(folder)
    return tempfile.mkdtemp(prefix="rangecast-kernels-")


@cache
def _stamp(folder: Path) -> str:
    """A digest of the sources that the kernels of a folder may call."""
    here = Path(__file__)
    sources = {here, *(folder.glob("*.py") if folder != here.parent else ())}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


@kernel(inline="always")
def random_bits(state: Array) -> np.uint64:
    """Draw 64 bits by SplitMix64. `state` is an array of one uint64, which is advanced."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = np.uint64(state[0])
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(inline="always")
def random_below(state: Array, limit: int) -> int:
    """Draw an integer from 0 to `limit` - 1, for a limit under 2^32."""
    return int(
        np.int64(((random_bits(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))
    )


@kernel(inline="always")
def random_share(state: Array) -> float:
    """Draw uniformly from [0, 1)."""
    return float(random_bits(state) >> np.uint64(11)) * 2.0**-53
