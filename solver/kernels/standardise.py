"""Formulas with one result per feature. As kernels they cost a small fit a tenth of what NumPy's calls would."""

import math

import numpy as np

from solver.arrays import Floats
from solver.kernels.jit import kernel

ROUNDING = float(4 * np.finfo(float).eps) ** 2  # a relative variance this small is rounding error in a constant


@kernel
def scale_columns(mean: Floats, variance: Floats, centred: bool, standardize: bool, out: Floats) -> None:
    """The rows of `out` become each column's centre, inverse scale, and mean square about the centre."""
    for j in range(len(mean)):
        level = mean[j] * mean[j]
        square = variance[j] * (variance[j] > ROUNDING * level) if centred else variance[j] + level
        out[0, j], out[2, j] = mean[j] if centred else 0.0, square
        out[1, j] = (1 / math.sqrt(square) if standardize else 1.0) if square > 0 else 0.0


@kernel
def scale_penalty(ratio: float, factors: Floats, lower: Floats, upper: Floats, inverse: Floats, out: Floats) -> None:
    """The rows of `out` become l1, l2 and the bounds on the standardised scale; 0 for a feature without one."""
    for j in range(len(factors)):
        out[0, j], out[1, j] = ratio * factors[j], (1 - ratio) * factors[j]
        out[2, j] = lower[j] / inverse[j] if inverse[j] > 0 else 0.0
        out[3, j] = upper[j] / inverse[j] if inverse[j] > 0 else 0.0


@kernel
def unscale(path: Floats, inverse: Floats, lower: Floats, upper: Floats, out: Floats) -> None:
    """Standardised coefficients in the caller's units. One at a bound stays exactly there."""
    for point in range(len(path)):
        row, into = path[point], out[point]
        for j in range(len(row)):
            value = row[j] * inverse[j]
            at_bound = (value <= lower[j] * (1 - 1e-15)) | (value >= upper[j] * (1 - 1e-15))
            into[j] = (lower[j] if value < 0 else upper[j]) if at_bound & (value != 0) else value
