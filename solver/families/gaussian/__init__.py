"""Squared error. Three algorithms solve it, each holding X in the way that suits one shape."""

import numpy as np

from solver.control import Control
from solver.families.gaussian.fold_moments import fold_moments
from solver.families.gaussian.least_squares import LeastSquares, less_offset
from solver.families.gaussian.sweeps import SweepSolver
from solver.families.gaussian.tall import TallSolver
from solver.families.gaussian.wide import WideSolver
from solver.folds import Folds
from solver.options import Algorithm, Parameters
from solver.sample import Sample
from solver.scaling import varies


def choose_algorithm(n: int, p: int, nnz: int | None, parameters: Parameters) -> Algorithm:
    """`nnz` is None for dense data. The boundaries are where `benchmarks/algorithms.py` finds the times to cross."""
    if nnz is not None:
        return "tall" if p <= 500 or (p <= 4096 and p * p <= 4 * nnz) else "sweeps"
    return "tall" if p <= (450 + 1.7 * n if any(parameters.ratios) else 50 + n) else "wide"


def open_solver(
    sample: Sample, folds: Folds, parameters: Parameters, control: Control, algorithm: Algorithm | None
) -> LeastSquares:
    """Read the data as the named algorithm, or the best one, needs it."""
    nnz = sample.x.nnz if sample.is_sparse else None
    algorithm = algorithm or choose_algorithm(len(sample.rows), sample.x.shape[1], nnz, parameters)
    solver: LeastSquares
    with np.errstate(all="ignore"):  # `LeastSquares` names whatever was not finite
        rest = less_offset(sample)
        if algorithm == "tall":
            solver = TallSolver(fold_moments(rest, folds, control), rest, folds, parameters, control)
        elif algorithm == "wide" and nnz is None:
            solver = WideSolver(rest, folds, parameters, control)
        else:
            solver = SweepSolver(rest, folds, parameters, control)
    if sample.offset is not None:  # R² is measured against y itself
        solver.null_deviance = float(varies(*sample.describe(sample.y.copy(), centre=True))[0])
    return solver
