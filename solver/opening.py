"""From a caller's arrays and options to the solver of their family."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from solver.control import Control
from solver.families import FAMILIES, gaussian
from solver.folds import Folds, make_folds, require_in_training
from solver.newton import NewtonSolver
from solver.options import Algorithm, Options
from solver.path_solver import PathSolver
from solver.sample import Sample, check_sample


def sample_of(X: Any, y: ArrayLike, options: Options, control: Control) -> Sample:
    """Check the rows."""
    sample = check_sample(X, y, options.weights, options.offset, timed=options.family == "cox")
    if sample.is_sparse:
        options.refuse("{} needs a dense X, and this one is sparse", "dense")
    control.memory.keep(sample.words, sample)
    return sample


def open_solver(
    sample: Sample, options: Options, control: Control, algorithm: Algorithm | None = None
) -> tuple[PathSolver, Folds]:
    """Make the folds, and read the data as the family needs it."""
    if options.family == "gaussian":
        folds = make_folds(sample, options)
        return gaussian.open_solver(sample, folds, options, control, algorithm), folds
    family = FAMILIES[options.family](sample.y[sample.rows], options)
    folds, chosen = make_folds(sample, options, family.strata()), np.zeros(len(sample.y), np.bool_)
    for rows, words in family.essentials():
        chosen[sample.rows] = rows
        require_in_training(folds, chosen, words)
    return NewtonSolver(sample, family, folds, options, control, algorithm), folds
