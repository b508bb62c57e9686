"""Squared error on rows that come a chunk at a time: their sufficient statistics merge, and the sum is fitted."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.families.gaussian.fold_moments import FoldMoments, reader
from solver.families.gaussian.least_squares import MOST_RESIDUALS, less_offset
from solver.families.gaussian.moments import Moments, merge
from solver.families.gaussian.tall import TallSolver
from solver.fitting import fit_with
from solver.folds import Folds, Splits, scramble
from solver.options import Options
from solver.penalty import Penalty
from solver.results import Fit
from solver.sample import Sample, check_sample
from solver.scaling import varies

_EXPECTED_ROWS = 1.25 * MOST_RESIDUALS  # drawn by chance, so that the odds of fewer than MOST_RESIDUALS are nil


class Chunk(NamedTuple):
    """Some consecutive rows, each of positive weight."""

    first: int  # how many rows come before
    x: Any
    y: Floats
    blocks: Indices
    weights: Floats | None = None
    offset: Floats | None = None


class _Drawn(NamedTuple):
    """Rows kept for the residual quantiles."""

    priorities: Floats  # in [0, 1); the rows with the least are used
    x: Floats
    y: Floats
    weights: Floats
    blocks: Indices


@dataclass(eq=False)
class Statistics:
    """All that a fit needs of some rows. Its size does not grow with their number."""

    blocks: dict[int, Moments] = field(default_factory=dict)
    target: list[Moments] = field(default_factory=list)  # one, of y before the offset, if there is an offset
    drawn: list[_Drawn] = field(default_factory=list)

    @classmethod
    def of(cls, chunk: Chunk, n_rows: int, seed: int, control: Control) -> Statistics:
        """The statistics of one chunk of data that has `n_rows` in all."""
        sample = less_offset(check_sample(chunk.x, chunk.y, chunk.weights, chunk.offset))
        folds = Folds.of(sample.rows, chunk.blocks, Splits(int(chunk.blocks.max()) + 1))
        present = np.flatnonzero(np.diff(folds.edges)).tolist()
        with np.errstate(all="ignore"):  # `fit` names whatever is not finite
            parts = reader(sample)(folds.order, np.unique(folds.edges), control)
            target = []
            if chunk.offset is not None:
                alone = check_sample(chunk.y[:, None], chunk.y, chunk.weights)
                target = reader(alone)(alone.rows, folds.edges[[0, -1]], control)
        return cls(dict(zip(present, parts, strict=True)), target, _draw(chunk, sample, n_rows, seed))

    def absorb(self, later: Statistics) -> None:
        """Take in the statistics of other rows. The same parts in the same order give the same digits."""
        with np.errstate(all="ignore"):
            for block, part in later.blocks.items():
                self.blocks[block] = merge([self.blocks[block], part]) if block in self.blocks else part
            if later.target:
                self.target = [merge([*self.target, *later.target])]
        self.drawn += later.drawn

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return sum(part.cross.nbytes for part in self.blocks.values()) + sum(rows.x.nbytes for rows in self.drawn)

    def fit(self, options: Options, control: Control, splits: Splits) -> Fit:
        """Fit every row absorbed, with its blocks split as given. A block that got no row is left out."""
        numbers = sorted(self.blocks)
        splits = replace(splits, n_blocks=len(numbers))
        drawn = sum(rows.x.size for rows in self.drawn)
        control.memory.expect(2 * drawn + self.blocks[numbers[0]].cross.size)
        sample, folds = self._sample(numbers, splits)
        control.memory.keep(drawn + self.blocks[numbers[0]].cross.size, sample)
        penalty = Penalty.of(options, sample.x.shape[1])
        with control.running():
            with np.errstate(all="ignore"):
                moments = FoldMoments([self.blocks[block] for block in numbers], splits)
                solver = TallSolver(moments, sample, folds, options, control)
            if self.target:
                [target] = self.target
                solver.null_deviance = float(varies(target.origin + target.mean, target.variances)[-1])
            result = fit_with(solver, penalty)
        control.progress = 1.0
        return result

    def _sample(self, numbers: list[int], splits: Splits) -> tuple[Sample, Folds]:
        drawn = _Drawn(*map(np.concatenate, zip(*self.drawn, strict=True)))
        rows = np.sort(drawn.priorities.argsort(kind="stable")[:MOST_RESIDUALS])
        sample = check_sample(drawn.x, drawn.y, drawn.weights)
        return sample, Folds.of(rows, np.searchsorted(numbers, drawn.blocks[rows]), splits)


def moments_bytes(p: int, n_blocks: int) -> int:
    """The size of the statistics' moments."""
    return 8 * n_blocks * (p + 2) ** 2


def drawn_bytes(p: int, n_rows: int) -> int:
    """About the size of the rows that the statistics keep."""
    return int(8 * p * min(n_rows, _EXPECTED_ROWS))


def _draw(chunk: Chunk, sample: Sample, n_rows: int, seed: int) -> list[_Drawn]:
    # The positions are negated, so that these random numbers are not the ones that made the folds.
    priorities = (scramble(~(chunk.first + sample.rows), seed) >> 11) / 2**53
    rows = np.flatnonzero(priorities < _EXPECTED_ROWS / n_rows)
    x = sample.x[rows].toarray() if sample.is_sparse else sample.x[rows]
    return [_Drawn(priorities[rows], x, sample.y[rows], sample.weights[rows], chunk.blocks[rows])] if len(rows) else []
