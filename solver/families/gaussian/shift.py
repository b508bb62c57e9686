"""X in compressed form, moved near zero where that costs little, so that implicit centring loses no digits."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from solver.arrays import Floats, Indices
from solver.kernels.columns import gather
from solver.kernels.compressed import Compressed
from solver.sample import Sample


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
            self.origin[:-1] = _sparse_medians(sample) if sample.is_sparse else _dense_medians(sample)
        self.y = sample.y - self.origin[-1]

    @cached_property
    def by_row(self) -> Compressed:
        return _compressed(self._matrix)

    @cached_property
    def by_column(self) -> Compressed:
        if self._sample.is_sparse:
            return _compressed(self._matrix.tocsc())
        n, p = self._sample.x.shape
        values = np.empty((p, n))
        gather(self._sample.x, np.arange(n), np.arange(p), values)
        values -= self.origin[:-1, None]
        values[:, self.weights == 0] = 0
        return Compressed(np.arange(p + 1) * n, np.empty(0, np.uint32), values.ravel())

    @cached_property
    def by_length(self) -> tuple[Indices, Compressed]:
        """The order of the columns that have entries, and those columns.

        They go from the shortest up, which lets the processor predict where each ends.
        """
        lengths = np.diff(self.by_column.indptr)
        order = lengths.argsort(kind="stable")[np.count_nonzero(lengths == 0) :]
        return order, _compressed(self._matrix.tocsc()[:, order]) if self._sample.is_sparse else self.by_column

    @cached_property
    def _matrix(self) -> Any:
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


def _dense_medians(sample: Sample) -> Floats:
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
