"""Wide data under a ridge term, where the support may far outnumber the rows: solving for the residual instead of β.

Ridge itself has a closed form in the eigenvectors of the rows' kernel. With an L1 term or bounds, the folds take Newton
steps together, and one product gives all their gradients. `kernels.dual` has the mathematics.
"""

from collections.abc import Callable, Mapping

import numpy as np

from solver.arrays import Floats, Mask
from solver.certificate import split_tol
from solver.control import Control
from solver.families.gaussian.dual_fold import DualFold
from solver.families.gaussian.least_squares import RowSolver
from solver.kernels import dual
from solver.kernels.columns import gather
from solver.kernels.panels import PANEL, dense_gradient, strided
from solver.kernels.vectors import extrapolate
from solver.penalty import Penalty
from solver.scaling import reciprocal
from solver.trace import Coefficients, Trace, reaches

_TASK = 1024  # columns in one task
_MOST_ROUNDS = 40  # at one λ
_MARGIN = 0.6  # a forecast gradient is trusted to this multiple of the worst error in the last forecast


def has_dual(penalty: Penalty, n_rows: int) -> bool:
    """Whether every feature has a ridge term, but for a few that are wholly free, and the rows are few enough."""
    free = penalty.factors == 0
    return bool(penalty.ratio < 1 and free.sum() < n_rows <= 2 * len(free) + 100 and not penalty.bounded[free].any())


class DualSolver:
    """Holds X by columns, as z_j = √share · (x_j − origin_j). A last row, at x = 0, is predicted by the intercept."""

    def __init__(self, solver: RowSolver, origin: Floats) -> None:
        """`solver` owns this, so nothing here refers to it: a cycle would keep the copies of X after the fit."""
        order, p = solver.folds.order, solver.n_features
        solver.control.memory.keep((len(order) + 1) * p, self)
        self._roots = np.sqrt(np.append(solver.shares[order], 1.0))
        self._columns = np.zeros((p, len(order) + 1))
        self._panels = [slice(first, min(first + _TASK, p)) for first in range(0, p, _TASK)]
        self._ridges: dict[int, _Ridge] = {}

        def fill(panel: slice) -> None:
            block = self._columns[panel]
            gather(solver.sample.x, order, np.arange(panel.start, panel.stop), block)
            block -= origin[panel, None] * solver.parameters.fit_intercept
            block *= self._roots

        solver.control.map(fill, self._panels, 10.0 * self._columns.size)

    def trace(
        self,
        solver: RowSolver,
        inverse_of: Callable[[int], Floats],
        penalty: Penalty,
        lambdas: Floats,
        starts: Mapping[int, Coefficients],
        report: Callable[[float], None],
    ) -> list[list[Trace]]:
        """Each split's trace, as far as its points can be certified."""
        control, cost, lambdas = solver.control, float(self._columns.size) * len(starts), lambdas[lambdas > 0]

        def fold_of(split: int) -> DualFold:
            return DualFold(solver, split, penalty.of_split(split), self._columns, self._roots, inverse_of(split))

        if penalty.is_ridge:
            # A grid that is extended comes back to the same folds, so the latest group keeps its eigenvectors.
            known = {split: ridge for split, ridge in self._ridges.items() if ridge.penalty is penalty}
            self._ridges = known if known.keys() >= starts.keys() else {}

            def closed_form(split: int) -> list[Trace]:
                if split not in self._ridges:
                    self._ridges[split] = _Ridge(fold_of(split), penalty)
                return self._ridges[split].traces(lambdas)

            traces = control.map(closed_form, list(starts), cost * len(self._roots))
            report(len(starts))
            return traces

        def begin(split: int) -> _Newton:
            return _Newton(
                fold_of(split), lambdas, starts[split], split_tol(solver.parameters.tol, split), control.stop
            )

        folds, products = control.map(begin, list(starts), cost), np.empty((len(starts), len(self._columns)))
        while busy := [fold for fold in folds if fold.busy]:
            self._multiply(control, np.array([fold.multiplier() for fold in busy]), products[: len(busy)])
            control.map(lambda turn: turn[0].review(turn[1]), list(zip(busy, products, strict=False)), cost)
            report(sum(fold.done for fold in folds) / len(lambdas))
        return control.map(_Newton.traces, folds, cost)

    def _multiply(self, control: Control, residuals: Floats, out: Floats) -> None:
        def multiply(panel: slice) -> None:
            width, n = self._columns[panel].shape
            room, products = n + width + PANEL, np.empty((len(residuals), width + 1))
            x = strided(self._columns[panel].T)
            dense_gradient(x, residuals, np.empty((room, PANEL)), np.empty(room, np.int64), products)
            out[:, panel] = products[:, 1:]

        control.map(multiply, self._panels, float(residuals.size) * len(self._columns))


class _Ridge:
    """One split whose features are all active at every λ, so that K never changes."""

    def __init__(self, fold: DualFold, penalty: Penalty) -> None:
        self._fold, self._pieces, self.penalty, p = fold, fold.empty_pieces(), penalty, len(fold.problem.gain)
        dual.move_pieces(fold.problem, self._pieces, 1.0, np.zeros(p), np.arange(p))
        self._rows, lower = fold.problem.training.nonzero()[0], self._pieces.matrix
        self._values, self._vectors = np.linalg.eigh(lower[np.ix_(self._rows, self._rows)])
        self._images = (lower + np.tril(lower, -1).T)[:, self._rows] @ self._vectors

    def traces(self, lambdas: Floats) -> list[Trace]:
        side, spectrum = self._pieces.side, np.maximum(self._values, 0)
        shares = side[self._rows] @ self._vectors / (spectrum + lambdas[:, None])
        residuals = np.zeros((len(lambdas), len(side)))
        residuals[:, self._rows] = lambdas[:, None] * (shares @ self._vectors.T)
        return self._fold.traces(self._pieces, lambdas, residuals, side - shares @ self._images.T)


class _Newton:
    """One split's way down the path."""

    def __init__(self, fold: DualFold, lambdas: Floats, start: Coefficients, tol: float, stop: Mask) -> None:
        self._fold, self._lambdas, self._reaches, self._tol, self._stop = fold, lambdas, reaches(lambdas), tol, stop
        self._pieces, self._residual, p = fold.empty_pieces(), fold.start(start), len(fold.problem.gain)
        self._work = dual.empty_work(self._residual, p)
        self._residuals, self._fitted = np.zeros((2, len(lambdas), len(self._residual)))
        self._earlier_residual, (self._earlier_gradient, self._forecast) = self._residual.copy(), np.zeros((2, p))
        self._features, self._inverse_spreads = np.arange(p), reciprocal(fold.spreads)
        self.done = self._rounds = 0

    @property
    def busy(self) -> bool:
        return self.done < len(self._lambdas) and self._rounds <= _MOST_ROUNDS

    def multiplier(self) -> Floats:
        """What awaits its product with every column."""
        return self._fold.multipliers(self._residual)

    def review(self, products: Floats) -> None:
        """Accept the residual if it is the optimum, and solve at the next λ; or else solve again."""
        fold, gradient, lam = self._fold, self._work.gradient, self._lambdas[self.done]
        error = dual.refresh(products, fold.problem.gain, self._inverse_spreads, self._forecast, gradient)
        moved = dual.move_pieces(fold.problem, self._pieces, lam, gradient, self._features)
        fitted, self._residuals[self.done] = self._fitted[self.done], self._residual
        dual.fitted_residual(self._pieces, lam, self._residual, fitted)
        only_rounding = self._rounds > 2 and not moved
        if only_rounding or fold.gap(self._residual, fitted) <= self._goal(lam):
            self.done, self._rounds = self.done + 1, 0
            if not self.busy:
                return
            extrapolate(self._residual, self._earlier_residual, self._reaches[self.done])
            extrapolate(gradient, self._earlier_gradient, self._reaches[self.done])
            self._forecast[:] = gradient
        # A margin that doubles ends by watching every feature, and then the steps cannot fail.
        lam, margin, work = self._lambdas[self.done], _MARGIN * error * 2.0**self._rounds, self._work
        count = dual.watch(fold.problem.penalty, self._pieces, lam, gradient, fold.spreads, margin, work.watched)
        dual.settle(fold.problem, self._pieces, work, count, lam, self._goal(lam) / 2, self._stop)
        self._rounds += 1

    def traces(self) -> list[Trace]:
        return self._fold.traces(
            self._pieces, *(part[: self.done] for part in (self._lambdas, self._residuals, self._fitted))
        )

    def _goal(self, lam: float) -> float:
        return self._tol * float(self._fold.scale(lam, self._residual))
