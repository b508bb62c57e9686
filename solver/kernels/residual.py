"""A problem held as columns and a residual, for supports too large to factor.

Feature j is (column j − centre_j) · inverse_j. Centring is implicit: the residual is kept uncentred and times the row
weights, and its sum follows it as one more entry.
"""

from typing import NamedTuple

from solver.arrays import Floats
from solver.kernels.compressed import Compressed, line_dot, scatter
from solver.kernels.coordinate import ScaledPenalty, clipped
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import copy, dot, weighted_squares


class ResidualProblem(NamedTuple):
    """One split of the data."""

    x: Compressed
    weighted_x: Floats  # a sparse x's values times their rows' weights, which saves looking those up; or else empty
    # One entry per row. `weights` sum to 1, and are 0 on the rows held out.
    y: Floats
    weights: Floats
    inverse_weights: Floats
    centred: bool
    noise: float  # the rounding error of a gradient of unit curvature
    # One entry per feature.
    centre: Floats
    inverse: Floats
    curvature: Floats
    spread: Floats  # √curvature
    penalty: ScaledPenalty


class Iterate(NamedTuple):
    """Coefficients, and what follows from them."""

    beta: Floats
    gradient: Floats
    weighted: Floats  # the weighted residual, then its sum


@inline_kernel
def covariance(problem: ResidualProblem, j: int, weighted: Floats) -> float:
    """Of feature j with a weighted residual."""
    return float((line_dot(problem.x, j, weighted[:-1]) - problem.centre[j] * weighted[-1]) * problem.inverse[j])


@inline_kernel
def move(problem: ResidualProblem, j: int, step: float, weighted: Floats) -> None:
    """Change a weighted residual as adding `step` to β_j does."""
    multiple, x = step * problem.inverse[j], problem.x
    if len(problem.weighted_x):
        scatter(x, problem.weighted_x, j, multiple, weighted[:-1])
    else:
        _subtract_weighted(weighted, multiple, x.values[x.indptr[j] : x.indptr[j + 1]], problem.weights)
    weighted[-1] -= step * problem.inverse[j] * problem.centre[j]


@kernel
def _subtract_weighted(vector: Floats, multiple: float, column: Floats, weights: Floats) -> None:
    for i in range(len(column)):
        vector[i] -= multiple * column[i] * weights[i]


@inline_kernel
def confine(problem: ResidualProblem, j: int, old: float, new: float) -> float:
    """`new`, kept within the bounds and from passing zero."""
    return clipped(problem.penalty, j, new) if new * old > 0 else 0.0


@kernel
def measure(problem: ResidualProblem, iterate: Iterate, residual: Floats) -> None:
    """Compute y − Xβ, on every row, and the gradient afresh from β."""
    beta, weighted = iterate.beta, iterate.weighted
    copy(problem.y, residual)
    for j in range(len(beta)):
        if beta[j] != 0:
            scatter(problem.x, problem.x.values, j, beta[j] * problem.inverse[j], residual)
    for i in range(len(residual)):
        weighted[i] = problem.weights[i] * residual[i]
    weighted[-1] = dot(residual, problem.weights) if problem.centred else 0.0
    for j in range(len(beta)):
        iterate.gradient[j] = covariance(problem, j, weighted)


@kernel
def objective(problem: ResidualProblem, iterate: Iterate, lam: float, residual: Floats) -> float:
    """At an iterate just measured."""
    total = weighted_squares(problem.weights, residual, iterate.weighted[-1]) / 2
    for j in range(len(iterate.beta)):
        total += lam * (problem.penalty.l1[j] * abs(iterate.beta[j]) + problem.penalty.l2[j] * iterate.beta[j] ** 2 / 2)
    return total
