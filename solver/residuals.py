"""Quantiles of out-of-fold residuals, from which prediction intervals are read."""

import numpy as np

from solver.arrays import Floats
from solver.folds import Folds
from solver.paths import Paths
from solver.sample import Sample

MOST_ROWS = 10_000
PROBABILITIES = np.linspace(0, 1, 201)


def residual_quantiles(sample: Sample, folds: Folds, paths: Paths, index: int, seed: int) -> Floats:
    """Each row is predicted by the fold that held it out, at the point `index`."""
    tested = folds.order[folds.edges[folds.splits.held_out.start] :]
    if len(tested) == 0:  # a sample of a stream may miss a small test fold
        return np.empty(0)
    kept = np.ones(len(sample.y), np.bool_)
    if len(tested) > MOST_ROWS:
        kept[:] = False
        kept[np.random.default_rng(seed).choice(tested, MOST_ROWS, replace=False)] = True
    residuals, weights = [], []
    for split, trace in zip(folds.splits.held_out, paths.folds, strict=True):
        rows = folds.rows(split)
        rows = rows[kept[rows]]
        residuals.append(sample.y[rows] - trace.intercepts[index] - sample.combination(rows, *trace.model(index)))
        weights.append(sample.weights[rows])
    values = np.concatenate(residuals)
    order = values.argsort()
    reached = np.concatenate(weights)[order].cumsum()
    return np.asarray(values[order[reached.searchsorted(PROBABILITIES * reached[-1] * (1 - 1e-12))]])
