"""The solutions of one split along a run of λ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from solver.arrays import Floats, Indices
from solver.kernels.compressed import pack_rows

_RUN = 20  # points


class Coefficients(NamedTuple):
    """Non-zero coefficients in the caller's units."""

    columns: Indices
    values: Floats
    intercept: Floats | None = None  # None means the best one for the empty model

    def dense(self, p: int) -> Floats:
        beta = np.zeros(p)
        beta[self.columns] = self.values
        return beta


EMPTY = Coefficients(np.empty(0, np.int64), np.empty(0))


class Solutions(Protocol):
    """Points × columns: an array, or something that computes its rows when they are asked for."""

    def __len__(self) -> int: ...
    def __getitem__(self, points: Any, /) -> Any: ...
    def __array__(self) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Trace:
    """Consecutive points share a segment, whose columns hold all their non-zero coefficients.

    A deviance is twice the mean loss, so for squared error it is the mean squared error.
    """

    segments: list[tuple[Indices, Solutions]]
    intercepts: Floats
    training_deviance: Floats
    held_out_deviance: Floats  # 0 where nothing is held out
    violations: Floats

    def __len__(self) -> int:
        return len(self.intercepts)

    def solutions(self) -> Iterator[Coefficients]:
        rows = ((columns, row) for columns, rows in self.segments for row in np.asarray(rows))
        return (_non_zero(*row, intercept) for row, intercept in zip(rows, self.intercepts, strict=True))

    def solution(self, point: int) -> Coefficients:
        intercept, point = self.intercepts[point], point % len(self)
        for columns, rows in self.segments:
            if point < len(rows):
                return _non_zero(columns, rows[point], intercept)
            point -= len(rows)
        raise IndexError(point)

    def points(self) -> Iterator[Trace]:
        """A trace of each point alone."""
        for point, (columns, values, _) in enumerate(self.solutions()):
            yield Trace([(columns, values[None])], *(measure[point : point + 1] for measure in self._measures()))

    @cached_property
    def counts(self) -> Indices:
        """The number of non-zero coefficients at each point."""
        return np.concatenate([np.count_nonzero(rows, axis=1) for _, rows in self.segments])

    def used(self) -> Indices:
        """The features that are non-zero at any point, ascending."""
        return np.unique(np.concatenate([columns[np.any(rows, axis=0)] for columns, rows in self.segments]))

    def matrix(self, p: int) -> csr_array:
        """Points × features."""
        ends = np.concatenate(([0], self.counts.cumsum()))
        indices, values, point = np.empty(ends[-1], np.int64), np.empty(ends[-1]), 0
        for columns, rows in self.segments:
            pack_rows(columns, np.ascontiguousarray(rows), indices[ends[point] :], values[ends[point] :])
            point += len(rows)
        matrix = csr_array((values, indices, ends), (len(self), p))
        matrix.sort_indices()
        return matrix

    def narrowed(self) -> Trace:
        """The same in short segments, each with only the columns that it uses."""
        runs = ((columns, rows[at : at + _RUN]) for columns, rows in self.segments for at in range(0, len(rows), _RUN))
        segments = [(columns[used := rows.any(axis=0)], rows[:, used]) for columns, rows in runs]
        return replace(self, segments=segments)

    def head(self, count: int) -> Trace:
        """The first `count` points."""
        segments, left = [], count
        for columns, rows in self.segments:
            if left > 0:
                segments.append((columns, rows[:left]))
            left -= len(rows)
        return Trace(segments, *(measure[:count] for measure in self._measures()))

    def _measures(self) -> tuple[Floats, ...]:
        return self.intercepts, self.training_deviance, self.held_out_deviance, self.violations


def join(traces: Sequence[Trace]) -> Trace:
    """One trace after another."""
    measures = map(np.concatenate, zip(*(trace._measures() for trace in traces), strict=True))
    return Trace([segment for trace in traces for segment in trace.segments], *measures)


def reaches(lambdas: Floats) -> Floats:
    """Each step in λ as a multiple of the one before; 0 for the first two, which have no line to follow."""
    steps = np.diff(lambdas)
    return np.concatenate(([0.0, 0.0], np.minimum(steps[1:] / steps[:-1], 2.0)))[: len(lambdas)]


def _non_zero(columns: Indices, row: Floats, intercept: Floats) -> Coefficients:
    used = row != 0
    return Coefficients(columns[used], row[used], intercept)
