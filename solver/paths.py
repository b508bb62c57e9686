"""Tracing every split down the grid, and further while a better model may lie there."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from solver.arrays import Floats, Mask
from solver.folds import WHOLE
from solver.grid import Grid
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.trace import EMPTY, Trace, join

_SATURATED = 0.9999  # a training R² past which the grid is not extended
_MOST_DOUBLINGS = 6
_PAST = 10  # points beyond the least error, which on a default grid is λ falling to 0.4 of itself
_LITTLE = 0.1  # a fall in the training error that is not worth a search, as a share of the best error so far
_WIDE_MARGIN = 100  # on wide data the search stays this far above the lowest λ, where a solve costs as much as a fit


@dataclass(frozen=True, eq=False)
class Paths:
    """The traces of all splits at the same λ: the one on every row first, then the folds'."""

    lambdas: Floats
    traces: list[Trace]
    penalty: Penalty
    fold_shares: Floats  # each fold's share of the held-out weight
    most_features: int | None

    @property
    def whole(self) -> Trace:
        return self.traces[0]

    @property
    def folds(self) -> list[Trace]:
        return self.traces[1:]

    @cached_property
    def deviance(self) -> Floats:
        """The cross-validated deviance."""
        return np.asarray(self.fold_shares @ [fold.held_out_deviance for fold in self.folds])

    @cached_property
    def deviance_se(self) -> Floats:
        """NaN if there is only one fold."""
        scale = self.deviance.max() or 1.0  # the square of an error may overflow
        spread = (np.array([fold.held_out_deviance for fold in self.folds]) - self.deviance) / scale
        return np.asarray(scale * np.sqrt(self.fold_shares @ spread**2 / (len(self.folds) - 1 or np.nan)))

    @cached_property
    def eligible(self) -> Mask:
        """The points that `max_features` allows."""
        if self.most_features is None:
            return np.ones(len(self.lambdas), np.bool_)
        return self.whole.counts <= self.most_features

    @cached_property
    def allowed_deviance(self) -> Floats:
        """The cross-validated deviance of the eligible points, and infinity at the others."""
        return np.where(self.eligible, self.deviance, np.inf)

    def head(self, count: int) -> Paths:
        return replace(self, lambdas=self.lambdas[:count], traces=[trace.head(count) for trace in self.traces])


def trace_paths(solver: PathSolver, grid: Grid) -> Paths:
    """Solve every split at every λ of the grid."""
    starts = {split: grid.start if split == WHOLE else EMPTY for split in solver.splits.all}
    weights = solver.block_weights[list(solver.splits.held_out)]
    traces = solver.trace(grid.penalty, grid.lambdas, starts)
    return Paths(grid.lambdas, traces, grid.penalty, weights / weights.sum(), solver.parameters.max_features)


def from_empty_folds(solver: PathSolver, grid: Grid) -> Grid:
    """With points above λmax, up to where every fold's model is empty too.

    The terms that a fold found fit its rows better than anything fits all the rows. Without these points, noise would
    have no empty model to be compared with.
    """
    top, starts = grid.lambda_max, dict.fromkeys(solver.splits.held_out, EMPTY)
    solver.control.begin(0.0)
    for doublings in range(1, _MOST_DOUBLINGS + 1):
        traces = solver.trace(grid.penalty, np.array([top * 2**doublings]), starts)
        if not any(grid.penalty.factors[trace.solution(0).columns].any() for trace in traces):
            break
    return replace(grid, lambdas=np.concatenate((top * 2 ** (np.arange(4 * doublings, 0, -1) / 4), grid.lambdas)))


def trace_until_overfit(solver: PathSolver, grid: Grid) -> Paths:
    """As `trace_paths`, but end once the cross-validated error is clearly past its minimum.

    Searched terms are many and alike, so the rest of the path would take most of the time, and never be chosen.
    """
    paths = trace_paths(solver, replace(grid, lambdas=grid.lambdas[: 4 * _PAST]))
    while (done := len(paths.lambdas)) < len(grid.lambdas):
        best = int(paths.deviance.argmin())
        if (
            done - best > _PAST
            and paths.deviance[-1] > paths.deviance[best] + np.nan_to_num(paths.deviance_se[best]) / 2
        ):
            break
        paths = _continued(solver, paths, grid.lambdas[done : max(best + _PAST + 1, done + _PAST // 2)])
    return paths


def _continued(solver: PathSolver, paths: Paths, more: Floats) -> Paths:
    starts = {split: trace.solution(-1) for split, trace in zip(solver.splits.all, paths.traces, strict=True)}
    solver.control.begin(0.5)
    traces = [join(pair) for pair in zip(paths.traces, solver.trace(paths.penalty, more, starts), strict=True)]
    return replace(paths, lambdas=np.concatenate((paths.lambdas, more)), traces=traces)


def saturated(solver: PathSolver, paths: Paths) -> Mask:
    """The points that explain so much of the deviance that the path should end, if the family has such an end."""
    left = 1 - solver.saturation if solver.saturation else 0.0
    return paths.whole.training_deviance < left * solver.null_deviance


def until_saturated(solver: PathSolver, paths: Paths) -> Paths:
    """Up to the first such point."""
    ends = saturated(solver, paths)
    return paths.head(int(ends.argmax()) + 1) if ends.any() else paths


def extend(solver: PathSolver, paths: Paths, reserve: Floats) -> Paths:
    """Add points of `reserve` for as long as a better model may lie further down, and keep those that lead to one."""
    given, step = len(paths.lambdas), 4
    while not (ends := _ends_search(solver, paths)[given - 1 :]).any() and _may_improve(solver, paths, reserve):
        more, reserve, step = reserve[:step], reserve[step:], min(3 * step, 36)
        paths = _continued(solver, paths, more)
    count = given + int(ends.argmax()) if ends.any() else len(paths.lambdas)
    if paths.folds:
        count = min(count, max(given, int(paths.allowed_deviance[:count].argmin()) + 2))
    return paths if count == len(paths.lambdas) else paths.head(count)


def _ends_search(solver: PathSolver, paths: Paths) -> Mask:
    """The points that explain nearly everything, or that have too many features to be chosen."""
    left = (1 - (solver.saturation or _SATURATED)) * solver.null_deviance
    ends = ~paths.eligible | (paths.whole.training_deviance < left)
    return ends if paths.folds else ends | (paths.whole.counts > solver.n_rows / 2)


def _may_improve(solver: PathSolver, paths: Paths, reserve: Floats) -> bool:
    """Whether the cross-validated error is still falling, or could fall again within `reserve`.

    It can, where the signal lies along a direction of little variance. But it gains only about as much as the training
    error loses, and a few long steps on the whole data show how much that is.
    """
    if len(reserve) == 0:
        return False
    if paths.folds and paths.allowed_deviance.argmin() == len(paths.lambdas) - 1:
        return True
    reached, solution = paths.whole.training_deviance[-1], paths.whole.solution(-1)
    goal = reached - _LITTLE * (paths.allowed_deviance.min() if paths.folds else reached)
    lam, lowest = paths.lambdas[-1], reserve[-1] * (1 if solver.n_rows > solver.n_columns else _WIDE_MARGIN)
    solver.control.begin(0.0)
    while solver.may_probe and 0 < goal < reached and lam > lowest:
        lam = max(lam / 10, lowest)
        point = solver.solve(paths.penalty, lam, solution)
        reached, solution = point.training_deviance[0], point.solution(0)
    return bool(reached <= goal)
