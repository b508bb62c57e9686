"""The knots of a lasso path: each λ at which a feature enters or leaves. Between two, the path is a straight line."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solver.arrays import Floats, Indices
from solver.certificate import NOISE
from solver.folds import WHOLE
from solver.kernels.certificate import kkt_violation
from solver.kernels.cholesky import append, empty_factor, remove, solve_backward
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.trace import Coefficients, Trace

MOST_KNOTS = 2000
_SAME = 1e-10  # two λ this close, relatively, are one point


class Homotopy:
    """Follows the path of some columns piece by piece. Any that enters gets a slot, holding its row of their Gram."""

    def __init__(
        self,
        solver: PathSolver,
        columns: Indices,
        gram_row: Callable[[int], Floats],
        penalty: Penalty,
        start: Coefficients,
    ) -> None:
        """`columns` ascend, and include those of `start`. From here on, a feature is a position among them."""
        self._solver, self._gram_row, inverse = solver, gram_row, solver.scaling.inverse[columns]
        self._penalty, self._factors = penalty.restricted(columns).scaled(inverse), penalty.factors[columns]
        self._target, self._spreads = solver.empty_gradient[columns], solver.spreads[columns]
        self._noise = 10 * NOISE * solver.gradient_limit[columns]
        capacity = min(len(columns), MOST_KNOTS + len(start.columns))
        self._slots: dict[int, int] = {}
        self._features = np.empty(capacity, np.int64)
        self._rows, self._gram = np.empty((capacity, len(columns))), np.empty((capacity, capacity))
        self._factor = empty_factor(capacity)
        self._outside = inverse > 0
        self._dependent: list[int] = []  # refused until an active feature leaves
        for feature in columns.searchsorted(start.columns):
            self._enter(int(feature), 0.0)

    def follow(self, lam: float, end: float) -> tuple[Floats, bool]:
        """The knots from `lam` down to `end`, and whether every piece between them was found and is optimal."""
        if lam <= end:
            return np.empty(0), True
        knots: list[float] = []
        optimal = True
        for _ in range(MOST_KNOTS):
            self._solver.control.check()
            active, signs, (level, slope), (drift, turn) = self._piece()
            # β(λ) = level − λ slope, and the gradient is drift + λ turn.
            room = self._factors - np.sign(drift) * turn
            moving = self._outside & (np.abs(drift) > self._noise)
            entries = np.where(moving, np.abs(drift) / np.maximum(room, np.abs(drift) / lam + 1e-300), 0)
            crossing = (level * signs < 0) & (slope != 0)
            exits = np.minimum(np.divide(level, slope, out=np.zeros(len(level)), where=crossing), lam)
            following = max(entries.max(), exits.max(initial=0), end)
            if following < lam * (1 - _SAME):
                middle = (lam + following) / 2
                optimal &= self._is_optimal(middle, active, drift + middle * turn)
            lam = following
            if lam <= end:
                return _distinct(knots), optimal
            # A knot is placed a hair to the side where its coefficient is 0, so that it is exactly 0 there.
            if entries.max() == lam:
                if self._enter(int(entries.argmax()), np.sign(drift[entries.argmax()])):
                    knots.append(lam * (1 + _SAME))
            else:
                self._leave(int(exits.argmax()))
                knots.append(lam * (1 - _SAME))
        return _distinct(knots), False

    def _is_optimal(self, lam: float, active: Indices, gradient: Floats) -> bool:
        """The lasso's conditions depend on the coefficients only through their signs, which their gradients share."""
        solver, signs = self._solver, np.zeros(len(gradient))
        signs[active] = np.sign(gradient[active])
        worst = kkt_violation(self._penalty, float(lam), signs, gradient, self._spreads, float(lam), solver.floor)
        return worst <= max(solver.parameters.tol, 1e-8)

    def _piece(self) -> tuple[Indices, Floats, Floats, Floats]:
        """The active features, their signs, and the lines in λ that their coefficients and every gradient follow."""
        factor, size = self._factor, self._factor.size[0]
        slots, line = factor.active[:size], factor.solved[:, :size].copy()
        for side in line:
            solve_backward(factor.upper, size, side)
        by_slot = np.zeros((2, len(self._slots)))
        by_slot[:, slots] = line
        gradient = by_slot @ self._rows[: len(self._slots)]
        gradient[0] = self._target - gradient[0]
        return self._features[slots], factor.sides[1, slots], line, gradient

    def _enter(self, feature: int, sign: float) -> bool:
        solver, factor = self._solver, self._factor
        if feature not in self._slots:
            # The arrays are allocated whole, but their pages are taken only as slots are filled.
            solver.control.memory.keep(len(self._target) + 2 * len(self._gram), self)
            slot = self._slots[feature] = len(self._slots)
            self._features[slot] = feature
            self._rows[slot] = self._gram_row(feature)
            self._gram[slot, : slot + 1] = self._gram[: slot + 1, slot] = self._rows[slot, self._features[: slot + 1]]
        slot = self._slots[feature]
        factor.sides[:, slot] = self._target[feature], sign * self._factors[feature]
        append(factor, self._gram, np.array([slot]), False, False)
        self._outside[feature] = False
        if factor.position[slot] < 0:
            self._dependent.append(feature)
        return bool(factor.position[slot] >= 0)

    def _leave(self, position: int) -> None:
        self._outside[[self._features[self._factor.active[position]], *self._dependent]] = True
        self._dependent.clear()
        remove(self._factor, position)


def knots_among_few(
    solver: PathSolver,
    root_of: Callable[[Indices], Floats],
    penalty: Penalty,
    start: Coefficients,
    top: float,
    end: float,
    known: Trace,
) -> tuple[Floats, bool]:
    """As `PathSolver.knots`, following only the columns that are known to enter, whose Gram matrix is root · rootᵀ.

    If no other column is in the solution at any knot, none is in between.
    """
    columns = np.union1d(known.used(), [*start.columns, np.abs(solver.empty_gradient).argmax()]).astype(np.int64)
    while True:
        knots, exact = Homotopy(solver, columns, partial(_gram_row, root_of(columns)), penalty, start).follow(top, end)
        used = solver.trace(penalty, knots, {WHOLE: start})[0].used() if len(knots) else columns
        if np.isin(used, columns).all():
            return knots, exact
        columns = np.union1d(columns, used)


def _gram_row(root: Floats, k: int) -> Floats:
    return np.asarray(root @ root[k])


def _distinct(knots: list[float]) -> Floats:
    falling = np.array(knots)
    return np.asarray(falling[np.diff(falling, prepend=np.inf) < -_SAME * falling])
