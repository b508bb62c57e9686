"""How well predictions rank rows, and whether their probabilities come true. A measure that is undefined is NaN."""

import numpy as np

from solver.arrays import Floats, Indices
from solver.kernels.jit import inline_kernel, kernel
from solver.results import Calibration

_BINS = 10


def auc(scores: Floats, positive: Floats, negative: Floats) -> float:
    """The chance that a positive outscores a negative, with ties as half. Each row has a weight as either."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(ranks, positive), np.bincount(ranks, negative)
    return _share(float(positives @ (negatives.cumsum() - negatives / 2)), positives.sum() * negatives.sum())


def concordance(risks: Floats, times: Floats, events: Floats, weights: Floats) -> float:
    """Harrell's C: the chance that an event has a higher risk than a row known to have outlived it."""
    order = np.lexsort((events, -times))
    ranks = np.unique(risks, return_inverse=True)[1]
    tree = np.zeros(len(ranks) + 1)
    agreeing, compared = _count_pairs(ranks[order], times[order], events[order], weights[order], tree)
    return _share(agreeing, compared)


def calibration(probabilities: Floats, outcomes: Floats, weights: Floats) -> Calibration:
    """The rows in up to ten bins of about equal weight, by their probability."""
    order = probabilities.argsort()
    edges = probabilities[order[weights[order].cumsum().searchsorted(np.arange(1, _BINS) / _BINS * weights.sum())]]
    bins = edges.searchsorted(probabilities)
    sizes, predicted, observed = (np.bincount(bins, weights * values) for values in (1, probabilities, outcomes))
    used = sizes > 0
    return Calibration(predicted[used] / sizes[used], observed[used] / sizes[used], sizes[used] / sizes.sum())


def _share(part: float, whole: float) -> float:
    return float(min(part / whole, 1)) if whole else np.nan


@kernel
def _count_pairs(ranks: Indices, times: Floats, events: Floats, weights: Floats, tree: Floats) -> tuple[float, float]:
    """The rows come latest first, the censored first among equals. A Fenwick tree holds the survivors, by rank."""
    agreeing = compared = survivors = 0.0
    joined = 0
    for i in range(len(ranks)):
        if events[i] == 0:
            continue
        while joined < i and (times[joined] > times[i] or events[joined] == 0):
            node = ranks[joined] + 1
            while node < len(tree):
                tree[node] += weights[joined]
                node += node & -node
            survivors, joined = survivors + weights[joined], joined + 1
        agreeing += weights[i] * (_below(tree, ranks[i]) + _below(tree, ranks[i] + 1)) / 2
        compared += weights[i] * survivors
    return agreeing, compared


@inline_kernel
def _below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
