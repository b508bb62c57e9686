"""One split's problem in terms of its residual, and the coefficients and certificate that follow from a residual."""

from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np

from solver.arrays import Floats
from solver.certificate import allowed_violation
from solver.families.gaussian.least_squares import RowSolver
from solver.folds import WHOLE
from solver.kernels import dual
from solver.kernels.certificate import kkt_violation
from solver.kernels.dual import DualProblem, Pieces
from solver.penalty import Penalty
from solver.scaling import reciprocal
from solver.trace import Coefficients, Solutions, Trace

_ROUNDING = float(np.finfo(float).eps)
_DEPENDENT = 1e-10  # a relative singular value of the unpenalised columns that counts as 0


class DualFold:
    """The intercept and the unpenalised columns are fitted to every vector and taken out of it.

    A vector has an entry for each row, one for x = 0, and then the coefficients of that fit.
    """

    def __init__(
        self, solver: RowSolver, split: int, penalty: Penalty, columns: Floats, roots: Floats, inverse: Floats
    ) -> None:
        self._whole, self._penalty, self._inverse = split == WHOLE, penalty, inverse
        self._memory, self._floor, self._whole_spreads = solver.control.memory, solver.floor, solver.spreads
        self._allowed = allowed_violation(solver.parameters.tol, whole=self._whole)
        training, self._held_out = solver.folds.positions(split)
        self._stretch, self._n = 1 / np.linalg.norm(roots[training]), len(roots) - 1
        self._held_out_share = float(np.sum((self._stretch * roots[self._held_out]) ** 2)) or 1.0
        gain, penalised = self._stretch * inverse, penalty.factors > 0
        self._free = np.flatnonzero(~penalised & (penalty.lower < penalty.upper) & (inverse > 0))
        free = columns[self._free] * gain[self._free, None]
        free = np.vstack((free, self._stretch * roots)) if solver.parameters.fit_intercept else free
        basis = np.hstack((free, -np.eye(len(free))))
        fitter, mask = np.zeros(basis.shape), np.zeros(basis.shape[1])
        units = reciprocal(np.linalg.norm(free[:, training], axis=1, keepdims=True))
        fitter[:, training], mask[training] = units * np.linalg.pinv((units * free[:, training]).T, _DEPENDENT), 1
        held = replace(penalty.only(penalised), factors=np.where(penalised, penalty.factors, 1.0))
        self.problem = DualProblem(columns, gain, basis, fitter, mask, held.scaled(inverse))
        self._y = self._stretch * roots * np.append(solver.y[solver.folds.order], -solver.y_centre)
        solver.control.memory.keep(8 * len(columns) + 2 * basis.size, self)
        self.spreads = np.ones(len(columns)) if solver.parameters.standardize else solver.spreads * self._stretch
        self._widest = self.spreads.max()

    def empty_pieces(self) -> Pieces:
        """With every coefficient at 0. Their memory is counted with that of the arrays which go with them."""
        pieces, m = dual.empty_pieces(self._left(self._y), len(self._inverse)), len(self.problem.training)
        self._memory.keep(4 * m**2 + 2 * dual.BATCH * m + 9 * len(self._inverse), pieces.side)
        return pieces

    def start(self, at: Coefficients) -> Floats:
        """The training residual of these coefficients."""
        rest = self._y - self._stretch * (at.values @ self.problem.columns[at.columns])
        return self._left(rest) * self.problem.training

    def multipliers(self, residuals: Floats) -> Floats:
        """The vectors whose products with the z_j are those of `residuals` with the c_j, but for the gains.

        A residual is nearly its own. But what rounding leaves of an unpenalised column in it would be divided by λ.
        """
        return np.asarray(residuals - residuals @ self.problem.basis.T @ self.problem.fitter)[..., : self._n + 1]

    def gap(self, residuals: Floats, fitted: Floats) -> Any:
        """How far a residual is from that of the β it gives. That β is exact for a y which differs by as much."""
        return np.linalg.norm(fitted * self.problem.training - residuals, axis=-1)

    def scale(self, lambdas: Floats | float, residuals: Floats) -> Any:
        """What a gap is measured against. A gap of ε times this leaves a violation of at most ε."""
        return np.minimum(lambdas / self._widest, np.linalg.norm(residuals, axis=-1))

    def traces(self, pieces: Pieces, lambdas: Floats, residuals: Floats, fitted: Floats) -> list[Trace]:
        """Of the points before the first that rounding has spoilt. `fitted` is each residual as its β gives it back."""
        rows: Solutions = _Solutions(self, lambdas, residuals, fitted)
        self._memory.keep(2 * fitted.size, residuals)
        if self._whole:
            rows, fitted, violations = self._afresh(lambdas, residuals)
            gaps = self.gap(residuals, fitted)
        else:
            sizes = np.linalg.norm(residuals, axis=1) / lambdas * (pieces.matrix.diagonal() @ self.problem.training)
            gaps = self.gap(residuals, fitted) + _ROUNDING * (sizes + np.abs(pieces.constant) @ self.spreads)
            violations = gaps * self._widest / lambdas
        sound = (violations <= self._allowed) & (gaps <= self._allowed * self.scale(lambdas, residuals))
        training, held_out = fitted * self.problem.training, fitted[:, self._held_out]
        errors = np.vecdot(training, training), np.vecdot(held_out, held_out) / self._held_out_share
        segment, count = (np.arange(len(self._inverse)), rows), int(np.append(sound, False).argmin())
        return [Trace([segment], -fitted[:, self._n] / self._stretch, *errors, violations).head(count)] if count else []

    def coefficients(self, lambdas: Floats, residuals: Floats, fitted: Floats) -> Floats:
        """Points × features, in the caller's units."""
        return self._unscaled(self._penalised(lambdas, residuals), fitted)

    def _penalised(self, lambdas: Floats, residuals: Floats) -> Floats:
        problem = self.problem
        self._memory.expect(3 * len(lambdas) * len(problem.columns))
        path: Floats = self.multipliers(residuals) @ problem.columns.T
        dual.coefficients(problem.penalty, problem.gain, lambdas, path)
        return path

    def _unscaled(self, path: Floats, fitted: Floats) -> Floats:
        path[:, self._free] = fitted[:, self._n + 1 :][:, : len(self._free)]
        return self._penalty.unscale(path, self._inverse)

    def _afresh(self, lambdas: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
        """The coefficients, and their own residuals and violations, for which nothing is taken from K."""
        problem, path = self.problem, self._penalised(lambdas, residuals)
        scratch = path * problem.gain
        fitted = self._left(self._y - scratch @ problem.columns)
        coefficients, penalty = self._unscaled(path, fitted), self._penalty.scaled(self._inverse)
        self._memory.keep(coefficients.size, coefficients)
        gradients = np.matmul(self.multipliers(fitted * problem.training), problem.columns.T, out=scratch)
        violations = [
            kkt_violation(penalty, lam, beta, gradient * problem.gain, self._whole_spreads, lam, self._floor)
            for lam, beta, gradient in zip(lambdas, path, gradients, strict=True)
        ]
        return coefficients, fitted, np.array(violations)

    def _left(self, vectors: Floats) -> Floats:
        """What the unpenalised columns leave of vectors that end with the entry for x = 0."""
        left: Floats = -(vectors @ self.problem.fitter[:, : self._n + 1].T) @ self.problem.basis
        left[..., : self._n + 1] += vectors
        return left


@dataclass(frozen=True, eq=False)
class _Solutions:
    """A fold's coefficients, computed when they are asked for. Most fits ask for those of only one point."""

    fold: DualFold
    lambdas: Floats
    residuals: Floats
    fitted: Floats
    _computed: dict[int, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lambdas)

    @overload
    def __getitem__(self, points: int, /) -> Floats: ...
    @overload
    def __getitem__(self, points: slice, /) -> _Solutions: ...
    def __getitem__(self, points: int | slice, /) -> Floats | _Solutions:
        if isinstance(points, slice):
            return _Solutions(self.fold, self.lambdas[points], self.residuals[points], self.fitted[points])
        if points not in self._computed:
            self._computed.clear()
            self._computed[points] = np.asarray(self[points : points + 1]).ravel()
        return self._computed[points]

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Floats:
        return self.fold.coefficients(self.lambdas, self.residuals, self.fitted)
