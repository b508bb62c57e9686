"""Tracing every split down the grid, and further while the cross-validated error still falls."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from solver.arrays import Floats, Mask
from solver.folds import WHOLE
from solver.grid import Grid
from solver.penalty import Penalty
from solver.routes.route import Route
from solver.trace import EMPTY, Trace, join

_SATURATED = 0.9999  # a training R² past which the grid is not extended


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
    def mse(self) -> Floats:
        return np.asarray(self.fold_shares @ [fold.held_out_mse for fold in self.folds])

    @cached_property
    def mse_se(self) -> Floats:
        scale = self.mse.max() or 1.0  # the square of an error may overflow
        spread = (np.array([fold.held_out_mse for fold in self.folds]) - self.mse) / scale
        return np.asarray(scale * np.sqrt(self.fold_shares @ spread**2 / (len(self.folds) - 1)))

    @cached_property
    def eligible(self) -> Mask:
        """The points that `max_features` allows."""
        if self.most_features is None:
            return np.ones(len(self.lambdas), np.bool_)
        return self.whole.counts() <= self.most_features

    @cached_property
    def allowed_mse(self) -> Floats:
        return np.where(self.eligible, self.mse, np.inf)

    def head(self, count: int) -> "Paths":
        return replace(self, lambdas=self.lambdas[:count], traces=[trace.head(count) for trace in self.traces])


def trace_paths(route: Route, grid: Grid) -> Paths:
    starts = {split: grid.start if split == WHOLE else EMPTY for split in route.splits.all}
    weights = route.summary.block_weights[list(route.splits.held_out)]
    traces = route.trace(grid.penalty, grid.lambdas, starts)
    return Paths(grid.lambdas, traces, grid.penalty, weights / weights.sum(), route.options.max_features)


def extend(route: Route, paths: Paths, reserve: Floats, y_variance: float) -> Paths:
    """Add points of `reserve` until the last is not the minimum, or the model explains nearly everything."""
    first, step = len(paths.lambdas) - 1, 4
    while True:
        errors = paths.allowed_mse
        lowest = errors < np.minimum.accumulate(np.concatenate(([np.inf], errors[:-1])))
        ends = ~lowest | (paths.whole.training_mse < (1 - _SATURATED) * y_variance)
        if ends[first:].any():
            count = first + int(ends[first:].argmax()) + 1
            return paths if count == len(errors) else paths.head(count)
        if len(reserve) == 0:
            return paths
        more, reserve, step = reserve[:step], reserve[step:], min(3 * step, 36)
        starts = {split: trace.model(-1) for split, trace in zip(route.splits.all, paths.traces, strict=True)}
        route.control.begin(0.5)
        traces = [join(pair) for pair in zip(paths.traces, route.trace(paths.penalty, more, starts), strict=True)]
        paths = replace(paths, lambdas=np.concatenate((paths.lambdas, more)), traces=traces)
