"""Compiling every kernel ahead of the first real fit."""

import numpy as np
from scipy.sparse import csr_array

from solver.fitting import fit
from solver.options import Options
from solver.routes.choice import RouteName

_ROUTES: tuple[RouteName, ...] = ("tall", "wide", "sweeps")


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, by fitting a small problem in every layout."""
    x = np.random.default_rng(0).standard_normal((12, 5))
    y, options = x[:, 0] + x[:, 1], Options(n_lambdas=8, cv_folds=2, penalty_factors=[0, 1, 1, 1, 1])
    for matrix in (x, np.asfortranarray(x), csr_array(x)):
        for route in _ROUTES:
            fit(matrix, y, options, route=route)
    fit(x, y, Options(lambda_=0.01, exact_path=True))
