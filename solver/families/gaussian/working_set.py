"""The few columns of a wide X that one split solves over, with their Gram matrix."""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask, Singles
from solver.families.gaussian.gram import GramSolver
from solver.families.gaussian.least_squares import RowSolver
from solver.kernels.cholesky import padded
from solver.kernels.columns import gather, summarise_rows
from solver.kernels.coordinate import ScaledPenalty
from solver.kernels.descent import GramProblem
from solver.kernels.screen import place_products
from solver.penalty import Penalty
from solver.scaling import reciprocal, scaling
from solver.trace import Trace


class _Slots(NamedTuple):
    """What is kept of the column in each slot."""

    centre: Floats
    inverse: Floats
    earlier: Floats  # the last two solutions
    latest: Floats
    target: Floats  # its product with y
    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats


class WorkingSet:
    """Columns sit in slots, standardised on the training rows. Training rows come first; every row is times √share."""

    def __init__(self, solver: RowSolver, split: int, penalty: Penalty, limit: int) -> None:
        sample, folds = solver.sample, solver.folds
        self._x, self.penalty, self.parameters, self._floor = sample.x, penalty, solver.parameters, solver.floor
        self._memory = solver.control.memory
        self._training, held_out = folds.positions(split)
        self._rows = folds.order[np.concatenate((self._training, held_out))]
        weights, self._n = sample.weights[self._rows], len(self._training)
        self._shares = weights[: self._n] / weights[: self._n].sum()
        self._roots = np.sqrt(np.concatenate((self._shares, weights[self._n :] / weights[self._n :].sum())))
        self.n_rows = len(folds.order)
        self._stretch = np.sqrt(sample.weights.sum() / weights[: self._n].sum())
        self._y = sample.y[None, self._rows].copy()
        self._y_centre = self._standardise(self._y, scale=False)[0][0]

        self.size, self.limit = 0, limit
        self._columns = np.empty(0, np.int64)
        self._data, self._gram = np.empty((0, len(self._rows))), np.empty((0, 0))
        self._vectors = np.empty((len(_Slots._fields), 0))
        self._solver = GramSolver(0)

    @property
    def columns(self) -> Indices:
        return self._columns[: self.size]

    @property
    def _slots(self) -> _Slots:
        return _Slots(*self._vectors[:, : self.size])

    def idle(self) -> Mask:
        """Which slots could be given to other columns."""
        slots = self._slots
        return np.asarray(~self._solver.holds(self.size) & (slots.earlier == 0) & (slots.latest == 0))

    def place(self, columns: Indices, slots: Indices) -> None:
        """Put `columns` in these idle slots, and in new ones once those run out."""
        fresh = len(columns) - len(slots)
        self._reserve(self.size + fresh)
        slots = np.concatenate((slots, np.arange(self.size, self.size + fresh)))
        self.size += fresh
        self._memory.expect(len(columns) * (len(self._rows) + self.size))
        block = np.empty((len(columns), len(self._rows)))
        gather(self._x, self._rows, columns, block)
        centre, inverse = self._standardise(block, scale=True)
        self._columns[slots], self._data[slots], training = columns, block, block[:, : self._n]
        target, zeros = training @ self._y[0, : self._n], np.zeros(len(columns))
        penalty = self.penalty.restricted(columns).scaled(inverse)._asdict()
        self._vectors[:, slots] = _Slots(centre, inverse, earlier=zeros, latest=zeros, target=target, **penalty)
        place_products(training @ self._data[: self.size, : self._n].T, slots, self._gram)

    def start_from(self, coefficients: Floats) -> None:
        """Start from these coefficients, by slot, in the caller's units."""
        slots = self._slots
        slots.earlier[:] = slots.latest[:] = coefficients * reciprocal(slots.inverse)

    def solve(self, lambdas: Floats, stop: Mask) -> tuple[Trace, Floats, Singles]:
        """Solve at `lambdas[2:]`, the first two being those of the last accepted solutions.

        Returns the trace, and the length and direction of each residual as the screening columns meet it.
        """
        slots = self._slots
        problem = GramProblem(self._gram, slots.target, ScaledPenalty(slots.l1, slots.l2, slots.lower, slots.upper))
        self._path = np.empty((len(lambdas), self.size))
        self._path[0], self._path[1], path = slots.earlier, slots.latest, self._path[2:]
        violations, _ = self._solver.trace(problem, lambdas, self._path, self.parameters.tol, self._floor, stop)
        residuals = self._y - path @ self._data[: self.size]
        training, held_out = residuals[:, : self._n], residuals[:, self._n :]
        errors = np.vecdot(training, training), np.vecdot(held_out, held_out)
        columns = self.columns.copy()
        coefficients = self.penalty.restricted(columns).unscale(path, slots.inverse)
        self._memory.keep(coefficients.size + self.size + 200, coefficients)
        trace = Trace([(columns, coefficients)], self._y_centre - coefficients @ slots.centre, *errors, violations)

        screened = np.zeros((len(path), self.n_rows + 1))
        screened[:, self._training], screened[:, -1] = training * self._stretch, training @ self._roots[: self._n]
        norms = np.sqrt(np.vecdot(screened, screened))
        return trace, norms, (screened * reciprocal(norms)[:, None]).astype(np.float32)

    def accept(self, count: int) -> None:
        """Keep the first `count` points of the last `solve`."""
        slots = self._slots
        slots.earlier[:], slots.latest[:] = self._path[count : count + 2]

    def _standardise(self, block: Floats, scale: bool) -> tuple[Floats, Floats]:
        mean, variance = np.empty((2, len(block)))
        summarise_rows(block, self._shares, mean, variance, self.parameters.fit_intercept)
        centre, inverse, _ = scaling(mean, variance, self.parameters)
        block *= self._roots
        if scale:
            block *= inverse[:, None]
        return centre, inverse

    def _reserve(self, size: int) -> None:
        if size <= len(self._columns):
            return
        capacity, used = max(size * 5 // 4, 256), self.size
        columns, vectors = np.empty(capacity, np.int64), np.empty((len(self._vectors), capacity))
        data, gram = np.empty((capacity, len(self._rows))), np.empty((capacity, padded(capacity)))
        self._memory.keep(data.size + 2 * gram.size + 250 * capacity, data)  # with the factor, and room to solve
        columns[:used], vectors[:, :used] = self.columns, self._vectors[:, :used]
        data[:used], gram[:used, :used] = self._data[:used], self._gram[:used, :used]
        self._columns, self._vectors, self._data, self._gram = columns, vectors, data, gram
        self._solver.grow(capacity)
