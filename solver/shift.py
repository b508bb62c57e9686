"""X in compressed form, moved near zero where that costs little, so that implicit centring loses no digits."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.kernels.columns import gather
from solver.kernels.compressed import Compressed, correlate
from solver.sample import Sample
from solver.scaling import above, reciprocal

_LONG = 1 / 3  # of the rows


class Shifted:
    """[X y] less an `origin`. Rows of weight 0 hold nothing that is not finite.

    The origin is the median, which lies within one standard deviation of the mean. It is 0 for any column that is
    mostly zeros, so a sparse matrix at most doubles.
    """

    def __init__(self, sample: Sample, shift: bool = True) -> None:
        self._sample, self.weights = sample, sample.weights
        self.origin = np.zeros(sample.x.shape[1] + 1)
        if shift:
            self.origin[-1] = sample.y @ sample.weights / sample.weights.sum()
            self.origin[:-1] = _sparse_medians(sample) if sample.is_sparse else dense_medians(sample)
        self.y = sample.y - self.origin[-1]

    @cached_property
    def by_row(self) -> Compressed:
        return _compressed(self.matrix)

    @cached_property
    def by_column(self) -> Compressed:
        if self._sample.is_sparse:
            return _compressed(self.matrix.tocsc())
        n, p = self._sample.x.shape
        values = np.empty((p, n))
        gather(self._sample.x, np.arange(n), np.arange(p), values)
        values -= self.origin[:-1, None]
        values[:, self.weights == 0] = 0
        return Compressed(np.arange(p + 1) * n, np.empty(0, np.uint32), values.ravel())

    @cached_property
    def by_length(self) -> tuple[Indices, Compressed]:
        """The order of the columns that have entries, and those columns.

        They go from the shortest up, which lets the processor predict where each ends. The longest are filled in with
        zeros, as a full column is quicker to read.
        """
        x, n = self.by_column, len(self.y)
        lengths = np.diff(x.indptr)
        order = lengths.argsort(kind="stable")[np.count_nonzero(lengths == 0) :]
        if not self._sample.is_sparse:
            return order, x
        columns, long = sparse.csr_array((x.values, x.indices, x.indptr), (len(lengths), n)), lengths[order] > _LONG * n
        short, full = columns[order[~long]], columns[order[long]].toarray()
        ends = np.concatenate((short.indptr, short.nnz + n * np.arange(1, len(full) + 1)))
        rows = np.concatenate((short.indices, np.tile(np.arange(n), len(full))), dtype=np.uint32, casting="unsafe")
        return order, Compressed(ends, rows, np.concatenate((short.data, full.ravel())))

    def correlated(
        self, columns: Indices, least: float, mean: Floats, variance: Floats, control: Control
    ) -> Iterator[tuple[Indices, Floats]]:
        """As `PathSolver.correlated`, given the moments of the shifted columns."""
        p, inverse = len(mean), reciprocal(np.sqrt(variance))
        shares = self.weights / self.weights.sum()
        if not self._sample.is_sparse:
            control.memory.expect(2 * 64 * p)
            dense = self.by_column.values.reshape(p, -1)
            for first in range(0, len(columns), 64):
                chosen = columns[first : first + 64]
                rows = (dense[chosen] - mean[chosen, None]) * shares * inverse[chosen, None]
                yield from (above(products * inverse, least) for products in rows @ dense.T)
            return
        # Columns that share no row correlate only through their means, and strongly only if one mean is large.
        crowded = np.abs(mean) * inverse > least**0.5
        (sums, values), (seen, found) = np.empty((2, p)), np.full((2, p), -1)
        always, everyone = crowded.nonzero()[0], np.arange(p)
        for j in columns:
            others = everyone if crowded[j] else always
            count = correlate(self.by_column, self.by_row, shares, j, mean, inverse, sums, seen, found, values, others)
            strong = values[:count] > least
            yield found[:count][strong], values[:count][strong]

    @cached_property
    def matrix(self) -> Any:
        """A sparse X, shifted."""
        x = self._sample.x
        if len(self._sample.rows) < x.shape[0]:
            present = np.repeat(self.weights > 0, np.diff(x.indptr))
            x = sparse.csr_array((np.where(present, x.data, 0), x.indices, x.indptr), x.shape)
        if self.origin[:-1].any():
            x = x - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(self.origin[None, :-1])
            x.sort_indices()
        return x


def _compressed(x: Any) -> Compressed:
    return Compressed(x.indptr.astype(np.int64), x.indices.astype(np.uint32), x.data)


def dense_medians(sample: Sample) -> Floats:
    few = np.sort(sample.x[sample.rows[:: 1 + len(sample.rows) // 16]], axis=0)
    return np.asarray(few[len(few) // 2])


def _sparse_medians(sample: Sample) -> Floats:
    x, weights = sample.x, sample.weights
    pattern = sparse.csr_array((np.ones(x.nnz), x.indices, x.indptr), x.shape)
    medians = np.zeros(x.shape[1])
    crowded = np.flatnonzero(weights @ pattern > weights.sum() / 2)
    columns = x[:, crowded].tocsc()
    for j, start, end in zip(crowded, columns.indptr, columns.indptr[1:], strict=False):
        stored = weights[columns.indices[start:end]]
        values, shares = np.append(columns.data[start:end], 0), np.append(stored, weights.sum() - stored.sum())
        order = values.argsort()
        medians[j] = values[order[shares[order].cumsum().searchsorted(shares.sum() / 2)]]
    return medians
