"""The problem in one coordinate: its minimiser, its optimality condition, and how closely that must hold."""

from solver.arrays import Floats
from solver.kernels.jit import kernel


@kernel
def minimiser(pull: float, curvature: float, l1: float, lower: float, upper: float) -> float:
    """The b in [lower, upper] that minimises curvature/2 · b² − pull · b + l1 · |b|: a clipped soft threshold."""
    shrunk = pull - min(max(pull, -l1), l1)
    return min(max(shrunk / curvature, lower), upper)


@kernel
def breach(gradient: float, beta: float, l1: float, lower: float, upper: float) -> float:
    """How fast the objective falls in the better feasible direction; 0 at the optimum.

    Here and throughout, a gradient points downhill: it is the covariance of a column with the residual, less any
    ridge term.
    """
    rising = gradient - (l1 if beta >= 0 else -l1) if beta < upper else 0.0
    falling = (l1 if beta > 0 else -l1) - gradient if beta > lower else 0.0
    return max(rising, falling, 0.0)


@kernel
def divisor(level: float, floor: float, spread: float) -> float:
    """What a breach is measured against: `level`, or near λ = 0 the floor in the units of a column of this spread."""
    return max(level, floor * (spread if spread > 0 else 1.0))


@kernel
def penalty_slope(lam: float, l1: Floats, l2: Floats, beta: Floats) -> float:
    """The penalty's steepest slope at β, or λ if that is less. Solvers aim for a breach that is small beside it.

    Such a β is the exact solution for a slightly different penalty, so its predictions are nearly right too. A breach
    that is small beside λ promises less: the slope of a ridge term is λβ, which may be any fraction of λ.
    """
    steepest = 0.0
    for j in range(len(beta)):
        steepest = max(steepest, l1[j] + l2[j] * abs(beta[j]))
        if steepest >= 1:
            return lam
    return lam * steepest


@kernel
def entry_slack(slope: float, tol: float, floor: float) -> float:
    """The breach below which a feature stays out, so that rounding admits none at λmax and no twin of a member."""
    return max(min(0.1 * tol, 1e-9) * slope, min(0.1 * tol, 1e-6) * floor)
