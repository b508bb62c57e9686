"""Tall data: read once into moments, after which nothing depends on the number of rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.fold_moments import FoldMoments
from solver.kernels.descent import Problem
from solver.kernels.products import scale_gram
from solver.moments import Moments
from solver.options import Options
from solver.penalty import Penalty
from solver.routes.gram import GramSolver, padded
from solver.routes.route import Route, Summary, above
from solver.scaling import reciprocal, scaling, varies
from solver.trace import Model, Trace


class TallRoute(Route):
    def __init__(self, moments: FoldMoments, options: Options, control: Control) -> None:
        whole, self.moments = moments.whole, moments
        summary = Summary(whole.rows, whole.origin + whole.mean, whole.variances, moments.block_weights)
        super().__init__(summary, moments.splits, options, control)
        self._columns = np.arange(self.n_features)

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Model]) -> list[Trace]:
        floor, with_starts = self.floor, np.concatenate((lambdas[:1], lambdas[:1], lambdas))

        def solve(split: int) -> Trace:
            fold = self.gram_fold(split, self._columns)
            path = np.zeros((len(with_starts), self.n_features))
            columns, values = starts[split]
            if len(columns):
                path[:2, columns] = values * reciprocal(fold.inverse[columns])
            problem, solver = fold.problem(penalty), GramSolver(self.n_features)
            measures = solver.trace(problem, with_starts, path, self.options.tol, floor, self.control.stop)
            coefficients = penalty.unscale(path[2:], fold.inverse)
            memory.keep(result, coefficients)
            return fold.score(self._columns, coefficients, *measures)

        p, memory, busy = self.n_features, self.control.memory, min(self.control.threads, len(starts))
        result = len(lambdas) * (p + 8) + 100
        memory.expect(len(starts) * result + busy * (self.gram_words(p) + p * (p + 500) + 3 * result))
        cost = 8.0 * len(starts) * len(lambdas) * self.n_features**2
        return self.control.map(solve, list(starts), cost, report=True)

    def covariances(self, model: Model, target: float) -> Floats:
        terms, multiples = np.append(model.columns, self.n_features), np.append(-model.values, target)
        products = self.moments.whole.square(self._columns, terms) @ multiples / self.moments.whole.weight
        uncentred = self.summary.mean - self.scaling.centre
        return np.asarray(products + uncentred[:-1] * (uncentred[terms] @ multiples))

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        whole = self.moments.whole
        inverse = reciprocal(np.sqrt(whole.weight * varies(self.summary.mean, self.summary.variance)))
        for j in columns:
            products = np.concatenate((whole.cross[j, :j], whole.cross[j : self.n_features, j]))
            yield above(products * inverse[:-1] * inverse[j], least)

    def gram_fold(self, split: int, columns: Indices) -> "GramFold":
        training, held_out = self.moments.split(split)
        if len(columns) < self.n_features:
            training, held_out = training.restricted(columns), held_out and held_out.restricted(columns)
        return GramFold(training, held_out, self.options)

    def gram_words(self, width: int) -> int:
        return self.moments.matrices * self.n_features**2 + (4 if width < self.n_features else 1) * width**2


class GramFold:
    """One split's standardised Gram matrix, and the errors of models fitted to it."""

    def __init__(self, training: Moments, held_out: Moments | None, options: Options) -> None:
        self._training, self._held_out, self._centred = training, held_out, options.fit_intercept
        mean, p = training.origin + training.mean, len(training.mean) - 1
        self._scaling = scaling(mean, training.variances, options)
        self.inverse = self._scaling.inverse[:-1]
        self.gram, self.target = np.empty((p, padded(p))), np.empty(p)
        scale_gram(training.cross, training.weight, mean - self._scaling.centre, self.inverse, self.gram, self.target)

    def problem(self, penalty: Penalty) -> Problem:
        return Problem(self.gram, self.target, *penalty.terms(self.inverse))

    def score(self, columns: Indices, coefficients: Floats, violations: Floats, gains: Floats) -> Trace:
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
