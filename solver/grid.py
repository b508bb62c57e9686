"""The values of λ on a path."""

from dataclasses import dataclass

import numpy as np

from solver.arrays import Floats
from solver.errors import InputError
from solver.penalty import Penalty
from solver.routes.route import NOISE, Route
from solver.scaling import reciprocal
from solver.trace import EMPTY, Model

# A ridge term shrinks a direction of variance d by λ / (d + λ), whatever the target's unit.
_RIDGE_TOP = 100  # times the columns' total variance: every direction is shrunk to under 1%
_RIDGE_END = 0.01  # times the mean variance of a direction: a typical one is shrunk by 1%
_LEAST_RATIO = 1e-3  # under this L1 share, the grid starts no higher than that of ridge
_LOWEST = 1e-6  # a default grid extends to where the penalty is this small beside every column
_LONGEST_STEP = np.log(10) / 10  # in log λ, on a default grid
_MOST_RESERVE = 300  # points


@dataclass(frozen=True, eq=False)
class Grid:
    lambdas: Floats
    reserve: Floats  # how a default grid would continue
    penalty: Penalty
    largest: float  # λmax
    start: Model  # the solution there
    lowest: float  # below it, the penalty no longer matters


def make_grid(route: Route, penalty: Penalty) -> Grid:
    options, reserve = route.options, np.empty(0)
    start, pulls = _unpenalised_fit(route, penalty)
    with np.errstate(all="ignore"):  # the check below names what leaves the range of doubles
        largest, end, lowest = _range(route, penalty, pulls) if pulls.any() else (0.0, 0.0, 0.0)
    if pulls.any() and not 1e-300 < lowest <= largest < 1e300:
        raise InputError("λmax is too large or too small to compute with; bring the penalty_factors nearer to 1")
    if options.lambdas is not None:
        lambdas = np.unique(np.asarray(options.lambdas, dtype=float))[::-1].copy()
    elif largest == 0:
        lambdas = np.zeros(1)
    elif options.n_lambdas is None and options.lambda_min_ratio is None:
        lambdas, reserve = _default(np.log(largest), np.log(end), np.log(lowest), options.n_points)
        lambdas[0] = largest
    else:
        lambdas = largest * (options.lambda_min_ratio or end / largest) ** np.linspace(0, 1, options.n_points)
        if (np.diff(lambdas) >= 0).any():
            raise InputError(f"lambda_min_ratio is too near 0 or 1 to give {options.n_points} distinct values of λ")
    if options.lambda_ is not None:
        lambdas = end_at(lambdas, options.lambda_)
    if largest == 0 and lambdas[0] == 0:  # the whole path is the empty model, and so is each fold's
        penalty = penalty.only(penalty.factors == 0)
    return Grid(lambdas, reserve, penalty, largest, start, lowest)


def end_at(lambdas: Floats, last: float) -> Floats:
    """The points above `last`, then `last`."""
    return np.append(lambdas[lambdas > last * (1 + 1e-12)], last)


def _unpenalised_fit(route: Route, penalty: Penalty) -> tuple[Model, Floats]:
    """The model of the unpenalised features, and the gradient that then pulls each of the others from 0."""
    start, gradient, free = EMPTY, route.empty_gradient, penalty.factors == 0
    if free.any() and route.scaling.square[-1] > 0:
        start = route.solve(penalty.only(free), 0.0).model(0)
        gradient = route.gradient(start)
    pulls = np.maximum(gradient * (penalty.upper > 0), -gradient * (penalty.lower < 0))
    return start, pulls * ((pulls > NOISE * route.gradient_limit) & (route.gradient_limit > 0) & ~free)


def _range(route: Route, penalty: Penalty, pulls: Floats) -> tuple[float, float, float]:
    """λmax, the usual end of the grid, and the lowest λ that matters.

    An L1 term acts through λ in the target's unit, and a ridge term through λ in the columns' variance. The range
    covers both, so that it holds the best model in any unit.
    """
    penalised = (penalty.factors > 0) & (route.spreads > 0)
    pulls, spreads, factors = pulls[penalised], route.spreads[penalised], penalty.factors[penalised]
    rows, l1, l2 = route.summary.rows, np.float64(penalty.ratio), np.float64(1 - penalty.ratio)
    variance = (spreads**2 * reciprocal(factors)).sum() / l2  # for the lasso this is infinite, and so sets no limit
    largest = (pulls / factors).max() / l1
    if l1 < _LEAST_RATIO:
        largest = min(largest, _RIDGE_TOP * variance)
    end = min(largest * (1e-4 if rows > route.n_features else 1e-2), _RIDGE_END * variance / min(rows, len(pulls)))
    narrowest = spreads.min()
    lowest = _LOWEST * min(largest, (pulls / spreads).max() * narrowest / l1, narrowest**2 / l2)
    return float(largest), float(end), float(min(lowest, end))


def _default(top: float, end: float, lowest: float, points: int) -> tuple[Floats, Floats]:
    """The default grid and its reserve, from the logarithms of their limits."""
    logs = np.linspace(top, end, max(points, int((top - end) / _LONGEST_STEP) + 1))
    step = max(logs[0] - logs[1], (end - lowest) / _MOST_RESERVE)
    return np.exp(logs), np.exp(end - step * np.arange(1, int((end - lowest) / step + 1e-6) + 1))
