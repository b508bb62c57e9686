"""Screening the features outside a working set. A feature's score is its gradient over its L1 factor: it enters at λ.

Squared error screens in single precision: a row of `products` times that point's `norms` entry and a feature's `gain`
is the score, to within `error` · norm · gain. The other families use `check_outside`, which is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask, Singles
from solver.kernels.certificate import divisor, violation
from solver.kernels.coordinate import ScaledPenalty
from solver.kernels.jit import inline_kernel, kernel, summing_kernel


class Screen(NamedTuple):
    """One entry per feature. A gain is 0 in a direction that the bounds forbid."""

    rising_gain: Singles
    falling_gain: Singles
    outside: Mask


@kernel
def mark_suspects(
    screen: Screen, known: Singles, shares: Floats, margins: Floats, norms: Floats, limits: Floats, suspects: Mask
) -> None:
    """Mark the outside features whose scores may pass a point's limit.

    That point's products are within its margin of a mix, in its `shares`, of the four `known` rows.
    """
    r0, r1, r2, r3 = known[0], known[1], known[2], known[3]
    for point in range(len(shares)):
        a, b = np.float32(shares[point, 0]), np.float32(shares[point, 1])
        c, d = np.float32(shares[point, 2]), np.float32(shares[point, 3])
        margin, limit = np.float32(margins[point]), np.float32(limits[point] / norms[point])
        for j in range(len(suspects)):
            suspects[j] |= _may_pass(screen, j, a * r0[j] + b * r1[j] + c * r2[j] + d * r3[j], margin, limit)


@kernel
def first_flagged(screen: Screen, products: Singles, norms: Floats, limits: Floats, error: float, flagged: Mask) -> int:
    """The first point at which an outside feature's score may pass its limit, or len(products). Marks all such."""
    first, margin = len(products), np.float32(error)
    for point in range(len(products) - 1, -1, -1):
        row, limit = products[point], np.float32(limits[point] / norms[point])
        found = np.int32(0)
        for j in range(len(row)):
            found |= np.int32(_may_pass(screen, j, row[j], margin, limit))
        if found:
            first = point
            for j in range(len(row)):
                flagged[j] |= _may_pass(screen, j, row[j], margin, limit)
    return first


@inline_kernel
def _may_pass(screen: Screen, j: int, product: np.float32, margin: np.float32, limit: np.float32) -> bool:
    rising, falling = (margin + product) * screen.rising_gain[j], (margin - product) * screen.falling_gain[j]
    return bool(((rising > limit) | (falling > limit)) & screen.outside[j])


@summing_kernel
def distance(left: Singles, a: float, right: Singles, b: float) -> float:
    """The root mean square of a · left + b · right."""
    total = 0.0
    for j in range(len(left)):
        total += (a * left[j] + b * right[j]) ** 2
    return math.sqrt(total / len(left))


@kernel
def forecast(screen: Screen, left: Singles, a: float, right: Singles, b: float, margin: float, scores: Floats) -> None:
    """The most that each score can be, if the gradient becomes a · left + b · right to within `margin`."""
    for j in range(len(scores)):
        product = a * left[j] + b * right[j]
        scores[j] = max((margin + product) * screen.rising_gain[j], (margin - product) * screen.falling_gain[j])


@kernel
def place_products(products: Floats, slots: Indices, gram: Floats) -> None:
    """Make `products` the rows and the columns of `gram` at `slots`."""
    size = products.shape[1]
    for i in range(size):
        row = gram[i]
        for k in range(len(slots)):
            row[slots[k]] = products[k, i]
    for k in range(len(slots)):
        row, source = gram[slots[k]], products[k]
        for i in range(size):
            row[i] = source[i]


class Outside(NamedTuple):
    """For `check_outside`: a column's gradient is (its product with the residual − shift · their sum) · gain."""

    penalty: ScaledPenalty
    shift: Floats
    gain: Floats
    spreads: Floats
    tol: float
    floor: float


@kernel
def check_outside(
    outside: Outside, lines: Indices, sums: Floats, levels: Floats, lambdas: Floats, worst: Floats
) -> int:
    """The number of points before the first at which a feature outside `lines` violates its condition beyond `tol`.

    `sums` (points × outputs × columns) become the gradients, and `worst` rises to the violations found.
    """
    penalty, shift, gain, spreads, tol, floor = outside
    passed, p = len(lambdas), len(shift)
    for point in range(len(lambdas) - 1, -1, -1):
        lam = lambdas[point]
        for output in range(len(lines)):
            gradient, level, l1, suspects = sums[point, output], levels[point, output], penalty.l1[output * p :], 0
            for j in range(p):
                gradient[j] = (gradient[j] - shift[j] * level) * gain[j]
                suspects += abs(gradient[j]) > lam * l1[j]
            for j in lines[output]:
                suspects -= abs(gradient[j]) > lam * l1[j]
            inside = 0  # the lines ascend
            for j in range(p if suspects else 0):
                if inside < lines.shape[1] and lines[output, inside] == j:
                    inside += 1
                elif abs(gradient[j]) > lam * l1[j]:
                    found = violation(penalty, output * p + j, lam, 0.0, gradient[j]) / divisor(lam, floor, spreads[j])
                    passed, worst[point] = point if found > tol else passed, max(worst[point], found)
    return passed
