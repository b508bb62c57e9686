"""Solving on a Gram matrix: one split's matrix, and the arrays that the kernels work in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.errors import Cancelled
from solver.families.gaussian.moments import Deviations, Moments
from solver.kernels import descent
from solver.kernels.cholesky import empty_factor
from solver.kernels.coordinate import penalty_slope
from solver.kernels.descent import GramProblem, empty_work
from solver.kernels.panels import PANEL, dense_linear, strided
from solver.kernels.products import scale_gram
from solver.options import Parameters
from solver.penalty import Penalty
from solver.scaling import reciprocal, scaling
from solver.trace import Trace

_WORTH_SKIPPING = 400  # features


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
        work = empty_work(size)._replace(ridge_lambda=self._ridge_lambda, stale_solves=self._stale_solves)
        descent.trace(problem, self._factor, work, lambdas, path, tol, floor, stop)
        if stop[0]:
            raise Cancelled
        return _certify(problem, lambdas[2:], path[2:], floor)


def ridge_path(
    problem: GramProblem, lambdas: Floats, path: Floats, tol: float, floor: float
) -> tuple[Floats, Floats] | None:
    """As `GramSolver.trace` for ridge, from eigenvectors; None if a feature has no penalty, or if that errs."""
    (_, l2, lower, upper), size = problem.penalty, len(problem.target)
    live = lower < upper
    if lambdas[-1] == 0 or not l2[live].all():
        return None
    stretch = live * reciprocal(np.sqrt(l2))
    values, vectors = np.linalg.eigh(problem.gram[:size, :size] * stretch * stretch[:, None])
    path[:] = (stretch * problem.target @ vectors / (np.maximum(values, 0) + lambdas[:, None])) @ vectors.T * stretch
    violations, gains = _certify(problem, lambdas, path, floor)
    slopes = np.array([penalty_slope(problem.penalty, 1.0, beta) for beta in path])
    return (violations, gains) if (violations <= tol * slopes).all() else None


def _certify(problem: GramProblem, lambdas: Floats, path: Floats, floor: float) -> tuple[Floats, Floats]:
    spreads, (violations, gains) = np.sqrt(problem.gram.diagonal()[: path.shape[1]]), np.empty((2, len(path)))
    descent.certify(problem, spreads, lambdas, path, floor, _times_gram(problem.gram, path), violations, gains)
    return violations, gains


def _times_gram(gram: Floats, path: Floats) -> Floats:
    """Each row of `path` times G. On a long path, most points need only a few of G's rows."""
    points, size = path.shape
    if size < _WORTH_SKIPPING or points < PANEL or 2 * np.count_nonzero(path) > path.size:
        return path @ gram[:size, :size]
    products, room = np.empty(path.shape), 2 * size + PANEL
    with_intercepts = np.column_stack((np.zeros(points), path))
    dense_linear(strided(gram.T), with_intercepts, np.empty((room, PANEL)), np.empty(room, np.int64), products)
    return products


class GramFold:
    """One split's standardised Gram matrix, and the errors of models fitted to it. It may use up `training`."""

    def __init__(self, training: Moments, held_out: Moments | Deviations | None, parameters: Parameters) -> None:
        self._held_out, self._tol = held_out, parameters.tol
        if held_out is not None:
            centred = parameters.fit_intercept
            self._held_out_means = held_out.distance(training) if centred else held_out.origin + held_out.mean
        mean, p = training.origin + training.mean, len(training.mean) - 1
        self._scaling = scaling(mean, training.variances, parameters)
        self.inverse = self._scaling.inverse[:-1]
        self.gram, self.target = training.room_for_gram(), np.empty(p)
        scale_gram(training.cross, training.weight, mean - self._scaling.centre, self.inverse, self.gram, self.target)

    def problem(self, penalty: Penalty) -> GramProblem:
        return GramProblem(self.gram, self.target, penalty.scaled(self.inverse))

    def score(self, columns: Indices, coefficients: Floats, gains: Floats, violations: Floats) -> Trace:
        """The trace of `coefficients`, whose training errors are y's mean square less `gains`."""
        centre, held_out = self._scaling.centre, self._held_out
        errors = np.zeros(len(gains)) if held_out is None else held_out.errors(coefficients, self._held_out_means)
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
            gains = np.vecdot(path, 2 * self.target - _times_gram(self.gram, path))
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
