"""The rules for choosing a point on a finished path."""

from dataclasses import replace
from math import lgamma

import numpy as np
from scipy.linalg import orth

from solver.arrays import Floats
from solver.errors import InputError
from solver.path_solver import PathSolver
from solver.paths import Paths
from solver.scaling import reciprocal

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)  # the penalised model's share of a relaxed one; a tie goes to the larger


def choose(solver: PathSolver, paths: Paths) -> int:
    """The index of the point that the options ask for."""
    parameters = solver.parameters
    if not paths.eligible.any():
        fewest = paths.whole.counts.min()
        raise InputError(
            f"max_features is {parameters.max_features}, but every model on the path has {fewest} or more; "
            "raise it, or change the penalty_factors of 0 or the lambdas"
        )
    if parameters.select == "1se" and len(paths.folds) == 1:
        raise InputError("select=1se needs a standard error, and so at least 2 folds that are tested")
    if parameters.select in ("aic", "bic"):
        return int(np.where(paths.eligible, _criterion(solver, paths), np.inf).argmin())
    if not parameters.cross_validates:
        return len(paths.lambdas) - 1
    return within_one_error(paths) if parameters.select == "1se" else minimum(paths)


def relax(solver: PathSolver, paths: Paths) -> tuple[Paths, float]:
    """The relaxed lasso with the least cross-validated deviance, and its γ. Its violations stay the penalised ones."""
    solver.control.begin(0.9)
    blends = solver.blends(paths.penalty, paths.traces, GAMMAS[1:])
    candidates = [paths, *(replace(paths, traces=list(traces)) for traces in blends)]
    best = int(np.argmin([candidate.allowed_deviance.min() for candidate in candidates]))
    return candidates[best], GAMMAS[best]


def minimum(paths: Paths) -> int:
    """The point with the least cross-validated deviance."""
    return int(paths.allowed_deviance.argmin())


def within_one_error(paths: Paths) -> int:
    """The largest λ within one standard error of the minimum; with one fold, and so no such error, the minimum."""
    best = minimum(paths)
    return int((paths.allowed_deviance <= paths.deviance[best] + np.nan_to_num(paths.deviance_se[best])).argmax())


def _criterion(solver: PathSolver, paths: Paths) -> Floats:
    """−2 log likelihood, plus the price of the degrees of freedom.

    Near interpolation the likelihood may rise without limit, so models with over n/2 degrees of freedom are ruled out
    (unless none has fewer). With p ≥ n, AIC takes its small-sample correction, and BIC its extension, which charges
    for the number of supports of that size.
    """
    n, p, freedom = solver.n_rows, solver.n_features, _degrees_of_freedom(solver, paths)
    if solver.parameters.select == "bic":
        supports = np.array([lgamma(p + 1) - lgamma(k + 1) - lgamma(p - k + 1) for k in freedom])
        price = freedom * np.log(n) + 2 * supports * (p >= n)
    else:
        size = freedom + solver.n_nuisance + solver.parameters.fit_intercept
        price = 2 * size * (n / np.maximum(n - size - 1, 1e-9) if p >= n else 1)
    criterion = solver.misfit(paths.whole.training_deviance) + price
    return np.where(freedom <= max(n / 2, freedom.min()), criterion, np.inf)


def _degrees_of_freedom(solver: PathSolver, paths: Paths) -> Floats:
    """The number of coefficients free to move, or with a ridge term the trace of the hat matrix over them."""
    penalty = paths.penalty
    free = [
        columns[(values > penalty.lower[columns]) & (values < penalty.upper[columns])]
        for columns, values, _ in paths.whole.solutions()
    ]
    if penalty.ratio == 1 or not any(map(len, free)):
        return np.array([len(columns) for columns in free], dtype=float)
    used, roots = solver.hessian_roots(paths.whole, f"select={solver.parameters.select} with an l1_ratio below 1")
    solver.control.memory.keep(sum(map(len, free)), used)
    freedom, known = [], (np.empty(0), free[0])
    for lam, columns, root in zip(paths.lambdas, free, roots, strict=True):
        solver.control.check()
        if root is not known[0] or not np.array_equal(columns, known[1]):  # for ridge, once is enough
            solver.control.memory.expect(4 * len(columns) * root.shape[1])
            ridges, known = (1 - penalty.ratio) * penalty.factors[columns], (root, columns)
            unshrunk, variances = _directions(root[used.searchsorted(columns)], ridges)
        freedom.append(unshrunk + (variances / (variances + lam)).sum())
    return np.array(freedom)


def _directions(root: Floats, ridges: Floats) -> tuple[int, Floats]:
    """How many directions have no ridge term, and the variance of each of the others, over its ridge term."""
    free, shrunk = root[ridges == 0], root[ridges > 0] / np.sqrt(ridges[ridges > 0, None])
    basis = orth((free * reciprocal(np.linalg.norm(free, axis=1, keepdims=True))).T, 1e-6)
    shrunk -= shrunk @ basis @ basis.T
    variances = np.linalg.eigvalsh(shrunk @ shrunk.T if len(shrunk) < shrunk.shape[1] else shrunk.T @ shrunk)
    return basis.shape[1], variances[variances > 1e-14 * variances.max(initial=0)]
