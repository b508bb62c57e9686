"""What a caller should be told about a finished fit: how far to trust its features, and its warnings."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array

from solver.kernels.cholesky import DEPENDENT
from solver.path_solver import PathSolver
from solver.paths import Paths, saturated
from solver.results import Notice, Stability
from solver.selection import minimum
from solver.trace import Coefficients

STAND_IN = 0.95  # the absolute correlation above which one feature could replace another
MOST_STAND_INS = 100  # listed for one feature
_MOST_NAMED = 10


def stability(solver: PathSolver, paths: Paths, coefficients: csr_array, index: int) -> dict[int, Stability]:
    """For each feature of the model at `index`."""
    p, selected = solver.n_features, np.sort(paths.whole.solution(index).columns)
    votes, first = np.zeros(p), np.full(p, len(paths.lambdas))
    for fold in paths.folds:
        votes[fold.solution(index).columns] += 1
    points = np.repeat(np.arange(len(paths.lambdas)), np.diff(coefficients.indptr))
    np.minimum.at(first, coefficients.indices, points)
    shares = (votes[selected] / len(paths.folds)).tolist() if paths.folds else [None] * len(selected)
    entries = paths.lambdas[np.maximum(first[selected] - 1, 0)].tolist()  # the last λ before it was in

    unselected = solver.scaling.inverse > 0
    unselected[selected] = False
    stand_ins: list[tuple[int, ...]] = [()] * len(selected)
    for k, (others, strengths) in enumerate(solver.correlated(selected, STAND_IN) if unselected.any() else ()):
        solver.control.check()
        if len(others) > 1:  # one is the feature itself
            others = others[np.lexsort((others, -strengths))]
            stand_ins[k] = tuple(others[unselected[others]][:MOST_STAND_INS].tolist())
            solver.control.memory.keep(5 * len(stand_ins[k]), coefficients)
    return dict(zip(selected.tolist(), map(Stability, shares, entries, stand_ins, strict=True), strict=True))


def notices(solver: PathSolver, paths: Paths, index: int, lambda_max: float, exact: bool) -> Iterator[Notice]:
    """The warnings about the point `index`, other than those about convergence."""
    parameters, lam = solver.parameters, paths.lambdas[index]
    constant = (solver.scaling.inverse[: solver.n_columns] == 0).nonzero()[0].tolist()
    if constant:
        names = ", ".join(map(parameters.name, constant[:_MOST_NAMED]))
        more = f" and {len(constant) - _MOST_NAMED} more" if len(constant) > _MOST_NAMED else ""
        yield Notice("constant_column", f"Constant, so left out of the model: {names}{more}.")
    if solver.residual_spread == 0:
        yield Notice("constant_target", "The target is constant, so the model is its value.")
    elif lambda_max == 0:
        yield Notice("no_signal", "No penalised feature can lower the error, so none is selected at any λ.")
    elif lam == 0 and _rank_deficient(solver, paths.whole.solution(index)):
        message = "The features depend on each other, so the unpenalised fit has many solutions; this is one of them."
        yield Notice("not_unique", message)
    if parameters.l1_budget is not None and lam == 0 < lambda_max:
        yield Notice("budget_not_reached", "Least squares spends less than l1_budget, so λ is 0.")
    if saturated(solver, paths)[-1]:
        message = (
            f"The path explains {solver.saturation:.1%} of the deviance, and ends there. If the features separate "
            "the training rows, only the penalty limits the coefficients; if not, a smaller lambda shrinks them less."
        )
        yield Notice("saturated", message)
    elif paths.folds and len(paths.lambdas) > 1 and minimum(paths) == len(paths.lambdas) - 1 and paths.lambdas[-1] > 0:
        message = "The cross-validated error is lowest at the smallest λ tried, and may be lower below it."
        yield Notice("minimum_at_grid_end", message)
    if parameters.exact_path and not exact:
        message = "The path has too many knots, or some too close to tell apart; it is exact only at its points."
        yield Notice("path_not_exact", message)


def _rank_deficient(solver: PathSolver, at: Coefficients) -> bool:
    """False also where the columns are too many to tell."""
    live = solver.scaling.inverse[: solver.n_columns].nonzero()[0]
    if len(live) > solver.n_rows - solver.parameters.fit_intercept:
        return True
    if len(live) > solver.widest_hessian:
        return False
    [hessian] = solver.hessians(live, [at])
    solver.control.memory.expect(2 * hessian.size)
    spread = np.sqrt(hessian.diagonal())
    return bool(dpstrf(hessian / spread / spread[:, None], tol=DEPENDENT)[2] < len(live))
