"""Survival times, by Cox's partial likelihood with Efron's rule for ties.

Rows are taken from the latest time to the earliest, the censored first among equals, so that each joins the risk set in
turn. Risks are kept relative to the largest so far, so no spread of η overflows.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.families.family import LEAST_CURVATURE, Blocks, Family, Rows, Summer
from solver.families.measures import concordance
from solver.kernels.elementary import exp, log
from solver.kernels.jit import kernel
from solver.kernels.vectors import copy, dot
from solver.options import Parameters
from solver.results import Baseline


class _Timeline(NamedTuple):
    """The rows in that order. Each time that has events is a tie: its events are the places from `starts` to `ends`."""

    order: Indices
    events: Floats
    starts: Indices
    ends: Indices


class _Work(NamedTuple):
    """By place on the timeline."""

    eta: Floats
    weights: Floats
    tops: Floats  # the largest η so far, among the rows with weight
    risks: Floats  # weight · e^(η − top)
    ratios: Floats  # for each event, Efron's denominator over its least value
    multiples: Floats  # the weight of its logarithm
    hazards: Floats  # by tie: its rise in the cumulative hazard, times e^top
    own_hazards: Floats  # the part of that which its own events are exposed to


class Cox(Family):
    """For d tied events of mean weight w, ℓ = w Σ_k log(Σ_risk set − k/d Σ_events) − Σ wη, less its least value."""

    has_intercept = False
    by_row = False
    unbounded = "the features separate the earlier events from the later rows"

    def __init__(self, y: Floats, parameters: Parameters) -> None:
        super().__init__(y, parameters)
        time, event = y.T
        self.require(time >= 0, "times of 0 or more", time)
        self.require((event == 0) | (event == 1), "events that are 0 or 1", event)
        order = np.lexsort((event, -time))
        places = np.flatnonzero(event[order])
        _, first, counts = np.unique(-time[order[places]], return_index=True, return_counts=True)
        self._timeline = _Timeline(order, event[order], places[first], places[first] + counts)

    def evaluate(self, eta: Floats, chunk: slice, rows: Rows, masks: Indices, losses: Floats) -> None:
        """The held-out loss is what those rows add to the partial likelihood (Verweij and van Houwelingen)."""
        _evaluate(self._timeline, rows, masks, self._work(), eta, losses)

    def derivatives(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The diagonal term is each row's expected events."""
        slope = eta[None].copy()
        self.evaluate_whole(slope, weights)
        observed = weights * self.y[:, 1]
        return slope[0], np.abs(observed - slope[0]) + LEAST_CURVATURE * observed.sum() / weights.sum() * weights

    def coupling(self, eta: Floats, weights: Floats, blocks: Blocks, chunks: Iterable[slice], add_up: Summer) -> Floats:
        """−Σ_events w mmᵀ, with m the mean of the risk set, averaged within a tie."""
        order, events, starts, ends = self._timeline
        weights = weights[order]
        with np.errstate(divide="ignore", invalid="ignore"):
            risks = np.log(weights) + eta[0, order]
            totals = np.logaddexp.accumulate(risks)
            shares = np.nan_to_num(np.exp(risks - totals))
            survivors = np.nan_to_num(np.exp(np.append(-np.inf, totals)[starts] - totals[ends - 1]))
        counts = np.add.reduceat(events * (weights > 0), starts).astype(np.int64)
        ties = np.repeat(np.arange(len(starts)), counts)
        gone = (np.arange(len(ties)) - (counts.cumsum() - counts)[ties]) / counts[ties]
        leaning = (
            gone * survivors[ties] / (1 - gone + gone * survivors[ties])
        )  # of each event's mean, to the survivors'
        opens, (roots, mixes) = np.zeros(len(order), np.bool_), np.zeros((2, len(order)))
        opens[starts], roots[ends - 1] = True, np.sqrt(np.add.reduceat(events * weights, starts))
        mixes[ends - 1] = np.bincount(ties, leaning / counts[ties], len(starts))
        means, matrix = np.zeros((2, blocks(0, slice(0)).shape[1])), np.zeros(())
        for chunk in chunks:
            block = blocks(0, order[chunk])
            count = _risk_set_means(block, shares[chunk], opens[chunk], mixes[chunk], roots[chunk], means)
            matrix = matrix - block[:count].T @ block[:count]
        return matrix

    def intercepts(self, weights: Floats, offset: Floats) -> Floats:
        return np.zeros(1)

    def essentials(self) -> Iterator[tuple[Mask, str]]:
        yield self.y[:, 1] == 1, "with an event"

    def strata(self) -> Indices:
        return self.y[:, 1].astype(np.int64)

    def measures(self, eta: Floats, weights: Floats) -> dict[str, Any]:
        return {"concordance": concordance(eta[0], self.y[:, 0], self.y[:, 1], weights)}

    def baseline(self, eta: Floats, weights: Floats) -> Baseline:
        order, _, _, ends = self._timeline
        self.evaluate_whole(eta[None].copy(), weights)  # for what it leaves in the work arrays
        work = self._work()
        rises = work.hazards[: len(ends)] * np.exp(np.minimum(-work.tops[ends - 1], 300))
        return Baseline(self.y[order[ends - 1], 0][::-1].copy(), rises[::-1].cumsum(), float(self.y[order[0], 0]))

    def _work(self) -> _Work:
        return _Work(*self.scratch("work", len(_Work._fields), len(self.y)))


@kernel
def _evaluate(timeline: _Timeline, rows: Rows, masks: Indices, work: _Work, etas: Floats, losses: Floats) -> None:
    for lane in range(len(masks)):
        eta, held, end = etas[lane, 0], masks[lane, 0], masks[lane, 1]
        for place, row in enumerate(timeline.order):
            work.eta[place] = eta[row]
            work.weights[place] = rows.weights[row] * ((rows.blocks[row] < end) | (rows.blocks[row] == held))
        losses[lane, 0] = together = _loss(timeline, work)
        if held >= 0:
            for place, row in enumerate(timeline.order):
                work.weights[place] *= rows.blocks[row] != held
            losses[lane, 0] = _loss(timeline, work)
        losses[lane, 1] = together - losses[lane, 0]
        _slopes(timeline, work, eta)


@kernel
def _loss(timeline: _Timeline, work: _Work) -> float:
    """From `work.eta` and `work.weights`. It fills the rest of `work`."""
    eta, weights, tops, risks, top = work.eta, work.weights, work.tops, work.risks, -1e300
    for i in range(len(eta)):
        if eta[i] > top and weights[i] > 0:
            top = eta[i]
        tops[i] = top
    for i in range(len(eta)):
        risks[i] = weights[i] * exp(eta[i] - tops[i])
    survivors, top, joined, used, loss = 0.0, tops[0], 0, 0, 0.0
    for tie in range(len(timeline.starts)):
        start, end = timeline.starts[tie], timeline.ends[tie]
        if tops[end - 1] != top:  # all from `joined` on take this tie's scale
            survivors, top = survivors * math.exp(top - tops[end - 1]), tops[end - 1]
            for i in range(joined, end):
                tops[i], risks[i] = top, weights[i] * exp(eta[i] - top)
        for i in range(joined, start):
            survivors += risks[i]
        dying = weight = hazard = own = 0.0
        count = 0
        for i in range(start, end):
            dying, weight, count = dying + risks[i], weight + weights[i], count + (weights[i] > 0)
            loss += weights[i] * (top - eta[i])
        mean = weight / count
        for left in range(1, count + 1):
            denominator = count * survivors + left * dying  # d times Efron's
            work.ratios[used], work.multiples[used] = denominator / (left * weight), mean
            hazard, own, used = hazard + weight / denominator, own + left * mean / denominator, used + 1
        work.hazards[tie], work.own_hazards[tie] = hazard, own
        survivors, joined = survivors + dying, end
    _take_logs(work.ratios[:used])
    return loss + dot(work.ratios[:used], work.multiples)


@kernel
def _take_logs(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = log(values[i])


@kernel
def _slopes(timeline: _Timeline, work: _Work, slopes: Floats) -> None:
    """Observed less expected events, by row, after `_loss`."""
    slopes[:] = 0.0  # rows censored before any event were never at risk
    hazard, top = 0.0, work.tops[-1]
    for tie in range(len(timeline.starts) - 1, -1, -1):
        start, end = timeline.starts[tie], timeline.ends[tie]
        if work.tops[start] != top:
            hazard, top = hazard * math.exp(work.tops[start] - top), work.tops[start]
        for i in range(start, end):
            slopes[timeline.order[i]] = work.weights[i] - work.risks[i] * (hazard + work.own_hazards[tie])
        hazard += work.hazards[tie]
        for i in range(timeline.ends[tie - 1] if tie else 0, start):
            slopes[timeline.order[i]] = -work.risks[i] * hazard


@kernel
def _risk_set_means(block: Floats, shares: Floats, opens: Mask, mixes: Floats, roots: Floats, means: Floats) -> int:
    """Overwrite the first rows of `block` with each tie's mean times its root; returns how many.

    `means` carries on from the last block: the mean of the rows so far, and what it was before this tie's events.
    """
    running, before, count = means[0], means[1], 0
    for i in range(len(block)):
        if opens[i]:
            copy(running, before)
        row, into = block[i], block[count]
        for j in range(len(row)):
            running[j] += shares[i] * (row[j] - running[j])
        if roots[i] > 0:
            for j in range(len(row)):
                into[j] = roots[i] * (running[j] + mixes[i] * (before[j] - running[j]))
            count += 1
    return count
