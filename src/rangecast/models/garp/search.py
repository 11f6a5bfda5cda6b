"""The genetic search: candidates are scored, and the fittest of each form is kept in an archive."""

import numpy as np

from rangecast.arrays import Array, Floats, Mask
from rangecast.kernels import kernel, random_below, random_bits, random_share
from rangecast.models.garp.bitsets import count_half
from rangecast.models.garp.rules import (
    ATOMIC,
    BYTE,
    CONCLUSION,
    GENES,
    INTERCEPT,
    LOGIT,
    MATCHED,
    NEGATED,
    RANGE,
    TYPE,
    below,
    inner_kernel,
    match,
)
from rangecast.models.garp.sample import DRAWS, HALF
from rangecast.models.garp.scale import TOP_LEVEL

POPULATION = 50
TRIMS = DRAWS // 10
OPT = np.zeros(16)
DEFAULT = dict(
    copies=5,
    cross=0,
    quota=50,
    clip=0,
    logit=0,
    trim=125,
    neg=0,
    window=0,
    drop=0.9,
    wfloor=0,
    shift=0,
    fit=0,
    gens=120,
    cattrim=1,
)
OPT[: len(DEFAULT)] = list(DEFAULT.values())


@inner_kernel
def z_score(covered: int, correct: int) -> float:
    return (2 * correct - covered) / np.sqrt(covered) if covered >= 4 else 0.0


@kernel()
def search(sets, levels, terms, categorical, state, max_generations, tolerance, opt):
    d = len(levels)
    width = GENES + 2 * d
    copies, cross, quota, clip, logit, ntrim, neg, window = (
        int(opt[0]),
        int(opt[1]),
        int(opt[2]),
        opt[3],
        opt[4],
        int(opt[5]),
        opt[6],
        int(opt[7]),
    )
    trims = np.empty((d, 2, 400, 2), np.int16)
    slopes = np.zeros((d, 3))
    usable = np.empty(d, np.intp)
    n_usable = 0
    for layer in range(d):
        n = s1 = s2 = s4 = 0.0
        m1 = np.zeros(2)
        m2 = np.zeros(2)
        kinds = 0
        for label in range(2):
            before = 0
            for level in range(1, TOP_LEVEL + 1):
                upto = count_half(sets, below(layer, level + 1), label)
                upto -= (HALF - DRAWS) * (levels[layer, label * HALF] <= level)
                for k in range(before, min(upto, ntrim)):
                    trims[layer, label, k, 0] = level
                for k in range(DRAWS - upto, min(DRAWS - before, ntrim)):
                    trims[layer, label, k, 1] = level
                c = upto - before
                m1[label] += c * level
                m2[label] += c * level**2
                s4 += c * level**4
                before = upto
        s1 = m1[0] + m1[1]
        s2 = m2[0] + m2[1]
        n = 2.0 * DRAWS
        if s2 * n > s1 * s1:
            usable[n_usable] = layer
            n_usable += 1
            if categorical[layer]:
                for k in range(ntrim):
                    trims[layer, 1, k, 1] = TOP_LEVEL
                    trims[layer, 0, k, 0] = 1
            elif logit == 0:
                slopes[layer, 0] = np.floor(255 * (m1[1] - s1 / 2) / (s2 - s1 * s1 / n))
                slopes[layer, 1] = np.floor(255 * (m2[1] - s2 / 2) / (s4 - s2 * s2 / n))
            else:
                for label in range(2):
                    mu = m1[label] / DRAWS / 254
                    var = m2[label] / DRAWS / 254**2 - mu * mu + 0.03**2
                    sg = (2 * label - 1) * 4
                    slopes[layer, 0] += sg * mu / var
                    slopes[layer, 1] -= sg * 0.5 / var
                    slopes[layer, 2] -= sg * (0.5 * mu * mu / var + 0.5 * np.log(var))
    rules = np.zeros((POPULATION, width), np.int16)
    archive = np.zeros((POPULATION + 1, width), np.int16)
    order = np.arange(POPULATION + 1)
    fitness = np.zeros(POPULATION + 1)
    forms = np.zeros(POPULATION + 1, np.uint64)
    counts = np.zeros((POPULATION + 1, 2), np.intp)
    history = np.zeros(2000)
    size = 0
    generation = 0
    while n_usable:
        generation += 1
        total = 0.0
        for k in range(size):
            total += fitness[k]
        start = copies if size else 0
        for rule in range(start):
            place = random_share(state) * total
            k = 0
            while k < size - 1 and place >= fitness[k]:
                place -= fitness[k]
                k += 1
            for g in range(width):
                rules[rule, g] = archive[order[k], g]
        if size == POPULATION or opt[8] < 0:
            size = int(size * abs(opt[8]))
        for rule in range(start, POPULATION):
            kind = (rule + generation) % 4
            if logit == 3 and kind == LOGIT:
                kind = ATOMIC
            label = random_below(state, 2)
            rules[rule, TYPE] = kind
            rules[rule, CONCLUSION] = label
            for layer in range(d):
                rules[rule, GENES + 2 * layer] = 0
                rules[rule, GENES + 2 * layer + 1] = 0 if kind == LOGIT else BYTE
            point = random_below(state, 2) * HALF + random_below(state, DRAWS)
            side = label
            if kind == NEGATED and random_share(state) < neg:
                side = 1 - label
            icpt = 0.0
            for _ in range(n_usable + (kind == LOGIT)):
                layer = usable[random_below(state, n_usable)]
                g = GENES + 2 * layer
                if kind == LOGIT:
                    sg = 2 * label - 1 if logit else 1
                    if rules[rule, g] == 0 and rules[rule, g + 1] == 0:
                        icpt += slopes[layer, 2] + opt[10]
                    rules[rule, g] = sg * np.rint(slopes[layer, 0])
                    rules[rule, g + 1] = sg * np.rint(slopes[layer, 1])
                elif kind == ATOMIC:
                    rules[rule, g] = rules[rule, g + 1] = levels[layer, point]
                else:
                    k = random_below(state, ntrim)
                    if categorical[layer] and opt[13] == 0:
                        k = 0
                    rules[rule, g] = trims[layer, side, k, 0]
                    rules[rule, g + 1] = trims[layer, side, k, 1]
            rules[rule, INTERCEPT] = np.rint(icpt) * (2 * label - 1) if logit else 0
        if generation > 1:
            w = max(TOP_LEVEL // (generation - 1), int(opt[9]), 1)
            for rule in range(POPULATION):
                layer = usable[random_below(state, n_usable)]
                g = GENES + 2 * layer
                e1 = int((2 * random_share(state) - 1) * w)
                e2 = int((2 * random_share(state) - 1) * w)
                if rules[rule, TYPE] == LOGIT:
                    if not categorical[layer]:
                        rules[rule, g] += e1
                        rules[rule, g + 1] += e2
                    continue
                a, b = rules[rule, g] - e1, rules[rule, g + 1] + e2
                if clip:
                    a, b = min(max(a, 0), BYTE), min(max(b, 0), BYTE)
                else:
                    a, b = a & BYTE, b & BYTE
                a, b = min(a, b), max(a, b)
                if categorical[layer]:
                    a, b = max(a, 1), max(b, 1)
                rules[rule, g] = a
                rules[rule, g + 1] = a if rules[rule, TYPE] == ATOMIC else b
            for _ in range(cross):
                one = random_below(state, POPULATION)
                two = random_below(state, POPULATION)
                for _ in range(POPULATION):
                    two = (two + 1) % POPULATION
                    if two != one and rules[two, TYPE] == rules[one, TYPE]:
                        break
                c1, c2 = random_below(state, d + 1), random_below(state, d + 1)
                for g in range(GENES + 2 * min(c1, c2), GENES + 2 * max(c1, c2)):
                    rules[one, g], rules[two, g] = rules[two, g], rules[one, g]
        for rule in range(POPULATION):
            match(rules, rule, sets, levels, terms)
            label = rules[rule, CONCLUSION]
            correct = count_half(sets, MATCHED, label)
            covered = correct + count_half(sets, MATCHED, 1 - label)
            z = z_score(covered, correct)
            if z < 2.7:
                continue
            f = z * (correct / covered) ** (1 + opt[11])
            if size == POPULATION and f <= fitness[size - 1]:
                continue
            form = np.uint64(2 * rules[rule, TYPE] + label + 1)
            unused = 0 if rules[rule, TYPE] == LOGIT else BYTE
            for layer in range(d):
                used = (rules[rule, GENES + 2 * layer] != 0) | (
                    rules[rule, GENES + 2 * layer + 1] != unused
                )
                form = form * np.uint64(0x9E3779B97F4A7C15) + np.uint64(used)
            k = 0
            while k < size and forms[k] != form:
                k += 1
            if k == size and quota < POPULATION:
                same = last = 0
                for i in range(size):
                    if archive[order[i], CONCLUSION] == label:
                        same += 1
                        last = i
                if same >= quota:
                    k = last
            if k < size and fitness[k] >= f:
                continue
            if k == size:
                size = min(size + 1, POPULATION)
            slot = order[k]
            while k > 0 and fitness[k - 1] < f:
                order[k], fitness[k], forms[k] = order[k - 1], fitness[k - 1], forms[k - 1]
                k -= 1
            order[k], fitness[k], forms[k] = slot, f, form
            counts[slot, 0], counts[slot, 1] = covered, correct
            for g in range(width):
                archive[slot, g] = rules[rule, g]
        for k in range(size):
            history[generation] += fitness[k]
        if generation >= (max_generations if window else opt[12]):
            break
        if (
            window
            and generation > window
            and history[generation] <= history[generation - window] * (1 + tolerance)
        ):
            break
    return archive[order[:size]], counts[order[:size]], generation
