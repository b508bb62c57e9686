"""The arrays that the Gram kernels work in."""

import numpy as np

from solver.arrays import Floats, Mask
from solver.errors import Cancelled
from solver.kernels import descent
from solver.kernels.certificate import certify
from solver.kernels.cholesky import BATCH, Factor
from solver.kernels.descent import Problem, Work


def padded(size: int) -> int:
    """A row length of at least `size`: an odd number of cache lines, so that a column's entries share no cache set."""
    return 8 * (-(-size // 8) | 1)


def empty_factor(capacity: int) -> Factor:
    width = padded(capacity)
    (members, position), vectors = np.full((2, width), -1), np.zeros((5, width))
    upper, scratch = np.empty((capacity, width)), np.empty((BATCH + 1, width))
    return Factor(np.zeros(1, np.int64), members, position, upper, vectors[0], vectors[1:3], vectors[3:], scratch)


class GramSolver:
    """Solves problems of up to `capacity` features, keeping its Cholesky factor from one call to the next."""

    def __init__(self, capacity: int) -> None:
        self._factor, self._ridge = empty_factor(capacity), np.zeros(2)

    def grow(self, capacity: int) -> None:
        old, self._factor = self._factor, empty_factor(capacity)
        for source, into in zip(old._replace(upper=old.upper[: old.size[0]]), self._factor, strict=True):
            into[tuple(map(slice, source.shape))] = source

    def holds(self, size: int) -> Mask:
        """Which of the first `size` features are in the factor."""
        return self._factor.position[:size] >= 0

    def trace(
        self, problem: Problem, lambdas: Floats, path: Floats, tol: float, floor: float, stop: Mask
    ) -> tuple[Floats, Floats]:
        """Fill `path[2:]` as `descent.trace` does; return each point's violation and the mean square it explains."""
        size = len(problem.target)
        beta, gradient, earlier_gradient, spread, step = np.empty((5, size))
        work = Work(beta, gradient, earlier_gradient, spread, step, np.empty(size, np.int64), self._ridge)
        descent.trace(problem, self._factor, work, lambdas, path, tol, floor, stop)
        if stop[0]:
            raise Cancelled
        violations, gains = np.empty((2, len(path) - 2))
        certify(problem, lambdas[2:], path[2:], floor, np.empty((len(gains), size)), violations, gains)
        return violations, gains
