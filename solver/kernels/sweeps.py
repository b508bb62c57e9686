"""Coordinate descent on the residual. Where it stalls, conjugate gradients stand in for the Cholesky step."""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Mask
from solver.kernels.anderson import MEMORY, History, accelerate
from solver.kernels.certificate import divisor, violation
from solver.kernels.cholesky import Factor, empty_factor
from solver.kernels.compressed import line
from solver.kernels.coordinate import ScaledPenalty, clipped, entry_slack, is_active, minimiser, penalty_slope
from solver.kernels.descent import GramProblem, Work, empty_work, multiply_add, solve_from
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.residual import Features, Packed, ResidualProblem, Room, confine, covariance, move, pack, put
from solver.kernels.vectors import dot, extrapolate, subtract, total, weighted_squares

MOST_PASSES = 20_000  # over the working set, at one λ
_PATIENCE = 10  # sweeps have stalled when this many do not halve the violation
_QUICK = 0.25  # sweeps that leave less than this share of the violation need no help
_FLAT = 1e-13  # a minimum along a direction with less than this share of its columns' curvature is rounding error
_NEAR = 0.95  # a feature forecast this close to entering joins the working set


class Block(NamedTuple):
    """The last few features, which a sweep solves for together on their Gram matrix.

    They are the full columns of a sparse X. Such numbers are often correlated, and one by one they would hardly move.
    """

    problem: GramProblem
    factor: Factor
    work: Work


class Sweeper(NamedTuple):
    """The arrays that sweeps work in."""

    block: Block
    room: Room
    history: History


class Trail(NamedTuple):
    """What foretells the next solution of a path."""

    gradient: Floats
    earlier_gradient: Floats  # these three are at the λ before
    earlier_beta: Floats
    earlier_weighted: Floats


class Tolerance(NamedTuple):
    """One λ, and what its violations are measured against."""

    lam: float
    floor: float
    tol: float
    slope: float


def empty_block(size: int) -> Block:
    """With its Gram matrix, penalty and spreads still to be filled in."""
    problem = GramProblem(np.zeros((size, size)), np.empty(size), ScaledPenalty(*np.empty((4, size))))
    return Block(problem, empty_factor(size), empty_work(size))


def tolerance_at(features: Features, lam: float, floor: float, tol: float) -> Tolerance:
    return Tolerance(float(lam), float(floor), float(tol), penalty_slope(features.penalty, lam, features.beta))


@kernel
def _choose_working(
    problem: ResidualProblem, gradient: Floats, earlier_beta: Floats, lam: float, always: int, room: Room
) -> int:
    """List in the room the features in or near the model, those just out, and the last `always`. Returns how many."""
    beta, penalty, size = problem.features.beta, problem.features.penalty, 0
    lines = room.lines
    for j in range(len(beta)):  # first as flags, in a loop that vectorises
        limit = _NEAR * lam * penalty.l1[j]
        near = ((gradient[j] > limit) & (penalty.upper[j] > 0)) | ((gradient[j] < -limit) & (penalty.lower[j] < 0))
        lines[j] = near | (beta[j] != 0) | (earlier_beta[j] != 0) | (j >= len(beta) - always)
    for j in range(len(beta)):
        chosen, lines[np.uint64(size)] = lines[j], j
        size += chosen
    return size


@kernel
def _advance(packed: Packed, trail: Trail, reach: float) -> None:
    """Move β and the residual `reach` steps along the line through the last two solutions."""
    beta, weighted = packed.features.beta, packed.problem.weighted
    extrapolate(weighted, trail.earlier_weighted, reach)
    for k, j in enumerate(packed.lines):
        free = beta[k] + reach * (beta[k] - trail.earlier_beta[j])
        trail.earlier_beta[j], beta[k] = beta[k], confine(packed.features.penalty, k, beta[k], free)
        if beta[k] != free:
            move(packed, k, beta[k] - free, weighted)


@kernel
def solve(
    problem: ResidualProblem,
    sweeper: Sweeper,
    trail: Trail,
    tolerance: Tolerance,
    first: bool,
    reach: float,
    goal: float,
    passes: int,
    stop: Mask,
) -> tuple[int, int]:
    """Sweep a working set towards `goal`. The `first` round at a λ begins with `reach` steps along the trail.

    Returns the size of the set, and the passes left.
    """
    block, room, _ = sweeper
    if first:
        extrapolate(trail.gradient, trail.earlier_gradient, reach)
    size = _choose_working(problem, trail.gradient, trail.earlier_beta, tolerance.lam, len(block.work.beta), room)
    packed = pack(problem, room, size)
    if first:
        _advance(packed, trail, reach)
    return size, _descend(packed, sweeper, tolerance, goal, passes, stop)


@kernel
def improve(
    problem: ResidualProblem,
    sweeper: Sweeper,
    gradient: Floats,
    tolerance: Tolerance,
    goal: float,
    stop: Mask,
) -> None:
    """Sweep the features that are in or near the model towards `goal`, and certify nothing.

    The iterate is taken as given. The weights are new, so this fills in those features' centres and curvatures.
    """
    size = _choose_working(problem, gradient, problem.features.beta, tolerance.lam, 0, sweeper.room)
    packed = pack(problem, sweeper.room, size)
    features = packed.features
    for k in range(len(packed.lines)):
        if k < packed.n_sparse:
            start, values = packed.x.indptr[k], line(packed.x, k)[1]
            terms = packed.weighted_x[start : start + len(values)]
            mean, square = total(terms), dot(terms, values)
        else:
            values = line(problem.x, packed.lines[k])[1]
            mean, square = dot(problem.weights, values), weighted_squares(problem.weights, values, 0.0)
        features.centre[k] = centre = mean * problem.centred
        features.curvature[k] = max(square - centre * centre, 1e-12 * square, 1e-300) * features.inverse[k] ** 2
    put(features.curvature, packed.lines, problem.features.curvature)
    _descend(packed, sweeper, tolerance, goal, MOST_PASSES // 20, stop)


@kernel
def _descend(packed: Packed, sweeper: Sweeper, tolerance: Tolerance, goal: float, passes: int, stop: Mask) -> int:
    """Sweep until no relative violation exceeds `goal`, and unpack β. Returns the passes left."""
    kept, since, benchmark, stalled = 0, 0, math.inf, False
    block, _, history = sweeper
    alone = len(packed.lines) - len(block.work.beta)
    while passes > 0 and not stop[0]:
        steps = history.steps[kept % MEMORY]
        worst = _sweep(packed, alone, tolerance, steps)
        if alone < len(packed.lines):
            worst = max(worst, _solve_block(packed, block, alone, tolerance, steps, stop))
        passes, since = passes - 1, since + 1
        if worst <= goal:
            break
        quick = worst < _QUICK * benchmark
        if worst < benchmark / 2:
            since, benchmark = 0, worst
        stalled |= since >= _PATIENCE
        if stalled:
            passes -= _conjugate_gradients(packed, history, tolerance, max(goal / 2, worst / 30), stop)
        elif not (quick and kept == 0):
            kept = kept + 1 if accelerate(packed, history, tolerance.lam, kept) else 0
    put(packed.features.beta, packed.lines, packed.problem.features.beta)
    return passes


@kernel
def _sweep(packed: Packed, count: int, tolerance: Tolerance, steps: Floats) -> float:
    """Soft-threshold each of the first features in turn, and return the worst relative violation met."""
    beta, _, _, curvatures, spreads, penalty = packed.features
    worst, lam, weighted = 0.0, tolerance.lam, packed.problem.weighted
    for k in range(count):
        old, curvature = beta[k], curvatures[k] + lam * penalty.l2[k]
        new = minimiser(penalty, k, lam, covariance(packed, k, weighted) + curvatures[k] * old, curvatures[k])
        change = abs(new - old) * curvature
        steps[k] = 0.0
        if new == old:
            continue
        entering = old == 0 and is_active(penalty, k, new)
        if not entering or change > entry_slack(tolerance.slope, tolerance.tol, tolerance.floor * spreads[k]):
            beta[k], steps[k] = new, (new - old) * math.sqrt(curvature)
            if change > worst * tolerance.slope:
                worst = max(worst, _relative(packed, k, change, tolerance))
            move(packed, k, new - old, weighted)
    return worst


@kernel
def _solve_block(packed: Packed, block: Block, first: int, tolerance: Tolerance, steps: Floats, stop: Mask) -> float:
    """As `_sweep`, for the features from `first` on, but in one exact step."""
    problem, factor, work = block
    beta, weighted, worst, widest = packed.features.beta[first:], packed.problem.weighted, 0.0, 0.0
    for b in range(len(beta)):
        work.beta[b], widest = beta[b], max(widest, work.spread[b])
        work.gradient[b] = problem.target[b] = covariance(packed, first + b, weighted)
        excess = violation(problem.penalty, b, tolerance.lam, beta[b], work.gradient[b])
        worst = max(worst, _relative(packed, first + b, excess, tolerance))
    multiply_add(problem.gram, beta, 1.0, problem.target, work.queue)
    solve_from(problem, factor, work, tolerance.lam, tolerance.tol, tolerance.floor * widest, stop)
    for b in range(len(beta)):
        step, beta[b] = work.beta[b] - beta[b], work.beta[b]
        steps[first + b] = step * work.spread[b]
        if step != 0:
            move(packed, first + b, step, weighted)
    return worst


@inline_kernel
def _relative(packed: Packed, k: int, excess: float, tolerance: Tolerance) -> float:
    """A violation of feature k, less its rounding error, relative to the penalty."""
    spread = packed.features.spread[k]
    return float((excess - packed.problem.noise * spread) / divisor(tolerance.slope, tolerance.floor, spread))


@kernel
def _conjugate_gradients(packed: Packed, spare: History, tolerance: Tolerance, goal: float, stop: Mask) -> int:
    """Minimise over the coefficients that are at neither zero nor a bound, dropping each that gets there.

    Returns the number of steps taken.
    """
    problem, features, penalty = packed.problem, packed.features, packed.features.penalty
    beta, size, lam = features.beta, len(features.beta), tolerance.lam
    gradient, direction, shift = spare.betas[0, :size], spare.betas[1, :size], spare.weighteds[0]
    earlier, limit = math.inf, min(50 + 4 * size, 1000)
    direction[:] = 0.0
    for done in range(1, limit):
        square = worst = 0.0
        for k in range(size):
            gradient[k] = 0.0
            if is_active(penalty, k, beta[k]):
                slope = covariance(packed, k, problem.weighted)
                slope -= lam * (math.copysign(penalty.l1[k], beta[k]) + penalty.l2[k] * beta[k])
                curvature = features.curvature[k] + lam * penalty.l2[k]
                gradient[k] = slope / curvature
                square += slope * gradient[k]
                worst = max(worst, _relative(packed, k, abs(slope), tolerance))
        if worst <= goal or stop[0]:
            return done
        shift[:] = 0.0
        curvature, diagonal, length, blocker, barrier = 0.0, 0.0, math.inf, -1, 0.0
        for k in range(size):
            direction[k] = step = gradient[k] + square / earlier * direction[k]
            if step != 0:
                move(packed, k, step, shift)
                curvature += lam * penalty.l2[k] * step * step
                diagonal += features.curvature[k] * step * step
                edge = penalty.upper[k] if step > 0 else penalty.lower[k]
                edge = 0.0 if step * beta[k] < 0 and lam * penalty.l1[k] > 0 else edge
                if (edge - beta[k]) / step < length:
                    length, blocker, barrier = (edge - beta[k]) / step, k, edge
        for i in range(len(shift) - 1):
            curvature += (shift[i] - shift[-1] * problem.weights[i]) ** 2 * problem.inverse_weights[i]
        earlier = square
        if square < length * max(curvature, _FLAT * diagonal):
            if curvature < _FLAT * diagonal:
                return done
            length, blocker = square / curvature, -1
        for k in range(size):
            beta[k] = clipped(penalty, k, beta[k] + length * direction[k])
        subtract(problem.weighted, -length, shift)
        if blocker >= 0:
            beta[blocker], earlier = barrier, math.inf
    return limit
