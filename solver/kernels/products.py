"""Cross-products of the columns of [X y]. Only lower triangles are kept."""

import math

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.kernels.blas import LEFT, NON_UNIT, PLAIN, TRANSPOSED, UPPER, dsyrk, dtrmm
from solver.kernels.compressed import Compressed, line
from solver.kernels.jit import kernel
from solver.kernels.vectors import copy, dot, subtract, weighted_squares

_TILE = 32


@kernel
def choose_origin(x: Floats, y: Floats, weights: Floats, rows: Indices, origin: Floats) -> None:
    """A point near the mean of `rows`, exactly on any constant column: the mean of a few rows and the heaviest."""
    p, anchor = x.shape[1], rows[0]
    for row in rows:
        if weights[row] > weights[anchor]:
            anchor = row
    total = weights[anchor]
    origin[:] = 0.0
    for row in rows[:: 1 + len(rows) // 16]:
        total += weights[row]
        origin[p] += weights[row] * (y[row] - y[anchor])
        for j in range(p):
            origin[j] += weights[row] * (x[row, j] - x[anchor, j])
    origin[p] = y[anchor] + origin[p] / total
    for j in range(p):
        origin[j] = x[anchor, j] + origin[j] / total


@kernel
def accumulate(
    x: Floats,
    y: Floats,
    weights: Floats,
    order: Indices,
    spans: Indices,
    origins: Floats,
    buffer: Floats,
    sums: Floats,
    stop: Mask,
) -> None:
    """Add to `sums[k]` the weighted products of [x y 1] − origins[k] over the rows `order[spans[k, 0]:spans[k, 1]]`.

    The rows pass through `buffer` (spans × a run × columns + 2) a run at a time. The spans advance together, so that
    shuffled folds of a column-ordered x share the cache lines they read.
    """
    p, run, longest = x.shape[1], buffer.shape[1], 0
    by_column = x.strides[0] < x.strides[1]
    for k in range(len(spans)):
        choose_origin(x, y, weights, order[spans[k, 0] : spans[k, 1]], origins[k])
        longest = max(longest, spans[k, 1] - spans[k, 0])
    for done in range(0, longest, run):
        if stop[0]:
            return
        if by_column:
            _fill_columns(x, y, weights, order, spans, done, origins, buffer)
        for k in range(len(spans)):
            rows = order[spans[k, 0] : spans[k, 1]][done : done + run]
            if by_column:
                dsyrk((UPPER, TRANSPOSED, p + 2, len(rows), 1.0, buffer[k], run, 1.0, sums[k], p + 2))
            else:
                _fill_rows(x, y, weights, rows, origins[k], buffer[0])
                dsyrk((UPPER, PLAIN, p + 2, len(rows), 1.0, buffer[0], p + 2, 1.0, sums[k], p + 2))


@kernel
def _fill_rows(x: Floats, y: Floats, weights: Floats, rows: Indices, origin: Floats, buffer: Floats) -> None:
    p = x.shape[1]
    for i in range(len(rows)):
        source, into, root = x[rows[i]], buffer[i], math.sqrt(weights[rows[i]])
        for j in range(p):
            into[j] = (source[j] - origin[j]) * root
        into[p], into[p + 1] = (y[rows[i]] - origin[p]) * root, root


@kernel
def _fill_columns(
    x: Floats, y: Floats, weights: Floats, order: Indices, spans: Indices, done: int, origins: Floats, buffer: Floats
) -> None:
    """As `_fill_rows` for every span, each `buffer[k]` being read as columns × a run."""
    p, run = x.shape[1], buffer.shape[1]
    for j in range(p + 1, -1, -1):
        for k in range(len(spans)):
            rows = order[spans[k, 0] : spans[k, 1]][done : done + run]
            columns = buffer[k].reshape(p + 2, run)
            into, roots = columns[j], columns[p + 1]
            if j > p:
                for i in range(len(rows)):
                    into[i] = math.sqrt(weights[rows[i]])
            elif j == p:
                _fill_column(y, rows, origins[k, j], roots, into)
            else:
                _fill_column(x[:, j], rows, origins[k, j], roots, into)


@kernel
def _fill_column(source: Floats, rows: Indices, origin: float, roots: Floats, into: Floats) -> None:
    for i in range(len(rows)):
        into[i] = (source[np.uint64(rows[i])] - origin) * roots[i]


@kernel
def accumulate_sparse(x: Compressed, y: Floats, weights: Floats, rows: Indices, sums: Floats) -> None:
    """Add the weighted products of [x y 1] over `rows` of a CSR matrix with sorted indices."""
    p = len(sums) - 2
    for row in rows:
        weight, (columns, entries) = weights[row], line(x, row)
        for a in range(len(columns)):
            weighted, into = weight * entries[a], sums[columns[a]]
            for b in range(a + 1):
                into[columns[b]] += weighted * entries[b]
            sums[p, columns[a]] += weighted * y[row]
            sums[p + 1, columns[a]] += weighted
        sums[p, p] += weight * y[row] * y[row]
        sums[p + 1, p] += weight * y[row]
        sums[p + 1, p + 1] += weight


@kernel
def combine(base: Floats, sign: float, other: Floats, multiple: float, vector: Floats, out: Floats) -> None:
    """out = base + sign · other + multiple · vector vectorᵀ; `out` may be `base`."""
    for i in range(len(vector)):
        scaled, left, right, into = multiple * vector[i], base[i], other[i], out[i]
        if into.ctypes.data == left.ctypes.data:  # spelled apart, or the overlap stops the loop from vectorising
            for j in range(i + 1):
                into[j] += sign * right[j] + scaled * vector[j]
        else:
            for j in range(i + 1):
                into[j] = left[j] + (sign * right[j] + scaled * vector[j])


@kernel
def subtract_products(rows: Floats, cross: Floats) -> None:
    """cross −= rowsᵀ rows."""
    count, width = rows.shape
    dsyrk((UPPER, PLAIN, width, count, -1.0, rows, width, 1.0, cross, cross.shape[1]))


@kernel
def centre_sums(sums: Floats, mean: Floats) -> None:
    """From the products of [a 1], write the mean of a and turn the rest into products about it."""
    for i in range(len(mean)):
        mean[i] = sums[-1, i] / sums[-1, -1]
        subtract(sums[i, : i + 1], sums[-1, i], mean)


@kernel
def scale_gram(cross: Floats, weight: float, shift: Floats, inverse: Floats, gram: Floats, target: Floats) -> None:
    """G and c, both triangles: (cross / weight + shift shiftᵀ), each column of X times its `inverse` scale.

    `gram` may be `cross`.
    """
    p, share = len(target), 1 / weight
    for first in range(0, p, _TILE):
        last = min(first + _TILE, p)
        for i in range(first, last):
            source, into = cross[i], gram[i]
            for j in range(i + 1):
                into[j] = (source[j] * share + shift[i] * shift[j]) * inverse[i] * inverse[j]
        for j in range(last):
            for i in range(max(first, j + 1), last):
                gram[j, i] = gram[i, j]
    for j in range(p):
        target[j] = (cross[p, j] * share + shift[p] * shift[j]) * inverse[j]


@kernel
def mean_squares(
    cross: Floats, weight: float, means: Floats, coefficients: Floats, products: Floats, out: Floats
) -> None:
    """For each row β of `coefficients`, the mean square of y − Xβ, given the `cross` and `means` of [X y]."""
    points, p = coefficients.shape
    for point in range(points):
        copy(coefficients[point], products[point])
    dtrmm((LEFT, UPPER, PLAIN, NON_UNIT, p, points, 1.0, cross, cross.shape[1], products, p))
    for point in range(points):
        beta = coefficients[point]
        out[point] = cross[p, p] + 2 * (dot(beta, products[point]) - dot(beta, cross[p]))
    diagonal = products[0]  # the triangle, doubled, counted it twice
    for j in range(p):
        diagonal[j] = cross[j, j]
    for point in range(points):
        beta = coefficients[point]
        squares = out[point] - weighted_squares(diagonal, beta, 0.0)
        out[point] = max(squares, 0.0) / weight + (means[p] - dot(beta, means)) ** 2
