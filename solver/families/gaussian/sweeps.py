"""Sparse data, and dense supports too large to factor: sweeps over the columns, one fold to a thread."""

from collections.abc import Iterator, Mapping

import numpy as np

from solver.arrays import Floats, Indices
from solver.certificate import split_tol
from solver.control import Control
from solver.families.gaussian.least_squares import RowSolver
from solver.folds import Folds
from solver.kernels import sweeps
from solver.kernels.anderson import empty_history
from solver.kernels.certificate import kkt_violation
from solver.kernels.compressed import Compressed, describe_lines, line_products, scatter
from solver.kernels.residual import Features, ResidualProblem, empty_room, measure
from solver.kernels.sparing import Known, update_gradient
from solver.kernels.vectors import weighted_squares
from solver.options import Parameters
from solver.penalty import Penalty
from solver.sample import Sample
from solver.scaling import reciprocal, scaling
from solver.shift import Shifted
from solver.trace import Coefficients, Trace, reaches

_MOST_ROUNDS = 30  # of sweeps and a check of every feature, at one λ
_WIDEST_BLOCK = 256


class SweepSolver(RowSolver):
    """Each split keeps a residual, and updates it a column at a time."""

    def __init__(self, sample: Sample, folds: Folds, parameters: Parameters, control: Control) -> None:
        control.memory.keep(5 * sample.x.nnz if sample.is_sparse else sample.x.size, self)
        self._shifted = Shifted(sample, shift=parameters.fit_intercept)
        self._x, self._origin = self._shifted.by_column, self._shifted.origin[:-1]
        self._mean, variance = describe_lines(self._x, sample.weights / sample.weights.sum())
        super().__init__(self._origin + self._mean, variance, sample, folds, parameters, control)

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        (order, x), points = self._shifted.by_length, len(starts) * len(lambdas)
        solved = iter(range(1, points + 1))

        def solve(split: int) -> Trace:
            fold, traces = _Fold(self, split, order, x, self._origin, penalty.of_split(split), starts[split]), []
            for lam, reach in zip(lambdas, reaches(lambdas), strict=True):
                traces.append(fold.solve(lam, reach))
                self.control.report(next(solved) / points)
            return Trace([segment for segment, _ in traces], *np.array([measures for _, measures in traces]).T)

        return self.control.map(solve, list(starts), 100.0 * points * len(x.values))

    def covariances(self, coefficients: Coefficients, target: float) -> Floats:
        fitted, products = np.zeros(len(self.y)), np.empty(self.n_features)
        for column, value in zip(coefficients.columns, coefficients.values, strict=True):
            scatter(self._x, self._x.values, column, -value, fitted)
        line_products(self._x, self.weighted_residual(fitted, target), products)
        return products

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        return self._shifted.correlated(columns, least, self._mean, self.x_variance, self.control)


class _Fold:
    """One split. Its features are the lines of `x`, which are the columns of X in this `order`, less their `origin`."""

    def __init__(
        self,
        solver: RowSolver,
        split: int,
        order: Indices,
        x: Compressed,
        origin: Floats,
        penalty: Penalty,
        start: Coefficients,
    ) -> None:
        n, p, parameters = len(solver.y), len(order), solver.parameters
        self._solver, self._order, self._origin, self._penalty = solver, order, origin[order], penalty.restricted(order)
        solver.control.memory.keep(20 * n + 50 * p + solver.n_features + 2.5 * len(x.indices), self)
        training, self._held_out = shares = np.zeros((2, n))
        for part, positions in zip(shares, solver.folds.positions(split), strict=True):
            rows = solver.folds.order[positions]
            part[rows] = solver.shares[rows] / solver.shares[rows].sum()
        (mean, variance), centred = describe_lines(x, training), bool(parameters.fit_intercept)
        scaled = scaling(self._origin + mean, variance, parameters)
        features = Features(
            beta=start.dense(solver.n_features)[order] * reciprocal(scaled.inverse),
            centre=mean * centred,
            inverse=scaled.inverse,
            curvature=scaled.square * scaled.inverse**2,
            spread=scaled.spreads,
            penalty=self._penalty.scaled(scaled.inverse),
        )
        noise = float(2 * np.finfo(float).eps * np.sqrt(training @ solver.y**2))
        self._problem = ResidualProblem(x, training, reciprocal(training), np.empty(n + 1), centred, noise, features)
        self._trail = sweeps.Trail(np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(n + 1))
        block = self._full_block() if solver.sample.is_sparse else sweeps.empty_block(0)
        self._sweeper = sweeps.Sweeper(block, empty_room(x), empty_history(n, p))
        self._residual, self._tol = np.empty(n), split_tol(parameters.tol, split)
        self._known, self._suspects = Known(np.zeros((2, n + 1)), np.zeros((2, p))), np.empty(p, np.int64)
        self._measure(features.beta.nonzero()[0], 0.0)

    def solve(self, lam: float, reach: float) -> tuple[tuple[Indices, Floats], tuple[float, ...]]:
        """One point of a `Trace`, found from `reach` steps along the line through the last two."""
        solver, problem, features = self._solver, self._problem, self._problem.features
        tolerance, passes = sweeps.tolerance_at(features, lam, solver.floor, self._tol), sweeps.MOST_PASSES
        for done in range(_MOST_ROUNDS):
            goal, stop = self._tol * 0.7**done, solver.control.stop
            size, passes = sweeps.solve(
                problem, self._sweeper, self._trail, tolerance, done == 0, reach, goal, passes, stop
            )
            solver.control.check()
            self._measure(lines := self._sweeper.room.lines[:size], lam)
            if (reached := self._violation(tolerance, tolerance.slope)) <= self._tol or passes <= 0:
                break
        if not reached <= self._tol:
            lines = self._keep_better(lam)
        violation = reached if reached <= self._tol and tolerance.slope == lam else self._violation(tolerance, lam)
        lines, level = lines[features.beta[lines] != 0], problem.weighted[-1]
        values = self._penalty.restricted(lines).unscale(features.beta[lines][None], features.inverse[lines])
        solver.control.memory.keep(2 * len(lines) + 100, values)
        intercept = solver.y_centre + level - values[0] @ self._origin[lines]
        errors = (weighted_squares(shares, self._residual, level) for shares in (problem.weights, self._held_out))
        return (self._order[lines], values), (intercept, *errors, violation)

    def _measure(self, lines: Indices, lam: float) -> None:
        measure(self._problem, lines, self._solver.y, self._residual)
        update_gradient(self._problem, self._known, lam, self._suspects, self._trail.gradient)

    def _violation(self, tolerance: sweeps.Tolerance, level: float) -> float:
        features, gradient = self._problem.features, self._trail.gradient
        return kkt_violation(
            features.penalty, tolerance.lam, features.beta, gradient, features.spread, level, tolerance.floor
        )

    def _keep_better(self, lam: float) -> Indices:
        """After a failure, which rounding may have led uphill, settle on the better of this β and the last."""
        problem, trail, penalty = self._problem, self._trail, self._problem.features.penalty

        def move_to(beta: Floats) -> float:
            """Returns the objective there."""
            problem.features.beta[:] = beta
            self._measure(beta.nonzero()[0], lam)
            loss = weighted_squares(problem.weights, self._residual, problem.weighted[-1]) / 2
            return float(loss + lam * (penalty.l1 @ np.abs(beta) + penalty.l2 @ beta**2 / 2))

        reached = problem.features.beta.copy()
        if move_to(reached) <= move_to(trail.earlier_beta):
            move_to(reached)
        trail.earlier_beta[:], trail.earlier_weighted[:] = problem.features.beta, problem.weighted
        trail.earlier_gradient[:] = trail.gradient
        return problem.features.beta.nonzero()[0]

    def _full_block(self) -> sweeps.Block:
        """The block of the full lines."""
        (x, weights, *_, features), n = self._problem, len(self._problem.weights)
        size = min(int(np.count_nonzero(np.diff(x.indptr) == n)), _WIDEST_BLOCK)
        block, last = sweeps.empty_block(size), slice(len(features.beta) - size, None)
        self._solver.control.memory.expect(n * size)
        columns = x.values[len(x.values) - n * size :].reshape(size, n) - features.centre[last, None]
        columns *= np.sqrt(weights)
        block.problem.gram[:] = columns @ columns.T * features.inverse[last] * features.inverse[last, None]
        for into, values in zip(
            (*block.problem.penalty, block.work.spread), (*features.penalty, features.spread), strict=True
        ):
            into[:] = values[last]
        return block
