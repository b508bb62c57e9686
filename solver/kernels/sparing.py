"""The gradient of a residual, without a pass over the columns that cannot enter.

A residual on a path is nearly a mix of two earlier ones, and its gradient is the same mix of theirs, but for the
gradient of what is left. By Cauchy and Schwarz that is at most the length of the rest times a column's spread.
"""

import math
from typing import NamedTuple

from solver.arrays import Floats, Indices
from solver.kernels.compressed import line_dot, line_products
from solver.kernels.jit import kernel, summing_kernel
from solver.kernels.residual import ResidualProblem
from solver.kernels.vectors import copy

_DAMPING = 1 + 1e-7  # keeps the shares of a mix small, where the known residuals are nearly alike
_MOST_READ = 0.3  # of X; past that, reading all of it is worth while, as it renews what is known


class Known(NamedTuple):
    """The last two weighted residuals whose gradients were computed whole, and those gradients. At first they are 0."""

    weighteds: Floats
    gradients: Floats


@kernel
def update_gradient(problem: ResidualProblem, known: Known, lam: float, suspects: Indices, gradient: Floats) -> None:
    """Exact for a feature that is in the model or might enter it. The rest get estimates, within their thresholds."""
    (beta, centre, inverse, _, spread, penalty), x, weighted = problem.features, problem.x, problem.weighted
    a, b, rest = _mix(known.weighteds[0], known.weighteds[1], weighted, problem.inverse_weights)
    left, right, level = known.gradients[0], known.gradients[1], weighted[-1]
    for j in range(len(beta)):  # first as flags, in a loop that vectorises
        gradient[j] = a * left[j] + b * right[j]
        suspects[j] = (beta[j] != 0) | (not abs(gradient[j]) + rest * spread[j] < lam * penalty.l1[j])
    length = 0
    for j in range(len(beta)):
        length += suspects[j] * (x.indptr[j + 1] - x.indptr[j])
    if length < _MOST_READ * len(x.values):
        for j in range(len(beta)):
            if suspects[j]:
                gradient[j] = (line_dot(x, j, weighted[:-1]) - centre[j] * level) * inverse[j]
        return
    line_products(x, weighted[:-1], gradient)
    for j in range(len(beta)):
        gradient[j] = (gradient[j] - centre[j] * level) * inverse[j]
    for latest, pair in ((weighted, known.weighteds), (gradient, known.gradients)):
        copy(pair[1], pair[0])
        copy(latest, pair[1])


@summing_kernel
def _mix(left: Floats, right: Floats, weighted: Floats, inverse_weights: Floats) -> tuple[float, float, float]:
    """The shares of two weighted residuals that come nearest a third, and the root mean square of the rest."""
    ll = lr = rr = lw = rw = rest = 0.0
    for i in range(len(inverse_weights)):
        u, v = left[i] * inverse_weights[i], right[i] * inverse_weights[i]
        ll, lr, rr = ll + u * left[i], lr + u * right[i], rr + v * right[i]
        lw, rw = lw + u * weighted[i], rw + v * weighted[i]
    a = b = 0.0
    if ll > 0 and rr > 0:
        b = (rw - lr / ll * lw) / (rr * _DAMPING - lr / ll * lr)
        a = (lw - lr * b) / ll
    for i in range(len(inverse_weights)):
        rest += (weighted[i] - a * left[i] - b * right[i]) ** 2 * inverse_weights[i]
    return a, b, math.sqrt(rest)
