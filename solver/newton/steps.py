"""The two ways to solve a quadratic model: on a stored Hessian, or by sweeps over the columns."""

from collections.abc import Sequence

import numpy as np

from solver.arrays import Indices
from solver.folds import WHOLE
from solver.kernels import sweeps
from solver.kernels.anderson import empty_history
from solver.kernels.cholesky import BATCH, empty_factor, padded
from solver.kernels.coordinate import ScaledPenalty
from solver.kernels.descent import Work
from solver.kernels.newton import FORECAST, STEP, Hessians, Run, confine_forecast, gram_steps
from solver.kernels.residual import Features, ResidualProblem, empty_room
from solver.newton.design import ByColumn
from solver.newton.iteration import Lane, Newton
from solver.newton.objective import Objective
from solver.scaling import reciprocal

_WORTH = 3  # about one in this many extra trials is due to an old Hessian
_STREAK = 3  # extra trials at one λ that call for a new Hessian, whatever it costs
_SHARED_SIZE = 200  # coordinates: from here, the lanes' steps are worth sharing among threads
_FORCING = 0.05  # a step by sweeps or conjugate gradients aims to leave this share of the violation
_FIRST_GOAL = 1e-3  # the violation that the first sweeps at a λ aim for
_SLOW = 4  # trials at one λ, after which conjugate gradients take turns with sweeps
_MOST_PRODUCTS = 200  # in one run of them


class GramNewton(Newton):
    """A Hessian is kept until the trials that a new one might have saved have cost as much as it would.

    Lanes with the same columns share the Hessian of all the rows, until one that fares badly with it takes its own.
    """

    def __init__(self, objective: Objective, lanes: Sequence[Lane], floor: float) -> None:
        super().__init__(objective, lanes, floor)
        (count, size), n = self.lanes.spreads.shape, objective.n_rows
        objective.control.memory.keep((2 * count + 1) * (size + BATCH) * padded(size), self)
        beta, gradient, earlier_gradient, spread, step, targets = np.empty((6, count, size))
        queue, stale_solves = np.empty((count, size), np.int64), np.zeros((count, 1), np.int64)
        self._hessians = Hessians(
            grams=np.empty((count + 1, size, padded(size))),  # each lane's own, and the shared one
            slots=np.full(count, count) if objective.same_columns and count > 1 else np.arange(count),
            factors=empty_factor(size, count),
            works=Work(beta, gradient, earlier_gradient, spread, step, queue, np.zeros((count, 1)), stale_solves),
            targets=targets,
        )
        self._shared, self._shared_at, self._ready = count, -1, False
        self._extra, self._streak = self.lanes.state["extra"], self.lanes.state["streak"]
        trial = 2 * n * size + 60 * n * objective.shape[0] + 12 * size**2 + 1e5  # in multiply-adds
        self._factor_cost = _WORTH * size**3 / 2 / trial  # in trials
        self._cost = _WORTH * (n * size * (size / 2 + 50) + 3e6) / trial

    def step(self, run: Run, pending: Indices) -> None:
        def solve(lanes: Indices) -> None:
            gram_steps(self.lanes, run, lanes, self._hessians, control.stop)

        self._renew()
        control, size = self.objective.control, self.lanes.spreads.shape[1]
        if size < _SHARED_SIZE or control.threads == 1:
            solve(pending)
        else:
            control.map(solve, list(pending[:, None]), 12.0 * len(pending) * size**2)

    def _renew(self) -> None:
        extra, streaks = self._extra.tolist(), self._streak.tolist()
        if self._ready and max(streaks) < _STREAK and sum(extra) < self._cost:
            return
        slots = self._hessians.slots.tolist()
        sharing = [lane for lane, slot in enumerate(slots) if slot == self._shared]
        if sharing:
            point = int(self.lanes.state["point"][sharing[0]])
            struggling = [lane for lane in sharing if streaks[lane] >= _STREAK]
            wasted = sum(extra[lane] for lane in sharing) >= self._cost + len(sharing) * self._factor_cost
            if not self._ready or wasted or (struggling and abs(point - self._shared_at) > 1):
                self._compute(sharing, WHOLE)
                self._shared_at = point
            else:
                for lane in struggling:
                    self._hessians.slots[lane] = slots[lane] = lane
        for lane, slot in enumerate(slots):
            wasted = extra[lane] >= self._cost + self._factor_cost or streaks[lane] >= _STREAK
            if slot == lane and (wasted or not self._ready):
                self._compute([lane], self.objective.splits[lane])
        self._ready = True

    def _compute(self, lanes: list[int], split: int) -> None:
        """At the first of some lanes, for them all."""
        hessians, beta = self._hessians, self.lanes.best[lanes[0], 0]
        gram = hessians.grams[hessians.slots[lanes[0]], :, : len(beta)]
        self.objective.hessian(lanes[0], beta, split, gram)
        hessians.works.spread[lanes] = np.sqrt(np.maximum(gram.diagonal(), 0))
        hessians.factors.size[lanes], hessians.factors.position[lanes] = 0, -1
        self._extra[lanes] = self._streak[lanes] = self.lanes.state["mixed"][lanes] = 0


class SweepNewton(Newton):
    """Each step reweights the rows afresh, and sweeps each output in turn. It needs every column of a `ByColumn`."""

    forecast_points = 2  # its forecast is of β itself, whose kinks a longer one would magnify

    def __init__(self, objective: Objective, lanes: Sequence[Lane], floor: float) -> None:
        super().__init__(objective, lanes, floor)
        (outputs, width), data = objective.shape, objective.data
        objective.control.memory.keep((20 + 6 * outputs) * objective.n_rows + 20 * width, self)
        self._weighted, history = np.empty(objective.n_rows + 1), empty_history(objective.n_rows, width - 1)
        self._centre, self._curvature = np.zeros((2, width - 1))
        self._diagonals = np.ones(objective.spreads.shape)  # of the Hessians, as the sweeps last saw them
        assert isinstance(data.design, ByColumn)
        self._sweeper = sweeps.Sweeper(sweeps.empty_block(0), empty_room(data.design.x), history)
        objective.control.memory.keep(2.5 * len(data.design.x.indices), self)
        self._coupled = outputs > 1 or not data.family.by_row
        self._weights = list(map(data.training_shares, objective.splits))

    def step(self, run: Run, pending: Indices) -> None:
        for lane in pending.tolist():
            state = self.lanes.state[lane]
            if state["kind"] == FORECAST:
                confine_forecast(self.lanes, lane)
                self._sweep(run, lane, max(state["tol"], _FIRST_GOAL))
            elif state["kind"] == STEP and self._coupled and state["trials"] >= _SLOW and state["trials"] % 2 == 0:
                self._conjugate_gradients(run, lane)
            elif state["kind"] == STEP:
                goal = max(state["tol"] / 2, _FORCING * min(state["violation"], 1))
                self._sweep(run, lane, goal / 2 ** state["idle"])

    def _sweep(self, run: Run, lane: int, goal: float) -> None:
        objective, state, data = self.objective, self.lanes.state[lane], self.objective.data
        assert isinstance(data.design, ByColumn)
        betas, gradients = self.lanes.trial[lane].reshape(2, *objective.shape)
        penalty, weighted = self.lanes.penalty[lane].reshape(4, *objective.shape), self._weighted
        eta, centred = objective.eta(lane, betas.ravel()), bool(data.parameters.fit_intercept)
        lam = run.lambdas[lane, state["point"]]
        for output, (beta, gradient) in enumerate(zip(betas, gradients, strict=True)):
            slope, curvature = (part[output] for part in data.family.derivatives(eta, self._weights[lane]))
            total, before, inverse = curvature.sum(), beta.copy(), objective.frames.inverse[lane, output]
            spreads, scaled = objective.spreads[lane, output, 1:], ScaledPenalty(*penalty[:, output, 1:])
            problem = ResidualProblem(
                x=data.design.x,
                weights=curvature / total,
                inverse_weights=total / np.where(curvature > 0, curvature, np.inf),
                weighted=weighted,
                centred=centred,
                noise=0.0,
                features=Features(beta[1:], self._centre, inverse[1:], self._curvature, spreads, scaled),
            )
            weighted[:-1], weighted[-1] = slope / total, slope.sum() / total * centred
            tolerance = sweeps.tolerance_at(problem.features, lam / total, run.floor / total, state["tol"])
            sweeps.improve(problem, self._sweeper, gradient[1:] / total, tolerance, goal, objective.control.stop)
            self._diagonals[lane, output] = total * np.append(inverse[0] ** 2, self._curvature)
            if data.has_intercept:
                recentred = ((beta - before) * inverse) @ objective.frames.shift[lane, output]
                beta[0] += (weighted[-1] + recentred) / inverse[0]
            if output + 1 < len(betas):
                eta[output] += (slope / total - weighted[:-1]) * problem.inverse_weights + weighted[-1]

    def _conjugate_gradients(self, run: Run, lane: int) -> None:
        """A step on the active features that allows for the coupling of classes or rows, which sweeps do not see.

        The Hessian's products are differences of the gradient. A feature that meets zero or a bound stays there.
        """
        state, (start, gradient), beta = self.lanes.state[lane], self.lanes.best[lane], self.lanes.trial[lane, 0]
        lam, (l1, l2, lower, upper) = run.lambdas[lane, state["point"]], self.lanes.penalty[lane]
        signed = lam * l1 > 0
        low, high = np.where(signed & (start >= 0), 0, lower), np.where(signed & (start <= 0), 0, upper)
        scales = ((low < start) & (start < high)) * reciprocal(self._diagonals[lane].ravel() + lam * l2)
        residual = gradient - lam * (l1 * np.sign(start) + l2 * start)
        direction, earlier, goal = np.zeros(len(beta)), np.inf, _FORCING**2 * (scales @ residual**2)
        state["mixed"] = 0
        for _ in range(_MOST_PRODUCTS):
            if not goal < (square := scales @ residual**2) < 1e8 * goal:  # above that, rounding has taken over
                return
            direction, earlier = scales * residual + square / earlier * direction, square
            nudge = 1e-6 / np.linalg.norm(direction * self.lanes.spreads[lane])
            change = gradient - self.objective.gradient(lane, start + nudge * direction)
            product = change / nudge + lam * l2 * direction
            edges = np.where(direction > 0, high, low)
            rooms = np.divide(edges - beta, direction, out=np.full(len(beta), np.inf), where=direction != 0)
            curvature, blocker = max(direction @ product, 1e-8 * square), rooms.argmin()
            length = min(square / curvature, rooms[blocker])
            np.clip(beta + length * direction, low, high, out=beta)
            residual -= length * product
            if length == rooms[blocker]:
                beta[blocker], scales[blocker], earlier = edges[blocker], 0, np.inf
            self.objective.control.check()
