"""One split's way down a wide path: forecast who will enter, solve a few λ ahead, keep what the screen clears."""

import numpy as np

from solver.arrays import Floats, Indices, Mask, Singles
from solver.families.gaussian.working_set import WorkingSet
from solver.kernels.coordinate import entry_slack
from solver.kernels.screen import Screen, distance, first_flagged, forecast
from solver.trace import Coefficients, Trace

_MOST_POINTS = 20  # in one round
_STRIDE = 7.5  # a round lowers log λ by this over √n: more rows make a longer forecast dearer, and rounds cheaper
_DOUBT = 0.5  # the forecast's margin, as a multiple of the root mean square change that it foresees


class WideFold:
    """Between rounds, `residuals` await their products with the screening columns."""

    def __init__(
        self, working: WorkingSet, screen: Screen, lambdas: Floats, start: Coefficients, floor: float, stop: Mask
    ) -> None:
        """`floor` is that of the narrowest column, and so holds for any that is screened."""
        self._working, self._screen, self._floor, self._stop = working, screen, floor, stop
        self._lambdas = np.concatenate((lambdas[:1], lambdas[:1], lambdas))  # point k is at k + 2
        # Near λ = 0 no screen could clear a feature of rounding error, so there it is allowed the solver's own slack.
        self._limits = lambdas + (lambdas < floor) * entry_slack(0.0, working.parameters.tol, floor)
        self._seen: list[tuple[float, float, Singles]] = []  # the last two screened points: λ, norm, products
        self._horizon = min(np.exp(-_STRIDE / np.sqrt(working.n_rows)), 0.85)
        self.traces: list[Trace] = []
        self.done, self.pending, self.overgrown = 0, 0, False
        self._join(start.columns, start.columns[:0])
        if not self.overgrown:
            working.start_from(start.values)

    def advance(self) -> None:
        """Solve the next points on the working set."""
        self.pending = 0 if self.overgrown else self._reach()
        if self.pending:
            lambdas = self._lambdas[self.done : self.done + self.pending + 2]
            self._trace, self._norms, self.residuals = self._working.solve(lambdas, self._stop)

    def review(self, products: Singles) -> None:
        """Accept the pending points that `products` clear, renew the working set, and advance."""
        points = slice(self.done, self.done + self.pending)
        error = (self.residuals.shape[1] + 8) * 2.0**-24  # bounds the rounding in a product of unit vectors
        flagged = np.zeros(products.shape[1], np.bool_)
        cleared = first_flagged(self._screen, products, self._norms, self._limits[points], error, flagged)
        latest = zip(self._lambdas[2:][points][-2:], self._norms[-2:], products[-2:].copy(), strict=True)
        self._seen = [*self._seen, *latest][-2:]
        if cleared:
            self._certify_outside(products[:cleared], error)
            self.traces.append(self._trace.head(cleared))
            self._working.accept(cleared)
            self.done += cleared
        if self.done < len(self._limits):
            self._renew(flagged, error, evict=cleared > 0)
        self.advance()

    def _certify_outside(self, products: Singles, error: float) -> None:
        """Where slack was allowed, count the most that a cleared feature can violate its condition."""
        lambdas, penalty = self._lambdas[self.done + 2 :][: len(products)], self._working.penalty
        for point in (lambdas < self._floor).nonzero()[0]:
            scores, row, norm = np.empty(products.shape[1]), products[point], self._norms[point]
            forecast(self._screen, row, norm, row, 0.0, error * norm, scores)
            excess = np.max((scores - lambdas[point]) * penalty.ratio * penalty.factors * self._screen.outside)
            self._trace.violations[point] = max(self._trace.violations[point], excess / self._floor)

    def _reach(self) -> int:
        """How many points the next round takes."""
        ahead = self._lambdas[self.done + 2 : self.done + 2 + _MOST_POINTS]
        return min(len(ahead), max(1, int(np.count_nonzero(ahead >= self._horizon * self._lambdas[self.done + 1]))))

    def _renew(self, flagged: Mask, error: float, evict: bool) -> None:
        """Bring in the flagged features and those forecast to enter, in place of idle features that are not."""
        lam, working = self._lambdas[self.done + 1 + self._reach()], self._working
        (earlier, earlier_norm, left), (latest, norm, right) = self._seen[0], self._seen[-1]
        reach = (lam - latest) / (latest - earlier) if latest < earlier else 0.0
        a, b = -reach * earlier_norm, (1 + reach) * norm  # the gradient is linear in λ while no feature enters
        change = distance(left, a, right, b - norm * lam / latest) if latest > 0 else 0.0
        scores = np.empty(len(flagged))
        forecast(self._screen, left, a, right, b, _DOUBT * change + error * norm, scores)
        wanted = scores > self._limits[self.done + self._reach() - 1]
        joining = ((wanted & self._screen.outside) | flagged).nonzero()[0]
        most = max(working.size // 2, 64)  # after a long step in λ, the few strongest explain away the rest
        if len(joining) > most:
            joining = np.sort(joining[np.lexsort((-scores[joining], ~flagged[joining]))[:most]])
        idle = (working.idle() & ~wanted[working.columns] & evict).nonzero()[0]
        self._join(joining, idle[scores[working.columns[idle]].argsort()[: len(joining)]])

    def _join(self, columns: Indices, slots: Indices) -> None:
        working = self._working
        self.overgrown = working.size + len(columns) - len(slots) > working.limit
        if len(columns) and not self.overgrown:
            self._screen.outside[working.columns[slots]] = True
            self._screen.outside[columns] = False
            working.place(columns, slots)
