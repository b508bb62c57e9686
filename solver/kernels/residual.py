"""A problem held as columns and a residual, for supports too large to factor.

Feature j is (column j − centre_j) · inverse_j. Centring is implicit: the residual is kept uncentred and times the row
weights, and its sum follows it as one more entry.
"""

import math
from typing import NamedTuple

from solver.arrays import Floats
from solver.kernels.compressed import Compressed, line_dot, line_subtract
from solver.kernels.coordinate import breach, divisor
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import copy, dot, weighted_squares


class Columns(NamedTuple):
    x: Compressed
    # One entry per row. `weights` sum to 1, and are 0 on the rows held out.
    y: Floats
    weights: Floats
    inverse_weights: Floats
    ones: Floats
    centred: bool
    noise: float  # the rounding error of a gradient of unit curvature
    # One entry per feature.
    centre: Floats
    inverse: Floats
    curvature: Floats
    spread: Floats  # √curvature
    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats


class Point(NamedTuple):
    beta: Floats
    gradient: Floats
    weighted: Floats  # the weighted residual, then its sum


@inline_kernel
def covariance(problem: Columns, j: int, weighted: Floats) -> float:
    """Of feature j with a weighted residual."""
    return float((line_dot(problem.x, j, weighted[:-1]) - problem.centre[j] * weighted[-1]) * problem.inverse[j])


@inline_kernel
def move(problem: Columns, j: int, step: float, weighted: Floats) -> None:
    """Change a weighted residual as adding `step` to β_j does."""
    line_subtract(problem.x, j, step * problem.inverse[j], problem.weights, weighted[:-1])
    weighted[-1] -= step * problem.inverse[j] * problem.centre[j]


@inline_kernel
def confine(problem: Columns, j: int, old: float, new: float) -> float:
    """`new`, kept within the bounds and from passing zero."""
    return float(min(max(new, problem.lower[j]), problem.upper[j])) if new * old > 0 else 0.0


@kernel
def measure(problem: Columns, point: Point, residual: Floats) -> None:
    """Compute y − Xβ, on every row, and the gradient afresh from β."""
    beta, weighted = point.beta, point.weighted
    copy(problem.y, residual)
    for j in range(len(beta)):
        if beta[j] != 0:
            line_subtract(problem.x, j, beta[j] * problem.inverse[j], problem.ones, residual)
    for i in range(len(residual)):
        weighted[i] = problem.weights[i] * residual[i]
    weighted[-1] = dot(residual, problem.weights) if problem.centred else 0.0
    for j in range(len(beta)):
        point.gradient[j] = covariance(problem, j, weighted)


@kernel
def violation(problem: Columns, point: Point, lam: float, level: float, floor: float) -> float:
    """The worst breach at a point just measured, relative to `level`; with λ for that, it is the KKT violation."""
    worst = total = 0.0
    for j in range(len(point.beta)):
        gradient = point.gradient[j] - lam * problem.l2[j] * point.beta[j]
        total += gradient
        excess = breach(gradient, point.beta[j], lam * problem.l1[j], problem.lower[j], problem.upper[j])
        if excess > worst * level:
            worst = max(worst, excess / divisor(level, floor, problem.spread[j]))
    return worst if math.isfinite(total) else math.inf


@kernel
def objective(problem: Columns, point: Point, lam: float, residual: Floats) -> float:
    """At a point just measured."""
    total = weighted_squares(problem.weights, residual, point.weighted[-1]) / 2
    for j in range(len(point.beta)):
        total += lam * (problem.l1[j] * abs(point.beta[j]) + problem.l2[j] * point.beta[j] ** 2 / 2)
    return total
