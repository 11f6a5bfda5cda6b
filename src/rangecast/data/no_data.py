"""The numbers that customarily mean no data, in layers and in tables."""

import numpy as np

from rangecast.arrays import Array, Floats, Mask

NO_DATA = -9999
# No measurement is this large, while the fills 1e20, 9.97e36 and -3.4e38 all are.
HUGE = 9.9e19
USUAL_FILLS = (NO_DATA, -32768)
FILLS = (*USUAL_FILLS, -999, -9999.9, -32767, -99999, -999999, -(2**31), 1 - 2**31)


def fills_among(numbers: Array, fills: tuple[float, ...] = FILLS) -> dict[float, bool]:
    """The fills that occur among finite numbers, and whether each is out of keeping with the rest.

    It is if it lies well beyond all other numbers, or is far commoner than all those near it.
    """
    low, high = float(numbers.min(initial=0)), float(numbers.max(initial=0))
    seen = [fill for fill in fills if low - 0.01 <= fill <= high and (numbers == fill).any()]
    others = numbers
    for fill in seen:
        others = others[others != fill]
    found = {}
    for fill in seen:
        shares = others / np.float64(fill)
        near = int((np.abs(shares - 1) < 0.1).sum())
        found[fill] = not (shares > 0.9).any() or int((numbers == fill).sum()) > 10 + near
    return found


def lacking_data(numbers: Floats, nodata: float | None = None) -> Mask:
    """Which numbers of a column are gaps, as those extracted from a raster often are."""
    gaps: Mask = ~(np.abs(numbers) < HUGE) | (numbers == NO_DATA)
    if nodata is not None:
        gaps |= numbers == nodata
    for fill, apart in fills_among(numbers[~gaps], (*FILLS, float(np.float32(-9999.9)))).items():
        if apart:
            gaps |= numbers == fill
    return gaps
