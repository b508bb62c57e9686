"""What a caller should be told about a finished fit: how far to trust its features, and its warnings."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from solver.folds import WHOLE
from solver.path_solver import PathSolver, square_root
from solver.paths import Paths, saturated
from solver.results import Notice, Stability
from solver.selection import minimum
from solver.trace import Coefficients

STAND_IN = 0.95  # the absolute correlation above which one feature could replace another
MOST_STAND_INS = 100  # listed for one feature
_MOST_NAMED = 10
_NOTHING = 1e-5  # of the empty model's error
_SHARED_GAIN = 3  # standard errors of the folds' own gains
_FLAT = 0.002  # a smaller relative fall of the error is none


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
    usable = True if paths.penalty.allowed is None else paths.penalty.allowed[WHOLE]
    constant = ((solver.scaling.inverse == 0) & usable)[: solver.n_columns].nonzero()[0].tolist()
    if constant:
        names = ", ".join(map(parameters.name, constant[:_MOST_NAMED]))
        more = f" and {len(constant) - _MOST_NAMED} more" if len(constant) > _MOST_NAMED else ""
        yield Notice(
            "constant_column", f"Constant, so left out of the model: {names}{more}. Check that they should be."
        )
    if solver.residual_spread == 0:
        yield Notice("constant_target", "The target is constant, so the model is its value; check the column.", "doubt")
    elif lambda_max == 0:
        message = "No penalised feature can lower the error, so none is selected at any λ; look for other features."
        yield Notice("no_signal", message, "doubt")
    elif paths.folds and _no_signal(solver, paths):
        message = (
            "On held-out rows, no model of the path is clearly better than one without features. Read nothing into "
            "the coefficients; look for more rows or other features."
        )
        yield Notice("no_signal", message, "doubt")
    if lam == 0 < lambda_max and _rank_deficient(solver, paths.whole.solution(index)):
        message = "The features depend on each other, so the unpenalised fit has many solutions; this is one of them. "
        yield Notice("not_unique", message + "Leave some out, or use a λ above 0.", "doubt")
    if parameters.l1_budget is not None and lam == 0 < lambda_max:
        yield Notice("budget_not_reached", "Least squares spends less than l1_budget, so λ is 0; lower it to shrink.")
    if saturated(solver, paths)[-1]:
        message = (
            f"The path explains {solver.saturation:.1%} of the deviance, and ends there. If the features separate "
            "the training rows, only the penalty limits the coefficients; if not, a smaller lambda shrinks them less."
        )
        yield Notice("saturated", message)
    elif paths.folds and _still_falling(solver, paths):
        message = "The cross-validated error is still falling at the smallest λ tried; extend the grid further down."
        yield Notice("minimum_at_grid_end", message, "doubt")
    if parameters.exact_path and not exact:
        message = "The path has too many knots, or some too close to tell apart; it is exact only at its points. "
        yield Notice("path_not_exact", message + "A larger lambda_min_ratio leaves fewer.")


def _no_signal(solver: PathSolver, paths: Paths) -> bool:
    """Whether the least error is within its standard error of the empty model's.

    That error is mostly how the folds differ from each other. So a smaller gain counts too, if every fold shares it.
    """
    best, error = int(paths.deviance.argmin()), np.nan_to_num(paths.deviance_se)  # whatever `max_features` allows
    if paths.whole.counts[0] or len(paths.folds) == 1:
        null = solver.held_out_null() if paths.whole.counts[0] else paths.deviance[0]
        return bool(null - paths.deviance[best] <= error[best])
    if (gain := paths.deviance[0] - paths.deviance[best]) > error[best] or gain <= 0:
        return bool(gain <= 0)
    shares = np.array([fold.held_out_deviance[0] - fold.held_out_deviance[best] for fold in paths.folds]) / gain
    return bool(_SHARED_GAIN**2 * (paths.fold_shares @ (shares - 1) ** 2) / (len(shares) - 1) >= 1)


def _still_falling(solver: PathSolver, paths: Paths) -> bool:
    """Whether the error is least at the end of the grid, and fell by enough to matter while λ last halved."""
    lambdas, errors = paths.lambdas, paths.deviance
    if len(lambdas) == 1 or lambdas[-1] == 0 or minimum(paths) < len(lambdas) - 1:
        return False
    earlier = max(0, int(np.count_nonzero(lambdas >= 2 * lambdas[-1])) - 1)
    return bool(errors[earlier] - errors[-1] > max(_FLAT * errors[-1], _NOTHING * solver.null_deviance))


def _rank_deficient(solver: PathSolver, at: Coefficients) -> bool:
    """False also where the columns are too many to tell."""
    live = solver.scaling.inverse[: solver.n_columns].nonzero()[0]
    if len(live) > solver.n_rows - solver.parameters.fit_intercept:
        return True
    if len(live) > solver.widest_hessian:
        return False
    [hessian] = solver.hessians(live, [at])
    solver.control.memory.expect(3 * hessian.size)
    return len(square_root(hessian).T) < len(live)
