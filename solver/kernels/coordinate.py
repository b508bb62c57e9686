"""The penalty as the kernels take it, and the problem in one coordinate."""

from typing import NamedTuple

from solver.arrays import Floats
from solver.kernels.jit import inline_kernel, kernel


class ScaledPenalty(NamedTuple):
    """λ Σ_j (l1_j |β_j| + l2_j β_j²/2), and the bounds of each β_j, on the standardised scale."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats


@inline_kernel
def minimiser(penalty: ScaledPenalty, j: int, lam: float, gradient_at_zero: float, curvature: float) -> float:
    """The best β_j for a loss of this curvature, with the others fixed: a soft threshold, clipped to the bounds."""
    l1 = lam * penalty.l1[j]
    shrunk = gradient_at_zero - min(max(gradient_at_zero, -l1), l1)
    return clipped(penalty, j, shrunk / (curvature + lam * penalty.l2[j]))


@inline_kernel
def clipped(penalty: ScaledPenalty, j: int, value: float) -> float:
    """The nearest value within the bounds of β_j."""
    return float(min(max(value, penalty.lower[j]), penalty.upper[j]))


@inline_kernel
def is_active(penalty: ScaledPenalty, j: int, value: float) -> bool:
    """Whether a coefficient is free to move: at neither zero nor a bound."""
    return bool(value != 0 and penalty.lower[j] < value < penalty.upper[j])


@kernel
def penalty_slope(penalty: ScaledPenalty, lam: float, beta: Floats) -> float:
    """The penalty's steepest slope at β, or λ if that is less. Solvers aim for a violation that is small beside it.

    Such a β is the exact solution for a slightly different penalty, so its predictions are nearly right too. A
    violation that is small beside λ promises less: the slope of a ridge term is λβ, which may be any fraction of λ.
    """
    steepest = 0.0
    for j in range(len(beta)):
        steepest = max(steepest, penalty.l1[j] + penalty.l2[j] * abs(beta[j]))
        if steepest >= 1:
            return lam
    return lam * steepest


@kernel
def entry_slack(slope: float, tol: float, floor: float) -> float:
    """The violation below which a feature stays out, so that rounding admits none at λmax, and no duplicate column."""
    return max(min(0.1 * tol, 1e-9) * slope, min(0.1 * tol, 1e-6) * floor)
