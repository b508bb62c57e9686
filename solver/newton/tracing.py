"""Solving every split along a run of λ: which algorithm, which splits together, and on which threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from solver.arrays import Floats
from solver.control import Control
from solver.folds import WHOLE
from solver.kernels.panels import PANEL
from solver.newton.design import InPlace
from solver.newton.iteration import Lane
from solver.newton.objective import Objective
from solver.newton.regression import Regression
from solver.newton.screening import MOST_COORDINATES, Screen, screen_paths
from solver.newton.steps import GramNewton, SweepNewton
from solver.options import Algorithm, Parameters
from solver.trace import Trace, join

_LARGE = 1e6  # rows times features: from here, one pass is worth sharing among threads
_SMALL_JOB = 2e6  # that times the λ: under this, threads would only wait for the interpreter
_MOST_HESSIAN_CELLS = 3e7  # in all the lanes of one group
_MOST_PATH_CELLS = 1e6  # in one lane's solutions, before their zeros are dropped
_LONG_PATH = 20


def choose_algorithm(n: int, p: int, outputs: int, nnz: int | None, parameters: Parameters) -> Algorithm:
    """`nnz` is None for dense data."""
    size = outputs * (p + 1)
    if nnz is not None:
        return "tall" if size <= 500 or (size <= MOST_COORDINATES and size**2 <= min(20, 1e5 / n) * nnz) else "sweeps"
    if size <= min(150 + n * outputs / 2, MOST_COORDINATES):
        return "tall"
    if min(parameters.ratios) < 0.01:  # nearly every feature is in the model
        return "tall" if size <= 1000 else "sweeps"
    return "wide"


@dataclass(frozen=True, eq=False)
class Tracer:
    """The splits go in groups that depend on the data alone, so the number of threads changes no digit."""

    data: Regression
    algorithm: Algorithm
    control: Control

    def trace(self, lanes: Sequence[Lane], lambdas: Floats, floor: float) -> list[Trace]:
        """Threads take a group each; or on large tall data, a share of each pass over the rows."""
        features = self.data.n_columns * self.data.family.n_outputs
        cells = len(self.data.rows.weights) * features
        large = isinstance(self.data.design, InPlace) and cells >= _LARGE
        most = PANEL if large or cells * len(lambdas) < _SMALL_JOB else PANEL // 2
        if self.algorithm != "wide":
            most = int(max(1, min(most, _MOST_HESSIAN_CELLS / features**2))) if self.algorithm == "tall" else 1
        count = -(-len(lanes) // most)
        done, method = [0.0] * count, self._screen if self.algorithm == "wide" else self._follow

        def report(at: int, share: float) -> None:
            done[at] = share
            self.control.report(sum(done) / count)

        def solve(at: int) -> list[Trace]:
            group = list(lanes[len(lanes) * at // count : len(lanes) * (at + 1) // count])
            return method(group, lambdas, floor, self.control if large else self.control.serial(), partial(report, at))

        groups = self.control.map(solve, range(count), 0.0 if large else 100.0 * cells * len(lambdas))
        return [trace for traces in groups for trace in traces]

    def _follow(
        self, lanes: list[Lane], lambdas: Floats, floor: float, control: Control, report: Callable[[float], None]
    ) -> list[Trace]:
        """Solve some splits on every column.

        The fit on every row has the tightest tolerance, and the others would wait for it. So where there is room it
        takes two lanes, of which each solves every other λ. Where the optimum is not unique they keep to the same one,
        because both set out from the first one's coefficients.
        """
        method = GramNewton if self.algorithm == "tall" else SweepNewton
        twins = lanes[0].split == WHOLE and 1 < len(lanes) < PANEL and len(lambdas) > _LONG_PATH
        lanes = lanes[:twins] + lanes
        newton = method(Objective(self.data, [lane.split for lane in lanes], None, control), lanes, floor)

        def solve(first: int) -> list[Trace]:
            own = np.tile(lambdas[first : first + step], (len(lanes), 1))
            if twins:
                own[0, 1::2], own[1, 2::2] = own[0, :-1:2], own[1, 1:-1:2]
            run = newton.solve(own, lambda points: report((first + points) / len(lambdas)))
            if twins:
                run.path[1, ::2], run.measures[1, ::2] = run.path[0, ::2], run.measures[0, ::2]
            return [newton.trace(run, lane) for lane in range(twins, len(lanes))]

        step = max(1, int(_MOST_PATH_CELLS / newton.objective.spreads[0].size))
        return list(map(join, zip(*map(solve, range(0, len(lambdas), step)), strict=True)))

    def _screen(
        self, lanes: list[Lane], lambdas: Floats, floor: float, control: Control, report: Callable[[float], None]
    ) -> list[Trace]:
        """Solve some splits on working sets, and by sweeps from where those grow too large."""
        self.data.summarise([lane.split for lane in lanes], control)
        screens = [Screen(self.data, lane, floor, control) for lane in lanes]
        screen_paths(self.data, screens, lambdas, floor, control, report)
        for screen in screens:
            if screen.done < len(lambdas):
                screen.pieces += self._follow([screen.lane], lambdas[screen.done :], floor, control, report)
        return [join(screen.pieces) for screen in screens]
