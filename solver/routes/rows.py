"""What the routes that keep the rows have in common."""

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.fold_moments import moments_of
from solver.folds import Folds
from solver.options import Options
from solver.routes.route import Route, Summary
from solver.routes.tall import GramFold
from solver.sample import Sample


class RowRoute(Route):
    def __init__(
        self, sample: Sample, folds: Folds, mean: Floats, variance: Floats, options: Options, control: Control
    ) -> None:
        """`mean` and `variance` are those of X."""
        self.sample, self.folds = sample, folds
        self.shares = sample.weights / sample.weights.sum()
        self.y = sample.y.copy()
        y_mean, y_variance = sample.describe(self.y, centre=options.fit_intercept)
        mean, variance = np.append(mean, y_mean), np.append(variance, y_variance)
        summary = Summary(len(sample.rows), mean, variance, folds.block_weights(sample.weights))
        super().__init__(summary, folds.splits, options, control)

    def gram_fold(self, split: int, columns: Indices) -> GramFold:
        sample, control = self.sample.restricted(columns), self.control.serial()
        training, held_out = (self.folds.order[positions] for positions in self.folds.positions(split))
        return GramFold(
            moments_of(sample, training, control),
            moments_of(sample, held_out, control) if len(held_out) else None,
            self.options,
        )

    def gram_words(self, width: int) -> int:
        x = self.sample.x
        return int(3 * width**2 + (6 * x.nnz if self.sample.is_sparse else x.shape[0] * width * 9 // 8))

    def weighted_residual(self, fitted: Floats, target: float) -> Floats:
        """shares · (target · y − fitted), centred if there is an intercept."""
        residual = target * self.y - fitted
        if self.options.fit_intercept:
            residual -= self.shares @ residual
        return np.asarray(self.shares * residual)
