"""A matrix stored line by line: CSR, or CSC. A line with every entry present is read without its indices."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Indices
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import dot, subtract, total


class Compressed(NamedTuple):
    indptr: Indices
    indices: NDArray[np.uint32]  # sorted in each line; empty if the whole matrix is dense
    values: Floats


@kernel
def line(x: Compressed, j: int) -> tuple[NDArray[np.uint32], Floats]:
    return x.indices[x.indptr[j] : x.indptr[j + 1]], x.values[x.indptr[j] : x.indptr[j + 1]]


@inline_kernel
def line_dot(x: Compressed, j: int, vector: Floats) -> float:
    start, end = np.uint64(x.indptr[j]), np.uint64(x.indptr[j + 1])
    if end - start == len(vector):
        return dot(vector, x.values[start:end])
    values, indices, one = x.values, x.indices, np.uint64(1)
    even = odd = 0.0  # two sums, so that an addition need not wait for the last
    while start + one < end:
        even += values[start] * vector[indices[start]]
        odd += values[start + one] * vector[indices[start + one]]
        start += one + one
    return float(even + odd + (values[start] * vector[indices[start]] if start < end else 0.0))


@inline_kernel
def scatter(x: Compressed, values: Floats, j: int, multiple: float, vector: Floats) -> None:
    """vector −= multiple · line j, with these values in place of x's own."""
    start, end = np.uint64(x.indptr[j]), np.uint64(x.indptr[j + 1])
    if end - start == len(vector):
        subtract(vector, multiple, values[start:end])
        return
    for k in range(start, end):
        vector[x.indices[k]] -= multiple * values[k]


@kernel
def pack_rows(columns: Indices, rows: Floats, indices: Indices, values: Floats) -> None:
    """Write the non-zero entries of `rows` one after another, with their `columns`."""
    count = 0
    for row in rows:
        for k in range(len(row)):
            if row[k] != 0:
                indices[count], values[count] = columns[k], row[k]
                count += 1


@kernel
def line_products(x: Compressed, vector: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = line_dot(x, j, vector)


@kernel
def lines_linear(x: Compressed, lines: Indices, lanes: Indices, coefficients: Floats, etas: Floats) -> None:
    """For each lane and output, η = b + Σ β_j · its line j, where its `coefficients` are [b β]."""
    for at, lane in enumerate(lanes):
        for output in range(etas.shape[1]):
            eta, own, chosen = etas[at, output], coefficients[at, output], lines[lane, output]
            eta[:] = own[0]
            for j in range(len(chosen)):
                if own[j + 1] != 0:
                    scatter(x, x.values, chosen[j], -own[j + 1], eta)


@kernel
def lines_gradient(x: Compressed, lines: Indices, lanes: Indices, residuals: Floats, gradients: Floats) -> None:
    """For each lane and output, the sum of its residual, and then its product with each of its lines."""
    for at, lane in enumerate(lanes):
        for output in range(residuals.shape[1]):
            residual, into, chosen = residuals[at, output], gradients[at, output], lines[lane, output]
            into[0] = total(residual)
            for j in range(len(chosen)):
                into[j + 1] = line_dot(x, chosen[j], residual)


def describe_lines(x: Compressed, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each line, under weights that sum to 1."""
    mean, variance = np.empty((2, len(x.indptr) - 1))
    _summarise_lines(x, weights, mean, variance)
    return mean, variance


@kernel
def _summarise_lines(x: Compressed, weights: Floats, mean: Floats, variance: Floats) -> None:
    weighted_rows = 0
    for weight in weights:
        weighted_rows += weight > 0
    for j in range(len(mean)):
        rows, values = line(x, j)
        mean[j] = line_dot(x, j, weights)
        squares = stored = 0.0
        missing = weighted_rows
        for k in range(len(values)):
            weight = weights[k if len(values) == len(weights) else np.int64(rows[k])]
            squares += weight * (values[k] - mean[j]) ** 2
            stored += weight
            missing -= weight > 0
        variance[j] = squares + (max(1 - stored, 0.0) * mean[j] ** 2 if missing else 0.0)


@kernel
def correlate(
    by_column: Compressed,
    by_row: Compressed,
    weights: Floats,
    j: int,
    mean: Floats,
    inverse: Floats,
    sums: Floats,
    seen: Indices,
    found: Indices,
    correlations: Floats,
    crowded: Indices,
) -> int:
    """The correlation of column j with each that shares a row with it or is `crowded`; returns how many are `found`.

    `seen` holds, for each column, the last j that met it.
    """
    count = 0
    for other in crowded:
        seen[other], sums[other], found[count] = j, 0.0, other
        count += 1
    rows, values = line(by_column, j)
    for k in range(len(rows)):
        columns, entries = line(by_row, int(rows[k]))
        weighted = weights[rows[k]] * values[k]
        for i in range(len(columns)):
            column = columns[i]
            if seen[column] != j:
                seen[column], sums[column], found[count] = j, 0.0, column
                count += 1
            sums[column] += weighted * entries[i]
    for k in range(count):
        other = found[k]
        correlations[k] = math.fabs(sums[other] - mean[j] * mean[other]) * inverse[j] * inverse[other]
    return count
