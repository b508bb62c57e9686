"""The problem in one coordinate: its minimiser and its optimality condition."""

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
