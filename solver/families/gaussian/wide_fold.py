"""One split's way down a wide path: forecast who will enter, solve a few λ ahead, keep what the screen clears."""

import numpy as np

from solver.arrays import Floats, Indices, Mask, Singles
from solver.families.gaussian.working_set import WorkingSet
from solver.kernels.coordinate import entry_slack
from solver.kernels.screen import Screen, distance, first_flagged, forecast, mark_suspects
from solver.trace import Coefficients, Trace

_MOST_POINTS = 20  # in one round
_STRIDE = 9.0  # a round lowers log λ by this over √n: more rows make a longer forecast dearer, and rounds cheaper
_WORTH_SPARING = 1e6  # entries of X
_FEW = 1 / 16  # of the columns: more than this are multiplied in place, and not picked out
_DAMPING = 1e-7 * np.eye(4)  # keeps the shares of a mix small, where the known residuals are nearly alike
_DOUBT = 0.6  # the forecast's margin, as a multiple of the root mean square change that it foresees


class WideFold:
    """Between rounds, `residuals` await their products with the screening columns.

    For a large X they are only the last two of the round. The others are nearly mixes of those and the two before, and
    so are their products, which leaves few columns to multiply them by.
    """

    def __init__(
        self,
        working: WorkingSet,
        columns: Singles,
        screen: Screen,
        lambdas: Floats,
        start: Coefficients,
        floor: float,
        stop: Mask,
    ) -> None:
        """`floor` is that of the narrowest of the screening `columns`, and so holds for any."""
        self._columns, self._error = columns, (len(columns) + 8) * 2.0**-24  # the rounding in a product of unit vectors
        self._working, self._screen, self._floor, self._stop = working, screen, floor, stop
        self._lambdas = np.concatenate((lambdas[:1], lambdas[:1], lambdas))  # point k is at k + 2
        # Near λ = 0 no screen could clear a feature of rounding error, so there it is allowed the solver's own slack.
        self._limits = lambdas + (lambdas < floor) * entry_slack(0.0, working.parameters.tol, floor)
        # Of the last four points that were screened whole: their residuals and products, and their λ, norms and rows.
        self._known, self._products = np.zeros((4, len(columns))), np.zeros((4, columns.shape[1]), np.float32)
        self._seen: list[tuple[float, float, int]] = []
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
            self._trace, self._norms, self._residuals = self._working.solve(lambdas, self._stop)
            spare = self._columns.size > _WORTH_SPARING and lambdas[-1] >= self._floor
            self.residuals = self._residuals[-2:] if spare else self._residuals

    def review(self, products: Singles) -> None:
        """Accept the pending points that `products` clear, renew the working set, and advance."""
        points, flagged = slice(self.done, self.done + self.pending), np.zeros(products.shape[1], np.bool_)
        latest = self._lambdas[2:][points][-2:], self._norms[-2:], self.residuals[-2:], products[-2:]
        for lam, norm, residual, product in zip(*latest, strict=True):
            row = (self._seen[-1][2] + 1) % 4 if self._seen else 0
            self._known[row], self._products[row], self._seen = residual, product, [*self._seen[-1:], (lam, norm, row)]
        if len(products) == self.pending:
            cleared = first_flagged(self._screen, products, self._norms, self._limits[points], self._error, flagged)
        else:
            cleared = self._check_suspects(self._limits[points], flagged)
        if cleared:
            self._certify_outside(products[:cleared])
            self.traces.append(self._trace.head(cleared))
            self._working.accept(cleared)
            self.done += cleared
        if self.done < len(self._limits):
            self._renew(flagged, evict=cleared > 0)
        self.advance()

    def _check_suspects(self, limits: Floats, flagged: Mask) -> int:
        """As `first_flagged`, multiplying only the columns that the known products do not clear."""
        known, suspects = self._known, np.zeros(len(flagged), np.bool_)
        shares = np.linalg.solve(known @ known.T + _DAMPING, known @ self._residuals.T).T.copy()
        rest = self._residuals - shares @ known
        margins = np.sqrt(np.vecdot(rest, rest)) + 2 * self._error * (1 + np.abs(shares).sum(axis=1))
        mark_suspects(self._screen, self._products, shares, margins, self._norms, limits, suspects)
        chosen = suspects.nonzero()[0] if np.count_nonzero(suspects) < _FEW * len(suspects) else slice(None)
        (rising, falling, outside), found = self._screen, flagged[chosen]
        screen, products = (
            Screen(rising[chosen], falling[chosen], outside[chosen]),
            self._residuals @ self._columns[:, chosen],
        )
        cleared = first_flagged(screen, products, self._norms, limits, self._error, found)
        flagged[chosen] = found
        return cleared

    def _certify_outside(self, products: Singles) -> None:
        """Where slack was allowed, count the most that a cleared feature can violate its condition."""
        lambdas, penalty = self._lambdas[self.done + 2 :][: len(products)], self._working.penalty
        for point in (lambdas < self._floor).nonzero()[0]:
            scores, row, norm = np.empty(products.shape[1]), products[point], self._norms[point]
            forecast(self._screen, row, norm, row, 0.0, self._error * norm, scores)
            excess = np.max((scores - lambdas[point]) * penalty.ratio * penalty.factors * self._screen.outside)
            self._trace.violations[point] = max(self._trace.violations[point], excess / self._floor)

    def _reach(self) -> int:
        """How many points the next round takes."""
        ahead = self._lambdas[self.done + 2 : self.done + 2 + _MOST_POINTS]
        return min(len(ahead), max(1, int(np.count_nonzero(ahead >= self._horizon * self._lambdas[self.done + 1]))))

    def _renew(self, flagged: Mask, evict: bool) -> None:
        """Bring in the flagged features and those forecast to enter, in place of idle features that are not."""
        lam, working = self._lambdas[self.done + 1 + self._reach()], self._working
        (earlier, earlier_norm, first), (latest, norm, last) = self._seen[0], self._seen[-1]
        left, right = self._products[first], self._products[last]
        reach = (lam - latest) / (latest - earlier) if latest < earlier else 0.0
        a, b = -reach * earlier_norm, (1 + reach) * norm  # the gradient is linear in λ while no feature enters
        change = distance(left, a, right, b - norm * lam / latest) if latest > 0 else 0.0
        scores = np.empty(len(flagged))
        forecast(self._screen, left, a, right, b, _DOUBT * change + self._error * norm, scores)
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
