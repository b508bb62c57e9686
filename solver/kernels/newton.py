"""The proximal Newton iteration along a path, for several splits at once. Each split is a lane, with its own place.

A lane proposes a trial β, the caller evaluates the true loss and gradient there, and the lane judges the result. It
keeps the trial if the objective fell, and is done with a λ when the true gradient meets the KKT conditions. So the
Hessian, the forecast and the mixing below change only the speed.

A lane's coordinates are standardised on its own training rows. Each output has its intercept first, then its columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.kernels.anderson import MEMORY, mix, mixing_shares
from solver.kernels.certificate import kkt_violation
from solver.kernels.cholesky import Factor
from solver.kernels.coordinate import ScaledPenalty, clipped, is_active, penalty_slope
from solver.kernels.descent import GramProblem, Work, multiply_add, solve_from
from solver.kernels.jit import inline_kernel, kernel, summing_kernel
from solver.kernels.vectors import copy, dot, subtract

# How a trial was made: given; forecast from earlier solutions; a step; a mix of steps; a failed step, shortened.
START, FORECAST, STEP, MIXED, SHORTENED = range(5)
_LEAD = 8  # a lane waits when it is this many points ahead of another, so that they can share a Hessian
_PATIENCE = 15  # a lane gives up on a λ after this many trials without progress
_MOST_TRIALS = 1000

STATE = np.dtype(
    [
        ("point", np.int64),  # the λ that it is at
        ("kind", np.int64),  # of its trial
        ("trials", np.int64),  # at this λ
        ("idle", np.int64),  # trials since it last made progress
        ("mixed", np.int64),  # steps in the mix
        ("known", np.int64),  # solutions in the forecast
        ("extra", np.int64),  # trials that a newer Hessian might have saved
        ("streak", np.int64),  # those of them at this λ
        ("leader", np.int64),  # the lane whose best β its steps set out from: itself, or its twin
        ("tol", np.float64),
        ("loss", np.float64),  # at the best β
        ("held_out_loss", np.float64),
        ("violation", np.float64),
        ("benchmark", np.float64),  # the violation when it last made progress
    ]
)


class Frames(NamedTuple):
    """Lanes × outputs × coordinates. A coordinate's column is (the design's − shift) · inverse."""

    shift: Floats
    inverse: Floats
    totals: Floats  # lanes × 2: the weight that trains, and the weight held out


class Lanes(NamedTuple):
    """Each array has a row for each lane. A pair is β and its gradient."""

    state: Any  # of STATE
    penalty: Floats  # the fields of a ScaledPenalty
    spreads: Floats
    trial: Floats  # a pair
    best: Floats  # a pair
    solved: Floats  # the pairs of the last few solutions, the latest first
    solved_lambdas: Floats
    ends: Floats  # where recent steps led, with one more row to work in
    steps: Floats
    products: Floats  # of the steps
    system: Floats


class Hessians(NamedTuple):
    """The quadratic models. All but `grams` have a row for each lane."""

    grams: Floats
    slots: Indices  # which of them a lane uses
    factors: Factor
    works: Work
    targets: Floats


class Run(NamedTuple):
    """Each lane's λ, and what it found there."""

    lambdas: Floats
    path: Floats
    measures: Floats  # the training deviance, the held-out deviance and the violation
    floor: float  # of the certificate
    size: float  # of the terms in the loss


@kernel
def judge(lanes: Lanes, frames: Frames, run: Run, pending: Indices, count: int, sums: Floats, losses: Floats) -> int:
    """Take the gradients and losses of the first `count` pending lanes. Returns how many lanes are pending next."""
    for at in range(count):
        lane = pending[at]
        standardise(frames, lane, sums[at], lanes.trial[lane, 1])
        held_out = losses[at, 1] / frames.totals[lane, 1] if frames.totals[lane, 1] > 0 else 0.0
        _compare(lanes, run, lane, losses[at, 0] / frames.totals[lane, 0], held_out)
    n_points = slowest = run.lambdas.shape[1]
    for lane in range(len(lanes.state)):
        _record(lanes, run, lane)
        slowest = min(slowest, lanes.state[lane].point)
    count = 0
    for lane in range(len(lanes.state)):
        if lanes.state[lane].point < min(n_points, slowest + _LEAD):
            _choose_origin(lanes, lane, run.lambdas[lane, lanes.state[lane].point])
            pending[count] = lane
            count += 1
    return count


@kernel
def gram_steps(lanes: Lanes, run: Run, pending: Indices, hessians: Hessians, stop: Mask) -> None:
    """Move each trial to the optimum of the quadratic model about it."""
    factors, works = hessians.factors, hessians.works
    for lane in pending:
        state, beta, gradient = lanes.state[lane], lanes.trial[lane, 0], lanes.trial[lane, 1]
        if state.kind == SHORTENED:
            continue
        factor = Factor(
            size=factors.size[lane],
            active=factors.active[lane],
            position=factors.position[lane],
            upper=factors.upper[lane],
            added=factors.added[lane],
            sides=factors.sides[lane],
            solved=factors.solved[lane],
            scratch=factors.scratch[lane],
        )
        work = Work(
            beta=beta,
            gradient=gradient,
            earlier_gradient=works.earlier_gradient[lane],
            spread=works.spread[lane],
            step=works.step[lane],
            queue=works.queue[lane],
            ridge_lambda=works.ridge_lambda[lane],
            stale_solves=works.stale_solves[lane],
        )
        problem = GramProblem(hessians.grams[hessians.slots[lane]], hessians.targets[lane], _penalty(lanes, lane))
        copy(gradient, problem.target)
        multiply_add(problem.gram, beta, 1.0, problem.target, work.queue)
        copy(lanes.best[state.leader, 0], beta)
        solve_from(problem, factor, work, run.lambdas[lane, state.point], state.tol, run.floor, stop)


@kernel
def confine_forecast(lanes: Lanes, lane: int) -> None:
    """Keep a lane's trial within its bounds, and on the same side of zero as its best β."""
    trial, best, penalty = lanes.trial[lane, 0], lanes.best[lane, 0], _penalty(lanes, lane)
    for j in range(len(trial)):
        trial[j] = clipped(penalty, j, trial[j] if (trial[j] * best[j] > 0) | (penalty.l1[j] == 0) else 0.0)


@kernel
def propose(lanes: Lanes, frames: Frames, pending: Indices, coefficients: Floats) -> None:
    """Mix each lane's step with its earlier ones, and write its trial as coefficients of the design."""
    for at, lane in enumerate(pending):
        if lanes.state[lane].kind == STEP:
            _accelerate(lanes, lane)
        unstandardise(frames, lane, lanes.trial[lane, 0], coefficients[at])


@kernel
def unstandardise(frames: Frames, lane: int, beta: Floats, coefficients: Floats) -> None:
    """Write a lane's β as coefficients of the design, a row for each output."""
    for output in range(len(coefficients)):
        into, inverse, own = coefficients[output], frames.inverse[lane, output], beta[output * coefficients.shape[1] :]
        for j in range(len(into)):
            into[j] = own[j] * inverse[j]
        into[0] -= dot(into, frames.shift[lane, output])


@inline_kernel
def _penalty(lanes: Lanes, lane: int) -> ScaledPenalty:
    fields = lanes.penalty[lane]
    return ScaledPenalty(l1=fields[0], l2=fields[1], lower=fields[2], upper=fields[3])


@kernel
def standardise(frames: Frames, lane: int, sums: Floats, gradient: Floats) -> None:
    """Write the design's products with a lane's residuals as its gradient."""
    share, rows = 1 / frames.totals[lane, 0], gradient.reshape(sums.shape)
    for output in range(len(sums)):
        source, into = sums[output], rows[output]
        shift, inverse, level = frames.shift[lane, output], frames.inverse[lane, output], sums[output, 0]
        for j in range(len(into)):
            into[j] = (source[j] - shift[j] * level) * inverse[j] * share


@kernel
def _compare(lanes: Lanes, run: Run, lane: int, loss: float, held_out_loss: float) -> None:
    """Keep the trial unless the objective rose, and settle the kind of the next."""
    state, trial, best, penalty = lanes.state[lane], lanes.trial[lane], lanes.best[lane], _penalty(lanes, lane)
    lam, (change, price) = run.lambdas[lane, state.point], _penalty_change(penalty, best[0], trial[0])
    rise, rounding = loss - state.loss + lam * change, 1e-13 * (abs(state.loss) + lam * price + run.size)
    kept = state.kind == START or rise <= rounding
    extra = state.trials > 0 and state.kind != START
    state.extra, state.streak = state.extra + extra, state.streak + extra
    state.trials += state.kind != START
    state.idle = 0 if rise < -100 * rounding else state.idle + (kept or rise < 100 * rounding)
    if kept:
        copy(trial[0], best[0])
        copy(trial[1], best[1])
        state.loss, state.held_out_loss, state.violation = loss, held_out_loss, -1.0
    if not kept or state.kind == SHORTENED or state.idle % 3 == 2:  # a mix that has stopped helping starts again
        state.mixed = 0
    state.kind = STEP if kept or state.kind in (FORECAST, MIXED) else SHORTENED


@summing_kernel
def _penalty_change(penalty: ScaledPenalty, before: Floats, after: Floats) -> tuple[float, float]:
    """How much the penalty rises for a λ of 1, and its L1 term before."""
    change = price = 0.0
    for j in range(len(before)):
        old, new = abs(before[j]), abs(after[j])
        change += (new - old) * (penalty.l1[j] + penalty.l2[j] * (new + old) / 2)
        price += old * penalty.l1[j]
    return change, price


@kernel
def _record(lanes: Lanes, run: Run, lane: int) -> None:
    """Pass each λ that the best β solves, or at which the lane can do no better."""
    state, best, penalty = lanes.state[lane], lanes.best[lane], _penalty(lanes, lane)
    while state.point < run.lambdas.shape[1]:
        lam = run.lambdas[lane, state.point]
        slope = penalty_slope(penalty, lam, best[0])
        if state.violation < 0:
            state.violation = kkt_violation(penalty, lam, best[0], best[1], lanes.spreads[lane], slope, run.floor)
        if state.violation < state.benchmark / 2:
            state.benchmark, state.idle = state.violation, 0
        if state.violation > state.tol and state.idle < _PATIENCE and state.trials < _MOST_TRIALS:
            return
        if slope != lam:
            state.violation = kkt_violation(penalty, lam, best[0], best[1], lanes.spreads[lane], lam, run.floor)
        copy(best[0], run.path[lane, state.point])
        measures = run.measures[lane, state.point]
        measures[0], measures[1], measures[2] = max(2 * state.loss, 0.0), 2 * state.held_out_loss, state.violation
        _remember(lanes, lane, lam)
        state.point, state.kind, state.violation, state.benchmark = state.point + 1, FORECAST, -1.0, math.inf
        if state.trials > 0 and state.point < run.lambdas.shape[1] and run.lambdas[lane, state.point] < 0.98 * lam:
            state.violation = math.inf  # a solution that had to be sought is not worth trying at a λ so far on
        state.trials = state.idle = state.mixed = state.streak = 0


@inline_kernel
def _remember(lanes: Lanes, lane: int, lam: float) -> None:
    solved, lambdas, state = lanes.solved[lane], lanes.solved_lambdas[lane], lanes.state[lane]
    if lam == lambdas[0] and state.known > 0:
        return
    for part in range(2):
        for point in range(len(lambdas) - 1, 0, -1):
            copy(solved[point - 1, part], solved[point, part])
        copy(lanes.best[lane, part], solved[0, part])
    state.known = min(state.known + 1, len(lambdas)) if state.trials > 0 and lam < lambdas[0] else 1
    for point in range(len(lambdas) - 1, 0, -1):
        lambdas[point] = lambdas[point - 1]
    lambdas[0] = lam


@kernel
def _choose_origin(lanes: Lanes, lane: int, lam: float) -> None:
    """Set the trial to the pair that the next step starts from; a shortened step is complete.

    At a new λ that pair is the polynomial through the last solutions. β has kinks where features enter, but a step
    depends only on g + Hβ, which is smooth.
    """
    state, trial, best = lanes.state[lane], lanes.trial[lane], lanes.best[lane]
    if state.kind == SHORTENED:
        share = 0.3 if state.streak < 3 else 0.1
        for j in range(trial.shape[1]):
            trial[0, j] = best[0, j] + share * (trial[0, j] - best[0, j])
        return
    lambdas, known = lanes.solved_lambdas[lane], state.known
    if state.kind == FORECAST and (known < 2 or lambdas[0] - lam > 2 * (lambdas[1] - lambdas[0])):
        state.kind = STEP
    for part in range(2):
        copy(best[part], trial[part])
        for point in range(1, known if state.kind == FORECAST else 0):
            share = 1.0
            for other in range(known):
                if other != point:
                    share *= (lam - lambdas[other]) / (lambdas[point] - lambdas[other])
            subtract(trial[part], -share, lanes.solved[lane, point, part])
            subtract(trial[part], share, best[part])


@kernel
def _accelerate(lanes: Lanes, lane: int) -> None:
    """Anderson's mix, which holds while the same features are active."""
    state, trial, best, penalty = lanes.state[lane], lanes.trial[lane, 0], lanes.best[lane, 0], _penalty(lanes, lane)
    ends, steps, products = lanes.ends[lane], lanes.steps[lane], lanes.products[lane]
    if state.mixed > 0 and not _same_face(penalty, trial, ends[(state.mixed - 1) % MEMORY]):
        state.mixed = 0
    slot, count = state.mixed % MEMORY, min(state.mixed + 1, MEMORY)
    state.mixed += 1
    for j in range(len(trial)):
        ends[slot, j], steps[slot, j] = trial[j], (trial[j] - best[j]) * lanes.spreads[lane, j]
    for other in range(count):
        products[slot, other] = products[other, slot] = dot(steps[slot], steps[other])
    if count > 1:
        mixing_shares(products, count, lanes.system[lane])
        mixed = ends[MEMORY]
        mix(ends, lanes.system[lane, :count, MEMORY], slot, mixed)
        subtract(mixed, -1.0, trial)
        if math.isfinite(dot(mixed, mixed)) and _same_face(penalty, trial, mixed):
            copy(mixed, trial)
            state.kind = MIXED


@inline_kernel
def _same_face(penalty: ScaledPenalty, left: Floats, right: Floats) -> bool:
    """Whether the penalty is smooth all the way between two β."""
    for j in range(len(left)):
        if left[j] != right[j]:
            inside = is_active(penalty, j, left[j]) and is_active(penalty, j, right[j])
            if not inside or (left[j] * right[j] < 0 and penalty.l1[j] > 0):
                return False
    return True
