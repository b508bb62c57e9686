"""Standardising: which columns are constant, and the scale of the others."""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats
from solver.options import Options

_ROUNDING = (4 * np.finfo(float).eps) ** 2  # a relative variance this small is rounding error in a constant


class Scaling(NamedTuple):
    """The standardised column is (x − centre) · inverse."""

    centre: Floats
    inverse: Floats  # 1 / s_j; 0 for a column that can explain nothing
    square: Floats  # the mean square of x − centre


def varies(mean: Floats, variance: Floats) -> Floats:
    """The variance, or 0 where it is only rounding error."""
    return np.asarray(variance * (variance > _ROUNDING * mean * mean))


def scaling(mean: Floats, variance: Floats, options: Options) -> Scaling:
    if options.fit_intercept:
        centre, square = mean, varies(mean, variance)
    else:
        centre, square = np.zeros_like(mean), variance + mean * mean
    return Scaling(centre, reciprocal(np.sqrt(square) if options.standardize else np.sign(square)), square)


def reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 where they are 0."""
    return np.asarray(np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0))
