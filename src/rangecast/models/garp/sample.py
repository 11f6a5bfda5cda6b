"""The sample that one run learns from: 1,250 presences and 1,250 other rows, as levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rangecast.arrays import Array, Floats, Indices, Mask
from rangecast.kernels import kernel, random_share
from rangecast.models.base import Training
from rangecast.models.garp.bitsets import BLOCK
from rangecast.models.garp.rules import BYTE, OPEN, index_layer
from rangecast.models.garp.scale import TOP_LEVEL, fill_edges, fill_levels, learn_knots

DRAWS = 1250
HALF = BLOCK // 2
"""The draws with label y start at row y * HALF of the block."""
_DRAWN = np.packbits(np.arange(BLOCK) % HALF < DRAWS, bitorder="little").view("<u8")


@dataclass(frozen=True)
class Pool(Training):
    """The distinct training rows, with label 0 first. Runs on the same rows can share one."""

    @classmethod
    def of(cls, training: Training) -> "Pool":
        """Within a label, rows are in an order that is as good as random, but set by value."""
        if isinstance(training, cls):
            return training
        rows = training.distinct()[0]
        counted = rows.weights > 0
        order = np.concatenate([np.flatnonzero(counted & (rows.y == y)) for y in (0, 1)])
        X = np.ascontiguousarray(rows.X.take(order, axis=0).T).T
        return cls(X, rows.y[order], rows.weights[order], None, rows.background)

    @cached_property
    def n_zeros(self) -> int:
        """The number of rows with label 0."""
        return int(self.y.searchsorted(1))

    @cached_property
    def knots(self) -> Floats:
        """Each layer's scale, set by background alone so that runs on other records share it."""
        columns = self.X.T
        knots = learn_knots(columns[:, : self.n_zeros] if self.background else columns)
        # A layer that is constant in the background may still vary among the presences.
        if (flat := knots[:, 0] == knots[:, -1]).any():
            knots[flat] = learn_knots(columns[flat])
        return knots

    def draw(self, state: Array) -> Floats:
        """A block of layers by rows, drawn from each class with replacement and by weight."""
        drawn = np.empty((2, HALF), dtype=np.intp)
        for own, weights in zip(drawn, np.split(self.weights, [self.n_zeros]), strict=True):
            _draw_class(weights.cumsum(), state, np.empty(len(weights), np.intp), own)
        drawn[1] += self.n_zeros
        return self.X.T.take(drawn.ravel(), axis=1)


@kernel(_nrt=False)
def _draw_class(totals: Floats, state: Array, guide: Indices, drawn: Indices) -> None:
    count = len(totals)
    # The guide gives, for each equal share of the total weight, the row at which to start looking.
    step, k = totals[count - 1] / count, 0
    for share in range(count):
        while k < count - 1 and totals[k] <= share * step:
            k += 1
        guide[share] = k
    for draw in range(DRAWS):
        place = random_share(state) * count
        k = guide[int(place)]
        while k < count - 1 and totals[k] <= place * step:
            k += 1
        drawn[draw] = k
    for draw in range(DRAWS, HALF):
        drawn[draw] = drawn[0]


def index_sample(
    sample: Floats, knots: Floats, categorical: Mask, n_codes: int, sets: Array, levels: Array
) -> Array:
    """Give the drawn rows their levels and sets, and return the levels of the categories."""
    category_levels = np.zeros((np.count_nonzero(categorical), n_codes), dtype=np.uint8)
    tables, edges = iter(category_levels), np.empty(BYTE + 1)
    sample.flags.writeable = False  # As in projection, so that kernels compile only once.
    for layer, values in enumerate(sample):
        if categorical[layer]:
            codes, own = values.astype(np.intp), next(tables)
            zeros, ones = (np.bincount(codes[at : at + DRAWS], None, n_codes) for at in (0, HALF))
            seen = zeros + ones > 0
            own[seen] = 1 + np.ceil((TOP_LEVEL - 1) * ones[seen] / (zeros + ones)[seen])
            levels[layer] = own[codes]
        else:
            fill_edges(knots[layer], edges)
            fill_levels(values, edges, levels[layer])
        index_layer(sets, levels, layer)
    sets[OPEN] = _DRAWN
    return category_levels
