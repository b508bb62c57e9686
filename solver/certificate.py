"""When a fit counts as converged. `kernels.certificate` measures the violation of each solution."""

from collections.abc import Iterator, Sequence

import numpy as np

from solver.arrays import Floats
from solver.folds import WHOLE
from solver.results import Notice
from solver.scaling import reciprocal
from solver.trace import Trace

NOISE = 1e-13  # a gradient below this share of the largest possible is rounding error
FOLD_ALLOWANCE = 100  # a fold's violation may be this many times `tol`
_FLOOR = 1e-6  # violations are relative to λ, or to this share of the empty model's largest gradient


def violation_floor(empty_gradient: Floats, spreads: Floats, limit: float) -> float:
    """The least divisor of a violation, for a column of unit spread, whose gradient cannot pass `limit`."""
    largest = np.abs(empty_gradient * reciprocal(spreads)).max()
    return float(_FLOOR * largest if largest > NOISE * limit > 0 else _FLOOR * limit or 1.0)


def split_tol(tol: float, split: int) -> float:
    """Where an iterating solver stops. Folds use their allowance, but not to go beyond a violation of 0.001."""
    return tol if split == WHOLE else max(tol, min(FOLD_ALLOWANCE * tol, 1e-3))


def allowed_violation(tol: float, *, whole: bool) -> float:
    """The most that counts as converged, in the fit on every row or in a fold."""
    return tol if whole else FOLD_ALLOWANCE * tol


def unconverged(whole: Trace, folds: Sequence[Trace], tol: float) -> Iterator[Notice]:
    """A warning if the fit on every row misses its tolerance, and one if any fold does."""
    worst, remedy = whole.violations.max(), "end the path at a larger λ, or raise tol."
    if not worst <= allowed_violation(tol, whole=True):
        yield Notice("not_converged", f"The fit's KKT violation is {worst:.2g}, above tol = {tol:g}; {remedy}", "doubt")
    failed = [worst for fold in folds if not (worst := fold.violations.max()) <= allowed_violation(tol, whole=False)]
    if failed:
        message = (
            f"{len(failed)} of the folds have a KKT violation above {FOLD_ALLOWANCE} × tol, up to {max(failed):.2g}"
        )
        yield Notice("fold_not_converged", f"{message}; {remedy}", "doubt")
