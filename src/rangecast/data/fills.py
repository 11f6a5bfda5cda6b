"""Finding the numbers that mean no data in a layer that does not say so."""

from dataclasses import replace
from itertools import islice

import numpy as np

from rangecast.arrays import Array
from rangecast.data.bands import StoredLayer
from rangecast.data.no_data import FILLS, HUGE, USUAL_FILLS, fills_among

_PATCHES, _MOST_TRIED = 16, 128
_TYPE_FILLS = {"int16": 32767, "uint16": 65535, "int32": 2**31 - 1, "uint32": 2**32 - 1}


def with_untagged_fills(layer: StoredLayer) -> StoredLayer:
    """The layer without the customary fills that are out of keeping with its other numbers.

    A large layer is judged on patches spread over it, once, so every window is read alike.
    """
    windows = layer.filled_windows()
    complete = len(windows) <= _PATCHES
    # Steps of the golden ratio never fall in line with the rows of windows.
    steps = (np.arange(_MOST_TRIED) * 0.6180339887 % 1 * len(windows)).astype(int)
    spread = map(layer.read, windows if complete else [windows[n] for n in dict.fromkeys(steps)])
    # A layer that tags one fill seldom has another.
    wanted = _PATCHES if complete or not layer.missing else _PATCHES // 4
    patches = list(islice((one for one in spread if one and (complete or one[1].any())), wanted))
    if not patches:
        return layer
    if not any(abs(fill) >= HUGE for fill in layer.missing) and any(map(_has_huge, patches)):
        layer = layer.noting("untagged fills of 1e20 or more in size are taken as no data")
    numbers = np.concatenate([numbers[valid] for numbers, valid in patches])
    if not len(numbers):
        return layer
    seen = fills_among(numbers, (*FILLS, *filter(None, [_TYPE_FILLS.get(numbers.dtype.name)])))
    found = [fill for fill, apart in seen.items() if apart]
    for fill in seen:
        if fill in found:
            layer = layer.noting(f"the untagged {fill} is taken as no data")
        elif fill in USUAL_FILLS:
            layer = layer.noting(_kept(fill))
    others = numbers[~np.isin(numbers, np.array(list(seen), numbers.dtype))] if seen else numbers
    if numbers.dtype == np.uint8 and numbers.max() == 255 and not layer.missing:
        layer = layer.noting(_kept(255))
    if not complete and len(others):
        # The patches may have missed them.
        unseen = [fill for fill in USUAL_FILLS if fill not in (*seen, *layer.missing)]
        unseen = [fill for fill in unseen if others.min() > fill / 4 and numbers.dtype.kind != "u"]
        if unseen and not layer.missing and not found:
            named = " or ".join(map(str, unseen))
            layer = layer.noting(f"no value is tagged as no data; any {named} is taken as such")
        found += unseen
    return replace(layer, missing=(*layer.missing, *map(float, found)))


def _has_huge(patch: tuple[Array, Array]) -> bool:
    return patch[0].dtype.kind == "f" and bool((np.abs(patch[0]) >= HUGE).any())


def _kept(fill: float) -> str:
    return f"{fill} is taken as a real value; if it means no data, give --nodata {fill}"
