"""Anderson acceleration: after a sweep, move to the mix of recent sweeps whose steps cancel best."""

from typing import NamedTuple

from solver.arrays import Floats, Indices
from solver.kernels.jit import kernel, summing_kernel
from solver.kernels.residual import Iterate, ResidualProblem, confine, move
from solver.kernels.vectors import copy, dot, subtract

MEMORY = 5  # sweeps in the mix


class History(NamedTuple):
    """Where each recent sweep ended, and its step. Coefficients are by position in the working set."""

    betas: Floats  # with one more row to work in
    weighteds: Floats  # likewise
    steps: Floats
    products: Floats  # of the steps
    system: Floats  # MEMORY × (MEMORY + 1)


@kernel
def accelerate(
    problem: ResidualProblem, iterate: Iterate, history: History, working: Indices, lam: float, kept: int
) -> bool:
    """Record the sweep that follows `kept` others, and move to the mix. False, with no move, if that is uphill."""
    size, slot, count = len(working), kept % MEMORY, min(kept + 1, MEMORY)
    for k in range(size):
        history.betas[slot, k] = iterate.beta[working[k]]
    copy(iterate.weighted, history.weighteds[slot])
    for other in range(count):
        product = dot(history.steps[slot, :size], history.steps[other])
        history.products[slot, other] = history.products[other, slot] = product
    if count == 1:
        return True
    mixing_shares(history.products, count, history.system)
    mixed, shift = history.betas[MEMORY, :size], history.weighteds[MEMORY]
    mix(history.betas, history.system[:count, MEMORY], slot, mixed)
    mix(history.weighteds, history.system[:count, MEMORY], slot, shift)
    rise = level = 0.0
    for k in range(size):
        j, old = working[k], history.betas[slot, k]
        free = old + mixed[k]
        mixed[k] = new = confine(problem, j, old, free)
        if new != free:
            move(problem, j, new - free, shift)
        rise += lam * (
            problem.penalty.l1[j] * (abs(new) - abs(old)) + problem.penalty.l2[j] * (new - old) * (new + old) / 2
        )
        level += lam * problem.penalty.l1[j] * abs(old)
    loss_rise, loss = _loss_change(iterate.weighted, shift, problem.inverse_weights)
    if not rise + loss_rise <= 1e-15 * (level + loss):
        return False
    for k in range(size):
        iterate.beta[working[k]] = mixed[k]
    subtract(iterate.weighted, -1.0, shift)
    return True


@kernel
def mix(trail: Floats, shares: Floats, latest: int, into: Floats) -> None:
    """The mix of the rows of `trail`, less its latest row."""
    into[:] = 0.0
    for other in range(len(shares)):
        if other != latest:
            share, row, base = shares[other], trail[other], trail[latest]
            for i in range(len(into)):
                into[i] += share * (row[i] - base[i])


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
