"""Coordinate descent on the residual, for supports too large to factor. Anderson's method speeds it up.

Feature j is (column j − centre_j) · inverse_j. Centring is implicit: the residual is kept uncentred, times the row
weights, and its sum follows it as one more entry.
"""

import math
from typing import NamedTuple

from solver.arrays import Floats, Indices, Mask
from solver.kernels.compressed import Compressed, line_dot, line_subtract
from solver.kernels.coordinate import breach, minimiser
from solver.kernels.descent import entry_slack
from solver.kernels.jit import kernel, summing_kernel
from solver.kernels.vectors import copy, dot, subtract

MEMORY = 6  # sweeps that an extrapolation draws on
_MOST_SWEEPS = 10_000  # at one λ
_NEAR = 0.95  # a feature forecast this close to entering joins the working set


class Rows(NamedTuple):
    """One entry per row. `weights` sum to 1, and are 0 on the rows held out."""

    y: Floats
    weights: Floats
    inverse_weights: Floats
    ones: Floats
    centred: bool


class Features(NamedTuple):
    """One entry per feature."""

    centre: Floats
    inverse: Floats
    curvature: Floats
    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats


class State(NamedTuple):
    beta: Floats
    gradient: Floats
    residual: Floats  # y − Xβ on every row, as of the last `measure`
    weighted: Floats  # the weighted residual, then its sum
    earlier_beta: Floats  # these three at the λ before
    earlier_gradient: Floats
    earlier_weighted: Floats
    working: Indices


class History(NamedTuple):
    """The last MEMORY sweeps: where each ended, and its step."""

    betas: Floats  # by position in the working set, with one more row to work in
    weighteds: Floats  # likewise
    steps: Floats
    products: Floats  # of the steps
    system: Floats  # MEMORY × (MEMORY + 1)


@kernel
def solve(
    x: Compressed,
    rows: Rows,
    features: Features,
    state: State,
    history: History,
    lam: float,
    reach: float,
    tol: float,
    floor: float,
    stop: Mask,
) -> float:
    """Move `state` to the solution at `lam`, starting `reach` steps along the line through the last two.

    Returns the KKT violation.
    """
    _extrapolate(x, rows, features, state, reach)
    scale, slack = max(lam, floor), entry_slack(lam, tol, floor)
    goal, sweeps, violation = tol * scale, 0, math.inf
    for _ in range(30):
        size = 0
        for j in range(len(state.beta)):
            near = breach(state.gradient[j], 0.0, _NEAR * lam * features.l1[j], features.lower[j], features.upper[j])
            if state.beta[j] != 0 or near > 0:
                state.working[size] = j
                size += 1
        working, kept = state.working[:size], 0
        while sweeps < _MOST_SWEEPS and not stop[0]:
            sweeps += 1
            slot = kept % MEMORY
            if _sweep(x, rows, features, state, working, lam, slack, history.steps[slot]) <= goal:
                break
            kept = kept + 1 if _accelerate(rows, features, state, history, working, lam, kept) else 0
        violation = measure(x, rows, features, state, lam) / scale
        if violation <= tol or sweeps >= _MOST_SWEEPS or stop[0]:
            break
        goal *= 0.7
    return violation


@kernel
def measure(x: Compressed, rows: Rows, features: Features, state: State, lam: float) -> float:
    """Compute the residual and the gradient afresh from β, and return the worst breach."""
    n, beta, residual = len(rows.y), state.beta, state.residual
    copy(rows.y, residual)
    for j in range(len(beta)):
        if beta[j] != 0:
            line_subtract(x, j, beta[j] * features.inverse[j], rows.ones, residual)
    weighted, total = state.weighted[:n], dot(residual, rows.weights)
    for i in range(n):
        weighted[i] = rows.weights[i] * residual[i]
    state.weighted[n], worst = total if rows.centred else 0.0, 0.0
    for j in range(len(beta)):
        gradient = (line_dot(x, j, weighted) - features.centre[j] * total) * features.inverse[j]
        state.gradient[j] = gradient
        gradient -= lam * features.l2[j] * beta[j]
        worst = max(worst, breach(gradient, beta[j], lam * features.l1[j], features.lower[j], features.upper[j]))
    return worst if math.isfinite(total) else math.inf


@kernel
def _extrapolate(x: Compressed, rows: Rows, features: Features, state: State, reach: float) -> None:
    for now, earlier in ((state.gradient, state.earlier_gradient), (state.weighted, state.earlier_weighted)):
        for i in range(len(now)):
            now[i], earlier[i] = now[i] + reach * (now[i] - earlier[i]), now[i]
    for j in range(len(state.beta)):
        value = state.beta[j]
        ahead = value + reach * (value - state.earlier_beta[j])
        allowed = min(max(ahead, features.lower[j]), features.upper[j]) if ahead * value > 0 else 0.0
        state.earlier_beta[j], state.beta[j] = value, allowed
        if allowed != ahead:
            step = (allowed - ahead) * features.inverse[j]
            line_subtract(x, j, step, rows.weights, state.weighted[:-1])
            state.weighted[-1] -= step * features.centre[j]


@kernel
def _sweep(
    x: Compressed,
    rows: Rows,
    features: Features,
    state: State,
    working: Indices,
    lam: float,
    slack: float,
    steps: Floats,
) -> float:
    """Soft-threshold each working feature in turn, and return the worst breach met."""
    weighted, total, worst = state.weighted[:-1], state.weighted[-1], 0.0
    for k in range(len(working)):
        j = working[k]
        old, curvature = state.beta[j], features.curvature[j] + lam * features.l2[j]
        gradient = (line_dot(x, j, weighted) - features.centre[j] * total) * features.inverse[j]
        pull = gradient + features.curvature[j] * old
        new = minimiser(pull, curvature, lam * features.l1[j], features.lower[j], features.upper[j])
        change = abs(new - old) * curvature
        steps[k] = 0.0
        if change > (slack if old == 0 else 0.0):
            state.beta[j], steps[k], worst = new, (new - old) * math.sqrt(curvature), max(worst, change)
            step = (new - old) * features.inverse[j]
            line_subtract(x, j, step, rows.weights, weighted)
            total -= step * features.centre[j]
    state.weighted[-1] = total
    return worst


@kernel
def _accelerate(
    rows: Rows, features: Features, state: State, history: History, working: Indices, lam: float, kept: int
) -> bool:
    """Record the sweep, then move to the mix of recent sweeps whose steps cancel best, unless that is uphill."""
    size, slot, count = len(working), kept % MEMORY, min(kept + 1, MEMORY)
    for k in range(size):
        history.betas[slot, k] = state.beta[working[k]]
    copy(state.weighted, history.weighteds[slot])
    for other in range(count):
        product = dot(history.steps[slot, :size], history.steps[other])
        history.products[slot, other] = history.products[other, slot] = product
    if count == 1:
        return True
    _mixing_shares(history.products, count, history.system)
    move, shift = history.betas[MEMORY, :size], history.weighteds[MEMORY]
    for trail, into in ((history.betas, move), (history.weighteds, shift)):
        into[:] = 0.0
        for other in range(count):
            if other != slot:
                _add_difference(into, history.system[other, MEMORY], trail[other], trail[slot])
    rise, level = _loss_change(state.weighted, shift, rows.inverse_weights)
    for k in range(size):
        j = working[k]
        old = state.beta[j]
        rise += lam * (
            features.l1[j] * (abs(old + move[k]) - abs(old)) + features.l2[j] * move[k] * (old + move[k] / 2)
        )
        level += lam * features.l1[j] * abs(old)
    if not rise <= 1e-14 * level:
        return False
    for k in range(size):  # a coefficient taken past a bound is brought back by the next sweep
        state.beta[working[k]] += move[k]
    subtract(state.weighted, -1.0, shift)
    return True


@kernel
def _add_difference(into: Floats, share: float, left: Floats, right: Floats) -> None:
    for i in range(len(into)):
        into[i] += share * (left[i] - right[i])


@summing_kernel
def _loss_change(weighted: Floats, shift: Floats, inverse_weights: Floats) -> tuple[float, float]:
    """How much half the mean squared error rises with this shift of the residual, and the size of its terms."""
    rise, level = -shift[-1] * (weighted[-1] + shift[-1] / 2), 0.0
    for i in range(len(inverse_weights)):
        rise += shift[i] * (weighted[i] + shift[i] / 2) * inverse_weights[i]
        level += weighted[i] * weighted[i] * inverse_weights[i]
    return rise, level


@kernel
def _mixing_shares(products: Floats, count: int, system: Floats) -> None:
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
