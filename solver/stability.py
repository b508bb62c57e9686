"""Stability selection on complementary half-samples (Meinshausen and Bühlmann, 2010; Shah and Samworth, 2013).

If a half-sample selects q of p features on average, then among those that a share π of half-samples select, at most
q² / ((2π − 1) p) are expected to be false. That assumes only that no false feature is selected more often than an
average feature.
"""

from dataclasses import replace
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import ndtri

from solver.arrays import Floats, Mask
from solver.control import Control
from solver.errors import InputError
from solver.grid import make_grid
from solver.opening import open_solver
from solver.options import Options
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.results import Fit, StableSet
from solver.sample import Sample
from solver.trace import EMPTY, Trace

PAIRS = 50
THRESHOLD = 0.75  # π
_FALSE_ALARM = 0.025  # about the chance that pure noise has a stable feature
_FEW = 10  # features that a half-sample may select from a narrow table, if they are at most half of all
_STEP = 0.8  # from one λ to the next
_POINTS = 8  # at a time
_MOST_ROUNDS = 8
_ROUGH = 1e-3  # the tolerance; only the signs count
_FOR_THE_FIT = ("lambda_", "lambdas", "n_lambdas", "lambda_min_ratio", "select", "max_features", "l1_budget")


def with_stable_set(fit: Fit, sample: Sample, options: Options, penalty: Penalty, control: Control) -> Fit:
    """The fit, with how often half-samples select each feature. Searched columns have seen every row, so sit out."""
    width = sample.x.shape[1] - (0 if options.searched is None else np.shape(options.searched)[1])
    judged = np.tile(np.arange(sample.x.shape[1]) < width, len(fit.scales) // sample.x.shape[1])
    sample = sample if judged.all() else sample.restricted(np.arange(width))
    penalty = penalty.restricted(np.flatnonzero(judged))
    free = (penalty.factors > 0) & (fit.scales[judged] > 0) & (penalty.lower < penalty.upper)
    unset: dict[str, Any] = dict.fromkeys((*_FOR_THE_FIT, "l1_ratios", "fold_ids", "times", "searched"))
    groups = options.times if options.groups is None else options.groups
    halves = replace(options, **unset, relax=False, exact_path=False, cv_folds=2, groups=groups, tol=_ROUGH)
    control.begin(1.0)
    count = partial(_count_pair, sample, halves, penalty, free, control.serial())
    try:
        votes = np.sum(control.map(count, range(PAIRS), 1e4 * sample.x.size, report=True), axis=0) / (2 * PAIRS)
    except InputError as error:
        raise InputError(f"stability divides the rows into two folds, and {error}") from None
    probabilities = np.full(len(judged), np.nan)
    probabilities[judged] = votes
    stable = np.flatnonzero(judged)[free & (votes >= THRESHOLD)]
    bound = votes[free].sum() ** 2 / ((2 * THRESHOLD - 1) * max(1, free.sum()))
    selection = {
        feature: replace(trust, probability=float(probabilities[feature]) if judged[feature] else None)
        for feature, trust in fit.selection.items()
    }
    features = tuple(stable[np.argsort(-probabilities[stable], kind="stable")].tolist())
    return replace(fit, selection=selection, stable=StableSet(features, float(bound), probabilities))


def _count_pair(sample: Sample, options: Options, penalty: Penalty, free: Mask, control: Control, pair: int) -> Floats:
    """For each feature, how many of two complementary halves select it.

    Each goes down its path until it would have too many features, or λ falls to the level of its own noise.
    """
    solver, _ = open_solver(sample, replace(options, seed=PAIRS * options.seed + pair), control)
    votes, p, lam = np.zeros(len(free)), int(free.sum()), make_grid(solver, penalty).lambda_max
    if lam == 0:
        return np.where(penalty.factors == 0, 2.0, votes)
    weights = sample.weights / sample.weights.max()
    half = float(weights.sum() ** 2 / (weights @ weights) / 2)
    most = max(1, min(max(sqrt((2 * THRESHOLD - 1) * p), min(_FEW, p / 2)), half / 2))
    noise = (
        _critical_score(p) * np.median(solver.gradient_limit[free] / penalty.factors[free]) / penalty.ratio / sqrt(half)
    )
    reached = dict.fromkeys(solver.splits.held_out, EMPTY)
    for _ in range(_MOST_ROUNDS):
        lambdas = lam * _STEP ** np.arange(1, _POINTS + 1)
        for split, trace in zip(list(reached), solver.trace(penalty, lambdas, reached), strict=True):
            ends = (trace.counts > most + np.count_nonzero(penalty.factors == 0)) | (
                lambdas < noise * _left(solver, trace)
            )
            if (last := int(ends.argmax()) - 1 if ends.any() else len(lambdas) - 1) >= 0:
                reached[split] = trace.solution(last)
            if ends.any():
                votes[reached.pop(split).columns] += 1
        if not reached:
            break
        lam = lambdas[-1]
    for solution in reached.values():
        votes[solution.columns] += 1
    return votes


def _critical_score(p: int) -> float:
    """The z that a half-sample must pass.

    A score of z on all rows is z / √2 on a half, give or take 1 / √2. So this one is passed by a share π of halves only
    if all rows give a score that p features of noise would seldom reach.
    """
    return float(ndtri(1 - _FALSE_ALARM / (2 * max(p, 1))) - ndtri(THRESHOLD)) / sqrt(2)


def _left(solver: PathSolver, trace: Trace) -> Floats:
    """The size of each point's residuals, as a share of the empty model's."""
    return np.asarray(np.sqrt(np.minimum(trace.training_deviance / (solver.deviance_scale or 1.0), 1)))
