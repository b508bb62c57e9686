"""The relaxed lasso for a loss without a closed form: refit each support, and measure the blends on the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from solver.arrays import Indices
from solver.newton.iteration import Lane
from solver.newton.objective import Objective
from solver.newton.tracing import Tracer
from solver.penalty import Penalty
from solver.trace import Coefficients, Trace, join


def refits(tracer: Tracer, penalty: Penalty, traces: Sequence[Trace], floor: float) -> list[Trace]:
    """Each point's unpenalised fit on its own support. One that has no finite optimum ends where the loss is flat."""
    pieces: dict[int, list[Trace]] = {split: [] for split in tracer.data.splits.all}
    supports: dict[int, Indices] = {}
    size, points = len(penalty.factors), len(traces[0])
    unpenalised = replace(penalty, factors=np.zeros(size))
    for point, solutions in enumerate(zip(*(trace.solutions() for trace in traces), strict=True)):
        lanes = []
        for split, solution in zip(pieces, solutions, strict=True):
            if split in supports and np.array_equal(np.sort(solution.columns), supports[split]):
                pieces[split].append(pieces[split][-1])
            else:
                supports[split] = np.sort(solution.columns)
                lanes.append(Lane(split, unpenalised.only(solution.dense(size) != 0), solution))
        tracer.control.begin(1 / (points - point + 1))
        for lane, refit in zip(lanes, tracer.trace(lanes, np.zeros(1), floor), strict=True):
            pieces[lane.split].append(refit)
    return list(map(join, pieces.values()))


def blends(objective: Objective, used: Indices, penalised: Trace, refit: Trace, gammas: Sequence[float]) -> list[Trace]:
    """For each γ, one split's γ · penalised + (1 − γ) · refit. Its objective has the features that are `used`."""
    size = objective.data.n_columns * objective.shape[0]
    shrunk, full = (trace.matrix(size)[:, used].toarray() for trace in (penalised, refit))
    objective.control.memory.keep(len(gammas) * full.size, penalised.violations)

    def blend(gamma: float) -> Trace:
        rows, intercepts = (
            full + gamma * (shrunk - full),
            refit.intercepts + gamma * (penalised.intercepts - refit.intercepts),
        )
        training, held_out = objective.deviances(
            [Coefficients(used, *point) for point in zip(rows, intercepts, strict=True)]
        ).T
        return Trace([(used, rows)], intercepts, training, held_out, penalised.violations)

    return list(map(blend, gammas))
