"""A whole fit: check the data, read it, trace the paths, choose λ, and describe the result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from solver import diagnostics, searching, selection
from solver.budget import end_with, solve_for_budget
from solver.certificate import unconverged
from solver.control import Control
from solver.errors import InputError
from solver.grid import end_at, make_grid, with_knots
from solver.opening import open_solver, sample_of
from solver.options import Algorithm, FamilyName, Options
from solver.path_solver import PathSolver
from solver.paths import Paths, extend, from_empty_folds, trace_paths, trace_until_overfit, until_saturated
from solver.penalty import Penalty
from solver.results import CrossValidation, Fit, Notice, Path
from solver.scaling import reciprocal
from solver.stability import with_stable_set

_WORDS_PER_SELECTED = 60  # a feature's `Stability`, without its stand-ins


def fit(
    X: Any,
    y: ArrayLike,
    options: Options | None = None,
    control: Control | None = None,
    algorithm: Algorithm | None = None,
) -> Fit:
    """Fit y on X, an array in either order or a SciPy sparse matrix. Neither is changed.

    `algorithm` overrides the one that the shape of X suggests; they all solve the same problem.
    """
    options, control = options or Options(), control or Control()
    if algorithm not in (None, *get_args(Algorithm)):
        raise InputError(f"algorithm must be {', '.join(get_args(Algorithm))} or None")
    sample = sample_of(X, y, options, control)
    with control.running():
        control.begin(0.3)
        solver, _ = open_solver(sample, options, control, algorithm)
        penalty = searching.admit(solver, Penalty.of(options, sample.x.shape[1], solver.n_outputs), options.searched)
        result = fit_with(solver, penalty)
        if options.stability:
            del solver
            result = with_stable_set(result, sample, options, replace(penalty, ratio=result.l1_ratio), control)
    control.progress = 1.0
    return searching.narrowed(result, penalty)


def fit_with(solver: PathSolver, penalty: Penalty) -> Fit:
    """Everything after the data is read, for any loss."""
    parameters, best = solver.parameters, None
    doubts: dict[str, Notice] = {}
    for done, ratio in enumerate(parameters.ratios):
        solver.control.begin((0.3 if parameters.stability else 0.9) / (len(parameters.ratios) - done))
        candidate = _trace(solver, replace(penalty, ratio=ratio))
        paths = candidate.paths
        doubts |= {notice.code: notice for notice in unconverged(paths.whole, paths.folds, parameters.tol)}
        if best is None or paths.allowed_deviance.min() < best.paths.allowed_deviance.min():
            best = candidate
    assert best is not None
    result = _describe(solver, best, selection.choose(solver, best.paths), tuple(doubts.values()))
    _check_finite(result)
    return result


def warm_up(families: Iterable[FamilyName] = get_args(FamilyName)) -> None:
    """Compile some families' kernels, or load them from Numba's cache, by fitting a small problem in every way."""
    x = np.random.default_rng(0).standard_normal((12, 5))
    labels = np.arange(12) // 2 % 2
    targets = {"gaussian": x[:, 0] + x[:, 1], "gamma": 1 + labels, "cox": np.column_stack((np.arange(12), labels))}
    for family in families:
        options = Options(family=family, n_lambdas=8, cv_folds=2, penalty_factors=[family != "gaussian", 1, 1, 1, 1])
        for matrix, algorithm in product((x, np.asfortranarray(x), csr_array(x)), get_args(Algorithm)):
            fit(matrix, targets.get(family, labels), options, algorithm=algorithm)
        if family == "gaussian":
            fit(x, targets[family], Options(lambda_=0.01, exact_path=True))
            fit(np.tile(x, 80), targets[family], Options(n_lambdas=12, cv_folds=2), algorithm="tall")  # many columns
            fit(x, targets[family], Options(n_lambdas=2, l1_ratio=0, positive=True), algorithm="wide")  # the dual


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
    if penalty.allowed is not None and parameters.cross_validates and len(grid.reserve):  # the default grid
        paths = trace_until_overfit(solver, grid := from_empty_folds(solver, grid))
    else:
        paths = trace_paths(solver, grid)
    if parameters.selects:
        reserve = grid.reserve if len(paths.lambdas) == len(grid.lambdas) else grid.reserve[:0]
        paths = until_saturated(solver, extend(solver, paths, reserve))
    if paths.lambdas[-1] == 0 < grid.lambda_max:
        solver.require_optimum(paths.penalty)
    if parameters.exact_path:
        grid, exact = with_knots(solver, grid, paths.lambdas, paths.whole)
        paths = trace_paths(solver, grid)
    if budgeted is not None:
        paths = end_with(paths, budgeted)
    if parameters.relax:
        paths, gamma = selection.relax(solver, paths)
    return _Candidate(paths, grid.lambda_max, exact, gamma)


def _describe(solver: PathSolver, best: _Candidate, index: int, doubts: tuple[Notice, ...]) -> Fit:
    paths, whole, cv = best.paths, best.paths.whole, None
    solver.control.memory.expect(6 * int(whole.counts.sum()) + _WORDS_PER_SELECTED * int(whole.counts[index]))
    coefficients, null = whole.matrix(solver.n_features), solver.null_deviance or np.nan
    if paths.folds:
        cv = CrossValidation(
            deviance=paths.deviance,
            deviance_se=paths.deviance_se,
            r2=float(1 - paths.deviance[index] / (solver.held_out_null() or np.nan)),
            lambda_min=float(paths.lambdas[selection.minimum(paths)]),
            lambda_1se=float(paths.lambdas[selection.within_one_error(paths)]),
            n_folds=len(paths.folds),
            **solver.measures(paths.folds, index),
        )
    return Fit(
        path=Path(paths.lambdas, coefficients, whole.intercepts, 1 - whole.training_deviance / null, best.exact),
        index=index,
        l1_ratio=paths.penalty.ratio,
        relax_gamma=best.gamma,
        scales=reciprocal(solver.scaling.inverse),
        means=solver.means,
        n_samples=solver.n_rows,
        converged=not doubts,
        kkt_violation=float(whole.violations.max()),
        cv=cv,
        selection=diagnostics.stability(solver, paths, coefficients, index),
        residual_quantiles=solver.residual_quantiles(paths.folds, index),
        survival=solver.survival(whole, index),
        warnings=(*doubts, *diagnostics.notices(solver, paths, index, best.lambda_max, best.exact)),
    )


def _check_finite(fit: Fit) -> None:
    """Refuse a result that has overflowed, since nothing could be predicted from it."""
    path, errors = fit.path, fit.cv.deviance if fit.cv else 0.0
    parts = path.coefficients.data, path.intercepts, fit.kkt_violation, errors, fit.residual_quantiles
    if not all(np.isfinite(part).all() for part in parts):
        raise InputError("the fit overflows; change the units of the data, or bring the options nearer their defaults")
