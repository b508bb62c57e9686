"""Narrowing the data to the features that a path ever uses."""

import numpy as np

from solver.arrays import Indices
from solver.errors import InputError
from solver.routes.route import Route
from solver.routes.tall import TallRoute
from solver.trace import Trace

MOST_USED = 4096  # their Gram matrix is formed


def used_columns(route: Route, trace: Trace, purpose: str) -> Indices:
    """Columns that include all that `trace` uses, and are few enough for a Gram matrix."""
    if isinstance(route, TallRoute):
        return np.arange(route.n_features)
    used = np.zeros(route.n_features, np.bool_)
    for columns, rows in trace.blocks:
        used[columns[rows.any(axis=0)]] = True
    if used.sum() > MOST_USED:
        raise InputError(
            f"{purpose} needs a path of at most {MOST_USED} features, and this one uses {used.sum()}; "
            "raise lambda_min_ratio"
        )
    return used.nonzero()[0] if used.any() else np.zeros(1, np.int64)
