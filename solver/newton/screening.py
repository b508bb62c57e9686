"""Wide data: each split solves a few λ on a working set of columns, and then one product checks all the others."""

from collections.abc import Callable, Sequence

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.kernels.newton import Run
from solver.kernels.screen import Outside, check_outside
from solver.newton.design import ByColumn
from solver.newton.iteration import Lane
from solver.newton.objective import Objective
from solver.newton.regression import Regression
from solver.newton.steps import GramNewton
from solver.scaling import reciprocal
from solver.trace import Trace

MOST_COORDINATES = 3000  # a working set that would pass this is given up
_POINTS = 12  # λ at a time
_NEAR = 0.9  # a feature whose gradient is forecast to reach this share of λ joins the working set
_SPARE = 70  # beyond its support, a working set takes at most this many, or as many again


class Screen:
    """One split on its way down the path. Its arrays are outputs × columns."""

    def __init__(self, data: Regression, lane: Lane, floor: float, control: Control) -> None:
        scaled, shape = data.scaling(lane.split), (data.family.n_outputs, data.n_columns)
        control.memory.keep(12 * shape[0] * shape[1], self)
        self.lane, self.done = lane, 0  # the lane's start is its latest solution
        self.pieces: list[Trace] = []
        penalty = lane.penalty.scaled(np.tile(scaled.inverse, shape[0]))
        gain = scaled.inverse / data.summary(lane.split).totals[0]
        tol = data.tol(lane.split) * lane.penalty.ratio
        self._outside = Outside(penalty, data.shifts(lane.split), gain, scaled.spreads, tol, floor)
        l1, _, lower, upper = (part.reshape(shape) for part in penalty)
        self._always = (l1 == 0) & (lower < upper)
        self._rising, self._falling = reciprocal(l1) * (upper > 0), -reciprocal(l1) * (lower < 0)
        self.checks = bool(self._rising.any() or self._falling.any())  # whether any feature could be left out wrongly
        self._scores = np.zeros(shape)  # each feature's forecast gradient, over what it takes to enter

    def priorities(self) -> tuple[Floats, int]:
        """How much each output needs each column, and how many the neediest output wants."""
        scores = np.where(self._always, np.inf, self._scores)
        scores.ravel()[self.lane.start.columns] = np.inf
        needed = np.count_nonzero(scores == np.inf, axis=1)
        wanted = np.minimum(np.count_nonzero(scores > _NEAR, axis=1), needed + np.maximum(_SPARE, needed))
        return scores, int(wanted.max())

    def check(self, lines: Indices, sums: Floats, levels: Floats, lambdas: Floats, violations: Floats) -> int:
        """How many of its next points leave no feature outside `lines` wanting to enter. It scores them all afresh.

        `sums` and `levels` are the products of their residuals with each column and with 1. `lambdas` is the path.
        """
        tried = lambdas[self.done : self.done + len(sums)]
        passed = check_outside(self._outside, lines, sums, levels, tried, violations)
        ahead, gap = lambdas[min(self.done + passed + _POINTS, len(lambdas)) - 1], tried[-1] - tried[0]
        reach = min(max((ahead - tried[-1]) / gap, 0), 2) if gap else 0
        self._scores = self._entering((1 + reach) * sums[-1] - reach * sums[0], ahead)
        if passed < len(tried):  # those that it failed on come first
            failed = self._entering(sums[passed], tried[passed])
            self._scores[failed > 1] = failed[failed > 1] + self._scores.max()
        if passed == 0:  # the set must grow, or it could fail for ever
            np.put_along_axis(self._scores, lines, np.inf, axis=1)
        return passed

    def advance(self, piece: Trace) -> None:
        self.pieces.append(piece)
        self.lane, self.done = self.lane._replace(start=piece.solution(-1)), self.done + len(piece)

    def _entering(self, gradient: Floats, lam: float) -> Floats:
        return np.asarray(np.maximum(gradient * self._rising, gradient * self._falling) / max(lam, 1e-150))


def screen_paths(
    data: Regression,
    screens: Sequence[Screen],
    lambdas: Floats,
    floor: float,
    control: Control,
    report: Callable[[float], None],
) -> None:
    """Take each split to the end of `lambdas`, or until a working set grows too large."""
    stride = 1  # the first point gives the first gradients
    while going := [screen for screen in screens if screen.done < len(lambdas)]:
        scores, wanted = zip(*(screen.priorities() for screen in going), strict=True)
        width = max(*wanted, 1)
        if width * data.family.n_outputs > MOST_COORDINATES:
            return
        lines = np.sort([np.argpartition(-own, width - 1, axis=1)[:, :width] for own in scores])
        _advance(
            Objective(data, [screen.lane.split for screen in going], lines, control), going, lambdas, stride, floor
        )
        stride = _POINTS
        report(screens[0].done / len(lambdas))


def _advance(objective: Objective, screens: Sequence[Screen], lambdas: Floats, stride: int, floor: float) -> None:
    """Solve each split's next `stride` points on its working set, and keep those that pass."""
    newton, done = (
        GramNewton(objective, [screen.lane for screen in screens], floor),
        np.array([s.done for s in screens]),
    )
    counts = np.minimum(stride, len(lambdas) - done)
    run = newton.solve(lambdas[np.minimum(done[:, None] + np.arange(counts.max()), len(lambdas) - 1)])
    if any(screen.checks for screen in screens):
        sums, levels = _products(objective, run, counts)
    for at, (screen, passed, end) in enumerate(zip(screens, counts.tolist(), counts.cumsum(), strict=True)):
        if screen.checks:
            own = slice(end - passed, end)
            passed = screen.check(objective.lines[at], sums[own], levels[own], lambdas, run.measures[at, :, 2])
        if passed:
            screen.advance(newton.trace(run, at, passed))


def _products(objective: Objective, run: Run, counts: Indices) -> tuple[Floats, Floats]:
    """Of the residuals at each lane's first `counts` points: with every column, and with 1."""
    data, lanes = objective.data, np.repeat(np.arange(len(counts)), counts)
    assert isinstance(data.design, ByColumn)
    objective.control.memory.keep(len(lanes) * objective.shape[0] * (data.n_columns + 4 * objective.n_rows), objective)
    betas = np.concatenate([path[:count] for path, count in zip(run.path, counts, strict=True)])
    slopes = objective.slopes(objective.unstandardised(lanes, betas), lanes)
    sums = data.family.scratch("sums", *slopes.shape[:2], data.n_columns)
    np.matmul(slopes.reshape(-1, objective.n_rows), data.design.transposed.T, out=sums.reshape(-1, data.n_columns))
    return sums, slopes.sum(axis=2)
