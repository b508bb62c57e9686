"""Narrowing the data to the features that a path ever uses."""

import numpy as np

from solver.arrays import Indices
from solver.errors import InputError
from solver.routes.route import Route
from solver.routes.tall import TallRoute
from solver.trace import Trace

MOST_USED = 4096  # their Gram matrix is formed


def support_route(route: Route, trace: Trace, purpose: str) -> tuple[Indices, TallRoute]:
    """Columns that include all that `trace` uses, and the route over just those."""
    if isinstance(route, TallRoute):
        return np.arange(route.n_features), route
    used = np.unique(np.concatenate([columns[rows.any(axis=0)] for columns, rows in trace.blocks]))
    if len(used) > MOST_USED:
        raise InputError(
            f"{purpose} needs a path of at most {MOST_USED} features, and this one uses {len(used)}; "
            "raise lambda_min_ratio"
        )
    used = used if len(used) else np.zeros(1, np.int64)
    return used, route.restricted(used)
