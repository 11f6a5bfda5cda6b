"""Kernels for Laplace's approximation to the integral over nested random intercepts.

The log-likelihood is `joint - volume`. `joint` is the log-density of the data and the
intercepts at their conditional modes, and `volume` is half of log det(I + W K). Here K is the
covariance of the leaves' total intercepts, the sum over levels of variance times K_level, and
the diagonal W is the leaves' information. C, the inverse of (1/K + W), is the totals'
conditional covariance. On a tree each of these takes one pass up and one down, which makes the
exact gradient and Hessian cost little more than one step of a GLM.

Parameters are the coefficients and then the variances, outermost level first.
"""

import math

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.kernels import kernel, part
from rangecast.models.linear.families import (
    GAUSSIAN,
    differentiate,
    exponentials,
    log_likelihood,
)
from rangecast.models.linear.products import (
    REORDER,
    add_cross,
    add_cross_from,
    add_products,
    combine,
)

MOST_MODE_STEPS = 200

# The rows of `nodes`, which has a column for each group and one for the root.
VARIANCE, PRECISION, SHRINKAGE, SPREAD = range(4)


@part(fastmath=REORDER)
def _sum_by_leaf(values: Floats, starts: Indices, out: Floats) -> None:
    for j in range(len(out)):
        total = 0.0
        for i in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
            total += values[i]
        out[j] = total


@part()
def _factorise(information: Floats, parents: Indices, nodes: Floats) -> None:
    """Find what the rows below each group know of its total, and that total's variance."""
    for g in range(nodes.shape[1]):
        nodes[PRECISION, g] = information[g] if g < len(information) else 0.0
    for g in range(len(parents)):
        nodes[SHRINKAGE, g] = 1 / (1 + nodes[VARIANCE, g] * nodes[PRECISION, g])
        nodes[PRECISION, parents[g]] += nodes[PRECISION, g] * nodes[SHRINKAGE, g]
    for g in range(len(parents) - 1, -1, -1):
        shrinkage = nodes[SHRINKAGE, g]
        nodes[SPREAD, g] = shrinkage * (nodes[VARIANCE, g] + shrinkage * nodes[SPREAD, parents[g]])


@part(_nrt=True)
def _times_covariance(values: Floats, parents: Indices, nodes: Floats) -> Floats:
    """C @ values, followed by the same totals for the outer groups."""
    work = np.zeros(len(parents) + 1)
    for j in range(len(values)):
        work[j] = values[j]
    for g in range(len(parents)):
        work[parents[g]] += nodes[SHRINKAGE, g] * work[g]
    work[-1] = 0.0
    for g in range(len(parents) - 1, -1, -1):
        work[g] = nodes[SHRINKAGE, g] * (work[parents[g]] + nodes[VARIANCE, g] * work[g])
    return work


@part(_nrt=True)
def _pool(values: Floats, groups: Indices, size: int, out: Floats) -> None:
    """K_level @ values: give each leaf the sum over its group."""
    sums = np.zeros(size)
    for j in range(len(values)):
        sums[groups[j]] += values[j]
    for j in range(len(values)):
        out[j] = sums[groups[j]]


@kernel()
def find_modes(
    family: int,
    columns: Floats,
    y: Floats,
    weights: Floats,
    coefficients: Floats,
    starts: Indices,
    parents: Indices,
    nodes: Floats,
    totals: Floats,
    rows: Floats,
    leaves: Floats,
) -> float:
    """Move `totals` to the conditional modes and return `joint`, or -inf on failure.

    Fills `rows` as `differentiate` does, `leaves` with each leaf's score and information, and
    `nodes` from its variances.
    """
    fixed = combine(columns, coefficients)
    fixed_rate = exponentials(family, fixed)
    eta, rate = np.empty(len(y)), np.empty(len(y))
    n_leaves = len(starts) - 1
    score, information, target = leaves[0], leaves[1], np.empty(n_leaves)
    for iteration in range(MOST_MODE_STEPS):
        factors = exponentials(family, totals)
        for j in range(n_leaves):
            total, factor = totals[j], factors[j]
            for i in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                eta[i], rate[i] = fixed[i] + total, fixed_rate[i] * factor
        differentiate(family, y, weights, eta, rate, rows)
        _sum_by_leaf(rows[0], starts, score)
        _sum_by_leaf(rows[1], starts, information)
        _factorise(information, parents, nodes)
        for j in range(n_leaves):
            target[j] = score[j] + information[j] * totals[j]
        better = _times_covariance(target, parents, nodes)
        longest = 0.0
        for j in range(n_leaves):
            longest = max(longest, abs(better[j] - totals[j]))
        if iteration == 1 if family == GAUSSIAN else longest < 1e-8:
            joint = log_likelihood(family, y, weights, eta, rate)
            # Take the last step to first order, which keeps large counts exact too.
            for j in range(n_leaves):
                step = better[j] - totals[j]
                joint += score[j] * step
                score[j] -= information[j] * step
                joint -= score[j] * better[j] / 2
                for i in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                    rows[0, i] -= rows[1, i] * step
            for g in range(len(totals)):
                totals[g] = better[g]
            return joint
        # The information changes by a factor of about e in a unit step, so longer ones overshoot.
        share = 1.0 if family == GAUSSIAN else min(1.0, max(1.0, math.log1p(longest)) / longest)
        for g in range(len(totals)):
            totals[g] += share * (better[g] - totals[g])
    return -math.inf


@part(fastmath=REORDER)
def _leaf_moments(
    columns: Floats, first: Floats, second: Floats, third: Floats, starts: Indices, out: Floats
) -> None:
    """Sum each column over each leaf, under three sets of weights."""
    for k in range(len(columns)):
        column = columns[k]
        for j in range(len(starts) - 1):
            a = b = c = 0.0
            for i in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                a, b, c = (
                    a + first[i] * column[i],
                    b + second[i] * column[i],
                    c + third[i] * column[i],
                )
            out[0, k, j], out[1, k, j], out[2, k, j] = a, b, c


@part(_nrt=True)
def _add_tree_volume(
    slopes: Floats,
    parents: Indices,
    depths: Indices,
    nodes: Floats,
    first_variance: int,
    gradient: Floats,
    hessian: Floats,
) -> float:
    """Return `volume` and add the part of its derivatives that arises within the tree.

    `slopes` comes with the derivatives of the leaves' information, and zeros for other groups.
    """
    size, volume = len(slopes), 0.0
    bends = np.zeros(len(parents) + 1)
    mixed = np.zeros((size, size))
    for g in range(len(parents)):
        own, parent = first_variance + depths[g], parents[g]
        shrinkage, above = nodes[SHRINKAGE, g], nodes[SPREAD, parent]
        variance, passed = nodes[VARIANCE, g] * shrinkage, nodes[PRECISION, g] * shrinkage
        volume -= math.log(shrinkage) / 2
        gradient[own] += passed * (1 - above * passed) / 2
        bends[g] = -variance * (variance / 2 + above * shrinkage**2)
        hessian[own, own] += passed**2 * (above * passed - 0.5)
        for k in range(size):
            mixed[own, k] += shrinkage**2 * (0.5 - above * passed) * slopes[k, g]
            slopes[k, parent] += shrinkage**2 * slopes[k, g]
        slopes[own, parent] -= passed**2
    for j in range(size):
        for k in range(size):
            hessian[j, k] += mixed[j, k] + mixed[k, j]
    add_cross(hessian, slopes, slopes, bends)
    return volume


@kernel()
def derivatives(
    columns: Floats,
    starts: Indices,
    ancestors: Indices,
    parents: Indices,
    depths: Indices,
    nodes: Floats,
    rows: Floats,
    leaves: Floats,
    gradients: Floats,
    curvatures: Floats,
    score_slopes: Floats,
) -> float:
    """Return `volume`, and add up derivatives at the modes that `find_modes` left.

    `gradients` receives those of `joint` and of `volume`; `curvatures` the Hessians of `-joint`
    and of `volume`. Where the family has no dispersion only the sum of the two Hessians is
    needed, so both their sums over rows are taken in one pass and counted to the first.
    `score_slopes` receives the derivatives of the leaves' scores.
    """
    n_fixed, size, n_leaves = len(columns), gradients.shape[1], len(starts) - 1
    score, information = leaves[0], leaves[1]
    third, pull, bend_sums = np.empty(n_leaves), np.empty(n_leaves), np.empty(n_leaves)
    _sum_by_leaf(rows[2], starts, third)
    for j in range(n_leaves):
        pull[j] = nodes[SPREAD, j] * third[j] / 2
    shift = _times_covariance(pull, parents, nodes)
    bend, both = np.empty(rows.shape[1]), np.empty(rows.shape[1])
    for j in range(n_leaves):
        pull[j] -= information[j] * shift[j]
        half_spread, moved = nodes[SPREAD, j] / 2, shift[j]
        for i in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
            bend[i] = half_spread * rows[3, i] - moved * rows[2, i]
            both[i] = rows[1, i] + bend[i]
    _sum_by_leaf(bend, starts, bend_sums)
    moments = np.zeros((3, size, n_leaves))
    _leaf_moments(columns, rows[1], rows[2], bend, starts, moments)

    pooled_score, pooled_pull = np.zeros((size, n_leaves)), np.zeros((size, n_leaves))
    for level in range(len(ancestors)):
        _pool(score, ancestors[level], len(parents), pooled_score[n_fixed + level])
        _pool(pull, ancestors[level], len(parents), pooled_pull[n_fixed + level])
    mode_slopes, slopes = np.empty((size, n_leaves)), np.zeros((size, len(parents) + 1))
    push, ones, minus = np.empty(n_leaves), np.empty(n_leaves), np.empty(n_leaves)
    for k in range(size):
        for j in range(n_leaves):
            push[j] = moments[0, k, j] + information[j] * pooled_score[k, j]
        pushed = _times_covariance(push, parents, nodes)
        of_joint = of_volume = 0.0
        for j in range(n_leaves):
            mode_slopes[k, j] = pooled_score[k, j] - pushed[j]
            score_slopes[k, j] = information[j] * pushed[j] - push[j]
            slopes[k, j] = moments[1, k, j] + third[j] * mode_slopes[k, j]
            of_joint += score[j] * pooled_score[k, j] / 2
            of_volume += nodes[SPREAD, j] * slopes[k, j] / 2
            ones[j], minus[j] = 1.0, -1.0
        gradients[0, k], gradients[1, k] = of_joint, of_volume

    add_products(gradients[0], columns, rows[0])
    add_cross(curvatures[0], columns, columns, both)
    add_cross(curvatures[0], moments[0], mode_slopes, ones)
    add_cross(curvatures[1], moments[2], mode_slopes, ones)
    for k in range(size):
        for j in range(n_leaves):
            moments[2, k, j] += bend_sums[j] * mode_slopes[k, j]
    add_cross(curvatures[1], mode_slopes, moments[2], ones)
    # Only the rows of the variances are pooled.
    add_cross_from(curvatures[0], pooled_score, score_slopes, minus, n_fixed)
    add_cross_from(curvatures[1], pooled_pull, score_slopes, ones, n_fixed)
    add_cross_from(curvatures[1], score_slopes, pooled_pull, ones, n_fixed)
    return _add_tree_volume(slopes, parents, depths, nodes, n_fixed, gradients[1], curvatures[1])
