"""The sample that one run learns from: 1,250 presences and 1,250 other rows, as levels."""

import numpy as np

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.kernels import kernel, random_share
from rangecast.models.garp.bitsets import BLOCK
from rangecast.models.garp.rules import BYTE, OPEN, add_row, index_layer
from rangecast.models.garp.scale import TOP_LEVEL, fill_edges, fill_levels

DRAWS = 1250
HALF = BLOCK // 2
"""The draws with label y start at row y * HALF of the block."""


def order_rows(columns: Floats, y: Floats, weights: Floats) -> tuple[Indices, Floats, int]:
    """The distinct rows of positive weight, their summed weights, and how many have label 0.

    Label 0 comes first, and the order is otherwise set by the values alone, so a fit depends
    neither on the order of the rows nor on whether one came twice or with weight 2. Unlike
    `Training.distinct`, this copies no row: the copy would take much of a fit's time.
    """
    keys = np.zeros(len(y), dtype=np.uint64)
    _hash_rows(columns, keys)
    order, summed = np.empty(len(y), dtype=np.intp), np.empty(len(y))
    links = np.full((2, len(y)), -1)
    count, n_zeros = _sort_rows(keys, y, weights.copy(), links, order, summed)
    return order[:count], summed[:count], n_zeros


@kernel(_nrt=False)
def _hash_rows(columns: Floats, keys: Array) -> None:
    for layer in range(len(columns)):
        for row in range(len(keys)):
            # Adding zero turns -0.0 into 0.0.
            key = keys[row] ^ np.float64(columns[layer, row] + 0.0).view(np.uint64)
            for _ in range(2):
                key = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            keys[row] = key


@kernel(_nrt=False)
def _sort_rows(
    keys: Array, y: Floats, weights: Floats, links: Indices, order: Indices, summed: Floats
) -> tuple[int, int]:
    """Sort by label and key, merging equal rows. Keys are uniform, so a bucket a row serves."""
    heads, following = links[0], links[1]
    n_ones = 0
    for label in y:
        n_ones += label > 0
    first_of_ones = len(y) - n_ones
    for row in range(len(y)):
        if weights[row] == 0:
            continue
        start, size = (first_of_ones, n_ones) if y[row] > 0 else (0, first_of_ones)
        bucket = start + (int(np.int64(keys[row] >> np.uint64(33))) * size >> 31)
        before, after = -1, heads[bucket]
        while after >= 0 and keys[after] < keys[row]:
            before, after = after, following[after]
        if after >= 0 and keys[after] == keys[row]:
            weights[after] += weights[row]
            continue
        following[row] = after
        if before < 0:
            heads[bucket] = row
        else:
            following[before] = row
    count = n_zeros = 0
    for bucket in range(len(y)):
        row = heads[bucket]
        while row >= 0:
            order[count], summed[count] = row, weights[row]
            count += 1
            n_zeros += bucket < first_of_ones
            row = following[row]
    return count, n_zeros


def draw_rows(rows: Indices, weights: Floats, n_zeros: int, state: Array) -> Indices:
    """Draw from each class with replacement, in proportion to the weights, to fill a block."""
    drawn = np.empty(BLOCK, dtype=np.intp)
    for label, part in enumerate((slice(n_zeros), slice(n_zeros, None))):
        half = drawn[label * HALF : (label + 1) * HALF]
        _draw_class(rows[part], weights[part], state, np.empty(len(rows[part]), np.intp), half)
    return drawn


@kernel(_nrt=False)
def _draw_class(
    rows: Indices, weights: Floats, state: Array, guide: Indices, drawn: Indices
) -> None:
    count = len(rows)
    for k in range(1, count):
        weights[k] += weights[k - 1]
    # The guide gives, for each equal share of the total weight, the row at which to start looking.
    step, k = weights[count - 1] / count, 0
    for share in range(count):
        while k < count - 1 and weights[k] <= share * step:
            k += 1
        guide[share] = k
    for draw in range(DRAWS):
        place = random_share(state) * count
        k = guide[int(place)]
        while k < count - 1 and weights[k] <= place * step:
            k += 1
        drawn[draw] = rows[k]
    for draw in range(DRAWS, HALF):
        drawn[draw] = drawn[0]


@kernel()
def index_sample(
    sample: Floats,
    knots: Floats,
    categorical: Mask,
    category_levels: Array,
    sets: Array,
    levels: Array,
) -> None:
    """Give the categories their levels, and the drawn rows their levels and sets."""
    edges = np.empty(BYTE + 1)
    counts = np.empty((2, category_levels.shape[1]), np.intp)
    n_categorical = 0
    for layer in range(len(sample)):
        values = sample[layer]
        if categorical[layer]:
            own = category_levels[n_categorical]
            n_categorical += 1
            counts[:] = 0
            for label in range(2):
                for row in range(label * HALF, label * HALF + DRAWS):
                    counts[label, int(values[row])] += 1
            for code in range(len(own)):
                total = counts[0, code] + counts[1, code]
                if total:
                    own[code] = 1 + np.ceil((TOP_LEVEL - 1) * counts[1, code] / total)
            for row in range(BLOCK):
                levels[layer, row] = own[int(values[row])]
        else:
            fill_edges(knots[layer], edges)
            fill_levels(values, edges, levels[layer])
        index_layer(sets, levels, layer)
    for label in range(2):
        for row in range(label * HALF, label * HALF + DRAWS):
            add_row(sets, OPEN, row)
