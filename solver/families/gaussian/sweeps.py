"""Sparse data, and dense supports too large to factor: sweeps over the columns, one fold to a thread."""

from collections.abc import Iterator, Mapping

import numpy as np

from solver.arrays import Floats, Indices
from solver.certificate import FOLD_ALLOWANCE
from solver.control import Control
from solver.families.gaussian.least_squares import RowSolver, above
from solver.families.gaussian.shift import Shifted
from solver.folds import WHOLE, Folds
from solver.kernels import sweeps
from solver.kernels.anderson import MEMORY, History
from solver.kernels.compressed import Compressed, correlate, line_products, line_subtract, summarise_lines
from solver.kernels.residual import Iterate, ResidualProblem, measure
from solver.kernels.sweeps import Sweeper
from solver.options import Parameters
from solver.penalty import Penalty
from solver.sample import Sample
from solver.scaling import reciprocal, scaling
from solver.trace import Coefficients, Trace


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
        penalty = penalty.restricted(order)

        def solve(split: int) -> Trace:
            (problem, held_out), sweeper = self._problem(split, penalty), _sweeper(len(self.y), len(order))
            beta, control = sweeper.now.beta, self.control
            control.memory.keep(20 * len(self.y) + 40 * len(order) + self.n_features, beta)
            beta[:] = starts[split].dense(self.n_features)[order] * reciprocal(problem.inverse)
            measure(problem, sweeper.now, sweeper.residual)
            tol = self.parameters.tol if split == WHOLE else _fold_tol(self.parameters.tol)
            segments, measures = [], []
            for lam, reach in zip(lambdas, _reaches(lambdas), strict=True):
                violation = sweeps.solve(problem, sweeper, lam, reach, tol, floor, control.stop)
                control.check()
                control.report(next(solved) / (len(starts) * len(lambdas)))
                columns = (beta != 0).nonzero()[0]
                values = penalty.restricted(columns).unscale(beta[columns][None], problem.inverse[columns])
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
        fitted, ones, products = np.zeros(len(self.y)), np.ones(len(self.y)), np.empty(self.n_features)
        for column, value in zip(*coefficients, strict=True):
            line_subtract(self._x, column, -value, ones, fitted)
        line_products(self._x, self.weighted_residual(fitted, target), products)
        return products

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        p, inverse = self.n_features, reciprocal(np.sqrt(self.x_variance))
        if not self.sample.is_sparse:
            self.control.memory.expect(2 * 64 * p)
            dense = self._x.values.reshape(p, -1)
            for first in range(0, len(columns), 64):
                chosen = columns[first : first + 64]
                rows = (dense[chosen] - self._mean[chosen, None]) * self.shares * inverse[chosen, None]
                yield from (above(products * inverse, least) for products in rows @ dense.T)
            return
        # Columns that share no row correlate only through their means, and strongly only if one mean is large.
        crowded = np.abs(self._mean) * inverse > least**0.5
        (sums, values), (seen, found) = np.empty((2, p)), np.full((2, p), -1)
        always, everyone = crowded.nonzero()[0], np.arange(p)
        for j in columns:
            others = everyone if crowded[j] else always
            x, by_row = self._x, self._shifted.by_row
            count = correlate(x, by_row, self.shares, j, self._mean, inverse, sums, seen, found, values, others)
            strong = values[:count] > least
            yield found[:count][strong], values[:count][strong]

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
            y=self.y,
            weights=training,
            inverse_weights=reciprocal(training),
            ones=np.ones(len(self.y)),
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


def _fold_tol(tol: float) -> float:
    """Folds use their allowance, but not to go beyond a violation of 0.001."""
    return max(tol, min(FOLD_ALLOWANCE * tol, 1e-3))


def _sweeper(n: int, p: int) -> Sweeper:
    now, earlier = (Iterate(np.zeros(p), np.zeros(p), np.zeros(n + 1)) for _ in range(2))
    history = History(
        betas=np.empty((MEMORY + 1, p)),
        weighteds=np.empty((MEMORY + 1, n + 1)),
        steps=np.empty((MEMORY, p)),
        products=np.empty((MEMORY, MEMORY)),
        system=np.empty((MEMORY, MEMORY + 1)),
    )
    return Sweeper(now, earlier, residual=np.empty(n), working=np.empty(p, np.int64), history=history)


def _reaches(lambdas: Floats) -> Floats:
    """Each step in λ as a multiple of the one before; 0 for the first two, which have no line to follow."""
    steps = np.diff(lambdas)
    return np.concatenate(([0.0, 0.0], np.minimum(steps[1:] / steps[:-1], 2.0)))[: len(lambdas)]
