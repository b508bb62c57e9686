"""Newton's method along a path: evaluate, judge, and step. `kernels.newton` has the rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.kernels.anderson import MEMORY
from solver.kernels.newton import STATE, Lanes, Run, judge, propose
from solver.newton.objective import Objective
from solver.penalty import Penalty
from solver.trace import Coefficients, Trace


class Lane(NamedTuple):
    """One split's problem, and where to start on it."""

    split: int
    penalty: Penalty
    start: Coefficients


class Newton(ABC):
    """The lanes of an objective, on their way down a path. A subclass solves the quadratic models."""

    forecast_points = 3  # the solutions that a forecast passes through

    def __init__(self, objective: Objective, lanes: Sequence[Lane], floor: float) -> None:
        count, size = len(lanes), objective.spreads[0].size
        objective.control.memory.keep(count * size * (32 + 2 * MEMORY), self)
        self.objective, self._floor, self._started = objective, floor, False
        self._penalties = [objective.penalty(at, lane.penalty) for at, lane in enumerate(lanes)]
        inverses = objective.frames.inverse.reshape(count, size)
        self.lanes = Lanes(
            state=np.zeros(count, STATE),
            penalty=np.array(list(map(Penalty.scaled, self._penalties, inverses, strict=True))),
            spreads=objective.spreads.reshape(count, size),
            trial=np.zeros((count, 2, size)),
            best=np.zeros((count, 2, size)),
            solved=np.zeros((count, self.forecast_points, 2, size)),
            solved_lambdas=np.zeros((count, self.forecast_points)),
            ends=np.empty((count, MEMORY + 1, size)),
            steps=np.empty((count, MEMORY, size)),
            products=np.empty((count, MEMORY, MEMORY)),
            system=np.empty((count, MEMORY, MEMORY + 1)),
        )
        self.lanes.state["tol"] = list(map(objective.data.tol, objective.splits))
        self.lanes.state["benchmark"] = np.inf
        self.lanes.state["leader"] = list(map(objective.splits.index, objective.splits))
        betas = [objective.standardised(at, lane.start) for at, lane in enumerate(lanes)]
        self.lanes.trial[:, 0] = np.clip(betas, self.lanes.penalty[:, 2], self.lanes.penalty[:, 3])

    @abstractmethod
    def step(self, run: Run, pending: Indices) -> None:
        """Move each pending lane's trial to the optimum of a quadratic model about it, or towards it."""

    def solve(self, lambdas: Floats, report: Callable[[int], None] | None = None) -> Run:
        """Go on down each lane's row of `lambdas`. `report` hears how many points the first has passed."""
        objective, lanes, (count, points) = self.objective, self.lanes, lambdas.shape
        frames, size, reached = objective.frames, lanes.spreads.shape[1], lanes.state["point"]
        objective.control.memory.expect((count + 3) * points * size)
        path, measures = np.empty((count, points, size)), np.empty((count, points, 3))
        run = Run(np.ascontiguousarray(lambdas), path, measures, self._floor, objective.data.family.size)
        pending, coefficients = np.arange(count), np.empty((count, *objective.shape))
        reached[:] = 0
        if self._started:
            count = judge(lanes, frames, run, pending, 0, coefficients, measures[0])
        while count:
            if self._started:
                self.step(run, pending[:count])
            self._started = True
            propose(lanes, frames, pending[:count], coefficients)
            sums, losses = objective.evaluate(coefficients[:count], pending[:count])
            count = judge(lanes, frames, run, pending, count, sums, losses)
            objective.control.check()
            if report:
                report(int(reached[0]))
        return run

    def trace(self, run: Run, lane: int, count: int | None = None) -> Trace:
        """A lane's first `count` solutions, or all."""
        return self.objective.trace(lane, self._penalties[lane], run.path[lane, :count], run.measures[lane, :count])
