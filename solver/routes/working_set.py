"""The few columns of a wide X that one split solves over, with their Gram matrix."""

import numpy as np

from solver.arrays import Floats, Indices, Mask, Singles
from solver.kernels.columns import gather, summarise_rows
from solver.kernels.descent import Problem
from solver.kernels.screen import place_products
from solver.penalty import Penalty
from solver.routes.gram import GramSolver, padded
from solver.routes.rows import RowRoute
from solver.scaling import reciprocal, scaling
from solver.trace import Trace


class WorkingSet:
    """Columns sit in slots, standardised on the training rows. Training rows come first; every row is times √share."""

    def __init__(self, route: RowRoute, split: int, penalty: Penalty) -> None:
        sample, folds = route.sample, route.folds
        self._x, self.penalty, self.options, self._floor = sample.x, penalty, route.options, route.floor
        self._memory = route.control.memory
        self._training, held_out = folds.positions(split)
        self._rows = folds.order[np.concatenate((self._training, held_out))]
        weights, self._n = sample.weights[self._rows], len(self._training)
        self._shares = weights[: self._n] / weights[: self._n].sum()
        self._roots = np.sqrt(np.concatenate((self._shares, weights[self._n :] / weights[self._n :].sum())))
        self.n_rows = len(folds.order)
        self._stretch = np.sqrt(sample.weights.sum() / weights[: self._n].sum())
        self._y = sample.y[None, self._rows].copy()
        self._y_centre = self._standardise(self._y, scale=False)[0][0]

        # Past its limit, sweeps over X are about as quick as solves with its Gram matrix, and take far less memory.
        self.size, self.limit = 0, max(2 * len(self._rows), int(np.clip(0.75 * np.sqrt(sample.x.size), 400, 1500)))
        self._columns = np.empty(0, np.int64)
        self._data, self._gram = np.empty((0, len(self._rows))), np.empty((0, 0))
        self._vectors = np.empty((9, 0))  # centre, inverse, the last two solutions, c, and the penalty's terms
        self._solver = GramSolver(0)

    @property
    def columns(self) -> Indices:
        return self._columns[: self.size]

    def idle(self) -> Mask:
        """Which slots could be given to other columns."""
        return np.asarray(~(self._solver.holds(self.size) | self._vectors[2:4, : self.size].any(axis=0)))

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
        self._vectors[:, slots] = (
            centre,
            inverse,
            zeros,
            zeros,
            target,
            *self.penalty.restricted(columns).terms(inverse),
        )
        place_products(training @ self._data[: self.size, : self._n].T, slots, self._gram)

    def start_from(self, coefficients: Floats) -> None:
        """Start from these coefficients, by slot, in the caller's units."""
        self._vectors[2:4, : self.size] = coefficients * reciprocal(self._vectors[1, : self.size])

    def solve(self, lambdas: Floats, stop: Mask) -> tuple[Trace, Floats, Singles]:
        """Solve at `lambdas[2:]`, the first two being those of the last accepted solutions.

        Returns the trace, and the length and direction of each residual as the screening columns meet it.
        """
        vectors = self._vectors[:, : self.size]
        centre, inverse, _, _, *problem = vectors
        self._path = np.empty((len(lambdas), self.size))
        self._path[:2], path = vectors[2:4], self._path[2:]
        violations, _ = self._solver.trace(
            Problem(self._gram, *problem), lambdas, self._path, self.options.tol, self._floor, stop
        )
        residuals = self._y - path @ self._data[: self.size]
        training, held_out = residuals[:, : self._n], residuals[:, self._n :]
        errors = np.vecdot(training, training), np.vecdot(held_out, held_out)
        columns = self.columns.copy()
        coefficients = self.penalty.restricted(columns).unscale(path, inverse)
        self._memory.keep(coefficients.size + self.size + 200, coefficients)
        trace = Trace([(columns, coefficients)], self._y_centre - coefficients @ centre, *errors, violations)

        screened = np.zeros((len(path), self.n_rows + 1))
        screened[:, self._training], screened[:, -1] = training * self._stretch, training @ self._roots[: self._n]
        norms = np.sqrt(np.vecdot(screened, screened))
        return trace, norms, (screened * reciprocal(norms)[:, None]).astype(np.float32)

    def accept(self, count: int) -> None:
        """Keep the first `count` points of the last `solve`."""
        self._vectors[2:4, : self.size] = self._path[count : count + 2]

    def _standardise(self, block: Floats, scale: bool) -> tuple[Floats, Floats]:
        mean, variance = np.empty((2, len(block)))
        summarise_rows(block, self._shares, mean, variance, self.options.fit_intercept)
        centre, inverse, _ = scaling(mean, variance, self.options)
        block *= self._roots
        if scale:
            block *= inverse[:, None]
        return centre, inverse

    def _reserve(self, size: int) -> None:
        if size <= len(self._columns):
            return
        capacity, used = max(size * 5 // 4, 256), self.size
        columns, vectors = np.empty(capacity, np.int64), np.empty((9, capacity))
        data, gram = np.empty((capacity, len(self._rows))), np.empty((capacity, padded(capacity)))
        self._memory.keep(data.size + 2 * gram.size + 250 * capacity, data)  # with the factor, and room to solve
        columns[:used], vectors[:, :used] = self.columns, self._vectors[:, :used]
        data[:used], gram[:used, :used] = self._data[:used], self._gram[:used, :used]
        self._columns, self._vectors, self._data, self._gram = columns, vectors, data, gram
        self._solver.grow(capacity)
