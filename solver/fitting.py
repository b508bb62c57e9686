"""A whole fit: read the data, trace the paths, choose λ, and describe the result."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from solver import notices, selection
from solver.budget import end_with, solve_for_budget
from solver.control import Control
from solver.errors import InputError
from solver.folds import Folds, make_folds
from solver.grid import end_at, make_grid
from solver.knots import with_knots
from solver.options import Options
from solver.paths import Paths, extend, trace_paths
from solver.penalty import Penalty
from solver.relax import relax
from solver.residuals import residual_quantiles
from solver.results import CrossValidation, Fit, Notice, Path
from solver.routes.choice import RouteName, open_route
from solver.routes.route import Route
from solver.sample import Sample, check_sample, check_variances
from solver.scaling import reciprocal, varies
from solver.stability import stability

_WORDS_PER_SELECTED = 60  # a feature's `Stability`, without its stand-ins


def fit(
    X: Any, y: ArrayLike, options: Options | None = None, control: Control | None = None, route: RouteName | None = None
) -> Fit:
    """Fit y on X, an array in either order or a SciPy sparse matrix. Neither is changed.

    `route` overrides the choice of algorithm; every route solves the same problem.
    """
    options, control = options or Options(), control or Control()
    if route not in (None, *get_args(RouteName)):
        raise InputError(f"route must be {', '.join(get_args(RouteName))} or None")
    sample = check_sample(X, y, options.weights, options.offset)
    if options.exact_path and sample.is_sparse:
        raise InputError("exact_path needs a dense X, and this one is sparse")
    control.memory.keep(sample.words, sample)
    penalty = Penalty.of(options, sample.x.shape[1])
    folds = make_folds(sample, options)
    with control.running():
        control.begin(0.3)
        with np.errstate(all="ignore"):  # the next line names whatever was not finite
            data = open_route(sample, folds, options, control, route)
        check_variances(sample, data.summary.mean, data.summary.variance, options)
        mean, variance = data.summary.mean[-1:], data.summary.variance[-1:]
        if options.offset is not None:  # R² is measured against y itself
            mean, variance = sample.describe(np.array(y, dtype=float), centre=True)
        return fit_route(data, penalty, sample, folds, float(varies(mean, variance)[0]))


def fit_route(route: Route, penalty: Penalty, sample: Sample, folds: Folds, y_variance: float) -> Fit:
    """Everything after the data is read. `sample` supplies out-of-fold residuals, and may be a few of the rows."""
    options, best = route.options, None
    unconverged: dict[str, Notice] = {}
    for done, ratio in enumerate(options.ratios):
        route.control.begin(0.9 / (len(options.ratios) - done))
        candidate = _trace(route, replace(penalty, ratio=ratio), y_variance)
        unconverged |= {notice.code: notice for notice in notices.unconverged(candidate.paths, options.tol)}
        if best is None or candidate.paths.allowed_mse.min() < best.paths.allowed_mse.min():
            best = candidate
    assert best is not None
    result = _describe(route, best, selection.choose(route, best.paths), tuple(unconverged.values()), y_variance)
    if best.paths.folds:
        quantiles = residual_quantiles(sample, folds, best.paths, result.index, options.seed)
        result = replace(result, residual_quantiles=quantiles)
    _check_finite(result)
    route.control.progress = 1.0
    return result


def _check_finite(fit: Fit) -> None:
    """Refuse a result that has overflowed, since nothing could be predicted from it."""
    path, errors = fit.path, fit.cv.mse if fit.cv else 0.0
    parts = path.coefficients.data, path.intercepts, fit.kkt_violation, errors, fit.residual_quantiles
    if not all(np.isfinite(part).all() for part in parts):
        raise InputError("the fit overflows; change the units of the data, or bring the options nearer their defaults")


@dataclass(frozen=True)
class _Candidate:
    """The finished paths of one L1 share."""

    paths: Paths
    lambda_max: float
    exact: bool
    gamma: float | None


def _trace(route: Route, penalty: Penalty, y_variance: float) -> _Candidate:
    options, exact, gamma, budgeted = route.options, False, None, None
    grid = make_grid(route, penalty)
    if options.l1_budget is not None:
        lam, budgeted = solve_for_budget(route, grid, options.l1_budget)
        grid = replace(grid, lambdas=end_at(grid.lambdas, lam))
    paths = trace_paths(route, grid)
    if options.lambda_ is None and options.l1_budget is None:
        paths = extend(route, paths, grid.reserve, y_variance)
    if options.exact_path:
        grid, exact = with_knots(route, grid, paths.lambdas)
        paths = trace_paths(route, grid)
    if budgeted is not None:
        paths = end_with(paths, budgeted)
    if options.relax:
        paths, gamma = relax(route, paths)
    return _Candidate(paths, grid.largest, exact, gamma)


def _describe(route: Route, best: _Candidate, index: int, unconverged: tuple[Notice, ...], y_variance: float) -> Fit:
    paths, whole, cv = best.paths, best.paths.whole, None
    route.control.memory.expect(6 * whole.counts().sum() + _WORDS_PER_SELECTED * len(whole.model(index).columns))
    coefficients, total = whole.matrix(route.n_features), y_variance or np.nan
    if paths.folds:
        least, simplest = paths.lambdas[[selection.minimum(paths), selection.within_one_error(paths)]].tolist()
        cv = CrossValidation(
            paths.mse, paths.mse_se, float(1 - paths.mse[index] / total), least, simplest, len(paths.folds)
        )
    return Fit(
        path=Path(paths.lambdas, coefficients, whole.intercepts, 1 - whole.training_mse / total, best.exact),
        index=index,
        l1_ratio=paths.penalty.ratio,
        relax_gamma=best.gamma,
        scales=reciprocal(route.scaling.inverse[:-1]),
        n_samples=route.summary.rows,
        converged=not unconverged,
        kkt_violation=float(whole.violations.max()),
        cv=cv,
        selection=stability(route, paths, coefficients, index),
        residual_quantiles=np.empty(0),
        warnings=(*unconverged, *notices.notices(route, paths, index, best.lambda_max, best.exact)),
    )
