"""Coordinate descent on the residual. Where it stalls, conjugate gradients stand in for the Cholesky step."""

import math
from typing import NamedTuple

from solver.arrays import Floats, Indices, Mask
from solver.kernels.anderson import MEMORY, History, accelerate
from solver.kernels.coordinate import breach, divisor, entry_slack, minimiser, penalty_slope
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.residual import Columns, Point, confine, covariance, measure, move, objective, violation
from solver.kernels.vectors import copy, subtract

_MOST_PASSES = 20_000  # over the working set, at one λ
_PATIENCE = 10  # sweeps have stalled when this many do not halve the breach
_QUICK = 0.25  # sweeps that leave less than this share of the breach need no help
_FLAT = 1e-13  # a minimum along a direction with less than this share of its columns' curvature is rounding error
_NEAR = 0.95  # a feature forecast this close to entering joins the working set


class Sweeper(NamedTuple):
    now: Point
    earlier: Point  # at the λ before
    residual: Floats  # y − Xβ on every row
    working: Indices
    history: History


class _Aim(NamedTuple):
    """One λ, and what its breaches are measured against."""

    lam: float
    slope: float
    floor: float
    tol: float


@kernel
def solve(problem: Columns, sweeper: Sweeper, lam: float, reach: float, tol: float, floor: float, stop: Mask) -> float:
    """Move to the solution at `lam`, from `reach` steps along the line through the last two. Returns its violation."""
    point = sweeper.now
    _extrapolate(problem, point, sweeper.earlier, reach)
    aim = _Aim(lam, penalty_slope(lam, problem.l1, problem.l2, point.beta), floor, tol)
    goal, passes = tol, _MOST_PASSES
    for _ in range(30):
        size = 0
        for j in range(len(point.beta)):
            near = breach(point.gradient[j], 0.0, _NEAR * lam * problem.l1[j], problem.lower[j], problem.upper[j])
            sweeper.working[size] = j
            size += (point.beta[j] != 0) | (near > 0)
        passes = _descend(problem, sweeper, size, aim, goal, passes, stop)
        measure(problem, point, sweeper.residual)
        reached = violation(problem, point, lam, aim.slope, floor)
        if reached <= tol or stop[0]:
            return reached if aim.slope == lam else violation(problem, point, lam, lam, floor)
        if passes <= 0:
            break
        goal *= 0.7
    _keep_better(problem, sweeper, lam)
    return violation(problem, point, lam, lam, floor)


@kernel
def _keep_better(problem: Columns, sweeper: Sweeper, lam: float) -> None:
    """After a failure, which rounding may have led uphill, settle on the better of this β and the last."""
    now, earlier = sweeper.now, sweeper.earlier
    reached = objective(problem, now, lam, sweeper.residual)
    measure(problem, earlier, sweeper.residual)
    if reached <= objective(problem, earlier, lam, sweeper.residual):
        copy(now.beta, earlier.beta)
    copy(earlier.beta, now.beta)
    measure(problem, earlier, sweeper.residual)
    measure(problem, now, sweeper.residual)


@kernel
def _extrapolate(problem: Columns, point: Point, earlier: Point, reach: float) -> None:
    for now, before in ((point.gradient, earlier.gradient), (point.weighted, earlier.weighted)):
        for i in range(len(now)):
            now[i], before[i] = now[i] + reach * (now[i] - before[i]), now[i]
    for j in range(len(point.beta)):
        old = point.beta[j]
        free = old + reach * (old - earlier.beta[j])
        earlier.beta[j], point.beta[j] = old, confine(problem, j, old, free)
        if point.beta[j] != free:
            move(problem, j, point.beta[j] - free, point.weighted)


@kernel
def _descend(problem: Columns, sweeper: Sweeper, size: int, aim: _Aim, goal: float, passes: int, stop: Mask) -> int:
    """Work on the first `size` of the working set until no relative breach exceeds `goal`. Returns the passes left."""
    point, history, working = sweeper.now, sweeper.history, sweeper.working[:size]
    kept, since, benchmark, stalled = 0, 0, math.inf, False
    while passes > 0 and not stop[0]:
        worst = _sweep(problem, point, working, aim, history.steps[kept % MEMORY])
        passes, since = passes - 1, since + 1
        if worst <= goal:
            break
        quick = worst < _QUICK * benchmark
        if worst < benchmark / 2:
            since, benchmark = 0, worst
        stalled |= since >= _PATIENCE
        if stalled:
            passes -= _conjugate_gradients(problem, point, history, working, aim, max(goal / 2, worst / 30), stop)
        elif not (quick and kept == 0):
            kept = kept + 1 if accelerate(problem, point, history, working, aim.lam, kept) else 0
    return passes


@kernel
def _sweep(problem: Columns, point: Point, working: Indices, aim: _Aim, steps: Floats) -> float:
    """Soft-threshold each working feature in turn, and return the worst relative breach met."""
    worst, lam = 0.0, aim.lam
    for k in range(len(working)):
        j = working[k]
        old, curvature = point.beta[j], problem.curvature[j] + lam * problem.l2[j]
        pull = covariance(problem, j, point.weighted) + problem.curvature[j] * old
        new = minimiser(pull, curvature, lam * problem.l1[j], problem.lower[j], problem.upper[j])
        change = abs(new - old) * curvature
        steps[k] = 0.0
        if new == old:
            continue
        spread, entering = problem.spread[j], old == 0 and problem.lower[j] < new < problem.upper[j]
        if not entering or change > entry_slack(aim.slope, aim.tol, aim.floor * spread):
            point.beta[j], steps[k] = new, (new - old) * math.sqrt(curvature)
            worst = max(worst, _relative(problem, j, change, aim))
            move(problem, j, new - old, point.weighted)
    return worst


@inline_kernel
def _relative(problem: Columns, j: int, excess: float, aim: _Aim) -> float:
    """A breach of feature j, less its rounding error, as the aim measures it."""
    return float((excess - problem.noise * problem.spread[j]) / divisor(aim.slope, aim.floor, problem.spread[j]))


@kernel
def _conjugate_gradients(
    problem: Columns, point: Point, spare: History, working: Indices, aim: _Aim, goal: float, stop: Mask
) -> int:
    """Minimise over the coefficients that are at neither zero nor a bound, dropping each that gets there.

    Returns the number of steps taken.
    """
    beta, size, lam = point.beta, len(working), aim.lam
    gradient, direction, shift = spare.betas[0, :size], spare.betas[1, :size], spare.weighteds[0]
    earlier, limit = math.inf, min(50 + 4 * size, 1000)
    direction[:] = 0.0
    for done in range(1, limit):
        square = worst = 0.0
        for k in range(size):
            j, gradient[k] = working[k], 0.0
            if beta[j] != 0 and problem.lower[j] < beta[j] < problem.upper[j]:
                slope = covariance(problem, j, point.weighted)
                slope -= lam * (math.copysign(problem.l1[j], beta[j]) + problem.l2[j] * beta[j])
                curvature = problem.curvature[j] + lam * problem.l2[j]
                gradient[k] = slope / curvature
                square += slope * gradient[k]
                worst = max(worst, _relative(problem, j, abs(slope), aim))
        if worst <= goal or stop[0]:
            return done
        shift[:] = 0.0
        curvature, diagonal, length, blocker, barrier = 0.0, 0.0, math.inf, -1, 0.0
        for k in range(size):
            j = working[k]
            direction[k] = step = gradient[k] + square / earlier * direction[k]
            if step != 0:
                move(problem, j, step, shift)
                curvature += lam * problem.l2[j] * step * step
                diagonal += problem.curvature[j] * step * step
                edge = problem.upper[j] if step > 0 else problem.lower[j]
                edge = 0.0 if step * beta[j] < 0 and lam * problem.l1[j] > 0 else edge
                if (edge - beta[j]) / step < length:
                    length, blocker, barrier = (edge - beta[j]) / step, j, edge
        for i in range(len(shift) - 1):
            curvature += (shift[i] - shift[-1] * problem.weights[i]) ** 2 * problem.inverse_weights[i]
        earlier = square
        if square < length * max(curvature, _FLAT * diagonal):
            if curvature < _FLAT * diagonal:
                return done
            length, blocker = square / curvature, -1
        for k in range(size):
            j = working[k]
            beta[j] = min(max(beta[j] + length * direction[k], problem.lower[j]), problem.upper[j])
        subtract(point.weighted, -length, shift)
        if blocker >= 0:
            beta[blocker], earlier = barrier, math.inf
    return limit
