"""What the routes that keep the rows have in common."""

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.fold_moments import fold_moments
from solver.folds import Folds
from solver.options import Options
from solver.routes.route import Route, Summary
from solver.routes.tall import TallRoute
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

    def restricted(self, columns: Indices) -> TallRoute:
        moments = fold_moments(self.sample.restricted(columns), self.folds, self.control)
        return TallRoute(moments, self.options, self.control)

    def weighted_residual(self, fitted: Floats, target: float) -> Floats:
        """shares · (target · y − fitted), centred if there is an intercept."""
        residual = target * self.y - fitted
        if self.options.fit_intercept:
            residual -= self.shares @ residual
        return np.asarray(self.shares * residual)
