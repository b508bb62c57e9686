"""Standardising: which columns are constant, and the scale of the others."""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.kernels.standardise import ROUNDING, scale_columns
from solver.options import Parameters


class Scaling(NamedTuple):
    """The standardised column is (x − centre) · inverse."""

    centre: Floats
    inverse: Floats  # 1 / s_j; 0 for a column that can explain nothing
    square: Floats  # the mean square of x − centre

    @property
    def spreads(self) -> Floats:
        """Each column's root mean square as the penalty sees it: 1 if it is standardised, and 0 if it is constant."""
        return np.asarray(np.sqrt(self.square) * self.inverse)


def varies(mean: Floats, variance: Floats) -> Floats:
    """The variance, or 0 where it is only rounding error."""
    return np.asarray(variance * (variance > ROUNDING * mean * mean))


def scaling(mean: Floats, variance: Floats, parameters: Parameters) -> Scaling:
    """How columns with these means and variances are standardised."""
    out = np.empty((3, len(mean)))
    scale_columns(mean, variance, bool(parameters.fit_intercept), bool(parameters.standardize), out)
    return Scaling(out[0], out[1], out[2])


def reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 where they are 0."""
    return np.asarray(np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0))


def above(correlations: Floats, least: float) -> tuple[Indices, Floats]:
    """The places and absolute values of the correlations stronger than `least`."""
    found = (np.abs(correlations) > least).nonzero()[0]
    return found, np.abs(correlations[found])
