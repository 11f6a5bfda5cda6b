"""How numeric kernels are compiled, and the random generator that they share."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from rangecast.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function once, keep it on disk, and let it run beside other threads."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)

    def compiled(function: Function) -> Function:
        dispatcher = compiler(function)
        # Numba would keep stale code when a kernel that this one calls changes in another file.
        folder = Path(function.__code__.co_filename).parent
        index = getattr(getattr(dispatcher, "_cache", None), "_cache_file", None)
        if index is not None:
            index._source_stamp = (index._source_stamp, _stamp(folder))
        return cast("Function", dispatcher)

    return compiled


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
