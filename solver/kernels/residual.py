"""A problem held as columns and a residual, for supports too large to factor.

Feature j is (column j − centre_j) · inverse_j. Centring is implicit: the residual is kept uncentred and times the row
weights, and its sum follows it as one more entry.
"""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.kernels.compressed import Compressed, line, line_dot, scatter
from solver.kernels.coordinate import ScaledPenalty, clipped
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import copy, dot


class Features(NamedTuple):
    """One entry for each feature."""

    beta: Floats
    centre: Floats
    inverse: Floats
    curvature: Floats
    spread: Floats  # √curvature
    penalty: ScaledPenalty


class ResidualProblem(NamedTuple):
    """One split of the data, and its iterate. Any columns with an entry in every row come last."""

    x: Compressed
    weights: Floats  # they sum to 1, and are 0 on the rows held out
    inverse_weights: Floats
    weighted: Floats  # the weighted residual, then its sum
    centred: bool
    noise: float  # the rounding error of a gradient of unit curvature
    features: Features


class Room(NamedTuple):
    """Where a working set is packed. Only as much of it is touched as the set fills."""

    lines: Indices  # the features of the set, ascending
    x: Compressed
    weighted_x: Floats
    vectors: Floats


class Packed(NamedTuple):
    """A working set, copied side by side so that a sweep reads memory in order. Full columns are read in place."""

    problem: ResidualProblem
    lines: Indices
    x: Compressed  # the first `n_sparse` of them
    weighted_x: Floats  # those values times their rows' weights
    n_sparse: int
    features: Features


def empty_room(x: Compressed) -> Room:
    p, nnz = len(x.indptr) - 1, len(x.indices)
    lines = Compressed(np.zeros(p + 1, np.int64), np.empty(nnz, np.uint32), np.empty(nnz))
    return Room(np.empty(p, np.int64), lines, np.empty(nnz), np.empty((9, p)))


@kernel
def pack(problem: ResidualProblem, room: Room, size: int) -> Packed:
    """The first `size` of the room's lines."""
    x, lines, into, weighted_x = problem.x, room.lines[:size], room.x, room.weighted_x
    count, at = 0, np.uint64(0)
    for j in lines:
        if x.indptr[j + 1] - x.indptr[j] < len(problem.weights):
            for k in range(np.uint64(x.indptr[j]), np.uint64(x.indptr[j + 1])):
                row, value = x.indices[k], x.values[k]
                into.indices[at], into.values[at], weighted_x[at] = row, value, value * problem.weights[row]
                at += np.uint64(1)
            count += 1
            into.indptr[count] = at
    beta, centre, inverse, curvature, spread, (l1, l2, lower, upper) = problem.features
    rows = room.vectors
    for number, source in enumerate((beta, centre, inverse, curvature, spread, l1, l2, lower, upper)):
        taken = rows[number]
        for k in range(size):
            taken[k] = source[np.uint64(lines[k])]
    penalty = ScaledPenalty(rows[5, :size], rows[6, :size], rows[7, :size], rows[8, :size])
    features = Features(rows[0, :size], rows[1, :size], rows[2, :size], rows[3, :size], rows[4, :size], penalty)
    return Packed(problem, lines, into, weighted_x, count, features)


@kernel
def put(values: Floats, places: Indices, into: Floats) -> None:
    for k in range(len(places)):
        into[places[k]] = values[k]


@inline_kernel
def covariance(packed: Packed, k: int, weighted: Floats) -> float:
    """Of the set's feature k with a weighted residual."""
    if k < packed.n_sparse:
        product = line_dot(packed.x, k, weighted)
    else:
        product = line_dot(packed.problem.x, packed.lines[k], weighted[:-1])
    return float((product - packed.features.centre[k] * weighted[-1]) * packed.features.inverse[k])


@inline_kernel
def move(packed: Packed, k: int, step: float, weighted: Floats) -> None:
    """Change a weighted residual as adding `step` to that feature's coefficient does."""
    multiple = step * packed.features.inverse[k]
    if k < packed.n_sparse:
        scatter(packed.x, packed.weighted_x, k, multiple, weighted)
    else:
        _subtract_weighted(weighted, multiple, line(packed.problem.x, packed.lines[k])[1], packed.problem.weights)
    weighted[-1] -= multiple * packed.features.centre[k]


@kernel
def _subtract_weighted(vector: Floats, multiple: float, column: Floats, weights: Floats) -> None:
    for i in range(len(column)):
        vector[i] -= multiple * column[i] * weights[i]


@inline_kernel
def confine(penalty: ScaledPenalty, k: int, old: float, new: float) -> float:
    """`new`, kept within the bounds and from passing zero."""
    return clipped(penalty, k, new) if new * old > 0 else 0.0


@kernel
def measure(problem: ResidualProblem, lines: Indices, y: Floats, residual: Floats) -> None:
    """Compute y − Xβ on every row, and the weighted residual, afresh from β. `lines` include all that β uses."""
    beta, inverse, weighted = problem.features.beta, problem.features.inverse, problem.weighted
    copy(y, residual)
    for j in lines:
        if beta[j] != 0:
            scatter(problem.x, problem.x.values, j, beta[j] * inverse[j], residual)
    for i in range(len(residual)):
        weighted[i] = problem.weights[i] * residual[i]
    weighted[-1] = dot(residual, problem.weights) if problem.centred else 0.0
