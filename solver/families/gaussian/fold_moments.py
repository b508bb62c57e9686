"""The moments of each split's training rows and held-out rows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from solver.arrays import Indices
from solver.control import Control
from solver.families.gaussian.moments import Deviations, Moments, dense_moments, merge, sparse_moments
from solver.folds import WHOLE, Folds, Splits
from solver.sample import Sample
from solver.shift import Shifted

Reader = Callable[[Indices, Indices, Control], list[Moments]]

_BUFFER_ROWS = 1500  # about the most that a thread copies from X at once


class FoldMoments:
    """From the moments of each block."""

    matrices = 1  # how many a split's moments take

    def __init__(self, parts: Sequence[Moments], splits: Splits) -> None:
        self.splits, self.whole, self._parts = splits, merge(parts), parts
        self.block_weights = np.array([part.weight for part in parts])

    def split(self, split: int) -> tuple[Moments, Moments | Deviations | None]:
        """Of the training rows, and of the held-out rows if there are any."""
        if split == WHOLE:
            return self.whole, None
        held_out = self._block(split)
        rest = None if self.splits.forward else self.whole.without(held_out)
        return rest or self._training(split), held_out

    def _block(self, block: int) -> Moments | Deviations:
        return self._parts[block]

    def _training(self, split: int) -> Moments:
        return merge([self._parts[block] for block in self.splits.training_blocks(split)])


class _Recomputed(FoldMoments):
    """For folds too many to keep, or far smaller than their moments: each is read from the rows when it is needed."""

    def __init__(self, sample: Sample, folds: Folds, control: Control) -> None:
        self._sample, self._folds, self._control, self._read = sample, folds, control, reader(sample)
        self._by_rows = _are_small(sample, folds)
        self.matrices = 1 if self._by_rows else 4
        super().__init__(self._read(folds.order, folds.edges[[0, -1]], control), folds.splits)
        self.block_weights = folds.block_weights(sample.weights)

    def _block(self, block: int) -> Moments | Deviations:
        rows = self._folds.rows(block)
        return Deviations.of(self._sample, rows) if self._by_rows else self._of(rows)

    def _training(self, split: int) -> Moments:
        return self._of(self._folds.order[self._folds.positions(split)[0]])

    def _of(self, rows: Indices) -> Moments:
        return self._read(rows, np.array([0, len(rows)]), self._control.serial())[0]


def _are_small(sample: Sample, folds: Folds) -> bool:
    """Whether the rows of each fold are best used as they are."""
    sizes = np.diff(folds.edges)[folds.splits.held_out]
    return not sample.is_sparse and not folds.splits.forward and 4 * sizes.max(initial=0) < sample.x.shape[1] - 100


def fold_moments(sample: Sample, folds: Folds, control: Control) -> FoldMoments:
    """Read the rows once, keeping each block's moments if there is room."""
    n_blocks, (n, p) = folds.splits.n_blocks, sample.x.shape
    square = (p + 2) ** 2
    dear = n_blocks <= 21 and (folds.splits.forward or not sample.is_sparse)  # to read again
    keeps = (n_blocks * square <= 2**22 or dear) and not _are_small(sample, folds)
    kept = (n_blocks + 1 if keeps else 1) * square
    pieces = 0 if sample.is_sparse else max(min(2 * max(n_blocks, 8) * square, n * p // 16), 2 * square * (n > 2000))
    control.memory.expect(kept + pieces + control.threads * _BUFFER_ROWS * p)
    if keeps:
        moments = FoldMoments(reader(sample)(folds.order, folds.edges, control), folds.splits)
    else:
        moments = _Recomputed(sample, folds, control)
    control.memory.keep(kept + pieces, moments)
    return moments


def moments_of(sample: Sample, rows: Indices, control: Control) -> Moments:
    """The moments of some rows."""
    return reader(sample)(rows, np.array([0, len(rows)]), control)[0]


def reader(sample: Sample) -> Reader:
    """The function that gives the moments of blocks of this sample's rows."""
    return partial(sparse_moments, Shifted(sample)) if sample.is_sparse else partial(dense_moments, sample)
