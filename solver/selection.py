"""The rules for choosing a point on a finished path."""

from math import lgamma

import numpy as np

from solver.arrays import Floats
from solver.errors import InputError
from solver.folds import WHOLE
from solver.paths import Paths
from solver.routes.route import Route
from solver.support import used_columns


def choose(route: Route, paths: Paths) -> int:
    """The index of the point that the options ask for."""
    options = route.options
    if not paths.eligible.any():
        fewest = paths.whole.counts().min()
        raise InputError(
            f"max_features is {options.max_features}, but every model on the path has {fewest} or more; "
            "raise it, or change the penalty_factors of 0 or the lambdas"
        )
    if options.select == "1se" and len(paths.folds) == 1:
        raise InputError("select=1se needs a standard error, and so at least 2 folds that are tested")
    if options.select in ("aic", "bic"):
        return int(np.where(paths.eligible, _criterion(route, paths), np.inf).argmin())
    if not options.cross_validates:
        return len(paths.lambdas) - 1
    return within_one_error(paths) if options.select == "1se" else minimum(paths)


def minimum(paths: Paths) -> int:
    return int(paths.allowed_mse.argmin())


def within_one_error(paths: Paths) -> int:
    """The largest λ within one standard error of the minimum; with one fold, and so no such error, the minimum."""
    best = minimum(paths)
    return int((paths.allowed_mse <= paths.mse[best] + np.nan_to_num(paths.mse_se[best])).argmax())


def _criterion(route: Route, paths: Paths) -> Floats:
    """n log(MSE) plus the price of the degrees of freedom.

    Near interpolation the logarithm falls without limit, so models with over n/2 degrees of freedom are ruled out
    (unless none has fewer). With p ≥ n, AIC takes its small-sample correction and BIC its
    extension, which charges for the number of supports of that size.
    """
    n, p, freedom = route.summary.rows, route.n_features, _degrees_of_freedom(route, paths)
    if route.options.select == "bic":
        supports = np.array([lgamma(p + 1) - lgamma(k + 1) - lgamma(p - k + 1) for k in freedom])
        price = freedom * np.log(n) + 2 * supports * (p >= n)
    else:
        size = freedom + 1 + route.options.fit_intercept  # the noise level is estimated too
        price = 2 * size * (n / np.maximum(n - size - 1, 1e-9) if p >= n else 1)
    errors = np.maximum(paths.whole.training_mse, 1e-14 * route.scaling.square[-1] or 1.0)
    return np.where(freedom <= max(n / 2, freedom.min()), n * np.log(errors) + price, np.inf)


def _degrees_of_freedom(route: Route, paths: Paths) -> Floats:
    """The number of coefficients free to move, or with a ridge term the trace of the hat matrix over them."""
    penalty = paths.penalty
    free = [
        columns[(values > penalty.lower[columns]) & (values < penalty.upper[columns])]
        for columns, values in paths.whole.models()
    ]
    if penalty.ratio == 1 or not any(map(len, free)):
        return np.array([len(columns) for columns in free], dtype=float)
    used = used_columns(route, paths.whole, f"select={route.options.select} with an l1_ratio below 1")
    route.control.memory.expect(sum(map(len, free)) + route.gram_words(len(used)) + 4 * max(map(len, free)) ** 2)
    gram, freedom = route.gram_fold(WHOLE, used).gram, []
    for lam, columns in zip(paths.lambdas, free, strict=True):
        route.control.check()
        block = gram[np.ix_(*2 * [used.searchsorted(columns)])]
        ridge = lam * (1 - penalty.ratio) * penalty.factors[columns] + 1e-12 * block.diagonal()
        freedom.append(np.linalg.solve(block + np.diag(ridge), block).trace())
    return np.array(freedom)
