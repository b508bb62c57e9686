"""What a caller should be told about a finished fit."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dpstrf

from solver.folds import WHOLE
from solver.kernels.cholesky import DEPENDENT
from solver.knots import MOST_KNOTS
from solver.paths import Paths
from solver.results import Notice
from solver.routes.route import Route
from solver.routes.sweeps import FOLD_ALLOWANCE
from solver.routes.tall import TallRoute
from solver.selection import minimum
from solver.support import MOST_USED

_MOST_NAMED = 10


def unconverged(paths: Paths, tol: float) -> Iterator[Notice]:
    worst = paths.whole.violations.max()
    if not worst <= tol:
        yield Notice("not_converged", f"The fit's KKT violation is {worst:.2g}, above tol = {tol:g}.")
    failed = [worst for fold in paths.folds if not (worst := fold.violations.max()) <= FOLD_ALLOWANCE * tol]
    if failed:
        message = (
            f"{len(failed)} of the folds have a KKT violation above {FOLD_ALLOWANCE} × tol, up to {max(failed):.2g}."
        )
        yield Notice("fold_not_converged", message)


def notices(route: Route, paths: Paths, index: int, lambda_max: float, exact: bool) -> Iterator[Notice]:
    options, lam = route.options, paths.lambdas[index]
    constant = (route.scaling.inverse[:-1] == 0).nonzero()[0].tolist()
    if constant:
        names = ", ".join(map(options.name, constant[:_MOST_NAMED]))
        more = f" and {len(constant) - _MOST_NAMED} more" if len(constant) > _MOST_NAMED else ""
        yield Notice("constant_column", f"Constant, so left out of the model: {names}{more}.")
    if route.scaling.square[-1] == 0:
        yield Notice("constant_target", "The target is constant, so the model is its value.")
    elif lambda_max == 0:
        yield Notice("no_signal", "No penalised feature can lower the error, so none is selected at any λ.")
    elif lam == 0 and _rank_deficient(route):
        message = "The features depend on each other, so least squares has many solutions; this is one of them."
        yield Notice("not_unique", message)
    if options.l1_budget is not None and lam == 0 < lambda_max:
        yield Notice("budget_not_reached", "Least squares spends less than l1_budget, so λ is 0.")
    if paths.folds and len(paths.lambdas) > 1 and minimum(paths) == len(paths.lambdas) - 1 and paths.lambdas[-1] > 0:
        message = "The cross-validated error is lowest at the smallest λ tried, and may be lower below it."
        yield Notice("minimum_at_grid_end", message)
    if options.exact_path and not exact:
        message = (
            f"The path has over {MOST_KNOTS} knots, or some too close to tell apart; it is exact only at its points."
        )
        yield Notice("path_not_exact", message)


def _rank_deficient(route: Route) -> bool:
    """False also where the columns are too many to tell."""
    live = route.scaling.inverse[:-1].nonzero()[0]
    if len(live) > route.summary.rows - route.options.fit_intercept:
        return True
    if len(live) > MOST_USED and not isinstance(route, TallRoute):
        return False
    route.control.memory.expect(route.gram_words(len(live)) + 2 * len(live) ** 2)
    gram = route.gram_fold(WHOLE, live).gram[:, : len(live)]
    spread = np.sqrt(gram.diagonal())
    return bool(dpstrf(gram / spread / spread[:, None], tol=DEPENDENT)[2] < len(live))
