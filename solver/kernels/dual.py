"""Newton's method on the residual, for a penalty with a ridge term and a support larger than the rows.

With a ridge term, each β_j is a function of its own gradient g_j = c_jᵀa, where a is the residual. That function has
straight pieces: β_j = constant_j, plus g_j / (λ l2_j) if j is active. While every feature stays on its piece,

    y − Σ c_j β_j = side − K a / λ,    side = y − Σ c_j constant_j,    K = Σ_active c_j c_jᵀ / l2_j,

and the optimum is the a that equals this on the training rows: a linear system with one unknown for each row.
"""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.kernels.blas import NON_UNIT, PLAIN, TRANSPOSED, UPPER, dpotrf, dsymv, dsyrk, dtrsv
from solver.kernels.coordinate import ScaledPenalty, minimiser
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import copy, dot, subtract

BATCH = 256  # columns in one update of K
_MOST_STEPS = 100  # of Newton's method, and of conjugate gradients within one
_ROWS_PER_STEP = 20  # a factor is renewed after rows / this many steps that a fresh one would have saved


class DualProblem(NamedTuple):
    """Column j is c_j = gain_j · (z_j − basisᵀ · fitter · z_j): what the unpenalised columns leave of z_j."""

    columns: Floats  # features × rows; the other vectors may have more rows, at which z_j is 0
    gain: Floats
    basis: Floats
    fitter: Floats
    training: Floats  # 1 on the training rows, and 0 on the others
    penalty: ScaledPenalty


class Pieces(NamedTuple):
    """The piece that each feature is on, and the sums over them."""

    active: Mask
    constant: Floats
    matrix: Floats  # K, in its lower triangle
    side: Floats
    batches: Floats  # 2 × BATCH × rows: columns that wait to be added to K, and to be taken from it


class Work(NamedTuple):
    """The iterate, and the arrays that a step works in."""

    residual: Floats
    gradient: Floats  # exact for the watched features
    watched: Indices
    change: Floats  # of their gradients, in a whole step
    factor: Floats  # of I + K / λ on the training rows, at some earlier K and λ
    wasted: Indices  # one entry: the steps that a fresh factor would have saved
    vectors: Floats  # 5 × rows


def empty_pieces(y: Floats, p: int) -> Pieces:
    """With every coefficient at 0."""
    m = len(y)
    return Pieces(np.zeros(p, np.bool_), np.zeros(p), np.zeros((m, m)), y, np.empty((2, BATCH, m)))


def empty_work(residual: Floats, p: int) -> Work:
    m = len(residual)
    return Work(residual, np.zeros(p), np.empty(p, np.int64), np.empty(p), np.eye(m), np.full(1, m), np.empty((5, m)))


@inline_kernel
def _piece(penalty: ScaledPenalty, j: int, lam: float, gradient: float) -> tuple[bool, float]:
    """Whether j is active at this gradient, and its constant."""
    if abs(gradient) < lam * penalty.l1[j]:
        return False, 0.0
    constant = -math.copysign(penalty.l1[j], gradient) / penalty.l2[j]
    free = gradient / (lam * penalty.l2[j]) + constant
    if penalty.lower[j] < free < penalty.upper[j]:
        return True, constant
    return False, penalty.upper[j] if free > 0 else penalty.lower[j]


@inline_kernel
def _leaves(penalty: ScaledPenalty, pieces: Pieces, j: int, lam: float, gradient: float) -> bool:
    active, constant = _piece(penalty, j, lam, gradient)
    return bool(active != pieces.active[j] or constant != pieces.constant[j])


@kernel
def watch(
    penalty: ScaledPenalty, pieces: Pieces, lam: float, gradient: Floats, spreads: Floats, margin: float, into: Indices
) -> int:
    """List the features that may leave their pieces, if each gradient is within `margin` spreads. Returns how many."""
    count = 0
    for j in range(len(gradient)):
        low, high = gradient[j] - margin * spreads[j], gradient[j] + margin * spreads[j]
        into[count] = j
        count += _leaves(penalty, pieces, j, lam, low) or _leaves(penalty, pieces, j, lam, high)
    return count


@kernel
def move_pieces(problem: DualProblem, pieces: Pieces, lam: float, gradient: Floats, features: Indices) -> int:
    """Put these features on the pieces that their gradients call for. Returns how many moved."""
    moved = entering = leaving = 0
    for j in features:
        if not _leaves(problem.penalty, pieces, j, lam, gradient[j]):
            continue
        active, constant = _piece(problem.penalty, j, lam, gradient[j])
        column, root = (
            pieces.batches[0, entering] if active else pieces.batches[1, leaving],
            problem.penalty.l2[j] ** 0.5,
        )
        _column(problem, j, 1 / root, column)
        if constant != pieces.constant[j]:
            subtract(pieces.side, (constant - pieces.constant[j]) * root, column)
        entering += active > pieces.active[j]
        leaving += active < pieces.active[j]
        pieces.active[j], pieces.constant[j], moved = active, constant, moved + 1
        if max(entering, leaving) == BATCH:
            _update_matrix(pieces, entering, leaving)
            entering = leaving = 0
    _update_matrix(pieces, entering, leaving)
    return moved


@inline_kernel
def _column(problem: DualProblem, j: int, multiple: float, into: Floats) -> None:
    source, gain = problem.columns[j], multiple * problem.gain[j]
    for i in range(len(source)):
        into[i] = gain * source[i]
    into[len(source) :] = 0.0
    for k in range(len(problem.basis)):
        subtract(into, gain * dot(source, problem.fitter[k]), problem.basis[k])


@inline_kernel
def _update_matrix(pieces: Pieces, entering: int, leaving: int) -> None:
    m = len(pieces.side)
    for count, sign, batch in ((entering, 1.0, pieces.batches[0]), (leaving, -1.0, pieces.batches[1])):
        if count:
            dsyrk((UPPER, PLAIN, m, count, sign, batch, m, 1.0, pieces.matrix, m))


@kernel
def fitted_residual(pieces: Pieces, lam: float, residual: Floats, into: Floats) -> None:
    """y − Σ c_j β_j on every row, for the β that `residual` gives on these pieces."""
    m = len(into)
    copy(pieces.side, into)
    dsymv((UPPER, m, -1 / lam, pieces.matrix, m, residual, 1, 1.0, into, 1))


@kernel
def settle(problem: DualProblem, pieces: Pieces, work: Work, count: int, lam: float, goal: float, stop: Mask) -> None:
    """Solve at `lam`, supposing that only the first `count` watched features can leave their pieces."""
    watched, change, step, length = work.watched[:count], work.change[:count], work.vectors[0], 0.0
    for _ in range(_MOST_STEPS):
        if (move_pieces(problem, pieces, lam, work.gradient, watched) == 0 and length == 1) or stop[0]:
            return
        fall = _newton_step(problem, pieces, work, lam, goal)
        for k, j in enumerate(watched):
            change[k] = problem.gain[j] * dot(problem.columns[j], step)
        # The dual is convex, so its slopes at the middle and the end of a step bound what the step gains.
        length, late = 1.0, _slope(problem.penalty, pieces, work, count, lam, fall, 1.0)
        while length > 1e-9 and late > 0:
            middle = _slope(problem.penalty, pieces, work, count, lam, fall, length / 2)
            if middle + late <= 0:
                break
            length, late = length / 2, middle
        subtract(work.residual, -length, step)
        for k, j in enumerate(watched):
            work.gradient[j] += length * change[k]


@kernel
def _slope(penalty: ScaledPenalty, pieces: Pieces, work: Work, count: int, lam: float, fall: float, at: float) -> float:
    """Of the dual objective, at a share of the step, where it is −`fall` at the start."""
    slope = (at - 1) * fall
    for k in range(count):
        j = work.watched[k]
        gradient = work.gradient[j] + at * work.change[k]
        if _leaves(penalty, pieces, j, lam, gradient):
            on_piece = pieces.constant[j] + pieces.active[j] * gradient / (lam * penalty.l2[j])
            slope += work.change[k] * (minimiser(penalty, j, lam, gradient, 0.0) - on_piece)
    return slope


@kernel
def _newton_step(problem: DualProblem, pieces: Pieces, work: Work, lam: float, goal: float) -> float:
    """Into the first of the vectors, the step to the optimum on these pieces, by preconditioned conjugate gradients.

    Returns the rate at which the dual objective falls along it.
    """
    vectors, training, m = work.vectors, problem.training, len(problem.training)
    step, left, solved, direction, image = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    fitted_residual(pieces, lam, work.residual, left)
    for i in range(m):
        step[i], direction[i], left[i] = 0.0, 0.0, training[i] * left[i] - work.residual[i]
    fall, earlier = 0.0, math.inf
    for done in range(_MOST_STEPS):
        if not dot(left, left) > goal * goal:
            break
        work.wasted[0] += done > 0
        if work.wasted[0] * _ROWS_PER_STEP > m:
            _factorise(training, pieces.matrix, lam, work.factor)
            work.wasted[0], earlier = 0, math.inf
        copy(left, solved)
        dtrsv((UPPER, TRANSPOSED, NON_UNIT, m, work.factor, m, solved, 1))
        dtrsv((UPPER, PLAIN, NON_UNIT, m, work.factor, m, solved, 1))
        square = dot(left, solved)
        for i in range(m):
            image[i] = direction[i] = solved[i] + square / earlier * direction[i]
        dsymv((UPPER, m, 1 / lam, pieces.matrix, m, direction, 1, 1.0, image, 1))
        for i in range(m):
            image[i] *= training[i]
        length, earlier = square / dot(direction, image), square
        subtract(step, -length, direction)
        subtract(left, length, image)
        fall += length * square
    return fall


@inline_kernel
def _factorise(training: Floats, matrix: Floats, lam: float, factor: Floats) -> None:
    m = len(training)
    for i in range(m):
        row, into, scale = matrix[i], factor[i], training[i] / lam
        for k in range(i + 1):
            into[k] = row[k] * training[k] * scale
        into[i] += 1.0
    dpotrf((UPPER, m, factor, m, 0))  # if rounding defeats it, the certificate will show that


@kernel
def coefficients(penalty: ScaledPenalty, gain: Floats, lambdas: Floats, products: Floats) -> None:
    """Turn each row of `products`, a residual's product with every z_j, into the β that it gives."""
    for point in range(len(lambdas)):
        row, lam = products[point], lambdas[point]
        for j in range(len(row)):
            row[j] = minimiser(penalty, j, lam, row[j] * gain[j], 0.0)


@kernel
def refresh(products: Floats, gain: Floats, inverse_spreads: Floats, expected: Floats, gradient: Floats) -> float:
    """Set `gradient` from the residual's `products`, and return the most spreads by which it is not as `expected`."""
    worst = 0.0
    for j in range(len(gradient)):
        gradient[j] = products[j] * gain[j]
        worst = max(worst, abs(gradient[j] - expected[j]) * inverse_spreads[j])
    return worst
