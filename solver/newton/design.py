"""X as Newton's method uses it: Xβ, Xᵀr and blocks of it, on the rows that have weight and less an `origin`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.families.family import Scratch
from solver.kernels.compressed import lines_gradient, lines_linear
from solver.kernels.panels import PANEL, Strided, dense_gradient, dense_linear, strided
from solver.sample import Sample
from solver.scaling import above, reciprocal
from solver.shift import Shifted, dense_medians

_CHUNK_CELLS = 200_000  # of X: a chunk stays in the cache between Xβ and Xᵀr
_MOST_TASKS = 8  # that a sum is divided into
_NEAR = 1e3  # a column within this many standard deviations of 0 keeps enough digits without being shifted
_SMALL_CELLS = 4e6  # an X up to this size is copied, if it must be shifted


def chunks(n: int, width: int) -> list[slice]:
    """Runs of about equal length, for n rows of this many cells. A width of 0 stands for sparse rows."""
    count = -(-n // (min(max(_CHUNK_CELLS // width, 256), 4096) if width else 65536))
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]


class Design(ABC):
    """Its columns are X's in some `order`. Each lane and output uses those that its row of `lines` names."""

    order: Indices
    origin: Floats  # what `linear` and `gradient` take from each column
    median: Floats  # what `shifted` does

    @abstractmethod
    def parts(self) -> list[slice]:
        """The runs of rows that `linear` and `gradient` take."""

    @abstractmethod
    def linear(self, rows: slice, lines: Indices, lanes: Indices, coefficients: Floats, eta: Floats) -> None:
        """Write b + xβ to `eta`, for each of `lanes` and each output."""

    @abstractmethod
    def gradient(self, rows: slice, lines: Indices, lanes: Indices, residuals: Floats, sums: Floats) -> None:
        """Write [1 x]ᵀr to `sums`, likewise."""

    @abstractmethod
    def shifted(self, rows: slice | Indices, columns: Indices | None = None) -> Any:
        """Part of X less its medians: an array, or a sparse one. The next call may overwrite it."""

    @abstractmethod
    def correlated(
        self, columns: Indices, least: float, mean: Floats, variance: Floats, control: Control
    ) -> Iterator[tuple[Indices, Floats]]:
        """As `PathSolver.correlated`. All are in X's order, and `mean` is of the shifted columns."""


class InPlace(Design):
    """A dense X that is read where it lies, a chunk at a time. Every lane uses every column."""

    def __init__(self, sample: Sample, control: Control) -> None:
        control.memory.keep(min(sample.x.size, _SMALL_CELLS), self)
        self._x, self._rows, self._weights = sample.x, sample.rows, sample.weights[sample.rows]
        self._whole = len(sample.rows) == len(sample.x)
        self.order, self._scratch = np.arange(sample.x.shape[1]), Scratch()
        self.origin = self.median = dense_medians(sample)
        self._in_place: dict[int, Strided] = {}  # the parts that need not be shifted at every pass, by first row

    def settle(self, variance: Floats) -> None:
        """Choose the origin, now that the columns' spreads are known."""
        if self._whole and (self.median**2 <= _NEAR**2 * variance)[variance > 0].all():
            self.origin = np.zeros(len(variance))
            self._in_place = {rows.start: strided(self._x, rows.start) for rows in self.parts()}
        elif self._x.size <= _SMALL_CELLS:
            self._in_place = {rows.start: strided(self.shifted(rows).copy("K")) for rows in self.parts()}

    def parts(self) -> list[slice]:
        return chunks(len(self._rows), len(self.order))

    def linear(self, rows: slice, lines: Indices, lanes: Indices, coefficients: Floats, eta: Floats) -> None:
        width, n = coefficients.shape[2], eta.shape[2]
        scratch = self._room(n + width + 4)
        dense_linear(self._strided(rows), coefficients.reshape(-1, width), *scratch, eta.reshape(-1, n))

    def gradient(self, rows: slice, lines: Indices, lanes: Indices, residuals: Floats, sums: Floats) -> None:
        width, n = sums.shape[2], residuals.shape[2]
        scratch = self._room(n + width + 4)
        dense_gradient(self._strided(rows), residuals.reshape(-1, n), *scratch, sums.reshape(-1, width))

    def shifted(self, rows: slice | Indices, columns: Indices | None = None) -> Floats:
        used = slice(None) if columns is None else slice(len(columns))  # a lane has every column, or none
        part = self._x[rows if self._whole else self._rows[rows], used]
        by_row = part.strides[0] >= part.strides[1]
        room = self._scratch("shifted", *part.shape) if by_row else self._scratch("shifted", *part.shape[::-1]).T
        np.subtract(part, self.median[used], out=room)
        return room

    def correlated(
        self, columns: Indices, least: float, mean: Floats, variance: Floats, control: Control
    ) -> Iterator[tuple[Indices, Floats]]:
        def products(rows: slice) -> Floats:
            block = self.shifted(rows)
            block *= np.sqrt(self._weights[rows, None])
            return np.asarray((block.T @ block)[columns] if most else block[:, columns].T @ block)

        inverse, most = reciprocal(np.sqrt(variance)), 2 * len(columns) > len(mean)  # a symmetric product costs half
        covariances = add_up(products, self.parts(), control, len(self._rows) * len(columns) * len(mean))
        covariances = covariances / self._weights.sum() - np.outer(mean[columns], mean)
        return (above(row * inverse * inverse[j], least) for j, row in zip(columns, covariances, strict=True))

    def _room(self, size: int) -> tuple[Floats, Indices]:
        return self._scratch("panels", size, PANEL), self._scratch("offsets", size).view(np.int64)

    def _strided(self, rows: slice) -> Strided:
        return self._in_place.get(rows.start) or strided(self.shifted(rows))


class ByColumn(Design):
    """A copy of X, dense or sparse, stored column by column. Empty columns are left out."""

    def __init__(self, sample: Sample, centred: bool, control: Control) -> None:
        control.memory.keep(7 * sample.x.nnz if sample.is_sparse else sample.x.size, self)
        rows = sample.rows
        x = sample.x if len(rows) == len(sample.y) else sample.x[rows]
        self._shifted = Shifted(Sample(x, np.zeros(len(rows)), sample.weights[rows], np.arange(len(rows))), centred)
        self.order, self.x = self._shifted.by_length
        self.origin = self.median = self._shifted.origin[self.order]
        shape = len(self.order), len(rows)
        self.transposed: Any = (
            sparse.csr_array((self.x.values, self.x.indices, self.x.indptr), shape)
            if sample.is_sparse
            else self.x.values.reshape(shape)
        )

    def parts(self) -> list[slice]:
        return [slice(0, self.transposed.shape[1])]

    def linear(self, rows: slice, lines: Indices, lanes: Indices, coefficients: Floats, eta: Floats) -> None:
        lines_linear(self.x, lines, lanes, coefficients, eta)

    def gradient(self, rows: slice, lines: Indices, lanes: Indices, residuals: Floats, sums: Floats) -> None:
        lines_gradient(self.x, lines, lanes, residuals, sums)

    def shifted(self, rows: slice | Indices, columns: Indices | None = None) -> Any:
        if isinstance(self.transposed, np.ndarray):
            if columns is None or isinstance(rows, slice):
                return self.transposed[slice(None) if columns is None else columns, rows].T
            return self.transposed[np.ix_(columns, rows)].T
        return self._shifted.matrix[rows][:, self.order if columns is None else self.order[columns]]

    def correlated(
        self, columns: Indices, least: float, mean: Floats, variance: Floats, control: Control
    ) -> Iterator[tuple[Indices, Floats]]:
        return self._shifted.correlated(columns, least, mean, variance, control)


def add_up[Part](
    term: Callable[[Part], Floats], parts: list[Part], control: Control, cost: float, most: int = _MOST_TASKS
) -> Floats:
    """The sum of a term over some parts. Only their number settles the `most` groups, so threads change no digit."""
    if len(parts) == 1:
        return term(parts[0])
    count = min(len(parts), most)
    runs = [parts[len(parts) * k // count : len(parts) * (k + 1) // count] for k in range(count)]
    return reduce(np.add, control.map(lambda run: reduce(np.add, map(term, run)), runs, cost))
