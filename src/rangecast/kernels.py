"""How numeric kernels are compiled, and the random generator that they share."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from rangecast.arrays import Array
from rangecast.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])


# No kernel is called from C, and each wrapper takes time to compile. Without `fastmath` here, a
# function would take that of whichever caller came first.
_ALWAYS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": Compiler,
}
_SHARED = ("kernels.py", "compiler.py", "models/lanes.py", "models/elementary.py")


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function once, keep it on disk, and let it run beside other threads."""
    compiler = partial(numba.njit, **_ALWAYS | options)

    def compiled(function: Function) -> Function:
        try:
            dispatcher = compiler(cache=True)(function)
        except RuntimeError:
            # Numba has tried the package's folder and the user's cache, and can write to neither.
            numba.config.CACHE_DIR = _private_temporary_folder()
            dispatcher = compiler(cache=bool(numba.config.CACHE_DIR))(function)
        # Numba would keep stale code when a kernel that this one calls changes in another file.
        source = Path(function.__code__.co_filename)
        index = getattr(getattr(dispatcher, "_cache", None), "_cache_file", None)
        if index is not None:
            index._source_stamp = (index._source_stamp, _stamp(source.parent))
        return cast("Function", dispatcher)

    return compiled


def part(**options: Any) -> Callable[[Function], Function]:
    """Compile a function as part of each kernel that calls it, which is quicker than on its own.

    By default it counts no references, so passing it an array costs nothing. One that makes or
    returns an array needs `_nrt=True`. A call from Python compiles it as a kernel.
    """
    options = {"_nrt": False} | options

    def compiled(function: Function) -> Function:
        inner: Any = numba.njit(no_cpython_wrapper=True, **_ALWAYS | options)(function)
        resolve = inner.get_call_template
        # Numba would compile it anew for each constant that it is given.
        inner.get_call_template = lambda kinds, named: resolve(
            tuple(map(numba.types.unliteral, kinds)), named
        )
        alone = cache(lambda: kernel(**options)(function))
        call: Any = wraps(function)(lambda *arguments: alone()(*arguments))
        # The type stands for `inner` in kernels, but does not keep it alive.
        call.inner, call._numba_type_ = inner, numba.typeof(inner)
        return cast("Function", call)

    return compiled


step = part(forceinline=True)
"""A part that is always inlined, for inner loops."""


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
    """A folder that no other user can write to, since cached kernels are code; or else no name."""
    # Windows has no such ids, but gives each user a temporary folder.
    user = os.getuid() if hasattr(os, "getuid") else None
    try:
        folder = Path(tempfile.gettempdir(), f"rangecast-kernels-{user or 0}")
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError:
        return ""
    found = folder.lstat()
    private = user is None or (found.st_uid, found.st_mode & 0o77) == (user, 0)
    return str(folder) if private else ""


@cache
def _stamp(folder: Path) -> str:
    """A digest of the sources that the kernels of a folder may call."""
    package = Path(__file__).parent
    sources = {package / name for name in _SHARED}
    sources.update(folder.glob("*.py") if folder != package else ())
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


@step
def random_bits(state: Array) -> np.uint64:
    """Draw 64 bits by SplitMix64. `state` is an array of one uint64, which is advanced."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = np.uint64(state[0])
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@step
def random_below(state: Array, limit: int) -> int:
    """Draw an integer from 0 to `limit` - 1, for a limit under 2^32."""
    return int(
        np.int64(((random_bits(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))
    )


@step
def random_share(state: Array) -> float:
    """Draw uniformly from [0, 1)."""
    return float(random_bits(state) >> np.uint64(11)) * 2.0**-53
