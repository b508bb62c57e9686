"""Screening the features outside a working set with single-precision gradients.

A feature's score is its gradient over its L1 factor: it enters when that passes λ. A row of `products` times that
point's `norms` entry and a feature's `gain` is the score, to within `error` · norm · gain.
"""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask, Singles
from solver.kernels.jit import inline_kernel, kernel, summing_kernel


class Screen(NamedTuple):
    """One entry per feature. A gain is 0 in a direction that the bounds forbid."""

    rising_gain: Singles
    falling_gain: Singles
    outside: Mask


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
