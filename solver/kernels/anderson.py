"""Anderson acceleration: after a sweep, move to the mix of recent sweeps whose steps cancel best."""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats
from solver.kernels.coordinate import ScaledPenalty
from solver.kernels.jit import kernel, summing_kernel
from solver.kernels.residual import Packed, confine, move
from solver.kernels.vectors import copy, dot, subtract

MEMORY = 5  # sweeps in the mix


class History(NamedTuple):
    """Where each recent sweep ended, and its step. Coefficients are by position in the working set."""

    betas: Floats  # with one more row to work in
    weighteds: Floats  # likewise
    steps: Floats
    products: Floats  # of the steps
    system: Floats  # MEMORY × (MEMORY + 1)


def empty_history(n: int, p: int) -> History:
    return History(
        betas=np.empty((MEMORY + 1, p)),
        weighteds=np.empty((MEMORY + 1, n + 1)),
        steps=np.empty((MEMORY, p)),
        products=np.empty((MEMORY, MEMORY)),
        system=np.empty((MEMORY, MEMORY + 1)),
    )


@kernel
def accelerate(packed: Packed, history: History, lam: float, kept: int) -> bool:
    """Record the sweep that follows `kept` others, and move to the mix. False, with no move, if that is uphill."""
    beta, penalty, weighted = packed.features.beta, packed.features.penalty, packed.problem.weighted
    size, slot, count = len(beta), kept % MEMORY, min(kept + 1, MEMORY)
    copy(beta, history.betas[slot, :size])
    copy(weighted, history.weighteds[slot])
    for other in range(count):
        product = dot(history.steps[slot, :size], history.steps[other])
        history.products[slot, other] = history.products[other, slot] = product
    if count == 1:
        return True
    mixing_shares(history.products, count, history.system)
    mixed, shift = history.betas[MEMORY, :size], history.weighteds[MEMORY]
    mix(history.betas, history.system[:count, MEMORY], slot, mixed)
    mix(history.weighteds, history.system[:count, MEMORY], slot, shift)
    for k in range(size):
        free = beta[k] + mixed[k]
        mixed[k] = new = confine(penalty, k, beta[k], free)
        if new != free:
            move(packed, k, new - free, shift)
    rise, level = _penalty_change(penalty, beta, mixed)
    loss_rise, loss = _loss_change(weighted, shift, packed.problem.inverse_weights)
    if not lam * rise + loss_rise <= 1e-15 * (lam * level + loss):
        return False
    copy(mixed, beta)
    subtract(weighted, -1.0, shift)
    return True


@kernel
def mix(trail: Floats, shares: Floats, latest: int, into: Floats) -> None:
    """The mix of the rows of `trail`, less its latest row."""
    if len(shares) == 5:  # the usual case, in one pass
        a, b, c, d = (latest + 1) % 5, (latest + 2) % 5, (latest + 3) % 5, (latest + 4) % 5
        base, r0, r1, r2, r3 = trail[latest], trail[a], trail[b], trail[c], trail[d]
        s0, s1, s2, s3 = shares[a], shares[b], shares[c], shares[d]
        for i in range(len(into)):
            x = base[i]
            into[i] = s0 * (r0[i] - x) + s1 * (r1[i] - x) + s2 * (r2[i] - x) + s3 * (r3[i] - x)
        return
    into[:] = 0.0
    for other in range(len(shares)):
        if other != latest:
            share, row, base = shares[other], trail[other], trail[latest]
            for i in range(len(into)):
                into[i] += share * (row[i] - base[i])


@summing_kernel
def _penalty_change(penalty: ScaledPenalty, old: Floats, new: Floats) -> tuple[float, float]:
    """How much the penalty rises from one β to another, and its L1 term before; both over λ."""
    rise = level = 0.0
    for k in range(len(old)):
        rise += penalty.l1[k] * (abs(new[k]) - abs(old[k])) + penalty.l2[k] * (new[k] - old[k]) * (new[k] + old[k]) / 2
        level += penalty.l1[k] * abs(old[k])
    return rise, level


@summing_kernel
def _loss_change(weighted: Floats, shift: Floats, inverse_weights: Floats) -> tuple[float, float]:
    """How much half the mean squared error rises with this shift of the residual, and the mean square before."""
    rise, level = -shift[-1] * (weighted[-1] + shift[-1] / 2), 0.0
    for i in range(len(inverse_weights)):
        rise += shift[i] * (weighted[i] + shift[i] / 2) * inverse_weights[i]
        level += weighted[i] * weighted[i] * inverse_weights[i]
    return rise, level


@kernel
def mixing_shares(products: Floats, count: int, system: Floats) -> None:
    """Into the last column of `system`, the shares, summing to 1, that minimise sharesᵀ products shares."""
    for i in range(count):
        copy(products[i], system[i, :count])
        system[i, i] *= 1 + 1e-12
        system[i, count:] = 1.0
    for i in range(count):  # Gauss–Jordan; a positive definite matrix needs no pivoting
        for k in range(count):
            if k != i:
                subtract(system[k], system[k, i] / system[i, i], system[i])
    total = 0.0
    for i in range(count):
        system[i, MEMORY] /= system[i, i]
        total += system[i, MEMORY]
    for i in range(count):
        system[i, MEMORY] /= total
