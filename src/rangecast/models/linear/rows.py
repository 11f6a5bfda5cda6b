"""How a matrix of encoded predictors reaches a kernel."""

from collections.abc import Iterator

import numpy as np

from rangecast.arrays import Floats

ROWS_AT_ONCE = 16_384
CACHED_ROWS = 1000
"""So many rows of a few dozen columns stay in the cache. A power of 2 would make them collide."""


def transposed(X: Floats, whole: bool = True) -> Iterator[tuple[slice, Floats]]:
    """Runs of rows, each as a read-only contiguous array with one predictor a row.

    A matrix in Fortran order is one run and is not copied, unless `whole` is false.
    """
    step = max(len(X), 1) if whole and X.flags.f_contiguous else ROWS_AT_ONCE
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, read_only(X[rows].T)


def read_only(values: Floats) -> Floats:
    """A contiguous view or copy, so that one compiled kernel serves for any array."""
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.flags.writeable = False
    return view
