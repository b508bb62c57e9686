"""The constrained form: the λ at which the solution spends exactly a given L1 budget."""

from dataclasses import replace

import numpy as np

from solver.folds import WHOLE
from solver.grid import Grid, end_at
from solver.routes.route import Route
from solver.scaling import reciprocal
from solver.trace import Model

_STRIDE = 10  # grid points traced at a time while looking for the budget


def end_at_budget(route: Route, grid: Grid, budget: float) -> Grid:
    """The grid down to that λ, which is 0 if even least squares spends less."""
    return replace(grid, lambdas=end_at(grid.lambdas, _find(route, grid, budget)), reserve=np.empty(0))


def _find(route: Route, grid: Grid, budget: float) -> float:
    from scipy.optimize import brentq  # slow to import, and seldom needed

    if budget == 0 or grid.largest == 0:
        return grid.largest
    prices = grid.penalty.factors * reciprocal(route.scaling.inverse[:-1])

    def excess(model: Model) -> float:
        return float(prices[model.columns] @ np.abs(model.values)) - budget

    # What is spent rises as λ falls, in straight pieces. With both ends of a bracket on one, a secant step is exact.
    steps, high, start = np.append(grid.largest * 0.9 ** np.arange(1, 132), 0), grid.largest, grid.start
    for first in range(0, len(steps), _STRIDE):
        route.control.begin(0.1)
        lambdas = steps[first : first + _STRIDE]
        for low, model in zip(lambdas, route.trace(grid.penalty, lambdas, {WHOLE: start})[0].models(), strict=True):
            if excess(model) >= 0:
                known = {high: excess(start), low: excess(model)}

                def excess_at(lam: float, known: dict[float, float] = known, near: Model = model) -> float:
                    return known[lam] if lam in known else excess(route.solve(grid.penalty, lam, near).model(0))

                return float(brentq(excess_at, low, high, xtol=1e-14 * high, disp=False))
            high, start = low, model
    return 0.0
