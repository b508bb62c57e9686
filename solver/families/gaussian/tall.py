"""Tall data: read once into moments, after which nothing depends on the number of rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.families.gaussian.fold_moments import FoldMoments
from solver.families.gaussian.gram import GramFold, GramSolver, ridge_path
from solver.families.gaussian.least_squares import LeastSquares, Totals
from solver.folds import Folds
from solver.options import Parameters
from solver.penalty import Penalty
from solver.sample import Sample
from solver.scaling import above, reciprocal
from solver.trace import Coefficients, Trace

_WORTH_EIGENVECTORS = 15  # points of a ridge path
_WORTH_NARROWING = 150_000  # coefficients on a path, zeros included


class TallSolver(LeastSquares):
    """Each split is solved on the Gram matrix of every column."""

    widest_hessian = np.inf  # the moments are as large already

    def __init__(
        self, moments: FoldMoments, sample: Sample, folds: Folds, parameters: Parameters, control: Control
    ) -> None:
        whole, self.moments = moments.whole, moments
        totals = Totals(whole.rows, whole.origin + whole.mean, whole.variances, moments.block_weights)
        super().__init__(totals, sample, folds, parameters, control)
        self._columns = np.arange(self.n_features)
        self._uncentred = totals.mean - np.append(self.scaling.centre, self.y_centre)  # 0 with an intercept

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        floor, with_starts = self.floor, np.concatenate((lambdas[:1], lambdas[:1], lambdas))

        def solve(split: int) -> Trace:
            fold = self.gram_fold(split, self._columns)
            path = np.zeros((len(with_starts), self.n_features))
            columns, values, _ = starts[split]
            if len(columns):
                path[:2, columns] = values * reciprocal(fold.inverse[columns])
            problem, tol = fold.problem(penalty.of_split(split)), self.parameters.tol
            closed = ridge_path(problem, lambdas, path[2:], tol, floor) if closed_form else None
            violations, gains = closed or GramSolver(p).trace(problem, with_starts, path, tol, floor, self.control.stop)
            coefficients = penalty.unscale(path[2:], fold.inverse)
            trace = fold.score(self._columns, coefficients, gains, violations)
            memory.keep(result, trace.violations)
            return trace.narrowed() if coefficients.size > _WORTH_NARROWING else trace

        p, memory, busy = self.n_features, self.control.memory, min(self.control.threads, len(starts))
        result, closed_form = len(lambdas) * (p + 8) + 100, len(lambdas) > _WORTH_EIGENVECTORS and penalty.is_ridge
        memory.expect(
            len(starts) * result + busy * (self.gram_words(p) + p * (p + 500 + 4 * p * closed_form) + 3 * result)
        )
        cost = 8.0 * len(starts) * len(lambdas) * self.n_features**2
        return self.control.map(solve, list(starts), cost, report=True)

    def covariances(self, coefficients: Coefficients, target: float) -> Floats:
        terms, multiples = np.append(coefficients.columns, self.n_features), np.append(-coefficients.values, target)
        products = self.moments.whole.square(self._columns, terms) @ multiples / self.moments.whole.weight
        return np.asarray(products + self._uncentred[:-1] * (self._uncentred[terms] @ multiples))

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        whole = self.moments.whole
        inverse = reciprocal(np.sqrt(whole.weight * self.x_variance))
        for j in columns:
            products = np.concatenate((whole.cross[j, :j], whole.cross[j : self.n_features, j]))
            yield above(products * inverse * inverse[j], least)

    def used_columns(self, trace: Trace, purpose: str) -> Indices:
        return self._columns  # cutting the moments down would cost more than it saves

    def gram_fold(self, split: int, columns: Indices) -> GramFold:
        training, held_out = self.moments.split(split)
        if len(columns) < self.n_features:
            training, held_out = training.restricted(columns), held_out and held_out.restricted(columns)
        return GramFold(training, held_out, self.parameters)

    def gram_words(self, width: int) -> int:
        return self.moments.matrices * self.n_features**2 + (4 if width < self.n_features else 1) * width**2
