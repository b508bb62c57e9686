"""Which route suits the data."""

from typing import Literal

from solver.control import Control
from solver.fold_moments import fold_moments
from solver.folds import Folds
from solver.options import Options
from solver.routes.route import Route
from solver.routes.sweeps import SweepRoute
from solver.routes.tall import TallRoute
from solver.routes.wide import WideRoute
from solver.sample import Sample

RouteName = Literal["tall", "wide", "sweeps"]


def choose_route(n: int, p: int, nnz: int | None, options: Options) -> RouteName:
    """`nnz` is None for dense data. The boundaries are where `benchmarks/routes.py` finds the times to cross."""
    if nnz is not None:
        return "tall" if p <= 500 or (p <= 4096 and p * p <= 20 * nnz) else "sweeps"
    if p <= 450 + 1.7 * n:
        return "tall"
    if min(options.ratios) < 0.01:  # nearly every feature is in the model
        return "tall" if p <= 1000 else "sweeps"
    return "wide"


def open_route(sample: Sample, folds: Folds, options: Options, control: Control, name: RouteName | None) -> Route:
    """Read the data as the named route, or the best one, needs it."""
    nnz = sample.x.nnz if sample.is_sparse else None
    name = name or choose_route(len(sample.rows), sample.x.shape[1], nnz, options)
    if name == "tall":
        return TallRoute(fold_moments(sample, folds, control), options, control)
    if name == "wide" and nnz is None:
        return WideRoute(sample, folds, options, control)
    return SweepRoute(sample, folds, options, control)
