"""Cutting a few columns out of unquoted, tab-separated text, eight bytes at a time."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rangecast.arrays import Array, Indices
from rangecast.kernels import kernel

PADDING = 64
"""The bytes that a buffer must have to spare after its text."""

_ONES = np.uint64(0x0101010101010101)
_HIGH_BITS, _LOW_BITS = _ONES * np.uint64(0x80), _ONES * np.uint64(0x7F)
_PAST_8, _PAST_10 = _ONES * np.uint64(128 - 9), _ONES * np.uint64(128 - 11)
_PACK_HIGH_BITS = np.uint64(0x0002040810204081)
_LINE_FEED, _RETURN, _SPACE = 10, 13, 32


@kernel()
def find_breaks(buffer: Array, size: int, breaks: Array) -> tuple[int, int]:
    """Write where each tab and line feed is. Returns the number of both, and of line feeds."""
    buffer[size : size + PADDING] = 0
    words = buffer.view(np.uint64)
    count, feeds = np.uint64(0), np.uint64(0)
    for start in range(0, size, 64):
        found, fed = np.uint64(0), np.uint64(0)
        for step in range(8):
            word = words[np.uint64(start // 8 + step)]
            low = word & _LOW_BITS
            marks = (low + _PAST_8) & ~(low + _PAST_10) & ~word & _HIGH_BITS
            found |= (marks * _PACK_HIGH_BITS) >> np.uint64(56) << np.uint64(8 * step)
            fed += (marks >> np.uint64(7)) & (word >> np.uint64(1))  # Of 9 and 10, 10 has bit 1.
        feeds += (fed * _ONES) >> np.uint64(56)
        while found:
            breaks[count] = start + np.int64(trailing_zeros(found))
            count += np.uint64(1)
            found &= found - np.uint64(1)
    return int(count), int(feeds)


@kernel()
def find_rows(buffer: Array, breaks: Array, feeds: int, width: int) -> tuple[Indices, bool]:
    """Each row's first break, and whether all lines are blank or have `width` cells.

    `breaks` starts with -1, as if a line had ended before the text.
    """
    firsts = np.empty(feeds, dtype=np.int64)
    at = rows = lines = 0
    while at + 1 < len(breaks) and lines < feeds:
        if buffer[breaks[at + 1]] == _LINE_FEED:
            for position in range(breaks[at] + 1, breaks[at + 1]):
                if buffer[position] > _SPACE:
                    return firsts[:rows], False
            at += 1
        elif at + width < len(breaks) and buffer[breaks[at + width]] == _LINE_FEED:
            firsts[rows] = at
            rows += 1
            at += width
        else:
            return firsts[:rows], False
        lines += 1
    # Two short lines that add up to one row would leave a line feed uncounted.
    return firsts[:rows], lines == feeds


@kernel()
def cut_cells(
    buffer: Array, breaks: Array, firsts: Indices, columns: Indices, text: Array
) -> Indices:
    """Copy cells into `text`, column after column. Returns their offsets, as Arrow has them."""
    offsets = np.empty((len(columns), len(firsts) + 1), dtype=np.int64)
    filled = 0
    for j, column in enumerate(columns):
        for row, first in enumerate(firsts):
            offsets[j, row] = filled
            start, end = breaks[first + column] + 1, breaks[first + column + 1]
            if end > start and buffer[np.uint64(end - 1)] == _RETURN:
                end -= 1
            # Whole words are one instruction each; the next cell overwrites the excess.
            for done in range(0, end - start, 8):
                word = np.uint64(0)
                for step in range(8):
                    word |= np.uint64(buffer[np.uint64(start + done + step)]) << np.uint64(8 * step)
                for step in range(8):
                    text[np.uint64(filled + done + step)] = word >> np.uint64(8 * step)
            filled += end - start
        offsets[j, -1] = filled
    return offsets
