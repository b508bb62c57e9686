"""Sparse data, and dense supports too large to factor: sweeps over the columns, one fold to a thread."""

from collections.abc import Iterator, Mapping

import numpy as np

from solver.arrays import Floats, Indices
from solver.certificate import split_tol
from solver.control import Control
from solver.families.gaussian.least_squares import RowSolver
from solver.folds import Folds
from solver.kernels import sweeps
from solver.kernels.compressed import Compressed, line_products, scatter, summarise_lines
from solver.kernels.residual import ResidualProblem, measure
from solver.kernels.sweeps import empty_sweeper
from solver.options import Parameters
from solver.penalty import Penalty
from solver.sample import Sample
from solver.scaling import reciprocal, scaling
from solver.shift import Shifted
from solver.trace import Coefficients, Trace, reaches


class SweepSolver(RowSolver):
    """Each split keeps a residual, and updates it a column at a time."""

    def __init__(self, sample: Sample, folds: Folds, parameters: Parameters, control: Control) -> None:
        control.memory.keep(5 * sample.x.nnz if sample.is_sparse else sample.x.size, self)
        self._shifted = Shifted(sample, shift=parameters.fit_intercept)
        self._x, self._origin = self._shifted.by_column, self._shifted.origin[:-1]
        self._mean, variance = _describe(self._x, sample.weights / sample.weights.sum())
        super().__init__(self._origin + self._mean, variance, sample, folds, parameters, control)

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        floor, solved = self.floor, iter(range(1, len(starts) * len(lambdas) + 1))
        order, _ = self._shifted.by_length  # the kernels see only these features, in this order

        def solve(split: int) -> Trace:
            own = penalty.of_split(split).restricted(order)
            (problem, held_out), sweeper = self._problem(split, own), empty_sweeper(len(self.y), len(order))
            beta, control = sweeper.now.beta, self.control
            control.memory.keep(20 * len(self.y) + 40 * len(order) + self.n_features + len(self._x.indices), beta)
            beta[:] = starts[split].dense(self.n_features)[order] * reciprocal(problem.inverse)
            measure(problem, sweeper.now, sweeper.residual)
            tol = split_tol(self.parameters.tol, split)
            segments, measures = [], []
            for lam, reach in zip(lambdas, reaches(lambdas), strict=True):
                violation = sweeps.solve(problem, sweeper, lam, reach, tol, floor, control.stop)
                control.check()
                control.report(next(solved) / (len(starts) * len(lambdas)))
                columns = (beta != 0).nonzero()[0]
                values = own.restricted(columns).unscale(beta[columns][None], problem.inverse[columns])
                level = sweeper.now.weighted[-1]
                squares = (sweeper.residual - level) ** 2
                intercept = self.y_centre + level - values[0] @ self._origin[order[columns]]
                control.memory.keep(2 * len(columns) + 100, values)
                segments.append((order[columns], values))
                measures.append((intercept, problem.weights @ squares, held_out @ squares, violation))
            intercepts, training, tested, violations = np.array(measures).T
            return Trace(segments, intercepts, training, tested, violations)

        return self.control.map(solve, list(starts), 100.0 * len(starts) * len(lambdas) * len(self._x.values))

    def covariances(self, coefficients: Coefficients, target: float) -> Floats:
        fitted, products = np.zeros(len(self.y)), np.empty(self.n_features)
        for column, value in zip(coefficients.columns, coefficients.values, strict=True):
            scatter(self._x, self._x.values, column, -value, fitted)
        line_products(self._x, self.weighted_residual(fitted, target), products)
        return products

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        return self._shifted.correlated(columns, least, self._mean, self.x_variance, self.control)

    def _problem(self, split: int, penalty: Penalty) -> tuple[ResidualProblem, Floats]:
        """A split's problem, and the shares of its held-out rows."""
        training, held_out = shares = np.zeros((2, len(self.y)))
        for part, positions in zip(shares, self.folds.positions(split), strict=True):
            rows = self.folds.order[positions]
            part[rows] = self.shares[rows] / self.shares[rows].sum()
        (order, x), centred = self._shifted.by_length, bool(self.parameters.fit_intercept)
        mean, variance = _describe(x, training)
        scaled = scaling(self._origin[order] + mean, variance, self.parameters)
        problem = ResidualProblem(
            x=x,
            weighted_x=x.values[: len(x.indices)] * training[x.indices],
            y=self.y,
            weights=training,
            inverse_weights=reciprocal(training),
            centred=centred,
            noise=float(2 * np.finfo(float).eps * np.sqrt(training @ self.y**2)),
            centre=mean * centred,
            inverse=scaled.inverse,
            curvature=scaled.square * scaled.inverse**2,
            spread=scaled.spreads,
            penalty=penalty.scaled(scaled.inverse),
        )
        return problem, held_out


def _describe(x: Compressed, shares: Floats) -> tuple[Floats, Floats]:
    mean, variance = np.empty((2, len(x.indptr) - 1))
    summarise_lines(x, shares, mean, variance)
    return mean, variance
