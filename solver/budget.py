"""The constrained form: the λ at which the solution spends exactly a given L1 budget."""

from dataclasses import replace

import numpy as np

from solver.folds import WHOLE
from solver.grid import Grid
from solver.path_solver import PathSolver
from solver.paths import Paths
from solver.scaling import reciprocal
from solver.trace import Trace, join

_STRIDE = 10  # grid points traced at a time while looking for the budget
_STEP = 0.9
_ROUNDING = 1e-10  # the share of the budget by which a solution may pass it


def solve_for_budget(solver: PathSolver, grid: Grid, budget: float) -> tuple[float, Trace]:
    """That λ, which is 0 if even least squares spends less, and the solution there. It never overspends."""
    from scipy.optimize import brentq  # slow to import, and seldom needed

    penalty, high, within = grid.penalty, grid.lambda_max, solver.solve(grid.penalty, grid.lambda_max, grid.start)
    if budget == 0 or grid.lambda_max == 0:
        return high, within
    prices = penalty.factors * reciprocal(solver.scaling.inverse)

    def excess(point: Trace) -> float:
        columns, values, _ = point.solution(0)
        return float(prices[columns] @ np.abs(values)) / budget - 1

    def excess_at(lam: float) -> float:
        if lam not in tried:
            tried[lam] = solver.solve(penalty, lam, within.solution(0))
        return excess(tried[lam])

    # What is spent rises as λ falls, in straight pieces. With both ends of a bracket on one, a secant step is exact.
    steps = np.append(np.exp(np.arange(np.log(_STEP * high), np.log(grid.lowest), np.log(_STEP))), 0)
    for first in range(0, len(steps), _STRIDE):
        solver.control.begin(0.1)
        lambdas = steps[first : first + _STRIDE]
        points = solver.trace(penalty, lambdas, {WHOLE: within.solution(0)})[0].points()
        for low, point in zip(lambdas.tolist(), points, strict=True):
            if excess(point) >= 0:
                tried = {high: within, low: point}
                if excess(within) < 0:
                    brentq(excess_at, low, high, xtol=1e-14 * high, disp=False)
                lam = min((lam for lam in tried if excess_at(lam) <= _ROUNDING), default=high)
                return lam, tried[lam]
            high, within = low, point
    return 0.0, within


def end_with(paths: Paths, solution: Trace) -> Paths:
    """The path with this last point. Where the optimum is not unique, solving again may have found a dearer one."""
    return replace(paths, traces=[join([paths.whole.head(len(paths.lambdas) - 1), solution])])
