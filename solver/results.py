"""The records a fit returns. Coefficients are in the caller's units."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from solver.arrays import Floats


@dataclass(frozen=True)
class Notice:
    """Something the caller should know about a result."""

    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Path:
    """One model per λ, from the largest λ down."""

    lambdas: Floats
    coefficients: csr_array  # a row per λ; sorted indices, no stored zeros
    intercepts: Floats
    r2: Floats  # on the training rows; NaN if the target is constant
    exact: bool  # every knot is present, so the path is linear in λ between its points


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Held-out error at each point of the path."""

    mse: Floats
    mse_se: Floats  # NaN with a single fold
    r2: float  # at the chosen point; NaN if the target is constant
    lambda_min: float
    lambda_1se: float
    n_folds: int


@dataclass(frozen=True)
class Stability:
    """How far to trust that one feature was selected."""

    fold_share: float | None  # None without cross-validation
    entered_at: float  # the last λ of the path before it first became non-zero
    stand_ins: tuple[int, ...]  # unselected features, the most correlated first


@dataclass(frozen=True, eq=False)
class Fit:
    """A path and the point chosen on it."""

    path: Path
    index: int  # the chosen point
    l1_ratio: float
    relax_gamma: float | None  # with `relax`, the path is γ · penalised + (1 − γ) · unpenalised refit
    scales: Floats  # s_j: a standardised coefficient is s_j β_j
    n_samples: int  # rows with a positive weight
    converged: bool
    kkt_violation: float
    cv: CrossValidation | None
    selection: dict[int, Stability]  # by selected feature
    residual_quantiles: Floats  # out of fold, at equally spaced probabilities from 0 to 1; empty without folds
    warnings: tuple[Notice, ...]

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
    def intercept(self) -> float:
        """The chosen model's intercept."""
        return float(self.path.intercepts[self.index])
