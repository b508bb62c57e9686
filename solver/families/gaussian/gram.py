"""Solving on a Gram matrix: one split's matrix, and the arrays that the kernels work in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.errors import Cancelled
from solver.families.gaussian.moments import Moments
from solver.kernels import descent
from solver.kernels.cholesky import empty_factor, padded
from solver.kernels.descent import GramProblem, Work
from solver.kernels.products import scale_gram
from solver.options import Parameters
from solver.penalty import Penalty
from solver.scaling import reciprocal, scaling
from solver.trace import Trace


class GramSolver:
    """Solves problems of up to `capacity` features, keeping its Cholesky factor from one call to the next."""

    def __init__(self, capacity: int) -> None:
        self._factor = empty_factor(capacity)
        self._ridge_lambda, self._stale_solves = np.zeros(1), np.zeros(1, np.int64)

    def grow(self, capacity: int) -> None:
        """Make room for more features."""
        old, self._factor = self._factor, empty_factor(capacity)
        for source, into in zip(old._replace(upper=old.upper[: old.size[0]]), self._factor, strict=True):
            into[tuple(map(slice, source.shape))] = source

    def holds(self, size: int) -> Mask:
        """Which of the first `size` features are in the factor."""
        return self._factor.position[:size] >= 0

    def trace(
        self, problem: GramProblem, lambdas: Floats, path: Floats, tol: float, floor: float, stop: Mask
    ) -> tuple[Floats, Floats]:
        """Fill `path[2:]` as `descent.trace` does; return each point's violation and the mean square it explains."""
        size = len(problem.target)
        beta, gradient, earlier_gradient, spread, step = np.empty((5, size))
        queue = np.empty(size, np.int64)
        work = Work(beta, gradient, earlier_gradient, spread, step, queue, self._ridge_lambda, self._stale_solves)
        descent.trace(problem, self._factor, work, lambdas, path, tol, floor, stop)
        if stop[0]:
            raise Cancelled
        violations, gains = np.empty((2, len(path) - 2))
        descent.certify(problem, spread, lambdas[2:], path[2:], floor, np.empty((len(gains), size)), violations, gains)
        return violations, gains


class GramFold:
    """One split's standardised Gram matrix, and the errors of models fitted to it."""

    def __init__(self, training: Moments, held_out: Moments | None, parameters: Parameters) -> None:
        self._training, self._held_out, self._centred = training, held_out, parameters.fit_intercept
        self._tol = parameters.tol
        mean, p = training.origin + training.mean, len(training.mean) - 1
        self._scaling = scaling(mean, training.variances, parameters)
        self.inverse = self._scaling.inverse[:-1]
        self.gram, self.target = np.empty((p, padded(p))), np.empty(p)
        scale_gram(training.cross, training.weight, mean - self._scaling.centre, self.inverse, self.gram, self.target)

    def problem(self, penalty: Penalty) -> GramProblem:
        return GramProblem(self.gram, self.target, penalty.scaled(self.inverse))

    def score(self, columns: Indices, coefficients: Floats, gains: Floats, violations: Floats) -> Trace:
        """The trace of `coefficients`, whose training errors are y's mean square less `gains`."""
        centre, held_out = self._scaling.centre, self._held_out
        errors = np.zeros(len(gains))
        if held_out is not None:
            distance = held_out.distance(self._training) if self._centred else held_out.origin + held_out.mean
            errors = held_out.errors(coefficients, distance)
        intercepts = centre[-1] - coefficients @ centre[:-1]
        return Trace(
            [(columns, coefficients)], intercepts, np.maximum(self._scaling.square[-1] - gains, 0), errors, violations
        )

    def blends(
        self, penalty: Penalty, coefficients: Floats, gammas: Sequence[float], floor: float, stop: Mask
    ) -> Iterator[tuple[Floats, Floats]]:
        """For each γ, the rows of `coefficients` blended with their refits, and the mean squares that they explain."""
        penalised = coefficients * reciprocal(self.inverse)
        refits = self._refits(penalty, penalised, floor, stop)
        for gamma in gammas:
            path = refits + gamma * (penalised - refits)
            gains = np.vecdot(path, 2 * self.target - path @ self.gram[:, : len(self.target)])
            yield penalty.unscale(path, self.inverse), gains

    def _refits(self, penalty: Penalty, penalised: Floats, floor: float, stop: Mask) -> Floats:
        """Least squares on each row's support, within the bounds."""
        size = penalised.shape[1]
        solver, unpenalised = GramSolver(size), replace(penalty, factors=np.zeros(size))
        refits, path, support = np.empty_like(penalised), np.zeros((3, size)), np.zeros(size, np.bool_)
        for refit, start in zip(refits, penalised, strict=True):
            if (support != (start != 0)).any():  # otherwise the last refit stands, to the last digit
                support, path[:2] = start != 0, start
                solver.trace(self.problem(unpenalised.only(support)), np.zeros(3), path, self._tol, floor, stop)
            refit[:] = path[2]
        return refits
