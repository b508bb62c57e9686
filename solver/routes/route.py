"""What the rest of the solver may ask of the data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.folds import WHOLE, Splits
from solver.options import Options
from solver.penalty import Penalty
from solver.scaling import Scaling, reciprocal, scaling
from solver.trace import EMPTY, Model, Trace

if TYPE_CHECKING:
    from solver.routes.tall import GramFold

_FLOOR = 1e-6  # violations are relative to λ, or to this share of the empty model's largest gradient
NOISE = 1e-13  # a gradient below this share of the largest possible is rounding error


class Summary(NamedTuple):
    """Every row, described. The last entry of an array is y's."""

    rows: int
    mean: Floats
    variance: Floats
    block_weights: Floats


class Route(ABC):
    def __init__(self, summary: Summary, splits: Splits, options: Options, control: Control) -> None:
        self.summary, self.splits, self.options, self.control = summary, splits, options, control
        self.n_features = len(summary.mean) - 1

    @abstractmethod
    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Model]) -> list[Trace]:
        """Solve each split in `starts` at these falling λ, beginning from the model given for it."""

    @abstractmethod
    def covariances(self, model: Model, target: float) -> Floats:
        """Over all rows, the mean product of each centred column with the centred target · y − X · model."""

    @abstractmethod
    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        """For each of `columns`, the columns whose absolute correlation with it exceeds `least`, and those values."""

    @abstractmethod
    def gram_fold(self, split: int, columns: Indices) -> "GramFold":
        """One split's Gram matrix of these ascending columns."""

    @abstractmethod
    def gram_words(self, width: int) -> int:
        """The memory that `gram_fold` takes for this many columns."""

    def solve(self, penalty: Penalty, lam: float, start: Model = EMPTY) -> Trace:
        """One point, on every row."""
        return self.trace(penalty, np.array([lam]), {WHOLE: start})[0]

    def gradient(self, model: Model) -> Floats:
        """On the standardised scale, over all rows."""
        return self.covariances(model, 1.0) * self.scaling.inverse[:-1]

    @cached_property
    def scaling(self) -> Scaling:
        """Of [X y] over all rows."""
        return scaling(self.summary.mean, self.summary.variance, self.options)

    @cached_property
    def empty_gradient(self) -> Floats:
        return self.gradient(EMPTY)

    @cached_property
    def spreads(self) -> Floats:
        """Each column's root mean square as the penalty sees it: 1 if it is standardised, and 0 if it is constant."""
        return np.asarray(np.sqrt(self.scaling.square[:-1]) * self.scaling.inverse[:-1])

    @cached_property
    def gradient_limit(self) -> Floats:
        """The largest that each feature's gradient could be: its spread times y's."""
        return np.asarray(self.spreads * np.sqrt(self.scaling.square[-1]))

    @cached_property
    def floor(self) -> float:
        """The least divisor of a violation, for a column of unit spread. No column's units change it."""
        largest, limit = np.abs(self.empty_gradient * reciprocal(self.spreads)).max(), np.sqrt(self.scaling.square[-1])
        return float(_FLOOR * largest if largest > NOISE * limit > 0 else _FLOOR * limit or 1.0)


def above(correlations: Floats, least: float) -> tuple[Indices, Floats]:
    """The places and absolute values of the correlations stronger than `least`."""
    found = (np.abs(correlations) > least).nonzero()[0]
    return found, np.abs(correlations[found])
