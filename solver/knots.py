"""The knots of a lasso path: each λ at which a feature enters or leaves. Between two, the path is a straight line."""

from dataclasses import replace

import numpy as np

from solver.arrays import Floats, Indices
from solver.grid import Grid
from solver.kernels.cholesky import append, remove, solve_backward
from solver.routes.gram import empty_factor
from solver.routes.route import NOISE, Route
from solver.trace import Model

MOST_KNOTS = 2000
_SAME = 1e-10  # two λ this close, relatively, are one point


def with_knots(route: Route, grid: Grid, lambdas: Floats) -> tuple[Grid, bool]:
    """A grid of `lambdas` and the knots among them, and whether those are all the knots."""
    homotopy = _Homotopy(route, grid)
    knots, exact = np.empty(0), True
    if grid.largest > lambdas[-1]:
        knots, exact = homotopy.follow(grid.largest, lambdas[-1])
    knots = knots[(knots < lambdas[0]) & (np.diff(knots, prepend=np.inf) < -_SAME * knots)]
    route.control.memory.expect(2 * len(knots) * len(lambdas))
    knots = knots[np.abs(knots[:, None] - lambdas).min(axis=1) > 10 * _SAME * knots]
    return replace(grid, lambdas=np.sort(np.concatenate((lambdas, knots)))[::-1].copy()), exact


class _Homotopy:
    """Follows the path piece by piece. Features that ever enter get a slot, holding their row of the Gram matrix."""

    def __init__(self, route: Route, grid: Grid) -> None:
        self._route, self._factors = route, grid.penalty.factors
        capacity = min(route.n_features, MOST_KNOTS + len(grid.start.columns))
        self._slots: dict[int, int] = {}
        self._features = np.empty(capacity, np.int64)
        self._rows, self._gram = np.empty((capacity, route.n_features)), np.empty((capacity, capacity))
        self._factor = empty_factor(capacity)
        self._outside = route.scaling.inverse[:-1] > 0
        self._dependent: list[int] = []  # refused until a member leaves
        for feature in grid.start.columns:
            self._enter(int(feature), 0.0)

    def follow(self, lam: float, end: float) -> tuple[Floats, bool]:
        """The knots from `lam` down to `end`, and whether every piece between them was found and is optimal."""
        knots: list[float] = []
        optimal, route = True, self._route
        for _ in range(MOST_KNOTS):
            route.control.check()
            members, signs, (level, slope), (drift, turn) = self._piece()
            # β(λ) = level − λ slope, and the gradient is drift + λ turn.
            room = self._factors - np.sign(drift) * turn
            moving = self._outside & (np.abs(drift) > 10 * NOISE * route.gradient_limit)
            entries = np.where(moving, np.abs(drift) / np.maximum(room, np.abs(drift) / lam + 1e-300), 0)
            crossing = (level * signs < 0) & (slope != 0)
            exits = np.minimum(np.divide(level, slope, out=np.zeros(len(level)), where=crossing), lam)
            following = max(entries.max(), exits.max(initial=0), end)
            if following < lam * (1 - _SAME):
                middle = (lam + following) / 2
                gradient = drift + middle * turn
                breach = np.abs(gradient) - middle * self._factors
                breach[members] = np.abs(gradient - middle * self._factors * np.sign(gradient))[members]
                allowed = max(route.options.tol, 1e-8) * np.maximum(middle, route.floor * route.spreads)
                optimal &= bool((breach <= allowed).all())
            lam = following
            if lam <= end:
                return np.array(knots), optimal
            # A knot is placed a hair to the side where its coefficient is 0, so that it is exactly 0 there.
            if entries.max() == lam:
                if self._enter(int(entries.argmax()), np.sign(drift[entries.argmax()])):
                    knots.append(lam * (1 + _SAME))
            else:
                self._leave(int(exits.argmax()))
                knots.append(lam * (1 - _SAME))
        return np.array(knots), False

    def _piece(self) -> tuple[Indices, Floats, Floats, Floats]:
        """The members, their signs, and the lines in λ that their coefficients and every gradient follow."""
        factor, size = self._factor, self._factor.size[0]
        slots, line = factor.members[:size], factor.solved[:, :size].copy()
        for side in line:
            solve_backward(factor.upper, size, side)
        by_slot = np.zeros((2, len(self._slots)))
        by_slot[:, slots] = line
        gradient = by_slot @ self._rows[: len(self._slots)]
        gradient[0] = self._route.empty_gradient - gradient[0]
        return self._features[slots], factor.sides[1, slots], line, gradient

    def _enter(self, feature: int, sign: float) -> bool:
        route, factor = self._route, self._factor
        if feature not in self._slots:
            # The arrays are allocated whole, but their pages are taken only as slots are filled.
            route.control.memory.keep(route.n_features + 2 * len(self._gram), self)
            slot = self._slots[feature] = len(self._slots)
            inverse = route.scaling.inverse[:-1]
            self._features[slot] = feature
            self._rows[slot] = route.covariances(Model(np.array([feature]), -inverse[[feature]]), 0.0) * inverse
            self._gram[slot, : slot + 1] = self._gram[: slot + 1, slot] = self._rows[slot, self._features[: slot + 1]]
        slot = self._slots[feature]
        factor.sides[:, slot] = route.empty_gradient[feature], sign * self._factors[feature]
        append(factor, self._gram, np.array([slot]), False, False)
        self._outside[feature] = False
        if factor.position[slot] < 0:
            self._dependent.append(feature)
        return bool(factor.position[slot] >= 0)

    def _leave(self, position: int) -> None:
        self._outside[[self._features[self._factor.members[position]], *self._dependent]] = True
        self._dependent.clear()
        remove(self._factor, position)
