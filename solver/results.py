"""The records a fit returns. Coefficients are in the caller's units."""

from dataclasses import dataclass
from typing import Any, Literal

from scipy.sparse import csr_array

from solver.arrays import Floats

Level = Literal["note", "doubt"]


@dataclass(frozen=True)
class Notice:
    """Something the caller should know about a result."""

    code: str
    message: str
    level: Level = "note"  # a routine choice; a doubt is something to act on


@dataclass(frozen=True, eq=False)
class Path:
    """One model per λ, from the largest λ down."""

    lambdas: Floats
    coefficients: csr_array  # a row per λ, with the classes one after another; sorted indices, no stored zeros
    intercepts: Floats  # for `multinomial`, a column per class
    r2: Floats  # the share of the null deviance explained on the training rows; NaN if the target is constant
    exact: bool  # every knot is present, so the path is linear in λ between its points


@dataclass(frozen=True, eq=False)
class Calibration:
    """Bins of rows by their predicted probability: of the positive class, or else of the likeliest."""

    predicted: Floats
    observed: Floats
    shares: Floats  # of the weight


@dataclass(frozen=True, eq=False)
class Baseline:
    """The cumulative hazard of the mean training row, which steps up at each time that had an event."""

    times: Floats
    hazards: Floats
    end: float  # the last time at which any row was observed


@dataclass(frozen=True, eq=False)
class Survival:
    """What turns a Cox model's η into risks and survival curves."""

    centres: Floats  # the training rows' mean η, at each λ
    baseline: Baseline  # at the chosen λ


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Held-out error at each point of the path."""

    deviance: Floats
    deviance_se: Floats  # NaN with a single fold
    r2: float  # at the chosen point; NaN if the target is constant
    lambda_min: float
    lambda_1se: float
    n_folds: int
    # Of the out-of-fold predictions at the chosen point, where the family has them.
    auc: float | None = None
    accuracy: float | None = None
    concordance: float | None = None
    mae: float | None = None
    calibration: Calibration | None = None

    @property
    def mse(self) -> Floats:
        """The deviance, by its name under squared error."""
        return self.deviance

    @property
    def mse_se(self) -> Floats:
        return self.deviance_se


@dataclass(frozen=True)
class Stability:
    """How far to trust that one feature was selected."""

    fold_share: float | None  # None without cross-validation
    entered_at: float  # the last λ of the path before it first became non-zero
    stand_ins: tuple[int, ...]  # unselected features, the most correlated first
    probability: float | None = None  # with `stability`, the share of half-samples that select it


@dataclass(frozen=True, eq=False)
class StableSet:
    """The features that most half-samples select."""

    features: tuple[int, ...]  # the most often selected first
    false_bound: float  # on the expected number of them that have no effect
    probabilities: Floats  # of every feature; NaN for a searched one, which half-samples cannot judge


@dataclass(frozen=True, eq=False)
class Fit:
    """A path and the point chosen on it."""

    path: Path
    index: int  # the chosen point
    l1_ratio: float
    relax_gamma: float | None  # with `relax`, the path is γ · penalised + (1 − γ) · unpenalised refit
    scales: Floats  # s_j: a standardised coefficient is s_j β_j
    means: Floats  # of the columns of X
    n_samples: int  # rows with a positive weight
    converged: bool
    kkt_violation: float
    cv: CrossValidation | None
    selection: dict[int, Stability]  # by selected feature
    residual_quantiles: Floats  # out of fold, at equally spaced probabilities from 0 to 1; empty without folds
    survival: Survival | None
    warnings: tuple[Notice, ...]
    stable: StableSet | None = None

    @property
    def lambda_(self) -> float:
        """The chosen λ."""
        return float(self.path.lambdas[self.index])

    @property
    def coefficients(self) -> Floats:
        """The chosen model's coefficients, zeros included."""
        row: Floats = self.path.coefficients[[self.index]].toarray()[0]
        return row

    @property
    def intercept(self) -> Any:
        """The chosen model's intercept; for `multinomial`, an array with one for each class."""
        intercept = self.path.intercepts[self.index]
        return intercept if intercept.ndim else float(intercept)
