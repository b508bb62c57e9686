"""Coordinate descent on the residual. Where it stalls, conjugate gradients stand in for the Cholesky step."""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.kernels.anderson import MEMORY, History, accelerate
from solver.kernels.certificate import divisor, kkt_violation, violation
from solver.kernels.compressed import weigh_line
from solver.kernels.coordinate import clipped, entry_slack, is_active, minimiser, penalty_slope
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.residual import Iterate, ResidualProblem, confine, covariance, measure, move, objective
from solver.kernels.vectors import copy, subtract

_MOST_PASSES = 20_000  # over the working set, at one λ
_PATIENCE = 10  # sweeps have stalled when this many do not halve the violation
_QUICK = 0.25  # sweeps that leave less than this share of the violation need no help
_FLAT = 1e-13  # a minimum along a direction with less than this share of its columns' curvature is rounding error
_NEAR = 0.95  # a feature forecast this close to entering joins the working set


class Sweeper(NamedTuple):
    """The arrays that sweeps work in."""

    now: Iterate
    earlier: Iterate  # at the λ before
    residual: Floats  # y − Xβ on every row
    working: Indices
    history: History


def empty_sweeper(n: int, p: int) -> Sweeper:
    now, earlier = (Iterate(np.zeros(p), np.zeros(p), np.zeros(n + 1)) for _ in range(2))
    history = History(
        betas=np.empty((MEMORY + 1, p)),
        weighteds=np.empty((MEMORY + 1, n + 1)),
        steps=np.empty((MEMORY, p)),
        products=np.empty((MEMORY, MEMORY)),
        system=np.empty((MEMORY, MEMORY + 1)),
    )
    return Sweeper(now, earlier, residual=np.empty(n), working=np.empty(p, np.int64), history=history)


class _Tolerance(NamedTuple):
    """One λ, and what its violations are measured against."""

    lam: float
    slope: float
    floor: float
    tol: float


@kernel
def solve(
    problem: ResidualProblem, sweeper: Sweeper, lam: float, reach: float, tol: float, floor: float, stop: Mask
) -> float:
    """Move to the solution at `lam`, from `reach` steps along the line through the last two. Returns its violation."""
    iterate = sweeper.now
    _extrapolate(problem, iterate, sweeper.earlier, reach)
    tolerance = _Tolerance(lam, penalty_slope(problem.penalty, lam, iterate.beta), floor, tol)
    goal, passes = tol, _MOST_PASSES
    for _ in range(30):
        passes = _descend(problem, sweeper, _choose_working(problem, sweeper, lam), tolerance, goal, passes, stop)
        measure(problem, iterate, sweeper.residual)
        reached = _worst(problem, iterate, lam, tolerance.slope, floor)
        if reached <= tol or stop[0]:
            return reached if tolerance.slope == lam else _worst(problem, iterate, lam, lam, floor)
        if passes <= 0:
            break
        goal *= 0.7
    _keep_better(problem, sweeper, lam)
    return _worst(problem, iterate, lam, lam, floor)


@kernel
def improve(
    problem: ResidualProblem, sweeper: Sweeper, lam: float, goal: float, tol: float, floor: float, stop: Mask
) -> None:
    """Sweep the features that are in or near the model towards `goal`, and certify nothing.

    The iterate is taken as given. The weights are new, so this fills in those features' centres and curvatures.
    """
    size = _choose_working(problem, sweeper, lam)
    for j in sweeper.working[:size]:
        mean, square = weigh_line(problem.x, j, problem.weights, problem.weighted_x)
        problem.centre[j] = centre = mean * problem.centred
        problem.curvature[j] = max(square - centre * centre, 1e-12 * square, 1e-300) * problem.inverse[j] ** 2
    tolerance = _Tolerance(lam, penalty_slope(problem.penalty, lam, sweeper.now.beta), floor, tol)
    _descend(problem, sweeper, size, tolerance, goal, _MOST_PASSES // 20, stop)


@kernel
def _choose_working(problem: ResidualProblem, sweeper: Sweeper, lam: float) -> int:
    iterate, size = sweeper.now, 0
    for j in range(len(iterate.beta)):
        near = violation(problem.penalty, j, _NEAR * lam, 0.0, iterate.gradient[j])
        sweeper.working[size] = j
        size += (iterate.beta[j] != 0) | (near > 0)
    return size


@kernel
def _worst(problem: ResidualProblem, iterate: Iterate, lam: float, level: float, floor: float) -> float:
    return kkt_violation(problem.penalty, lam, iterate.beta, iterate.gradient, problem.spread, level, floor)


@kernel
def _keep_better(problem: ResidualProblem, sweeper: Sweeper, lam: float) -> None:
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
def _extrapolate(problem: ResidualProblem, iterate: Iterate, earlier: Iterate, reach: float) -> None:
    for now, before in ((iterate.gradient, earlier.gradient), (iterate.weighted, earlier.weighted)):
        for i in range(len(now)):
            now[i], before[i] = now[i] + reach * (now[i] - before[i]), now[i]
    for j in range(len(iterate.beta)):
        old = iterate.beta[j]
        free = old + reach * (old - earlier.beta[j])
        earlier.beta[j], iterate.beta[j] = old, confine(problem, j, old, free)
        if iterate.beta[j] != free:
            move(problem, j, iterate.beta[j] - free, iterate.weighted)


@kernel
def _descend(
    problem: ResidualProblem, sweeper: Sweeper, size: int, tolerance: _Tolerance, goal: float, passes: int, stop: Mask
) -> int:
    """Sweep the first `size` of the working set until no relative violation exceeds `goal`. Returns the passes left."""
    iterate, history, working = sweeper.now, sweeper.history, sweeper.working[:size]
    kept, since, benchmark, stalled = 0, 0, math.inf, False
    while passes > 0 and not stop[0]:
        worst = _sweep(problem, iterate, working, tolerance, history.steps[kept % MEMORY])
        passes, since = passes - 1, since + 1
        if worst <= goal:
            break
        quick = worst < _QUICK * benchmark
        if worst < benchmark / 2:
            since, benchmark = 0, worst
        stalled |= since >= _PATIENCE
        if stalled:
            passes -= _conjugate_gradients(
                problem, iterate, history, working, tolerance, max(goal / 2, worst / 30), stop
            )
        elif not (quick and kept == 0):
            kept = kept + 1 if accelerate(problem, iterate, history, working, tolerance.lam, kept) else 0
    return passes


@kernel
def _sweep(problem: ResidualProblem, iterate: Iterate, working: Indices, tolerance: _Tolerance, steps: Floats) -> float:
    """Soft-threshold each working feature in turn, and return the worst relative violation met."""
    worst, lam = 0.0, tolerance.lam
    for k in range(len(working)):
        j = working[k]
        old, curvature = iterate.beta[j], problem.curvature[j] + lam * problem.penalty.l2[j]
        gradient_at_zero = covariance(problem, j, iterate.weighted) + problem.curvature[j] * old
        new = minimiser(problem.penalty, j, lam, gradient_at_zero, problem.curvature[j])
        change = abs(new - old) * curvature
        steps[k] = 0.0
        if new == old:
            continue
        spread, entering = problem.spread[j], old == 0 and is_active(problem.penalty, j, new)
        if not entering or change > entry_slack(tolerance.slope, tolerance.tol, tolerance.floor * spread):
            iterate.beta[j], steps[k] = new, (new - old) * math.sqrt(curvature)
            worst = max(worst, _relative(problem, j, change, tolerance))
            move(problem, j, new - old, iterate.weighted)
    return worst


@inline_kernel
def _relative(problem: ResidualProblem, j: int, excess: float, tolerance: _Tolerance) -> float:
    """A violation of feature j, less its rounding error, relative to the penalty."""
    return float(
        (excess - problem.noise * problem.spread[j]) / divisor(tolerance.slope, tolerance.floor, problem.spread[j])
    )


@kernel
def _conjugate_gradients(
    problem: ResidualProblem,
    iterate: Iterate,
    spare: History,
    working: Indices,
    tolerance: _Tolerance,
    goal: float,
    stop: Mask,
) -> int:
    """Minimise over the coefficients that are at neither zero nor a bound, dropping each that gets there.

    Returns the number of steps taken.
    """
    beta, size, lam = iterate.beta, len(working), tolerance.lam
    gradient, direction, shift = spare.betas[0, :size], spare.betas[1, :size], spare.weighteds[0]
    earlier, limit = math.inf, min(50 + 4 * size, 1000)
    direction[:] = 0.0
    for done in range(1, limit):
        square = worst = 0.0
        for k in range(size):
            j, gradient[k] = working[k], 0.0
            if is_active(problem.penalty, j, beta[j]):
                slope = covariance(problem, j, iterate.weighted)
                slope -= lam * (math.copysign(problem.penalty.l1[j], beta[j]) + problem.penalty.l2[j] * beta[j])
                curvature = problem.curvature[j] + lam * problem.penalty.l2[j]
                gradient[k] = slope / curvature
                square += slope * gradient[k]
                worst = max(worst, _relative(problem, j, abs(slope), tolerance))
        if worst <= goal or stop[0]:
            return done
        shift[:] = 0.0
        curvature, diagonal, length, blocker, barrier = 0.0, 0.0, math.inf, -1, 0.0
        for k in range(size):
            j = working[k]
            direction[k] = step = gradient[k] + square / earlier * direction[k]
            if step != 0:
                move(problem, j, step, shift)
                curvature += lam * problem.penalty.l2[j] * step * step
                diagonal += problem.curvature[j] * step * step
                edge = problem.penalty.upper[j] if step > 0 else problem.penalty.lower[j]
                edge = 0.0 if step * beta[j] < 0 and lam * problem.penalty.l1[j] > 0 else edge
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
            beta[j] = clipped(problem.penalty, j, beta[j] + length * direction[k])
        subtract(iterate.weighted, -length, shift)
        if blocker >= 0:
            beta[blocker], earlier = barrier, math.inf
    return limit
