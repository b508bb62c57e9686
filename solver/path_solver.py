"""The seam between the method and the loss: all that the grid, the paths and selection may ask of a family."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solver.arrays import Floats, Indices
from solver.certificate import violation_floor
from solver.control import Control
from solver.errors import InputError
from solver.folds import WHOLE, Splits
from solver.options import Parameters
from solver.penalty import Penalty
from solver.scaling import Scaling
from solver.trace import EMPTY, Coefficients, Trace


@dataclass(eq=False)
class PathSolver(ABC):
    """One loss on one data set, divided into folds. Gradients and Hessians are of the standardised coefficients."""

    parameters: Parameters
    control: Control
    splits: Splits
    block_weights: Floats
    n_rows: int
    scaling: Scaling  # of X, over every row
    null_deviance: float  # R² is the share of it that a model explains
    residual_spread: float  # the root mean square, over the rows, of the loss's slope at the empty model

    n_nuisance = 0  # parameters that are estimated beside the intercept and the coefficients
    widest_hessian = 4096.0  # the most columns for which a dense matrix is formed

    @abstractmethod
    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        """Solve each split in `starts` at these falling λ, beginning from the coefficients given for it."""

    @abstractmethod
    def gradient(self, at: Coefficients) -> Floats:
        """The true loss's gradient over every row, pointing downhill, with the intercept at its best."""

    @abstractmethod
    def hessians(self, columns: Indices, points: Iterable[Coefficients]) -> Iterator[Floats]:
        """The loss's Hessian in these ascending columns, over every row, at each of some points."""

    @abstractmethod
    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        """For each of `columns`, the columns whose absolute correlation with it exceeds `least`, and those values."""

    def misfit(self, deviances: Floats) -> Floats:
        """−2 log likelihood, up to a constant, for these training deviances."""
        return self.n_rows * deviances

    def knots(self, penalty: Penalty, start: Coefficients, top: float, end: float) -> tuple[Floats, bool]:
        """Each λ from `top` down to `end` at which a feature enters or leaves, and whether those are all."""
        raise InputError("exact_path needs a path of straight pieces, which only squared error has")

    def blends(self, penalty: Penalty, traces: Sequence[Trace], gammas: Sequence[float]) -> list[Sequence[Trace]]:
        """For each γ, every split's trace of γ · penalised + (1 − γ) · unpenalised refit on the same support."""
        raise InputError("relax needs refits, which this loss does not offer")

    def residual_quantiles(self, folds: Sequence[Trace], index: int) -> Floats:
        """Of the out-of-fold residuals at one point, for a loss whose residuals give prediction intervals."""
        return np.empty(0)

    @property
    def n_features(self) -> int:
        return len(self.scaling.inverse)

    @cached_property
    def spreads(self) -> Floats:
        return self.scaling.spreads

    @cached_property
    def empty_gradient(self) -> Floats:
        return self.gradient(EMPTY)

    @cached_property
    def gradient_limit(self) -> Floats:
        """The largest that each feature's gradient could be."""
        return self.spreads * self.residual_spread

    @cached_property
    def floor(self) -> float:
        """What takes λ's place as the divisor of a violation, near λ = 0."""
        return violation_floor(self.empty_gradient, self.spreads, self.residual_spread)

    def solve(self, penalty: Penalty, lam: float, start: Coefficients = EMPTY) -> Trace:
        """One point, on every row."""
        return self.trace(penalty, np.array([lam]), {WHOLE: start})[0]

    def used_columns(self, trace: Trace, purpose: str) -> Indices:
        """Columns that include all that `trace` uses, and are few enough for a Hessian."""
        used = np.zeros(self.n_features, np.bool_)
        for columns, rows in trace.segments:
            used[columns[rows.any(axis=0)]] = True
        if used.sum() > self.widest_hessian:
            raise InputError(
                f"{purpose} needs a path of at most {self.widest_hessian:g} features, and this one uses {used.sum()}; "
                "raise lambda_min_ratio"
            )
        return used.nonzero()[0] if used.any() else np.zeros(1, np.int64)
