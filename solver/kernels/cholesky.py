"""A Cholesky factor of the active block of a Gram matrix, kept up to date as features enter and leave."""

import math
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.kernels.blas import LEFT, LOWER, NON_UNIT, PLAIN, dtrsm
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import Four, copy, dot, dot4, subtract, subtract4, subtract4_twice

BATCH = 128  # features appended in one pass over the factor
DEPENDENT = 1e-10  # a column with less than this share of its variance left depends on the active ones
_ROUNDING = 4e-15  # in an entry of G, relative to the diagonal, with a margin


class Factor(NamedTuple):
    """UᵀU = G[active, active] + diag(added), and two forward solves that follow every change to it."""

    size: Indices  # one entry: the number of active features
    active: Indices  # position → feature
    position: Indices  # feature → position, or −1
    upper: Floats  # U
    added: Floats  # by feature
    sides: Floats  # 2 × features: right-hand sides
    solved: Floats  # 2 × positions: U⁻ᵀ sides
    scratch: Floats  # (BATCH + 1) × positions


def padded(size: int) -> int:
    """A row length of at least `size`: an odd number of cache lines, so that a column's entries share no cache set."""
    return 8 * (-(-size // 8) | 1)


def empty_factor(capacity: int, *stack: int) -> Factor:
    """A factor with room for this many features, or a stack of them."""
    width = padded(capacity)
    return Factor(
        size=np.zeros((*stack, 1), np.int64),
        active=np.full((*stack, width), -1),
        position=np.full((*stack, width), -1),
        upper=np.empty((*stack, capacity, width)),
        added=np.zeros((*stack, width)),
        sides=np.zeros((*stack, 2, width)),
        solved=np.zeros((*stack, 2, width)),
        scratch=np.empty((*stack, BATCH + 1, width)),
    )


@kernel
def solve_forward(upper: Floats, size: int, rows: Floats) -> None:
    """Replace each of `rows` by U⁻ᵀ row."""
    if len(rows) >= 24 and size >= 500:  # enough work to repay BLAS for repacking U
        dtrsm((LEFT, LOWER, PLAIN, NON_UNIT, size, len(rows), 1.0, upper, upper.shape[1], rows, rows.shape[1]))
        return
    whole = size - size % 4
    for i in range(0, whole, 4):
        u0, u1, u2, u3 = upper[i], upper[i + 1], upper[i + 2], upper[i + 3]
        inverses, rest = (1 / u0[i], 1 / u1[i + 1], 1 / u2[i + 2], 1 / u3[i + 3]), slice(i + 4, size)
        for k in range(0, len(rows), 2):
            x, a = rows[k, rest], _solve_four(rows[k], i, u0, u1, u2, inverses)
            if k + 1 < len(rows):
                y, b = rows[k + 1, rest], _solve_four(rows[k + 1], i, u0, u1, u2, inverses)
                subtract4_twice(x, a, y, b, u0[rest], u1[rest], u2[rest], u3[rest])
            else:
                subtract4(x, a, u0[rest], u1[rest], u2[rest], u3[rest])
    for i in range(whole, size):
        for k in range(len(rows)):
            rows[k, i] /= upper[i, i]
            subtract(rows[k, i + 1 : size], rows[k, i], upper[i, i + 1 : size])


@inline_kernel
def _solve_four(x: Floats, i: int, u0: Floats, u1: Floats, u2: Floats, inverses: Four) -> Four:
    """The forward solve for entries i to i + 3, given those rows of U and the inverses of its diagonal there."""
    x[i] = a0 = x[i] * inverses[0]
    x[i + 1] = a1 = (x[i + 1] - a0 * u0[i + 1]) * inverses[1]
    x[i + 2] = a2 = (x[i + 2] - a0 * u0[i + 2] - a1 * u1[i + 2]) * inverses[2]
    x[i + 3] = a3 = (x[i + 3] - a0 * u0[i + 3] - a1 * u1[i + 3] - a2 * u2[i + 3]) * inverses[3]
    return a0, a1, a2, a3


@kernel
def solve_backward(upper: Floats, size: int, x: Floats) -> None:
    """Replace x by U⁻¹x."""
    whole = size - size % 4
    for i in range(size - 1, whole - 1, -1):
        x[i] = (x[i] - dot(x[i + 1 : size], upper[i, i + 1 : size])) / upper[i, i]
    for i in range(whole - 4, -1, -4):
        u0, u1, u2, u3 = upper[i], upper[i + 1], upper[i + 2], upper[i + 3]
        d0, d1, d2, d3 = 1 / u0[i], 1 / u1[i + 1], 1 / u2[i + 2], 1 / u3[i + 3]
        rest = slice(i + 4, size)
        t0, t1, t2, t3 = dot4(x[rest], u0[rest], u1[rest], u2[rest], u3[rest])
        x[i + 3] = a3 = (x[i + 3] - t3) * d3
        x[i + 2] = a2 = (x[i + 2] - t2 - a3 * u2[i + 3]) * d2
        x[i + 1] = a1 = (x[i + 1] - t1 - a3 * u1[i + 3] - a2 * u1[i + 2]) * d1
        x[i] = (x[i] - t0 - a3 * u0[i + 3] - a2 * u0[i + 2] - a1 * u0[i + 1]) * d0


@kernel
def append(factor: Factor, gram: Floats, features: Indices, lead: bool, force: bool) -> None:
    """Append up to BATCH features, whose `added` and `sides` are set. Those that depend on the active set stay out.

    With `lead`, the first enters if its pivot is more than rounding error, and with `force` even if it is not. The
    next solve then runs far along the null direction, which is the move that makes another feature leave.
    """
    active, upper, columns = factor.active, factor.upper, factor.scratch
    before = size = factor.size[0]
    for k in range(len(features)):
        row = gram[features[k]]
        for i in range(before):
            columns[k, i] = row[active[i]]
    solve_forward(upper, before, columns[: len(features)])
    for k in range(len(features)):
        j, column = features[k], columns[k]
        for i in range(before, size):
            column[i] = (gram[j, active[i]] - dot(column[:i], columns[i - before])) / columns[i - before, i]
        pivot = gram[j, j] + factor.added[j] - dot(column[:size], column)
        if pivot <= DEPENDENT * gram[j, j]:
            if k > 0 or not lead:
                continue
            error = _pivot_error(factor, gram, j, column)
            if pivot < error and not force:
                continue
            raised = max(abs(pivot), error)
            factor.added[j] += raised - pivot
            pivot = raised
        column[size] = math.sqrt(pivot)
        for side in range(2):
            solved = factor.solved[side]
            solved[size] = (factor.sides[side, j] - dot(column[:size], solved)) / column[size]
        if size - before < k:
            copy(column, columns[size - before, : size + 1])
        active[size], factor.position[j] = j, size
        size += 1
    for i in range(size):
        for new in range(max(before, i), size):
            upper[i, new] = columns[new - before, i]
    factor.size[0] = size


@kernel
def _pivot_error(factor: Factor, gram: Floats, j: int, column: Floats) -> float:
    """The rounding error in j's pivot. It grows with the multiples of the active columns that make up j."""
    size, multiples = factor.size[0], factor.scratch[BATCH]
    copy(column, multiples[:size])
    solve_backward(factor.upper, size, multiples)
    total = gram[j, j]
    for i in range(size):
        total += multiples[i] ** 2 * gram[factor.active[i], factor.active[i]]
    return float(_ROUNDING * total)


@kernel
def remove(factor: Factor, leaving: int) -> None:
    """Take out the feature at position `leaving`, rotating its row into those below."""
    upper, solved, size = factor.upper, factor.solved, factor.size[0]
    for i in range(leaving):
        tail = upper[i, leaving:size]
        for k in range(len(tail) - 1):
            tail[k] = tail[k + 1]
    carried = factor.scratch[0]
    copy(upper[leaving, leaving:size], carried[leaving:size])
    carried0, carried1 = solved[0, leaving], solved[1, leaving]
    factor.position[factor.active[leaving]] = -1
    for i in range(leaving + 1, size):
        old, new, rest = upper[i, i:size], upper[i - 1, i - 1 : size - 1], carried[i:size]
        inverse = 1 / math.sqrt(old[0] ** 2 + rest[0] ** 2)
        cosine, sine = old[0] * inverse, rest[0] * inverse
        for k in range(len(old)):
            new[k], rest[k] = cosine * old[k] + sine * rest[k], cosine * rest[k] - sine * old[k]
        solved[0, i - 1], carried0 = cosine * solved[0, i] + sine * carried0, cosine * carried0 - sine * solved[0, i]
        solved[1, i - 1], carried1 = cosine * solved[1, i] + sine * carried1, cosine * carried1 - sine * solved[1, i]
        factor.active[i - 1] = factor.active[i]
        factor.position[factor.active[i]] = i - 1
    factor.size[0] = size - 1
