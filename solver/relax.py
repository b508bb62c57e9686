"""The relaxed lasso: each model blended with the unpenalised refit on its support."""

from dataclasses import replace

import numpy as np

from solver.arrays import Floats, Indices
from solver.paths import Paths
from solver.penalty import Penalty
from solver.routes.gram import GramSolver
from solver.routes.route import Route
from solver.routes.tall import GramFold
from solver.scaling import reciprocal
from solver.support import used_columns
from solver.trace import Trace

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)  # the penalised model's share; a tie goes to the larger


def relax(route: Route, paths: Paths) -> tuple[Paths, float]:
    """The blend with the least cross-validated error, and its γ. Its violations remain the penalised paths'."""
    route.control.begin(0.9)
    supports = [used_columns(route, trace, "relax") for trace in paths.traces]
    tasks = list(zip(route.splits.all, paths.traces, supports, strict=True))
    points, widest = len(paths.lambdas), max(map(len, supports))
    working = route.gram_words(widest) + widest**2 + 8 * points * widest
    kept = (len(GAMMAS) - 1) * points * sum(len(used) + 8 for used in supports)
    route.control.memory.expect(kept + min(route.control.threads, len(tasks)) * working)
    blends = route.control.map(lambda task: _blends(route, paths.penalty, *task), tasks, 1e3 * route.n_features**2)
    candidates = [replace(paths, traces=list(traces)) for traces in zip(*blends, strict=True)]
    best = int(np.argmin([candidate.allowed_mse.min() for candidate in candidates]))
    route.control.memory.keep(kept, candidates[best])
    return candidates[best], GAMMAS[best]


def _blends(route: Route, penalty: Penalty, split: int, trace: Trace, used: Indices) -> list[Trace]:
    """One split's trace at each γ."""
    fold, penalty = route.gram_fold(split, used), penalty.restricted(used)
    coefficients = trace.matrix(route.n_features)[:, used].toarray()
    penalised = coefficients * reciprocal(fold.inverse)
    refits = _refits(route, fold, penalty, penalised)
    blends = [trace]
    for gamma in GAMMAS[1:]:
        path = refits + gamma * (penalised - refits)
        gains = np.vecdot(path, 2 * fold.target - path @ fold.gram[:, : len(used)])
        blends.append(fold.score(used, penalty.unscale(path, fold.inverse), trace.violations, gains))
    return blends


def _refits(route: Route, fold: GramFold, penalty: Penalty, penalised: Floats) -> Floats:
    """Least squares on each row's support, within the bounds."""
    size, control = penalised.shape[1], route.control
    solver, unpenalised = GramSolver(size), replace(penalty, factors=np.zeros(size))
    refits, path, support = np.empty_like(penalised), np.zeros((3, size)), np.zeros(size, np.bool_)
    for refit, start in zip(refits, penalised, strict=True):
        if (support != (start != 0)).any():  # otherwise the last refit stands, to the last digit
            support, path[:2] = start != 0, start
            problem = fold.problem(unpenalised.only(support))
            solver.trace(problem, np.zeros(3), path, route.options.tol, route.floor, control.stop)
        refit[:] = path[2]
    return refits
