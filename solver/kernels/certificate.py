"""The optimality conditions of solved points, computed afresh from the Gram matrix."""

import math

from solver.arrays import Floats
from solver.kernels.blas import PLAIN, dgemm
from solver.kernels.coordinate import breach, divisor
from solver.kernels.descent import Problem
from solver.kernels.jit import kernel
from solver.kernels.vectors import dot


@kernel
def certify(
    problem: Problem, lambdas: Floats, path: Floats, floor: float, products: Floats, violations: Floats, gains: Floats
) -> None:
    """For each row β of `path`, its KKT violation, and the mean square it explains, 2cᵀβ − βᵀGβ."""
    points, size = path.shape
    if size > 0:
        gram = problem.gram
        dgemm((PLAIN, PLAIN, size, points, size, 1.0, gram, gram.shape[1], path, size, 0.0, products, size))
    for point in range(points):
        lam, beta, product = lambdas[point], path[point], products[point]
        worst = 0.0
        for j in range(size):
            gradient = problem.target[j] - product[j] - lam * problem.l2[j] * beta[j]
            excess = breach(gradient, beta[j], lam * problem.l1[j], problem.lower[j], problem.upper[j])
            if excess > worst * lam:
                worst = max(worst, excess / divisor(lam, floor, math.sqrt(problem.gram[j, j])))
        gains[point] = 2 * dot(beta, problem.target) - dot(beta, product)
        violations[point] = worst if math.isfinite(gains[point]) else math.inf
