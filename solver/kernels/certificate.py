"""The optimality (KKT) conditions of a penalised problem, for any loss.

Here and throughout, a gradient points downhill: for squared error it is the covariance of a column with the residual.
"""

import math

from solver.arrays import Floats
from solver.kernels.coordinate import ScaledPenalty
from solver.kernels.jit import inline_kernel, kernel


@inline_kernel
def violation(penalty: ScaledPenalty, j: int, lam: float, beta: float, gradient: float) -> float:
    """How fast the objective falls as β_j moves in its better feasible direction; 0 at the optimum."""
    l1, smooth = lam * penalty.l1[j], gradient - lam * penalty.l2[j] * beta
    rising = smooth - (l1 if beta >= 0 else -l1) if beta < penalty.upper[j] else 0.0
    falling = (l1 if beta > 0 else -l1) - smooth if beta > penalty.lower[j] else 0.0
    return float(max(rising, falling, 0.0))


@kernel
def divisor(level: float, floor: float, spread: float) -> float:
    """What a violation is measured against: `level`, or near λ = 0 the floor in the unit of a column of this spread."""
    return max(level, floor * (spread if spread > 0 else 1.0))


@kernel
def kkt_violation(
    penalty: ScaledPenalty, lam: float, beta: Floats, gradient: Floats, spreads: Floats, level: float, floor: float
) -> float:
    """The worst violation relative to `level`, which is λ for the certificate. It is infinite after an overflow."""
    worst = 0.0
    for j in range(len(beta)):
        if beta[j] == 0 and abs(gradient[j]) <= lam * penalty.l1[j]:
            continue
        if not math.isfinite(gradient[j] + beta[j]):
            return math.inf
        excess = violation(penalty, j, lam, beta[j], gradient[j])
        if excess > worst * level:
            worst = max(worst, excess / divisor(level, floor, spreads[j]))
    return worst
