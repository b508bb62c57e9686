"""Which pairs of columns interact, and in how much detail: score tests on the slopes that a pilot fit leaves."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

import solver
from solver.arrays import Floats, Indices, Mask, Singles

_DETAIL = (1, 2, 4, 6, 10, 14, 20)  # how many of a number's factors a block may take
_PRICE = 1.3  # of each product, in units of what noise would gain
_ENTRY = 6.0  # of each block, likewise
_TINY = 1e-30


class Block(NamedTuple):
    """The products of the first few factors of two columns."""

    pair: tuple[int, int]
    heights: tuple[int, int]


def strongest_blocks(
    factors: Sequence[Singles], are_levels: Sequence[bool], allowed: Mask, pilot: solver.Pilot, room: int
) -> Iterator[Block]:
    """The best first, with up to `room` products in all. `factors` has the pilot's rows × factors for each column.

    What a block explains is taken from the slopes, so that a pair which only repeats it falls back. A pair's gain is
    worked out again only when it reaches the head of the queue.
    """
    if not factors:
        return
    tests = _Tests(factors, are_levels, pilot)
    queue = [tests.best(a, b, tests.first_scores(a, b), room) for a, b in np.argwhere(np.triu(allowed, 1)).tolist()]
    heapq.heapify(queue)
    while queue and queue[0][0] < 0 and room > 0:
        a, b = heapq.heappop(queue)[1].pair
        scores = tests.scores(a, b)
        overlap = min(1.0, float(tests.step(tests.best(a, b, scores, room)[1], scores)[1].mean()))
        rank, block = tests.best(a, b, scores, room, overlap)
        if queue and rank > queue[0][0]:
            heapq.heappush(queue, (rank, block))
        elif rank < 0:
            yield block
            room -= block.heights[0] * block.heights[1]
            tests.explain(block)


class _Tests:
    """Each column's factors are made orthonormal in their order. Scores are outputs × factors × factors."""

    def __init__(self, factors: Sequence[Singles], are_levels: Sequence[bool], pilot: solver.Pilot) -> None:
        self._bases = [_orthonormal(own, pilot.curvatures.sum(axis=0)) for own in factors]
        self._slopes = (pilot.slopes / (np.abs(pilot.slopes).max() or 1)).astype(np.float32)
        self._shares = (pilot.curvatures / pilot.curvatures.sum(axis=1, keepdims=True)).astype(np.float32)
        self._heights: list[Indices] = [
            np.unique(np.minimum(len(basis) if levels else _DETAIL, len(basis)))
            for basis, levels in zip(self._bases, are_levels, strict=True)
        ]
        self._spans = list(starmap(slice, pairwise(np.cumsum([0, *map(len, self._bases)]).tolist())))
        every = np.concatenate(self._bases)
        self._first = np.stack([(every * slopes) @ every.T for slopes in self._slopes])
        np.square(every, out=every)
        self._variances = np.stack([(root := every * np.abs(slopes)) @ root.T for slopes in self._slopes]) + _TINY

    def first_scores(self, a: int, b: int) -> Singles:
        return self._first[:, self._spans[a], self._spans[b]]

    def scores(self, a: int, b: int) -> Singles:
        return np.stack([(self._bases[a] * slopes) @ self._bases[b].T for slopes in self._slopes])

    def best(self, a: int, b: int, scores: Singles, room: int, overlap: float = 1.0) -> tuple[float, Block]:
        """A pair's best block, after its rank: its gain for its size, negated; 0 if noise could give as much."""
        variances, corners = (
            self._variances[:, self._spans[a], self._spans[b]],
            np.ix_(self._heights[a] - 1, self._heights[b] - 1),
        )
        sizes = np.outer(self._heights[a], self._heights[b])
        evidence = ((scores**2 / variances).mean(axis=0) - _PRICE).cumsum(axis=0).cumsum(axis=1)[corners]
        gains = (overlap * scores**2 - _PRICE * variances).sum(axis=0).cumsum(axis=0).cumsum(axis=1)[corners]
        gains = gains.clip(0) * (sizes <= room) * (evidence >= _ENTRY)
        i, j = np.unravel_index((gains / sizes**0.3).argmax(), gains.shape)
        return float(-gains[i, j] / sizes[i, j] ** 0.5), Block(
            (a, b), (int(self._heights[a][i]), int(self._heights[b][j]))
        )

    def step(self, block: Block, scores: Singles) -> tuple[Singles, Singles]:
        """The direction in which the scores move each η, and the best length: under 1 where the products overlap."""
        first, second = (self._bases[at][:height] for at, height in zip(*block, strict=True))
        directions = ((scores[:, : len(first), : len(second)] @ second) * first).sum(axis=1)
        return directions, np.vecdot(self._slopes, directions) / (
            np.vecdot(self._shares * directions, directions) + _TINY
        )

    def explain(self, block: Block) -> None:
        """Take from the slopes most of what a block can fit."""
        for _ in range(2):
            directions, lengths = self.step(block, self.scores(*block.pair))
            self._slopes -= lengths[:, None] * self._shares * directions


def _orthonormal(factors: Singles, weights: Floats) -> Singles:
    shares = (weights / weights.sum()).astype(np.float32)
    centred = (factors - shares @ factors).T
    centred /= np.sqrt(centred**2 @ shares)[:, None] + _TINY
    gram = ((centred * shares) @ centred.T).astype(np.float64)
    return np.asarray(np.linalg.inv(np.linalg.cholesky(gram + 1e-4 * np.eye(len(gram)))).astype(np.float32) @ centred)
