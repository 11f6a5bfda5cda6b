"""The network's forward pass, objective and optimiser.

Weights are in the order of R's nnet: each hidden node's bias and inputs, then the output's bias
and inputs. Rows come in blocks: `inputs` has the shape (blocks, inputs, LANES).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from rangecast.arrays import Array, Floats
from rangecast.kernels import kernel, part
from rangecast.models.elementary import exp, log1p_share
from rangecast.models.lanes import address, aligned_zeros, intrinsic, makers, shuffle, store, where

BINOMIAL, GAUSSIAN, POISSON = range(3)

LANES = 64
"""The rows in a block."""
FOLDED = 16
"""How many partial sums `accumulate` keeps: a cache line of float32."""

PATIENCE = 20
"""Early stopping ends a fit after this many iterations without a better held-out loss."""

_MEMORY = 250  # Up to this many iterations the method is full BFGS; later ones forget the oldest.
_BLOCKS_PER_SUM = 32  # Partial sums move to float64 this often, so rounding does not build up.
# Times the identity, for the mean loss. Smaller values make slow progress, and larger ones waste
# evaluations on shortening steps. With this one an iteration gains as much as one of nnet's.
_FIRST_INVERSE_HESSIAN = 30.0
_LEAST_GAIN = 1e-9
_PERFECT_FIT = 1e-6

load, repeat = makers(LANES)
_FUSE = {"contract"}


class Rows(NamedTuple):
    """Blocks of rows. `shares` is each row's part of the loss, and 0 for the padding."""

    inputs: Array
    response: Array
    shares: Array


class Penalty(NamedTuple):
    decay: float
    elimination: float
    elimination_scale: float


class Scratch(NamedTuple):
    """Working arrays, in the precision of the rows."""

    weights: Array
    nodes: Array
    sums: Array

    @classmethod
    def make(cls, hidden: int, n_weights: int, dtype: Any) -> "Scratch":
        nodes = aligned_zeros((hidden, LANES), dtype)
        return cls(np.zeros(n_weights, dtype), nodes, aligned_zeros((n_weights + 1, FOLDED), dtype))


@intrinsic
def accumulate(_: Any, sums: Any, row: Any, lanes: Any) -> Any:
    """Add a block's numbers to a row of `FOLDED` partial sums."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        start = builder.mul(args[1], args[1].type(FOLDED))
        place = address(context, builder, sums, args[0], start, FOLDED)
        total = builder.load(place, align=4)
        for first in range(0, LANES, FOLDED):
            total = builder.fadd(total, shuffle(builder, args[2], range(first, first + FOLDED)))
        builder.store(total, place, align=4)

    return types.none(sums, types.intp, lanes), build


@part(forceinline=True, fastmath=_FUSE)
def _forward(weights: Array, inputs: Array, block: int, nodes: Array) -> Any:
    """The output of one block before its link. Leaves the hidden nodes' values in `nodes`."""
    hidden, width = len(nodes), inputs.shape[1]
    top = hidden * (width + 1)
    for node in range(hidden):
        first = node * (width + 1)
        negated = repeat(-weights[np.uintp(first)])
        for j in range(width):
            column = load(inputs, (block * width + j) * LANES)
            negated = negated - weights[np.uintp(first + 1 + j)] * column
        store(nodes, node * LANES, negated)
    output = repeat(weights[np.uintp(top)])
    for node in range(hidden):
        value = 1.0 / (1.0 + exp(load(nodes, node * LANES)))
        store(nodes, node * LANES, value)
        output = output + weights[np.uintp(top + 1 + node)] * value
    return output


@kernel(_nrt=False)
def forward(weights: Array, inputs: Array, nodes: Array, outputs: Array) -> None:
    """Write every row's output before its link."""
    for block in range(len(inputs)):
        store(outputs, block * LANES, _forward(weights, inputs, block, nodes))


@part(forceinline=True, fastmath=_FUSE)
def _loss_and_slope(family: int, output: Any, y: Any) -> tuple[Any, Any]:
    if family == GAUSSIAN:
        error = output - y
        return error * error, 2.0 * error
    if family == POISSON:
        mean = exp(output)
        return mean - y * output, mean - y
    # Written for the wrong class, so that a confident, right answer loses no digits.
    sign = 1.0 - 2.0 * y
    wrong = sign * output
    small = exp(where(wrong > 0, 0.0 - wrong, wrong))
    loss = where(wrong > 0, wrong, 0.0) + log1p_share(small)
    return loss, sign * where(wrong > 0, 1.0, small) / (1.0 + small)


@part(fastmath=_FUSE)
def objective(
    point: Floats, rows: Rows, family: int, penalty: Penalty, scratch: Scratch, gradient: Floats
) -> float:
    """The penalised loss at the weights `point`. Writes its gradient in the same pass."""
    inputs, response, shares = rows
    weights, nodes, sums = scratch
    hidden, width, size = len(nodes), inputs.shape[1], len(point)
    top = hidden * (width + 1)
    total = 0.0
    decay, elimination, scale = penalty
    knee = scale * scale
    for i in range(size):
        weights[i] = point[i]
        square = point[i] * point[i]
        inverse = 1 / (knee + square)
        total += square * (decay + elimination * inverse)
        gradient[i] = 2 * point[i] * (decay + elimination * knee * inverse * inverse)
    for block in range(len(inputs)):
        output = _forward(weights, inputs, block, nodes)
        loss, slope = _loss_and_slope(family, output, load(response, block * LANES))
        share = load(shares, block * LANES)
        slope = slope * share
        accumulate(sums, size, loss * share)
        accumulate(sums, top, slope)
        for node in range(hidden):
            value = load(nodes, node * LANES)
            accumulate(sums, top + 1 + node, slope * value)
            back = slope * weights[np.uintp(top + 1 + node)] * (value - value * value)
            first = node * (width + 1)
            accumulate(sums, first, back)
            for j in range(width):
                accumulate(sums, first + 1 + j, back * load(inputs, (block * width + j) * LANES))
        if (block + 1) % _BLOCKS_PER_SUM == 0 or block + 1 == len(inputs):
            for i in range(size):
                gradient[i] += _drain(sums, i)
            total += _drain(sums, size)
    return total


@part(fastmath={"reassoc"})
def _drain(sums: Array, i: int) -> float:
    total = 0.0
    for lane in range(FOLDED):
        total += sums[i, lane]
        sums[i, lane] = 0
    return total


@part(fastmath={"reassoc", "contract"})
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@part(fastmath=_FUSE)
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@part()
def _scale(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = factor * source[i]


@kernel()
def minimise(
    point: Floats,
    rows: Rows,
    held_out: Rows,
    family: int,
    penalty: Penalty,
    scratch: Scratch,
    max_iter: int,
) -> int:
    """Move `point` downhill by BFGS, and return the number of iterations behind the result.

    The inverse Hessian is held as its history of updates, so the cost grows with the number of
    weights and not with its square. If `held_out` has rows, the result is the iterate that
    fitted them best.
    """
    size, memory = len(point), min(max_iter, _MEMORY)
    moves, changes = np.empty((memory, size)), np.empty((memory, size))
    curvatures, parts = np.empty(memory), np.empty(memory)
    gradient, direction = np.empty(size), np.empty(size)
    trial, trial_gradient, best = np.empty(size), np.empty(size), np.empty(size)
    _scale(best, 1.0, point)
    value = objective(point, rows, family, penalty, scratch, gradient)
    best_loss, best_iteration, updates = np.inf, 0, 0

    for iteration in range(1, max_iter + 1):
        oldest = max(0, updates - memory)
        _scale(direction, -1.0, gradient)
        for update in range(updates - 1, oldest - 1, -1):
            slot = update % memory
            parts[slot] = _dot(moves[slot], direction) / curvatures[slot]
            _add(direction, -parts[slot], changes[slot])
        _scale(direction, _FIRST_INVERSE_HESSIAN, direction)
        for update in range(oldest, updates):
            slot = update % memory
            part = _dot(changes[slot], direction) / curvatures[slot]
            _add(direction, parts[slot] - part, moves[slot])

        slope, step, before = _dot(gradient, direction), 1.0, value
        while -slope * step > _LEAST_GAIN:
            _scale(trial, 1.0, point)
            _add(trial, step, direction)
            reached = objective(trial, rows, family, penalty, scratch, trial_gradient)
            if reached < value + 1e-4 * step * slope:
                value = reached
                break
            step *= 0.2
        if value == before:
            if updates == 0:
                break
            updates = 0  # The history may be misleading: try once more without it.
            continue

        curvature = step * (_dot(trial_gradient, direction) - slope)
        if curvature > 0:
            slot = updates % memory
            _scale(moves[slot], step, direction)
            _scale(changes[slot], 1.0, trial_gradient)
            _add(changes[slot], -1.0, gradient)
            curvatures[slot] = curvature
            updates += 1
        _scale(point, 1.0, trial)
        _scale(gradient, 1.0, trial_gradient)

        loss = value
        if len(held_out.inputs):
            unpenalised = Penalty(0.0, 0.0, 1.0)
            loss = objective(point, held_out, family, unpenalised, scratch, trial_gradient)
        if loss < best_loss:
            best_loss, best_iteration = loss, iteration
            _scale(best, 1.0, point)
        elif iteration - best_iteration >= PATIENCE:
            break
        if family == BINOMIAL and value < _PERFECT_FIT:
            break
    _scale(point, 1.0, best)
    return best_iteration
