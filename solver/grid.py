"""The values of λ on a path."""

from dataclasses import dataclass

import numpy as np

from solver.arrays import Floats
from solver.penalty import Penalty
from solver.routes.route import NOISE, Route
from solver.scaling import reciprocal
from solver.trace import EMPTY, Model

_LEAST_RATIO = 1e-3  # stands in for a smaller `l1_ratio`, so that ridge has a λmax
_LOWEST = 1e-6  # a default grid extends no further below λmax


@dataclass(frozen=True, eq=False)
class Grid:
    lambdas: Floats
    reserve: Floats  # how a default grid would continue
    penalty: Penalty
    largest: float  # λmax
    start: Model  # the solution there


def make_grid(route: Route, penalty: Penalty) -> Grid:
    options = route.options
    start, largest = _lambda_max(route, penalty)
    reserve = np.empty(0)
    if options.lambdas is not None:
        lambdas = np.unique(np.asarray(options.lambdas, dtype=float))[::-1].copy()
    elif largest == 0:
        lambdas = np.zeros(1)
    else:
        ratio = options.lambda_min_ratio or (1e-4 if route.summary.rows > route.n_features else 1e-2)
        step = np.log(ratio) / max(options.n_points - 1, 1)
        lambdas = largest * np.exp(step * np.arange(options.n_points))
        if options.n_lambdas is None and options.lambda_min_ratio is None:
            reserve = largest * np.exp(step * np.arange(options.n_points, int(np.log(_LOWEST) / step + 1e-6) + 1))
    if options.lambda_ is not None:
        lambdas = end_at(lambdas, options.lambda_)
    if largest == 0 and lambdas[0] == 0:  # the whole path is the empty model, and so is each fold's
        penalty = penalty.only(penalty.factors == 0)
    return Grid(lambdas, reserve, penalty, largest, start)


def end_at(lambdas: Floats, last: float) -> Floats:
    """The points above `last`, then `last`."""
    return np.append(lambdas[lambdas > last * (1 + 1e-12)], last)


def _lambda_max(route: Route, penalty: Penalty) -> tuple[Model, float]:
    """The model of the unpenalised features, and the smallest λ at which it is the solution."""
    start, gradient, free = EMPTY, route.empty_gradient, penalty.factors == 0
    if free.any() and route.scaling.square[-1] > 0:
        start = route.solve(penalty.only(free), 0.0).model(0)
        gradient = route.gradient(start)
    pull = np.maximum(gradient * (penalty.upper > 0), -gradient * (penalty.lower < 0))
    pull *= (pull > NOISE * route.gradient_limit) & (route.gradient_limit > 0)
    return start, float((pull * reciprocal(penalty.factors)).max() / max(penalty.ratio, _LEAST_RATIO))
