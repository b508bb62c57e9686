"""What the three algorithms have in common: everything that follows from Gram matrices and covariances."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.families.gaussian.fold_moments import moments_of
from solver.families.gaussian.gram import GramFold
from solver.families.gaussian.knots import Homotopy
from solver.folds import WHOLE, Folds
from solver.options import Parameters
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.sample import Sample, check_variances
from solver.scaling import Scaling, scaling, varies
from solver.trace import Coefficients, Trace

MOST_RESIDUALS = 10_000  # the rows that give the residual quantiles
_PROBABILITIES = np.linspace(0, 1, 201)


class Totals(NamedTuple):
    """Of every row. The last mean and variance are those of y."""

    n_rows: int
    mean: Floats
    variance: Floats
    block_weights: Floats


def less_offset(sample: Sample) -> Sample:
    """With squared error, an offset is simply taken from y."""
    return sample if sample.offset is None else replace(sample, y=sample.y - sample.offset, offset=None)


class LeastSquares(PathSolver):
    """Squared error. `sample` has no offset, and for streamed data it holds only a few of the rows."""

    n_nuisance = 1  # the variance of the noise

    def __init__(self, totals: Totals, sample: Sample, folds: Folds, parameters: Parameters, control: Control) -> None:
        check_variances(sample, totals.mean, totals.variance, parameters)
        joint, variance = scaling(totals.mean, totals.variance, parameters), varies(totals.mean, totals.variance)
        super().__init__(
            parameters=parameters,
            control=control,
            splits=folds.splits,
            block_weights=totals.block_weights,
            n_rows=totals.n_rows,
            scaling=Scaling(*(part[:-1] for part in joint)),
            means=totals.mean[:-1],
            null_deviance=float(variance[-1]),
            residual_spread=float(np.sqrt(joint.square[-1])),
        )
        self.sample, self.folds = sample, folds
        self.x_variance, self.y_centre = variance[:-1], joint.centre[-1]

    @abstractmethod
    def covariances(self, coefficients: Coefficients, target: float) -> Floats:
        """Over all rows, the mean product of each centred column with the centred target · y − X · coefficients."""

    @abstractmethod
    def gram_fold(self, split: int, columns: Indices) -> GramFold:
        """One split's Gram matrix of these ascending columns."""

    @abstractmethod
    def gram_words(self, width: int) -> int:
        """The memory that `gram_fold` takes for this many columns."""

    def gradient(self, at: Coefficients) -> Floats:
        return self.covariances(at, 1.0) * self.scaling.inverse

    def hessians(self, columns: Indices, points: Iterable[Coefficients]) -> Iterator[Floats]:
        self.control.memory.keep(self.gram_words(len(columns)), columns)
        gram = self.gram_fold(WHOLE, columns).gram[: len(columns), : len(columns)]
        return (gram for _ in points)

    @property
    def deviance_scale(self) -> float:
        return self.residual_spread**2

    def knots(self, penalty: Penalty, start: Coefficients, top: float, end: float, known: Trace) -> tuple[Floats, bool]:
        def gram_row(feature: int) -> Floats:
            inverse = self.scaling.inverse
            return self.covariances(Coefficients(np.array([feature]), -inverse[[feature]]), 0.0) * inverse

        return Homotopy(self, np.arange(self.n_features), gram_row, penalty, start).follow(top, end)

    def blends(self, penalty: Penalty, traces: Sequence[Trace], gammas: Sequence[float]) -> list[Sequence[Trace]]:
        supports = [self.used_columns(trace, "relax") for trace in traces]

        def blend(at: int) -> list[Trace]:
            used = supports[at]
            path = traces[at].matrix(self.n_features)[:, used].toarray()
            split = self.splits.all[at]
            fold, restricted = self.gram_fold(split, used), penalty.of_split(split).restricted(used)
            blends = fold.blends(restricted, path, gammas, self.floor, self.control.stop)
            return [fold.score(used, *blended, traces[at].violations) for blended in blends]

        points, widest, memory = len(traces[0]), max(map(len, supports)), self.control.memory
        working = self.gram_words(widest) + widest**2 + 8 * points * widest
        memory.keep(len(gammas) * points * sum(len(used) + 8 for used in supports), traces[0].violations)
        memory.expect(min(self.control.threads, len(traces)) * working)
        return list(zip(*self.control.map(blend, range(len(traces)), 1e3 * self.n_features**2), strict=True))

    def residual_quantiles(self, folds: Sequence[Trace], index: int) -> Floats:
        """Each row is predicted by the fold that held it out."""
        sample, tested = self.sample, self.folds.order[self.folds.edges[self.splits.held_out.start] :]
        if not folds or len(tested) == 0:  # a sample of a stream may miss a small test fold
            return np.empty(0)
        kept = np.ones(len(sample.y), np.bool_)
        if len(tested) > MOST_RESIDUALS:
            kept[:] = False
            kept[np.random.default_rng(self.parameters.seed).choice(tested, MOST_RESIDUALS, replace=False)] = True
        residuals, weights = [], []
        for split, trace in zip(self.splits.held_out, folds, strict=True):
            rows = self.folds.rows(split)
            rows = rows[kept[rows]]
            columns, values, _ = trace.solution(index)
            residuals.append(sample.y[rows] - trace.intercepts[index] - sample.combination(rows, columns, values))
            weights.append(sample.weights[rows])
        values = np.concatenate(residuals)
        order = values.argsort()
        reached = np.concatenate(weights)[order].cumsum()
        return np.asarray(values[order[reached.searchsorted(_PROBABILITIES * reached[-1] * (1 - 1e-12))]])


class RowSolver(LeastSquares):
    """An algorithm that goes back to the rows, and so needs them all."""

    def __init__(
        self, mean: Floats, variance: Floats, sample: Sample, folds: Folds, parameters: Parameters, control: Control
    ) -> None:
        """`mean` and `variance` are those of X."""
        self.shares = sample.weights / sample.weights.sum()
        self.y = sample.y.copy()
        y_mean, y_variance = sample.describe(self.y, centre=parameters.fit_intercept)
        mean, variance = np.append(mean, y_mean), np.append(variance, y_variance)
        totals = Totals(len(sample.rows), mean, variance, folds.block_weights(sample.weights))
        super().__init__(totals, sample, folds, parameters, control)

    def gram_fold(self, split: int, columns: Indices) -> GramFold:
        sample, control = self.sample.restricted(columns), self.control.serial()
        training, held_out = (self.folds.order[positions] for positions in self.folds.positions(split))
        return GramFold(
            moments_of(sample, training, control),
            moments_of(sample, held_out, control) if len(held_out) else None,
            self.parameters,
        )

    def gram_words(self, width: int) -> int:
        x = self.sample.x
        return int(3 * width**2 + (6 * x.nnz if self.sample.is_sparse else x.shape[0] * width * 9 // 8))

    def weighted_residual(self, fitted: Floats, target: float) -> Floats:
        """shares · (target · y − fitted), centred if there is an intercept."""
        residual = target * self.y - fitted
        if self.parameters.fit_intercept:
            residual -= self.shares @ residual
        return np.asarray(self.shares * residual)
