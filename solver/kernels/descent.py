"""Coordinate descent on a Gram matrix, finished by a Cholesky step.

The problem is  minimise βᵀGβ/2 − cᵀβ + λ Σ_j (l1_j |β_j| + l2_j β_j²/2)  within bounds. Soft-threshold steps bring
features in. The active ones (those at neither zero nor a bound) then solve a linear system, because their signs
are fixed. The two steps alternate until no feature wants to enter.
"""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.kernels.certificate import kkt_violation, violation
from solver.kernels.cholesky import BATCH, Factor, append, remove, solve_backward, solve_forward
from solver.kernels.coordinate import ScaledPenalty, clipped, entry_slack, is_active, minimiser, penalty_slope
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import copy, dot, dot4, subtract, subtract4

_EPSILON = float(np.finfo(float).eps)
_BULK_ROUNDS = 12  # after these, features enter one at a time, which cannot cycle


class GramProblem(NamedTuple):
    """G (which may have spare rows and columns), c, and the penalty of each feature."""

    gram: Floats
    target: Floats
    penalty: ScaledPenalty


class Work(NamedTuple):
    """Working vectors, one entry per feature."""

    beta: Floats
    gradient: Floats  # c − Gβ
    earlier_gradient: Floats
    spread: Floats  # √G_jj
    step: Floats  # by position in the factor
    queue: Indices
    ridge_lambda: Floats  # one entry: the λ whose ridge term is in the factor
    stale_solves: Indices  # one entry: the solves spent since it was


def empty_work(size: int) -> Work:
    beta, gradient, earlier_gradient, spread, step = np.empty((5, size))
    return Work(
        beta, gradient, earlier_gradient, spread, step, np.empty(size, np.int64), np.zeros(1), np.zeros(1, np.int64)
    )


@kernel
def trace(
    problem: GramProblem,
    factor: Factor,
    work: Work,
    lambdas: Floats,
    path: Floats,
    tol: float,
    floor: float,
    stop: Mask,
) -> None:
    """Fill `path[2:]` with the solutions at `lambdas[2:]`. The first two rows are earlier solutions, to start from."""
    widest = 1e-300
    for j in range(len(work.beta)):
        work.spread[j] = math.sqrt(problem.gram[j, j])
        widest = max(widest, work.spread[j])
    _full_gradient(problem, path[0], work.earlier_gradient, work.queue)
    _full_gradient(problem, path[1], work.gradient, work.queue)
    copy(path[1], work.beta)
    _match_active_set(problem, factor, work, lambdas[2], stop)
    for point in range(2, len(lambdas)):
        lam, gap = lambdas[point], lambdas[point - 1] - lambdas[point - 2]
        _extrapolate(problem, factor, work, path[point - 2], min((lam - lambdas[point - 1]) / gap, 2.0) if gap else 0.0)
        slope = penalty_slope(problem.penalty, lam, work.beta) / widest
        _solve(problem, factor, work, lam, entry_slack(slope, tol, floor), 0.1 * tol * max(slope, floor), stop)
        copy(work.beta, path[point])


@kernel
def solve_from(
    problem: GramProblem, factor: Factor, work: Work, lam: float, tol: float, floor: float, stop: Mask
) -> None:
    """Solve at one λ from `work.beta`. `work.gradient` need only suggest who will enter; `work.spread` must be set."""
    widest = 1e-300
    for spread in work.spread:
        widest = max(widest, spread)
    _match_active_set(problem, factor, work, lam, stop)
    slope, floor = penalty_slope(problem.penalty, lam, work.beta) / widest, floor / widest
    _solve(problem, factor, work, lam, entry_slack(slope, tol, floor), 0.1 * tol * max(slope, floor), stop)


@kernel
def certify(
    problem: GramProblem,
    spreads: Floats,
    lambdas: Floats,
    path: Floats,
    floor: float,
    products: Floats,
    violations: Floats,
    gains: Floats,
) -> None:
    """For each row β of `path`: its KKT violation, and the mean square it explains, 2cᵀβ − βᵀGβ.

    The rows of `products` are Gβ, and become the gradients.
    """
    points, size = path.shape
    for point in range(points):
        lam, beta, gradient = lambdas[point], path[point], products[point]
        gains[point] = 2 * dot(beta, problem.target) - dot(beta, gradient)
        for j in range(size):
            gradient[j] = problem.target[j] - gradient[j]
        worst = kkt_violation(problem.penalty, lam, beta, gradient, spreads, lam, floor)
        violations[point] = worst if math.isfinite(gains[point]) else math.inf


@inline_kernel
def _solve(problem: GramProblem, factor: Factor, work: Work, lam: float, slack: float, goal: float, stop: Mask) -> None:
    """Solve at one λ. `slack` and `goal` are violations for a column of unit spread."""
    size = len(work.beta)
    for round_ in range(100 + 20 * size):
        noise = 0.0  # the rounding error of a gradient of unit spread
        for i in range(factor.size[0]):
            noise += _EPSILON * abs(work.beta[factor.active[i]]) * work.spread[factor.active[i]]
        moved = _sweep(problem, factor, work, lam, max(slack, noise), size if round_ < _BULK_ROUNDS else 1)
        refused = moved > 0 and not _admit(problem, factor, work, moved, lam, stop)
        if stop[0] or (round_ > 0 and moved == 0):
            return
        n_active, leader = factor.size[0], work.queue[0]
        forced = (
            moved > 0
            and factor.position[leader] >= 0
            and factor.added[leader] > work.ridge_lambda[0] * problem.penalty.l2[leader]
        )
        _finish(problem, factor, work, lam, goal, stop)
        if forced and factor.size[0] == n_active and factor.position[leader] >= 0:  # it displaced nobody: undo it
            work.beta[leader], refused = 0.0, True
            remove(factor, factor.position[leader])
            _finish(problem, factor, work, lam, goal, stop)
        if goal < 1e3 * noise:
            _refine(problem, factor, work, lam)
        _update_gradient(problem, factor, work, lam)
        if refused and round_ >= _BULK_ROUNDS:  # what is left to gain is below the precision of G
            return


@inline_kernel
def _extrapolate(problem: GramProblem, factor: Factor, work: Work, earlier: Floats, reach: float) -> None:
    """Continue the line through the last two solutions. It foretells who will enter, and who will leave."""
    for j in range(len(work.beta)):
        gradient = work.gradient[j]
        work.gradient[j] += reach * (gradient - work.earlier_gradient[j])
        work.earlier_gradient[j] = gradient
    for i in range(factor.size[0] - 1, -1, -1):
        j = factor.active[i]
        ahead = work.beta[j] + reach * (work.beta[j] - earlier[j])
        if ahead * factor.sides[1, j] < 0:
            work.beta[j] = work.gradient[j] = 0.0
            remove(factor, i)
        elif problem.penalty.lower[j] < ahead < problem.penalty.upper[j]:
            work.beta[j] = ahead


@inline_kernel
def _sweep(problem: GramProblem, factor: Factor, work: Work, lam: float, slack: float, limit: int) -> int:
    """Soft-threshold up to `limit` inactive features, the worst first. Returns how many; they head the queue."""
    beta, gradient, queue = work.beta, work.gradient, work.queue
    waiting = 0
    for j in range(len(beta)):
        if factor.position[j] < 0 and violation(problem.penalty, j, lam, beta[j], gradient[j]) > slack * work.spread[j]:
            queue[waiting] = j
            waiting += 1
    moved = 0
    while moved < min(waiting, limit):
        best, worst = -1, slack
        for k in range(moved, waiting):
            j = queue[k]
            excess = violation(problem.penalty, j, lam, beta[j], gradient[j])
            if excess > worst * work.spread[j]:
                best, worst = k, excess / work.spread[j]
        if best < 0:
            break
        j = queue[best]
        queue[moved], queue[best] = j, queue[moved]
        moved += 1
        diagonal = problem.gram[j, j]
        value = minimiser(problem.penalty, j, lam, gradient[j] + diagonal * beta[j], diagonal)
        subtract(gradient, value - beta[j], problem.gram[j])
        beta[j] = value
    return moved


@kernel
def _admit(problem: GramProblem, factor: Factor, work: Work, queued: int, lam: float, stop: Mask) -> bool:
    """Add the queued features to the active set. Any that stay out return to zero or a bound; False if the first does.

    Without a penalty a dependent feature has nothing to gain by displacing another, so none is forced in.
    """
    count = 0
    for k in range(queued):
        j = work.queue[k]
        if is_active(problem.penalty, j, work.beta[j]):
            factor.added[j] = work.ridge_lambda[0] * problem.penalty.l2[j]
            factor.sides[0, j] = problem.target[j]
            factor.sides[1, j] = math.copysign(problem.penalty.l1[j], work.beta[j])
            work.queue[count] = j
            count += 1
    for first in range(0, count, BATCH):
        if not stop[0]:
            append(factor, problem.gram, work.queue[first : min(first + BATCH, count)], first == 0, lam > 0)
    for k in range(count):
        j = work.queue[k]
        if factor.position[j] < 0:
            bound = problem.penalty.upper[j] if work.beta[j] > 0 else problem.penalty.lower[j]
            work.beta[j] = bound if abs(bound - work.beta[j]) < abs(work.beta[j]) else 0.0
    return bool(count == 0 or factor.position[work.queue[0]] >= 0)


@kernel
def _match_active_set(problem: GramProblem, factor: Factor, work: Work, lam: float, stop: Mask) -> None:
    """Make the factor hold just the active features of β."""
    for i in range(factor.size[0] - 1, -1, -1):
        j = factor.active[i]
        if not is_active(problem.penalty, j, work.beta[j]) or factor.sides[1, j] * work.beta[j] < 0:
            remove(factor, i)
    if factor.size[0] == 0:
        work.ridge_lambda[0], work.stale_solves[0] = lam, 0
    queued = 0
    for j in range(len(work.beta)):
        if factor.position[j] < 0:
            work.queue[queued] = j
            queued += 1
    _admit(problem, factor, work, queued, lam, stop)


@inline_kernel
def _finish(problem: GramProblem, factor: Factor, work: Work, lam: float, goal: float, stop: Mask) -> None:
    """Minimise over the active set, dropping each that meets zero or a bound on the way.

    A diagonal in the factor beyond this λ's ridge term acts as a proximal term: each solve still descends, and what
    it leaves of the gradient is that surplus times the step. The factor is rebuilt once repeated solves have cost as
    much as rebuilding.
    """
    for _ in range(100 + 2 * len(work.beta)):
        if work.ridge_lambda[0] != lam and _has_ridge(problem, factor):
            size = factor.size[0]
            if work.ridge_lambda[0] < lam or 12 * (work.stale_solves[0] + 4) > size:
                for i in range(size):
                    factor.position[factor.active[i]] = -1
                factor.size[0] = 0
                _match_active_set(problem, factor, work, lam, stop)
            else:
                work.stale_solves[0] += 1
        _newton_step(problem, factor, work, lam)
        left = 0.0
        for i in range(factor.size[0]):
            j = factor.active[i]
            left = max(left, abs((work.ridge_lambda[0] - lam) * problem.penalty.l2[j] * work.step[i]) / work.spread[j])
        if (_advance(problem, factor, work, lam) and left <= goal) or stop[0]:
            return


@inline_kernel
def _has_ridge(problem: GramProblem, factor: Factor) -> bool:
    for i in range(factor.size[0]):  # noqa: SIM110 (Numba compiles no generator here)
        if problem.penalty.l2[factor.active[i]] > 0:
            return True
    return False


@inline_kernel
def _newton_step(problem: GramProblem, factor: Factor, work: Work, lam: float) -> None:
    """Set `step` to lead the active features to their optimum, U⁻¹(solved₀ − λ solved₁)."""
    size, active, beta, side = factor.size[0], factor.active, work.beta, work.gradient
    copy(problem.target, side)
    for j in range(len(beta)):
        if factor.position[j] < 0 and beta[j] != 0:
            subtract(side, beta[j], problem.gram[j])
    stale = False
    for i in range(size):
        j = active[i]
        value = side[j] + (factor.added[j] - lam * problem.penalty.l2[j]) * beta[j]
        stale |= value != factor.sides[0, j]
        factor.sides[0, j] = value
    if stale:
        for i in range(size):
            factor.solved[0, i] = factor.sides[0, active[i]]
        solve_forward(factor.upper, size, factor.solved[:1])
    for i in range(size):
        work.step[i] = factor.solved[0, i] - lam * factor.solved[1, i]
    solve_backward(factor.upper, size, work.step)
    for i in range(size):
        work.step[i] -= beta[active[i]]


@inline_kernel
def _advance(problem: GramProblem, factor: Factor, work: Work, lam: float) -> bool:
    """Take `step` as far as signs and bounds allow. Says whether it was taken whole."""
    beta, step = work.beta, work.step
    reach, blocker, barrier = 1.0, -1, 0.0
    for i in range(factor.size[0]):
        j = factor.active[i]
        limit = problem.penalty.upper[j] if step[i] > 0 else problem.penalty.lower[j]
        if lam * factor.sides[1, j] * step[i] < 0:
            limit = 0.0
        if step[i] != 0 and abs(limit - beta[j]) <= reach * abs(step[i]):
            reach, blocker, barrier = abs((limit - beta[j]) / step[i]), i, limit
    for i in range(factor.size[0]):
        j = factor.active[i]
        beta[j] = clipped(problem.penalty, j, beta[j] + reach * step[i])
    if blocker >= 0:
        beta[factor.active[blocker]] = barrier
        remove(factor, blocker)
    return blocker < 0


@kernel
def _refine(problem: GramProblem, factor: Factor, work: Work, lam: float) -> None:
    """One step of iterative refinement, for tolerances near the rounding error of the factor."""
    size = factor.size[0]
    _full_gradient(problem, work.beta, work.gradient, work.queue)
    residual = factor.scratch[:1]
    for i in range(size):
        j = factor.active[i]
        residual[0, i] = work.gradient[j] - lam * (factor.sides[1, j] + problem.penalty.l2[j] * work.beta[j])
    solve_forward(factor.upper, size, residual)
    copy(residual[0], work.step[:size])
    solve_backward(factor.upper, size, work.step)
    _advance(problem, factor, work, lam)


@kernel
def _full_gradient(problem: GramProblem, beta: Floats, gradient: Floats, queue: Indices) -> None:
    copy(problem.target, gradient)
    multiply_add(problem.gram, beta, -1.0, gradient, queue)


@kernel
def multiply_add(gram: Floats, beta: Floats, sign: float, into: Floats, queue: Indices) -> None:
    """into += sign · Gβ, reading only the rows where β is not 0."""
    count, m = 0, -sign
    for j in range(len(beta)):
        if beta[j] != 0:
            queue[count] = j
            count += 1
    for k in range(0, count - 3, 4):
        a, b, c, d = queue[k], queue[k + 1], queue[k + 2], queue[k + 3]
        subtract4(into, (m * beta[a], m * beta[b], m * beta[c], m * beta[d]), gram[a], gram[b], gram[c], gram[d])
    for k in range(count - count % 4, count):
        subtract(into, m * beta[queue[k]], gram[queue[k]])


@inline_kernel
def _update_gradient(problem: GramProblem, factor: Factor, work: Work, lam: float) -> None:
    """Recompute the gradient from the active rows of G or from the others, whichever are fewer."""
    gram, beta, gradient, queue = problem.gram, work.beta, work.gradient, work.queue
    if 2 * factor.size[0] < len(beta):
        _full_gradient(problem, beta, gradient, queue)
        return
    count = 0
    for j in range(len(beta)):
        if factor.position[j] >= 0:
            gradient[j] = lam * (factor.sides[1, j] + problem.penalty.l2[j] * beta[j])
        elif problem.penalty.lower[j] < problem.penalty.upper[j]:
            queue[count] = j
            count += 1
    for k in range(0, count - 3, 4):
        products = dot4(beta, gram[queue[k]], gram[queue[k + 1]], gram[queue[k + 2]], gram[queue[k + 3]])
        for i in range(4):
            gradient[queue[k + i]] = problem.target[queue[k + i]] - products[i]
    for k in range(count - count % 4, count):
        gradient[queue[k]] = problem.target[queue[k]] - dot(beta, gram[queue[k]])
