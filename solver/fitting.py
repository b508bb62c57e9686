"""A whole fit: check the data, read it, trace the paths, choose λ, and describe the result."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from solver import diagnostics, selection
from solver.budget import end_with, solve_for_budget
from solver.certificate import unconverged
from solver.control import Control
from solver.errors import InputError
from solver.families import gaussian
from solver.folds import make_folds
from solver.grid import end_at, make_grid, with_knots
from solver.options import Options
from solver.path_solver import PathSolver
from solver.paths import Paths, extend, trace_paths
from solver.penalty import Penalty
from solver.results import CrossValidation, Fit, Notice, Path
from solver.sample import check_sample
from solver.scaling import reciprocal

_WORDS_PER_SELECTED = 60  # a feature's `Stability`, without its stand-ins


def fit(
    X: Any,
    y: ArrayLike,
    options: Options | None = None,
    control: Control | None = None,
    algorithm: gaussian.Algorithm | None = None,
) -> Fit:
    """Fit y on X, an array in either order or a SciPy sparse matrix. Neither is changed.

    `algorithm` overrides the one that the shape of X suggests; they all solve the same problem.
    """
    options, control = options or Options(), control or Control()
    sample = check_sample(X, y, options.weights, options.offset)
    if sample.is_sparse:
        options.refuse("{} needs a dense X, and this one is sparse", "dense")
    control.memory.keep(sample.words, sample)
    penalty, folds = Penalty.of(options, sample.x.shape[1]), make_folds(sample, options)
    with control.running():
        control.begin(0.3)
        return fit_with(gaussian.open_solver(sample, folds, options, control, algorithm), penalty)


def fit_with(solver: PathSolver, penalty: Penalty) -> Fit:
    """Everything after the data is read, for any loss."""
    parameters, best = solver.parameters, None
    doubts: dict[str, Notice] = {}
    for done, ratio in enumerate(parameters.ratios):
        solver.control.begin(0.9 / (len(parameters.ratios) - done))
        candidate = _trace(solver, replace(penalty, ratio=ratio))
        paths = candidate.paths
        doubts |= {notice.code: notice for notice in unconverged(paths.whole, paths.folds, parameters.tol)}
        if best is None or paths.allowed_deviance.min() < best.paths.allowed_deviance.min():
            best = candidate
    assert best is not None
    result = _describe(solver, best, selection.choose(solver, best.paths), tuple(doubts.values()))
    _check_finite(result)
    solver.control.progress = 1.0
    return result


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, by fitting a small problem in every way."""
    x = np.random.default_rng(0).standard_normal((12, 5))
    y, options = x[:, 0] + x[:, 1], Options(n_lambdas=8, cv_folds=2, penalty_factors=[0, 1, 1, 1, 1])
    for matrix in (x, np.asfortranarray(x), csr_array(x)):
        for algorithm in get_args(gaussian.Algorithm):
            fit(matrix, y, options, algorithm=algorithm)
    fit(x, y, Options(lambda_=0.01, exact_path=True))


@dataclass(frozen=True)
class _Candidate:
    """The finished paths of one L1 share."""

    paths: Paths
    lambda_max: float
    exact: bool
    gamma: float | None


def _trace(solver: PathSolver, penalty: Penalty) -> _Candidate:
    parameters, exact, gamma, budgeted = solver.parameters, False, None, None
    grid = make_grid(solver, penalty)
    if parameters.l1_budget is not None:
        lam, budgeted = solve_for_budget(solver, grid, parameters.l1_budget)
        grid = replace(grid, lambdas=end_at(grid.lambdas, lam))
    paths = trace_paths(solver, grid)
    if parameters.selects:
        paths = extend(solver, paths, grid.reserve)
    if parameters.exact_path:
        grid, exact = with_knots(solver, grid, paths.lambdas)
        paths = trace_paths(solver, grid)
    if budgeted is not None:
        paths = end_with(paths, budgeted)
    if parameters.relax:
        paths, gamma = selection.relax(solver, paths)
    return _Candidate(paths, grid.lambda_max, exact, gamma)


def _describe(solver: PathSolver, best: _Candidate, index: int, doubts: tuple[Notice, ...]) -> Fit:
    paths, whole, cv = best.paths, best.paths.whole, None
    solver.control.memory.expect(6 * int(whole.counts().sum()) + _WORDS_PER_SELECTED * int(whole.counts()[index]))
    coefficients, null = whole.matrix(solver.n_features), solver.null_deviance or np.nan
    if paths.folds:
        cv = CrossValidation(
            mse=paths.deviance,
            mse_se=paths.deviance_se,
            r2=float(1 - paths.deviance[index] / null),
            lambda_min=float(paths.lambdas[selection.minimum(paths)]),
            lambda_1se=float(paths.lambdas[selection.within_one_error(paths)]),
            n_folds=len(paths.folds),
        )
    return Fit(
        path=Path(paths.lambdas, coefficients, whole.intercepts, 1 - whole.training_deviance / null, best.exact),
        index=index,
        l1_ratio=paths.penalty.ratio,
        relax_gamma=best.gamma,
        scales=reciprocal(solver.scaling.inverse),
        n_samples=solver.n_rows,
        converged=not doubts,
        kkt_violation=float(whole.violations.max()),
        cv=cv,
        selection=diagnostics.stability(solver, paths, coefficients, index),
        residual_quantiles=solver.residual_quantiles(paths.folds, index),
        warnings=(*doubts, *diagnostics.notices(solver, paths, index, best.lambda_max, best.exact)),
    )


def _check_finite(fit: Fit) -> None:
    """Refuse a result that has overflowed, since nothing could be predicted from it."""
    path, errors = fit.path, fit.cv.mse if fit.cv else 0.0
    parts = path.coefficients.data, path.intercepts, fit.kkt_violation, errors, fit.residual_quantiles
    if not all(np.isfinite(part).all() for part in parts):
        raise InputError("the fit overflows; change the units of the data, or bring the options nearer their defaults")
