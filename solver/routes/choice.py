"""Which route suits the data, and the memory it will take."""

from typing import Literal

from solver.control import Control
from solver.fold_moments import fold_moments, keeps_blocks
from solver.folds import Folds
from solver.options import Options
from solver.routes.route import Route
from solver.routes.sweeps import SweepRoute
from solver.routes.tall import TallRoute
from solver.routes.wide import WideRoute, folds_in_step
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


def estimate_memory(n: int, p: int, nnz: int | None, options: Options, threads: int | None = None) -> int:
    """About the most bytes that a fit adds to X."""
    splits = options.n_splits(n)
    points = options.n_points
    busy = min(Control(threads).threads, splits)
    support = p if min(options.ratios) < 1 else min(n, p)
    words = 8 * n + 30 * p + 3 * (nnz or 0)
    name = choose_route(n, p, nnz, options)
    if name == "tall":
        kept = splits if keeps_blocks(splits, p) else 1 + busy
        words += (kept + 3 * busy) * p * p + n * p // 16 * (nnz is None) + (splits + 3 * busy + 3) * points * p
    elif name == "wide":
        together = min(splits, folds_in_step(n, p))
        words += n * p // 2 + together * (4 * n * n + 12 * p) + 2 * splits * (p + points * min(support, 2 * n))
        words += n * p * (min(options.ratios) < 1)
    else:
        words += (n * p if nnz is None else 3 * nnz) + busy * (16 * n + 30 * p) + (2 * splits + 3) * points * support
    return 8 * words
