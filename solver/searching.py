"""Honest cross-validation of features that are chosen by looking at the target.

Each split chooses from its own training rows, guided by its pilot fit. X then holds all that any split chose, and
`Options.searched` confines each split to its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.errors import InputError
from solver.families import FAMILIES
from solver.folds import WHOLE, scramble
from solver.grid import make_grid
from solver.opening import open_solver, sample_of
from solver.options import Options
from solver.path_solver import PathSolver
from solver.paths import trace_paths
from solver.penalty import Penalty
from solver.results import Fit
from solver.scaling import reciprocal
from solver.trace import Trace

_POINTS = 10
_ROUGH = 1e-2  # a pilot's tolerance
_PRICE = 2.0  # of a coefficient, in deviance, as in AIC


@dataclass(frozen=True, eq=False)
class Pilot:
    """A rough lasso of one split, which has seen no other target."""

    sizes: Floats  # of each column's standardised coefficients
    rows: Indices  # some of its training rows
    slopes: Floats  # outputs × those rows: the weighted slope of the loss downhill; for squared error, w (y − η)
    curvatures: Floats  # likewise


def pilots(X: Any, y: ArrayLike, options: Options, control: Control, most_rows: int) -> list[Pilot]:
    """One for each split of a fit with these options: first for every row, then for each fold."""
    rough = replace(options, tol=_ROUGH, standardize=True, exact_path=False, l1_ratio=None, l1_ratios=None)
    sample = sample_of(X, y, rough, control)
    with control.running():
        control.begin(0.05)
        solver, folds = open_solver(sample, rough, control)
        scales = reciprocal(solver.scaling.inverse[: solver.n_columns])
        penalty = admit(solver, Penalty.of(Options(), sample.x.shape[1], solver.n_outputs), options.searched)
        depth = max(0.003, 0.3 / np.sqrt(solver.n_rows)) if solver.n_rows > solver.n_columns else 0.1
        grid = make_grid(solver, penalty)
        control.begin(0.1)
        traces = trace_paths(solver, replace(grid, lambdas=grid.lambda_max * np.geomspace(1, depth, _POINTS))).traces
    order = scramble(~sample.rows, options.seed).argsort()[:most_rows]
    drawn, blocks = np.sort(sample.rows[order]), np.zeros(len(sample.y), np.int64)
    blocks[folds.order] = folds.blocks
    x = sample.x if len(drawn) == len(sample.y) else sample.x[drawn]

    def each() -> Iterator[Pilot]:
        for split, trace in zip(folds.splits.all, traces, strict=True):
            control.check()
            own = np.isin(blocks[drawn], folds.splits.training_blocks(split))
            rows, solution = drawn[own], trace.solution(_best(solver, trace))
            beta = solution.dense(solver.n_features).reshape(solver.n_outputs, -1)
            eta = (x @ beta.T + solution.intercept).T[:, own] + (0 if sample.offset is None else sample.offset[rows])
            weights = sample.weights[rows] / sample.weights[rows].sum()
            if options.family == "gaussian":
                slopes, curvatures = weights * (sample.y[rows] - eta), weights[None]
            else:
                family = FAMILIES[options.family](sample.y[rows], options)
                slopes, curvatures = family.derivatives(np.ascontiguousarray(eta), weights)
            yield Pilot(np.linalg.norm(beta, axis=0) * scales, rows, slopes, curvatures)

    return list(each())


def _best(solver: PathSolver, trace: Trace) -> int:
    """By the training rows alone."""
    counts = trace.counts
    criterion = solver.misfit(trace.training_deviance) + _PRICE * counts
    return int(np.where(counts <= solver.n_rows / 4, criterion, np.inf).argmin())


def admit(solver: PathSolver, penalty: Penalty, searched: ArrayLike | None) -> Penalty:
    """The penalty that confines each split. To the solver's view of every row, the folds' own columns are constant."""
    if searched is None:
        return penalty
    chosen, splits = np.asarray(searched, np.bool_), solver.splits.all
    if chosen.ndim != 2 or len(chosen) != len(splits) or chosen.shape[1] >= solver.n_columns:
        raise InputError(f"searched needs {len(splits)} rows and fewer columns than X, not the shape {chosen.shape}")
    masks = np.tile(
        np.pad(chosen, ((0, 0), (solver.n_columns - chosen.shape[1], 0)), constant_values=True), solver.n_outputs
    )
    solver.scaling = solver.scaling._replace(inverse=solver.scaling.inverse * masks[0])
    return replace(penalty, allowed=dict(zip(splits, masks, strict=True)))


def narrowed(fit: Fit, penalty: Penalty) -> Fit:
    """Without the columns that only folds chose."""
    if penalty.allowed is None or (kept := penalty.allowed[WHOLE]).all():
        return fit
    places = (kept.cumsum() - 1).tolist()
    selection = {
        places[feature]: replace(trust, stand_ins=tuple(places[other] for other in trust.stand_ins))
        for feature, trust in fit.selection.items()
    }
    stable = fit.stable and replace(
        fit.stable,
        features=tuple(places[feature] for feature in fit.stable.features),
        probabilities=fit.stable.probabilities[kept],
    )
    path = replace(fit.path, coefficients=fit.path.coefficients[:, np.flatnonzero(kept)])
    means = fit.means[kept[: len(fit.means)]]
    return replace(fit, path=path, scales=fit.scales[kept], means=means, selection=selection, stable=stable)
