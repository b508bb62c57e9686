"""The data of one fit as Newton's method holds it, and how each split standardises it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Indices
from solver.certificate import split_tol
from solver.control import Control
from solver.families.family import Family, Rows
from solver.folds import WHOLE, Folds
from solver.kernels.panels import PANEL
from solver.newton.design import ByColumn, Design, InPlace, add_up, chunks
from solver.options import Parameters
from solver.sample import Sample
from solver.scaling import Scaling, scaling
from solver.trace import Coefficients

_ROUNDING = 1e-13  # a variance below this share of the mean square about the median is rounding error


class Summary(NamedTuple):
    """One split's columns, in the design's order, and its weights."""

    mean: Floats  # less the median
    variance: Floats
    totals: Floats  # the weight that trains, and the weight held out


class Regression:
    """The rows that have weight, in their order in X. `in_place` asks that a dense X be read without a copy."""

    def __init__(
        self, sample: Sample, family: Family, folds: Folds, parameters: Parameters, control: Control, in_place: bool
    ) -> None:
        rows, blocks = sample.rows, np.zeros(len(sample.y), np.int64)
        blocks[folds.order] = folds.blocks
        control.memory.keep((8 + 6 * family.n_outputs) * len(rows), self)
        self._sample, self.family, self.splits, self.n_columns = sample, family, folds.splits, sample.x.shape[1]
        self.rows = Rows(sample.weights[rows] / sample.weights.sum(), blocks[rows])
        self.offset = None if sample.offset is None else sample.offset[rows]
        self.has_intercept = family.has_intercept and bool(parameters.fit_intercept)
        # From here on `fit_intercept` says whether columns are centred, which costs nothing where no level matters.
        self.parameters = parameters if family.has_intercept else replace(parameters, fit_intercept=True)
        self.intercepts, self.null_deviance = family.empty_model(self.rows.weights, self.offset)
        self._summaries: dict[int, Summary] = {}
        with np.errstate(all="ignore"):  # the solver names whatever was not finite
            in_place &= not sample.is_sparse
            centred = bool(self.parameters.fit_intercept)
            self.design: Design = InPlace(sample, control) if in_place else ByColumn(sample, centred, control)
            self.summarise(self.splits.all[:PANEL], control)
            if isinstance(self.design, InPlace):
                self.design.settle(self.summary(WHOLE).variance)

    @cached_property
    def intercept_spread(self) -> float:
        """The intercept counts as a constant column of this size, so that its violation is in the same unit as λ."""
        return float(self.scaling(WHOLE).spreads.max(initial=0) or 1.0)

    def tol(self, split: int) -> float:
        return float(split_tol(self.parameters.tol, split))

    def mask(self, split: int) -> tuple[int, int]:
        """As `Family.evaluate` takes it."""
        return split, split if self.splits.forward and split != WHOLE else self.splits.n_blocks

    def training_weights(self, split: int, rows: slice = slice(None)) -> Floats:
        blocks = self.rows.blocks[rows]
        return np.asarray(self.rows.weights[rows] * ((blocks != split) & (blocks < self.mask(split)[1])))

    def training_shares(self, split: int) -> Floats:
        """Its training weights, scaled to sum to 1."""
        return np.asarray(self.training_weights(split) / self.summary(split).totals[0])

    def summary(self, split: int) -> Summary:
        return self._summaries[split]

    def summarise(self, splits: Sequence[int], control: Control) -> None:
        """Read X once, for those of `splits` that have no summary yet."""
        if not (new := [split for split in dict.fromkeys(splits) if split not in self._summaries]):
            return

        def sums(rows: slice) -> Floats:
            weights, block = np.array([self.training_weights(split, rows) for split in new]), self.design.shifted(rows)
            firsts = weights @ block
            squares = np.square(block, out=block) if isinstance(self.design, InPlace) else block * block
            return np.hstack((firsts, weights @ squares, weights.sum(axis=1, keepdims=True)))

        n, p = len(self.rows.weights), len(self.design.order)
        parts = chunks(n, 0 if self._sample.is_sparse else p)
        control.memory.keep(2 * p * len(new), self)
        control.memory.expect(16 * p * len(new))
        for split, row in zip(new, add_up(sums, parts, control, 30.0 * p * n), strict=True):
            mean, square = row[:-1].reshape(2, p) / row[-1]
            variance = np.where(square - mean**2 <= _ROUNDING * square, 0, square - mean**2)
            held_out = self.rows.weights @ (self.rows.blocks == split)
            self._summaries[split] = Summary(mean, variance, np.array([row[-1], held_out]))

    def scaling(self, split: int, columns: Indices | slice = slice(None)) -> Scaling:
        mean, variance, _ = self.summary(split)
        return scaling(self.design.median[columns] + mean[columns], variance[columns], self.parameters)

    def shifts(self, split: int, columns: Indices | slice = slice(None)) -> Floats:
        """What must be taken from the design's columns to centre them."""
        median, origin = self.design.median[columns], self.design.origin[columns]
        return median - origin + self.summary(split).mean[columns] if self.parameters.fit_intercept else -origin

    def empty_eta(self) -> Floats:
        """Of the model without features, as outputs × rows."""
        offset = np.zeros(len(self.rows.weights)) if self.offset is None else self.offset
        return np.asarray(self.intercepts[:, None] * self.has_intercept + offset)

    def eta(self, point: Coefficients, rows: Indices | slice = slice(None)) -> Floats:
        """Of a solution, as outputs × rows. Without an intercept in the family, columns count from their means."""
        sample, p, chosen = self._sample, self.n_columns, self._sample.rows[rows]
        eta = np.zeros((self.family.n_outputs, len(chosen))) + (0 if self.offset is None else self.offset[rows])
        for output, into in enumerate(eta):
            own = point.columns // p == output
            columns, values = point.columns[own] % p, point.values[own]
            for part in chunks(len(chosen), 0 if sample.is_sparse else len(columns)):
                into[part] += sample.combination(chosen[part], columns, values)
        if self.family.has_intercept:
            return eta + np.reshape(np.asarray(point.intercept), (-1, 1))
        return np.asarray(eta - self.scaling(WHOLE).centre @ point.dense(p)[self.design.order])
