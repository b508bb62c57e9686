"""Vector loops. Those that take four rows at once load the shared vector a quarter as often."""

from solver.arrays import Floats
from solver.kernels.jit import inline_kernel, kernel, summing_kernel

type Four = tuple[float, float, float, float]


@inline_kernel
def copy(source: Floats, into: Floats) -> None:
    for i in range(len(into)):
        into[i] = source[i]


@kernel
def extrapolate(now: Floats, earlier: Floats, reach: float) -> None:
    """Move `now` on by `reach` steps along the line from `earlier`, which takes its place."""
    for i in range(len(now)):
        now[i], earlier[i] = now[i] + reach * (now[i] - earlier[i]), now[i]


@summing_kernel
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@summing_kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@summing_kernel
def weighted_squares(weights: Floats, values: Floats, about: float) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * (values[i] - about) ** 2
    return total


@summing_kernel
def dot4(x: Floats, r0: Floats, r1: Floats, r2: Floats, r3: Floats) -> Four:
    t0 = t1 = t2 = t3 = 0.0
    for i in range(len(x)):
        t0 += x[i] * r0[i]
        t1 += x[i] * r1[i]
        t2 += x[i] * r2[i]
        t3 += x[i] * r3[i]
    return t0, t1, t2, t3


@inline_kernel
def subtract(x: Floats, multiple: float, row: Floats) -> None:
    """x −= multiple · row."""
    for i in range(len(x)):
        x[i] -= multiple * row[i]


@inline_kernel
def subtract4(x: Floats, a: Four, r0: Floats, r1: Floats, r2: Floats, r3: Floats) -> None:
    """x −= Σ a_k · r_k."""
    for i in range(len(x)):
        x[i] = x[i] - a[0] * r0[i] - a[1] * r1[i] - a[2] * r2[i] - a[3] * r3[i]


@inline_kernel
def subtract4_twice(x: Floats, a: Four, y: Floats, b: Four, r0: Floats, r1: Floats, r2: Floats, r3: Floats) -> None:
    """As `subtract4` for x and for y, loading the rows once."""
    for i in range(len(x)):
        p, q, r, s = r0[i], r1[i], r2[i], r3[i]
        x[i], y[i] = x[i] - a[0] * p - a[1] * q - a[2] * r - a[3] * s, y[i] - b[0] * p - b[1] * q - b[2] * r - b[3] * s
