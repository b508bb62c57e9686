"""The values of λ on a path."""

from dataclasses import dataclass, replace

import numpy as np

from solver.arrays import Floats
from solver.certificate import NOISE
from solver.errors import InputError
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.scaling import reciprocal
from solver.trace import EMPTY, Coefficients, Trace

# A ridge term shrinks a direction of variance d by λ / (d + λ), whatever the target's unit.
_RIDGE_TOP = 100  # times the columns' total variance: every direction is shrunk to under 1%
_RIDGE_END = 0.01  # times the mean variance of a direction: a typical one is shrunk by 1%
_LEAST_RATIO = 1e-3  # under this L1 share, the grid starts no higher than that of ridge
_LOWEST = 1e-6  # a default grid extends to where the penalty is this small beside every column
_LONGEST_STEP = np.log(10) / 10  # in log λ, on a default grid
_MOST_RESERVE = 300  # points
_SAME = 1e-9  # a knot this close to a point of the grid, relatively, is that point


@dataclass(frozen=True, eq=False)
class Grid:
    """The λ of one penalty, from the largest down."""

    lambdas: Floats
    reserve: Floats  # how a default grid would continue
    penalty: Penalty
    lambda_max: float
    start: Coefficients  # the solution there
    lowest: float  # below it, the penalty no longer matters


def make_grid(solver: PathSolver, penalty: Penalty) -> Grid:
    """The grid that the parameters ask for, or else the default one."""
    parameters, reserve = solver.parameters, np.empty(0)
    start, entering = _unpenalised_fit(solver, penalty)
    with np.errstate(all="ignore"):  # the check below names what leaves the range of doubles
        lambda_max, end, lowest = _range(solver, penalty, entering) if entering.any() else (0.0, 0.0, 0.0)
    if entering.any() and not 1e-300 < lowest <= lambda_max < 1e300:
        raise InputError("λmax is too large or too small to compute with; bring the penalty_factors nearer to 1")
    if parameters.lambdas is not None:
        lambdas = np.unique(np.asarray(parameters.lambdas, dtype=float))[::-1].copy()
    elif lambda_max == 0:
        lambdas = np.zeros(1)
    elif parameters.n_lambdas is None and parameters.lambda_min_ratio is None:
        lambdas, reserve = _default(np.log(lambda_max), np.log(end), np.log(lowest), parameters.n_points)
        lambdas[0] = lambda_max
    else:
        ratio = parameters.lambda_min_ratio or end / lambda_max
        lambdas = lambda_max * ratio ** np.linspace(0, 1, parameters.n_points)
        if (np.diff(lambdas) >= 0).any():
            raise InputError(f"lambda_min_ratio is too near 0 or 1 to give {parameters.n_points} distinct values of λ")
    if parameters.lambda_ is not None:
        lambdas = end_at(lambdas, parameters.lambda_)
    if lambda_max == 0 and lambdas[0] == 0:  # the whole path is the empty model, and so is each fold's
        penalty = penalty.only(penalty.factors == 0)
    return Grid(lambdas, reserve, penalty, lambda_max, start, lowest)


def end_at(lambdas: Floats, last: float) -> Floats:
    """The points above `last`, then `last`."""
    return np.append(lambdas[lambdas > last * (1 + 1e-12)], last)


def with_knots(solver: PathSolver, grid: Grid, lambdas: Floats, whole: Trace) -> tuple[Grid, bool]:
    """A grid of `lambdas`, which gave `whole`, and the path's knots among them; and whether those are all the knots."""
    knots, exact = solver.knots(grid.penalty, grid.start, grid.lambda_max, lambdas[-1], whole)
    knots = knots[knots < lambdas[0]]
    solver.control.memory.expect(2 * len(knots) * len(lambdas))
    knots = knots[np.abs(knots[:, None] - lambdas).min(axis=1) > _SAME * knots]
    return replace(grid, lambdas=np.sort(np.concatenate((lambdas, knots)))[::-1].copy()), exact


def _unpenalised_fit(solver: PathSolver, penalty: Penalty) -> tuple[Coefficients, Floats]:
    """The fit of the unpenalised features, and the gradient with which each of the others would then enter."""
    start, gradient, free = EMPTY, solver.empty_gradient, penalty.factors == 0
    if free.any() and solver.residual_spread > 0:
        solver.require_optimum(penalty.only(free))
        start = solver.solve(penalty.only(free), 0.0).solution(0)
        gradient = solver.gradient(start)
    entering = penalty.entering(gradient)
    return start, entering * ((entering > NOISE * solver.gradient_limit) & (solver.gradient_limit > 0))


def _range(solver: PathSolver, penalty: Penalty, entering: Floats) -> tuple[float, float, float]:
    """λmax, the usual end of the grid, and the lowest λ that matters.

    An L1 term acts through λ in the target's unit, and a ridge term through λ in the columns' variance. The range
    covers both, so that it holds the best model in any unit.
    """
    lambda_max, penalised = penalty.lambda_max(entering), (penalty.factors > 0) & (solver.spreads > 0)
    entering, spreads, factors = entering[penalised], solver.spreads[penalised], penalty.factors[penalised]
    rows, l1, l2 = solver.n_rows, np.float64(penalty.ratio), np.float64(1 - penalty.ratio)
    variance = (
        solver.curvature * (spreads**2 * reciprocal(factors)).sum() / l2
    )  # for the lasso this is infinite, and so sets no limit
    if l1 < _LEAST_RATIO:
        lambda_max = min(lambda_max, _RIDGE_TOP * variance)
    usual_end = lambda_max * (1e-4 if rows > solver.n_columns else 1e-2)
    end = min(usual_end, _RIDGE_END * variance / min(rows, len(entering)))
    narrowest = spreads.min()
    lowest = _LOWEST * min(
        lambda_max, (entering / spreads).max() * narrowest / l1, solver.curvature * narrowest**2 / l2
    )
    return float(lambda_max), float(end), float(min(lowest, end))


def _default(top: float, end: float, lowest: float, points: int) -> tuple[Floats, Floats]:
    """The default grid and its reserve, from the logarithms of their limits."""
    logs = np.linspace(top, end, max(points, int((top - end) / _LONGEST_STEP) + 1))
    step = max(logs[0] - logs[1], (end - lowest) / _MOST_RESERVE)
    return np.exp(logs), np.exp(end - step * np.arange(1, int((end - lowest) / step + 1e-6) + 1))
