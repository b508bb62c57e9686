"""Weight, means and centred cross-products of [X y]: all that a fit needs of any set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.kernels.cholesky import padded
from solver.kernels.columns import gather
from solver.kernels.products import accumulate, accumulate_sparse, centre_sums, combine, mean_squares, subtract_products
from solver.sample import Sample
from solver.shift import Shifted

_RUN = 248  # rows per BLAS call: enough for its full speed, few enough to stay in cache
_KEPT = 0.01  # subtracting may cancel all but this share of a variance


@dataclass(frozen=True, eq=False)
class Means:
    """The means are `origin + mean`, kept apart so that a column of timestamps loses no digits in a merge."""

    rows: int
    weight: float
    origin: Floats
    mean: Floats

    def distance(self, other: Means) -> Floats:
        """These means less the other's."""
        return (self.origin - other.origin) + (self.mean - other.mean)


@dataclass(frozen=True, eq=False)
class Deviations(Means):
    """Rows so few that they are smaller, and quicker to use, than their cross-products."""

    values: Floats  # √w (a − ā)

    @classmethod
    def of(cls, sample: Sample, rows: Indices) -> Deviations:
        """Of a dense X."""
        p, weights = sample.x.shape[1], sample.weights[rows]
        values = np.empty((len(rows), p + 1))
        gather(sample.x.T, np.arange(p), rows, values)
        values[:, p] = sample.y[rows]
        values -= (origin := values[weights.argmax()].copy())
        values -= (mean := weights @ values / weights.sum())
        values *= np.sqrt(weights)[:, None]
        return cls(len(rows), float(weights.sum()), origin, mean, values)

    def restricted(self, columns: Indices) -> Deviations:
        kept = np.append(columns, len(self.mean) - 1)
        return Deviations(self.rows, self.weight, self.origin[kept], self.mean[kept], self.values[:, kept])

    def taken_from(self, cross: Floats, multiple: float, vector: Floats) -> Floats:
        rest = _empty_cross(len(vector))
        combine(cross, 0.0, cross, -multiple, vector, rest)
        subtract_products(self.values, rest)
        return rest

    def errors(self, coefficients: Floats, means: Floats) -> Floats:
        residuals = self.values[:, -1] - coefficients @ self.values[:, :-1].T
        return np.asarray(np.vecdot(residuals, residuals) / self.weight + (means[-1] - coefficients @ means[:-1]) ** 2)


@dataclass(frozen=True, eq=False)
class Moments(Means):
    """Rows of any number."""

    cross: Floats  # Σ w (a − ā)(a − ā)ᵀ in the lower triangle of its leading rows and columns

    @property
    def variances(self) -> Floats:
        return np.maximum(self.cross.diagonal()[: len(self.mean)], 0) / self.weight

    def square(self, rows: Indices, columns: Indices) -> Floats:
        """A block of `cross`, from whichever triangle holds it."""
        return np.asarray(self.cross[np.maximum.outer(rows, columns), np.minimum.outer(rows, columns)])

    def restricted(self, columns: Indices) -> Moments:
        """The moments of these columns of X, and y."""
        kept = np.append(columns, len(self.mean) - 1)
        return Moments(self.rows, self.weight, self.origin[kept], self.mean[kept], self.square(kept, kept))

    def without(self, part: Moments | Deviations) -> Moments | None:
        """The moments of the other rows; None where subtracting would lose digits, as it does past a huge outlier."""
        weight = self.weight - part.weight
        if weight < _KEPT * self.weight:
            return None
        distance = part.distance(self)
        cross = part.taken_from(self.cross, self.weight * part.weight / weight, distance)
        if np.count_nonzero(cross.diagonal() < _KEPT * self.cross.diagonal()[: len(distance)]):
            return None
        return _Rest(self.rows - part.rows, weight, self.origin, self.mean - part.weight / weight * distance, cross)

    def room_for_gram(self) -> Floats:
        """Where to write the Gram matrix that follows from these."""
        return _empty_cross(len(self.mean) - 1)

    def taken_from(self, cross: Floats, multiple: float, vector: Floats) -> Floats:
        """`cross` less these rows' cross-products, and less multiple · vector vectorᵀ."""
        rest = _empty_cross(len(vector))
        combine(cross, -1.0, self.cross, -multiple, vector, rest)
        return rest

    def errors(self, coefficients: Floats, means: Floats) -> Floats:
        """The mean squared error on these rows of each row of `coefficients`, if the columns have these means."""
        errors = np.empty(len(coefficients))
        mean_squares(self.cross, self.weight, means, coefficients, np.empty(coefficients.shape), errors)
        return errors


class _Rest(Moments):
    """Made for one split, so that its Gram matrix may take their place."""

    def room_for_gram(self) -> Floats:
        return self.cross


def _empty_cross(size: int) -> Floats:
    return np.empty((size, padded(size)))


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' rows."""
    if len(parts) == 1:
        return parts[0]
    weights = np.array([part.weight for part in parts])
    origins, means = np.array([part.origin for part in parts]), np.array([part.mean for part in parts])
    shares = weights / weights.sum()
    origin = origins[0] + shares @ (origins - origins[0] + means)
    centres = origins - origin + means
    mean = shares @ centres
    cross = np.zeros((len(mean), len(mean)))
    for part, distance in zip(parts, centres - mean, strict=True):
        combine(cross, 1.0, part.cross, part.weight, distance, cross)
    return Moments(sum(part.rows for part in parts), float(weights.sum()), origin, mean, cross)


def dense_moments(sample: Sample, order: Indices, edges: Indices, control: Control) -> list[Moments]:
    """The moments of each block `order[edges[k]:edges[k + 1]]`, none empty, in one pass over X."""
    n_blocks, width = len(edges) - 1, sample.x.shape[1] + 2
    # Blocks are cut into pieces by the data's size alone, so that the thread count changes no digit.
    sizes = np.diff(edges)
    affordable = max(sizes.min() // (16 * width), 2 // n_blocks)  # each piece has its own sums
    pieces = int(max(min(affordable, sizes.min() // (4 * _RUN), max(2, 16 // n_blocks)), 1))
    cuts = edges[:-1] + np.arange(pieces + 1)[:, None] * sizes // pieces
    spans = np.stack((cuts[:-1].ravel(), cuts[1:].ravel()), axis=1)
    lengths = np.diff(spans).ravel().tolist()
    origins, sums = np.empty((len(spans), width - 1)), np.zeros((len(spans), width, width))
    cost = float(sizes.sum()) * width * width / 2
    together = 1 if sample.x.flags.c_contiguous and cost > 1e6 else min(n_blocks, -(-len(spans) // control.threads), 16)

    def read(first: int) -> list[Moments]:
        group = slice(first, first + together)
        buffer = np.empty((together, min(_RUN, max(lengths)), width))
        accumulate(
            sample.x, sample.y, sample.weights, order, spans[group], origins[group], buffer, sums[group], control.stop
        )
        control.check()
        return list(map(_centred, lengths[group], origins[group], sums[group], strict=True))

    parts = [part for group in control.map(read, range(0, len(spans), together), cost, report=True) for part in group]
    return [merge(parts[block::n_blocks]) for block in range(n_blocks)]


def sparse_moments(shifted: Shifted, order: Indices, edges: Indices, control: Control) -> list[Moments]:
    """As `dense_moments`, visiting only the stored entries."""
    x, width = shifted.by_row, len(shifted.origin) + 1

    def read(span: tuple[int, int]) -> Moments:
        rows, sums = order[span[0] : span[1]], np.zeros((width, width))
        accumulate_sparse(x, shifted.y, shifted.weights, rows, sums)
        return _centred(len(rows), shifted.origin, sums)

    return control.map(read, list(pairwise(edges.tolist())), 8.0 * len(x.values) ** 2 / len(shifted.y), report=True)


def _centred(rows: int, origin: Floats, sums: Floats) -> Moments:
    """From the products of [x y 1] about `origin`, which become `cross`."""
    mean = np.empty(len(origin))
    centre_sums(sums, mean)
    return Moments(rows, float(sums[-1, -1]), origin, mean, sums)
