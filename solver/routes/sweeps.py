"""Sparse data, and dense supports too large to factor: sweeps over the columns, one fold to a thread."""

from collections.abc import Iterator, Mapping

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.folds import WHOLE, Folds
from solver.kernels import sweeps
from solver.kernels.compressed import correlate, line_products, line_subtract, summarise_lines
from solver.kernels.sweeps import MEMORY, Features, History, Rows, State
from solver.options import Options
from solver.penalty import Penalty
from solver.routes.route import above
from solver.routes.rows import RowRoute
from solver.sample import Sample
from solver.scaling import reciprocal, scaling, varies
from solver.shift import Shifted
from solver.trace import Model, Trace

FOLD_ALLOWANCE = 100  # a fold's violation may be this many times `tol`


class SweepRoute(RowRoute):
    def __init__(self, sample: Sample, folds: Folds, options: Options, control: Control) -> None:
        self._shifted = Shifted(sample, shift=options.fit_intercept)
        self._x, self._origin = self._shifted.by_column, self._shifted.origin[:-1]
        self._mean, variance = self._describe(sample.weights / sample.weights.sum())
        super().__init__(sample, folds, self._origin + self._mean, variance, options, control)

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Model]) -> list[Trace]:
        floor, solved = self.floor, iter(range(1, len(starts) * len(lambdas) + 1))

        def solve(split: int) -> Trace:
            rows, held_out = self._rows(split)
            features = self._features(rows.weights, penalty)
            state, history = _workspace(len(rows.y), self.n_features)
            state.beta[:] = state.earlier_beta[:] = starts[split].dense(self.n_features) * reciprocal(features.inverse)
            sweeps.measure(self._x, rows, features, state, lambdas[0])
            tol = min(self.options.tol * (1 if split == WHOLE else FOLD_ALLOWANCE), max(self.options.tol, 1e-3))
            blocks, measures = [], []
            for lam, reach in zip(lambdas, _reaches(lambdas), strict=True):
                violation = sweeps.solve(
                    self._x, rows, features, state, history, lam, reach, tol, floor, self.control.stop
                )
                self.control.check()
                self.control.report(next(solved) / (len(starts) * len(lambdas)))
                columns = (state.beta != 0).nonzero()[0]
                used = penalty.restricted(columns) if penalty.bounded else penalty
                values = used.unscale(state.beta[None, columns], features.inverse[columns])
                level = state.weighted[-1]
                squares = (state.residual - level) ** 2
                intercept = self.scaling.centre[-1] + level - values[0] @ self._origin[columns]
                blocks.append((columns, values))
                measures.append((intercept, rows.weights @ squares, held_out @ squares, violation))
            return Trace(blocks, *np.array(measures).T)

        return self.control.map(solve, list(starts), 100.0 * len(starts) * len(lambdas) * len(self._x.values))

    def covariances(self, model: Model, target: float) -> Floats:
        fitted, ones, products = np.zeros(len(self.y)), np.ones(len(self.y)), np.empty(self.n_features)
        for column, value in zip(*model, strict=True):
            line_subtract(self._x, column, -value, ones, fitted)
        line_products(self._x, self.weighted_residual(fitted, target), products)
        return products

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        p, inverse = self.n_features, reciprocal(np.sqrt(varies(self.summary.mean, self.summary.variance)[:-1]))
        if not self.sample.is_sparse:
            dense = self._x.values.reshape(p, -1)
            for j in columns:
                yield above(dense @ (self.shares * (dense[j] - self._mean[j])) * inverse * inverse[j], least)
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

    def _describe(self, shares: Floats) -> tuple[Floats, Floats]:
        mean, variance = np.empty((2, len(self._origin)))
        summarise_lines(self._x, shares, mean, variance)
        return mean, variance

    def _rows(self, split: int) -> tuple[Rows, Floats]:
        """The training rows, and the shares of the held-out rows."""
        training, held_out = shares = np.zeros((2, len(self.y)))
        for part, positions in zip(shares, self.folds.positions(split), strict=True):
            rows = self.folds.order[positions]
            part[rows] = self.shares[rows] / self.shares[rows].sum()
        return Rows(self.y, training, reciprocal(training), np.ones(len(self.y)), self.options.fit_intercept), held_out

    def _features(self, shares: Floats, penalty: Penalty) -> Features:
        mean, variance = self._describe(shares)
        _, inverse, square = scaling(self._origin + mean, variance, self.options)
        return Features(mean * self.options.fit_intercept, inverse, square * inverse**2, *penalty.terms(inverse))


def _workspace(n: int, p: int) -> tuple[State, History]:
    beta, gradient, earlier_beta, earlier_gradient = np.zeros((4, p))
    weighted, earlier_weighted = np.zeros((2, n + 1))
    state = State(
        beta, gradient, np.empty(n), weighted, earlier_beta, earlier_gradient, earlier_weighted, np.empty(p, np.int64)
    )
    shapes = (MEMORY + 1, p), (MEMORY + 1, n + 1), (MEMORY, p), (MEMORY, MEMORY), (MEMORY, MEMORY + 1)
    return state, History(*(np.empty(shape) for shape in shapes))


def _reaches(lambdas: Floats) -> Floats:
    """Each step in λ as a multiple of the one before; 0 for the first two, which have no line to follow."""
    steps = np.diff(lambdas)
    return np.concatenate(([0.0, 0.0], np.minimum(steps[1:] / steps[:-1], 2.0)))[: len(lambdas)]
