"""Reading columns of a dense X in either memory order."""

import numpy as np

from solver.arrays import Floats, Indices, Singles
from solver.kernels.jit import kernel
from solver.kernels.vectors import dot, weighted_squares

_TILE = 16


@kernel
def gather(x: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
    """out = x[rows, columns]ᵀ."""
    if x.strides[0] < x.strides[1]:
        for k in range(len(columns)):
            source, into = x[:, columns[k]], out[k]
            for i in range(len(rows)):
                into[i] = source[np.uint64(rows[i])]
        return
    for first in range(0, len(rows), _TILE):
        tile = rows[first : first + _TILE]
        for k in range(len(columns)):
            source, into = x[:, columns[k]], out[k, first:]
            for i in range(len(tile)):
                into[i] = source[np.uint64(tile[i])]


@kernel
def centred_products(x: Floats, origin: Floats, vector: Floats, out: Floats) -> None:
    """out = (x − origin)ᵀ vector, passing over rows where `vector` is 0."""
    if x.strides[0] < x.strides[1]:
        for j in range(len(out)):
            out[j] = _centred_dot(x[:, j], origin[j], vector)
        return
    out[:] = 0.0
    for i in range(len(vector)):
        if vector[i] != 0:
            row, multiple = x[i], vector[i]
            for j in range(len(out)):
                out[j] += (row[j] - origin[j]) * multiple


@kernel
def _centred_dot(column: Floats, origin: float, vector: Floats) -> float:
    total = 0.0
    for i in range(len(vector)):
        if vector[i] != 0:
            total += (column[i] - origin) * vector[i]
    return total


@kernel
def summarise_blocks(
    tile: Floats, weights: Floats, edges: Indices, origin: Floats, means: Floats, variances: Floats
) -> None:
    """Subtract from each column of `tile` an `origin` among its values, and describe its blocks of rows.

    `weights` sum to 1 within each block.
    """
    n, width = tile.shape
    for j in range(width):
        a, b, c = tile[0, j], tile[n // 2, j], tile[n - 1, j]
        origin[j] = max(min(a, b), min(max(a, b), c))  # a median, so that one outlier costs no digits
    for block in range(len(edges) - 1):
        mean, variance = means[block], variances[block]
        for i in range(edges[block], edges[block + 1]):
            row, weight = tile[i], weights[i]
            for j in range(width):
                row[j] -= origin[j]
                mean[j] += weight * row[j]
        for i in range(edges[block], edges[block + 1]):
            row, weight = tile[i], weights[i]
            for j in range(width):
                variance[j] += weight * (row[j] - mean[j]) ** 2


@kernel
def pool_blocks(shares: Floats, means: Floats, variances: Floats, mean: Floats, variance: Floats) -> None:
    """Add to `mean` and `variance` those of the blocks pooled in these shares."""
    for block in range(len(shares)):
        share, block_mean = shares[block], means[block]
        for j in range(len(mean)):
            mean[j] += share * block_mean[j]
    for block in range(len(shares)):
        share, block_mean, block_variance = shares[block], means[block], variances[block]
        for j in range(len(mean)):
            variance[j] += share * (block_variance[j] + (block_mean[j] - mean[j]) ** 2)


@kernel
def narrow(tile: Floats, mean: Floats, inverse: Floats, roots: Floats, out: Singles, first: int) -> None:
    """Write (tile − mean) · inverse, each row times its entry of `roots`, into `out` from column `first`."""
    for i in range(len(tile)):
        row, into, root = tile[i], out[i, first:], roots[i]
        for j in range(len(mean)):
            into[j] = (row[j] - mean[j]) * inverse[j] * root


@kernel
def summarise_rows(block: Floats, weights: Floats, mean: Floats, variance: Floats, centre: bool) -> None:
    """Describe each row of `block` over its first len(weights) entries; with `centre`, subtract its mean."""
    for k in range(len(block)):
        row = block[k]
        mean[k] = 0.0
        for _ in range(2 if centre else 1):  # the second pass removes what rounding left of a large mean
            rest = dot(weights, row)
            mean[k] += rest
            if centre:
                for i in range(len(row)):
                    row[i] -= rest
        variance[k] = weighted_squares(weights, row, 0.0 if centre else mean[k])
