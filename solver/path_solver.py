"""The seam between the method and the loss: all that the grid, the paths and selection may ask of a family."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.linalg.lapack import dpstrf

from solver.arrays import Floats, Indices
from solver.certificate import violation_floor
from solver.control import Control
from solver.errors import InputError
from solver.folds import WHOLE, Splits
from solver.kernels.cholesky import DEPENDENT
from solver.options import Parameters
from solver.penalty import Penalty
from solver.results import Survival
from solver.scaling import Scaling, reciprocal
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
    means: Floats  # of its columns
    null_deviance: float  # R² is the share of it that a model explains
    residual_spread: float  # the root mean square, over the rows, of the loss's slope at the empty model

    curvature = 1.0  # the mean, over the rows, of the loss's second derivative at the empty model
    may_probe = True  # whether a trial fit far below the grid is affordable
    n_outputs = 1  # each has a feature for every column of X
    saturation: ClassVar[float | None] = None  # a path ends once it explains this share of the null deviance
    n_nuisance = 0  # parameters that are estimated beside the intercept and the coefficients
    widest_hessian = 4096.0  # the most columns for which a dense matrix is formed

    @abstractmethod
    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        """Solve each split in `starts` at these falling λ, beginning from the coefficients given for it."""

    @abstractmethod
    def gradient(self, at: Coefficients) -> Floats:
        """The true loss's gradient over every row, pointing downhill, at a point whose intercept is at its best."""

    @abstractmethod
    def hessians(self, columns: Indices, points: Iterable[Coefficients]) -> Iterator[Floats]:
        """The loss's Hessian in these ascending columns, over every row, at each of some points."""

    def hessian_roots(self, trace: Trace, purpose: str) -> tuple[Indices, Iterator[Floats]]:
        """Columns that include all that `trace` uses, and at each of its points an R for which RRᵀ is their Hessian.

        An R has no more columns than X has rows. While the Hessian stays the same, so does the object.
        """

        def roots(columns: Indices) -> Iterator[Floats]:
            latest = None
            for hessian in self.hessians(columns, trace.solutions()):
                if hessian is not latest:
                    self.control.memory.expect(3 * hessian.size)
                    latest, root = hessian, square_root(hessian)
                yield root

        return (used := self.used_columns(trace, purpose)), roots(used)

    @abstractmethod
    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        """For each of `columns`, the columns whose absolute correlation with it exceeds `least`, and those values."""

    @abstractmethod
    def blends(self, penalty: Penalty, traces: Sequence[Trace], gammas: Sequence[float]) -> list[Sequence[Trace]]:
        """For each γ, every split's trace of γ · penalised + (1 − γ) · unpenalised refit on the same support."""

    def misfit(self, deviances: Floats) -> Floats:
        """−2 log likelihood, up to a constant, for these training deviances. A dispersion is estimated from them."""
        if not self.n_nuisance:
            return self.n_rows * deviances
        return np.asarray(self.n_rows * np.log(np.maximum(deviances, 1e-14 * self.deviance_scale or 1.0)))

    @property
    def deviance_scale(self) -> float:
        """What the rounding error of a deviance is relative to."""
        return self.null_deviance

    def knots(self, penalty: Penalty, start: Coefficients, top: float, end: float, known: Trace) -> tuple[Floats, bool]:
        """Each λ from `top` down to `end` at which a feature enters or leaves, and whether those are all.

        `known` holds some points of that path.
        """
        raise InputError("exact_path needs a path of straight pieces, which only squared error has")

    def require_optimum(self, penalty: Penalty) -> None:  # noqa: B027 (squared error always has one)
        """Refuse to go to λ = 0 if the loss has no minimum within the penalty's bounds."""

    def held_out_null(self) -> float:
        """What a cross-validated deviance is compared with, to give the share explained."""
        return self.null_deviance

    def measures(self, folds: Sequence[Trace], index: int) -> dict[str, Any]:
        """The family's own fields of `CrossValidation`, at one point."""
        return {}

    def survival(self, whole: Trace, index: int) -> Survival | None:
        """For a model of survival times, at one point."""
        return None

    def residual_quantiles(self, folds: Sequence[Trace], index: int) -> Floats:
        """Of the out-of-fold residuals at one point, for a loss whose residuals give prediction intervals."""
        return np.empty(0)

    @property
    def n_features(self) -> int:
        return len(self.scaling.inverse)

    @property
    def n_columns(self) -> int:
        return self.n_features // self.n_outputs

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
        if len(used := trace.used()) > self.widest_hessian:
            raise InputError(
                f"{purpose} needs a path of at most {self.widest_hessian:g} features, and this one uses {len(used)}; "
                "raise lambda_min_ratio"
            )
        return used if len(used) else np.zeros(1, np.int64)


def square_root(hessian: Floats) -> Floats:
    """An R for which RRᵀ is `hessian`, with as many columns as its rank."""
    spreads = np.sqrt(np.maximum(hessian.diagonal(), 0))
    inverse = reciprocal(spreads)
    lower, pivots, rank, _ = dpstrf(hessian * inverse * inverse[:, None], tol=DEPENDENT, lower=True)
    return np.asarray(np.tril(lower[:, :rank])[pivots.argsort()] * spreads[:, None])
