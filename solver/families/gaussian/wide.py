"""Wide data: the folds move in step, each on its own working set.

In a round every fold solves its next few λ. One single-precision product then checks all their residuals against all
columns. It only screens: a column that it cannot clear, allowing for rounding, joins the working set, and those points
are solved again. Answers and certificates are double precision.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from solver.arrays import Floats, Indices, Singles
from solver.control import Control
from solver.families.gaussian.least_squares import RowSolver
from solver.families.gaussian.sweeps import SweepSolver
from solver.families.gaussian.wide_fold import WideFold
from solver.families.gaussian.working_set import WorkingSet
from solver.folds import WHOLE, Folds
from solver.kernels.columns import centred_products, gather, narrow, pool_blocks, summarise_blocks
from solver.kernels.screen import Screen
from solver.options import Parameters
from solver.penalty import Penalty
from solver.sample import Sample
from solver.scaling import above, reciprocal, scaling
from solver.trace import Coefficients, Trace, join

_TILE = 2**15  # entries of X prepared at once; they fit the second-level cache
_PANEL = 2048  # columns in one task of the product


def folds_in_step(n: int, p: int) -> int:
    """How many folds run together: as many as fit in about the size of X."""
    return int(np.clip((1e8 + 8 * n * p) // (20 * n * min(n, p)), 2, 12))


class WideSolver(RowSolver):
    """X stays as it is, beside a copy in single precision to screen with."""

    def __init__(self, sample: Sample, folds: Folds, parameters: Parameters, control: Control) -> None:
        n, p = len(folds.order), sample.x.shape[1]
        control.memory.keep((n // 2 + 2 * folds.splits.n_blocks + 4) * p + control.threads * n * 128, self)
        self._shares = sample.weights[folds.order] / sample.weights.sum()
        self._block_shares = folds.block_weights(sample.weights) / sample.weights.sum()
        self._origin, self._unit = np.empty((2, p))
        self._means, self._variances = np.zeros((2, folds.splits.n_blocks, p))
        # Columns of unit length: √share · (x − mean) / unit, and a last row with what a missing intercept leaves.
        self._screen = np.empty((n + 1, p), np.float32)
        self._panels = [slice(first, min(first + _PANEL, p)) for first in range(0, p, _PANEL)]
        described = control.map(partial(self._prepare, sample, folds, parameters), self._panels, 20.0 * n * p)
        mean, variance = np.concatenate(described, axis=1)
        super().__init__(mean, variance, sample, folds, parameters, control)

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        splits, together = list(starts), folds_in_step(len(self._shares), self.n_features)
        traces: dict[int, list[Trace]] = {}
        for first in range(0, len(splits), together):
            group = {split: starts[split] for split in splits[first : first + together]}
            traces |= self._in_step(penalty, lambdas, group, first, len(splits))
        solved = {split: sum(map(len, pieces)) for split, pieces in traces.items()}
        if (done := min(solved.values())) < len(lambdas):  # a working set outgrew its limit
            traces = {split: [join(pieces).head(done)] if done else [] for split, pieces in traces.items()}
            latest = {split: pieces[0].solution(-1) if done else starts[split] for split, pieces in traces.items()}
            self.control.begin(0.9)
            for pieces, rest in zip(traces.values(), self._sweeps.trace(penalty, lambdas[done:], latest), strict=True):
                pieces.append(rest)
        return [join(pieces) for pieces in traces.values()]

    def covariances(self, coefficients: Coefficients, target: float) -> Floats:
        fitted, products = np.zeros(len(self.y)), np.empty(self.n_features)
        rows, centre = self.sample.rows, self.scaling.centre[coefficients.columns]
        fitted[rows] = self.sample.combination(rows, coefficients.columns, coefficients.values, centre)
        centred_products(self.sample.x, self.scaling.centre, self.weighted_residual(fitted, target), products)
        return products

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        spread = np.sqrt(self.x_variance)
        stretch = (self._unit * reciprocal(spread)).astype(np.float32)
        self.control.memory.expect(min(len(columns), 128) * self.n_features)
        for first in range(0, len(columns), 128):
            chosen = columns[first : first + 128]
            rows = self._screen[:, chosen].T * stretch[chosen, None]
            rows[:, -1] = 0
            for products in self._products(rows, np.empty((len(rows), self.n_features), np.float32)):
                yield above(products * stretch, least)

    @cached_property
    def _sweeps(self) -> SweepSolver:
        return SweepSolver(self.sample, self.folds, self.parameters, self.control)

    def _prepare(self, sample: Sample, folds: Folds, parameters: Parameters, panel: slice) -> Floats:
        """Fill in a panel's block summaries and screening columns; return its means and variances."""
        n, width = len(folds.order), panel.stop - panel.start
        within, roots = self._shares / self._block_shares[folds.blocks], np.sqrt(self._shares)
        described = np.zeros((2, width))
        step = max(_TILE // n, 128)
        for first in range(panel.start, panel.stop, step):
            part = slice(first, min(first + step, panel.stop))
            tile, (means, variances) = (
                np.empty((n, part.stop - first)),
                np.zeros((2, len(folds.edges) - 1, part.stop - first)),
            )
            origin, (mean, variance) = self._origin[part], described[:, first - panel.start : part.stop - panel.start]
            gather(sample.x.T, np.arange(first, part.stop), folds.order, tile)
            summarise_blocks(tile, within, folds.edges, origin, means, variances)
            pool_blocks(self._block_shares, means, variances, mean, variance)
            self._means[:, part], self._variances[:, part] = means, variances
            centre, _, square = scaling(origin + mean, variance, parameters)
            self._unit[part] = np.sqrt(square)
            inverse = reciprocal(self._unit[part])
            narrow(tile, mean, inverse, roots, self._screen, first)
            mean += origin
            self._screen[n, part] = (mean - centre) * inverse
        return described

    def _in_step(
        self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients], before: int, total: int
    ) -> dict[int, list[Trace]]:
        """Trace a group of splits, until they finish or one of them outgrows its working set."""
        floor = self.floor * self.spreads.min(where=self.spreads > 0, initial=self.spreads.max() or 1.0)
        cost = 4.0 * len(starts) * len(self._shares) * self.n_features

        def begin(split: int) -> WideFold:
            working = WorkingSet(self, split, own := penalty.of_split(split))
            self.control.memory.keep(6 * self.n_features + 80 * len(self._shares), working)
            fold = WideFold(working, self._screen_of(split, own), lambdas, starts[split], floor, self.control.stop)
            fold.advance()
            return fold

        folds = self.control.map(begin, list(starts), cost)
        products = np.empty((0, self.n_features), np.float32)
        while (busy := [fold for fold in folds if fold.pending]) and not any(fold.overgrown for fold in folds):
            residuals = np.concatenate([fold.residuals for fold in busy])
            if len(residuals) > len(products):
                products = np.empty((len(residuals), self.n_features), np.float32)
                self.control.memory.keep(products.size / 2, products)
            self._products(residuals, products[: len(residuals)])
            ends = np.cumsum([len(fold.residuals) for fold in busy])
            turns = [(fold, products[end - len(fold.residuals) : end]) for fold, end in zip(busy, ends, strict=True)]
            self.control.map(lambda turn: turn[0].review(turn[1]), turns, cost)
            self.control.report((before + sum(fold.done for fold in folds) / len(lambdas)) / total)
        return {split: fold.traces for split, fold in zip(starts, folds, strict=True)}

    def _products(self, rows: Singles, out: Singles) -> Singles:
        def multiply(panel: slice) -> None:
            np.matmul(rows, self._screen[:, panel], out=out[:, panel])

        self.control.map(multiply, self._panels, float(rows.size) * self.n_features)
        return out

    def _screen_of(self, split: int, penalty: Penalty) -> Screen:
        """The gains that turn a product with a screening column into that feature's score in this split."""
        inverse = self.scaling.inverse
        if split != WHOLE:
            shares, blocks = np.zeros(len(self._block_shares)), self.splits.training_blocks(split)
            shares[blocks] = self._block_shares[blocks] / self._block_shares[blocks].sum()
            mean, variance = np.zeros((2, self.n_features))
            pool_blocks(shares, self._means, self._variances, mean, variance)
            inverse = scaling(self._origin + mean, variance, self.parameters).inverse
        spreads = self._unit * inverse
        gain = spreads / np.maximum(penalty.ratio * penalty.factors, 1e-35 * spreads + 1e-300)
        rising, falling = (
            (gain * (penalty.upper > 0)).astype(np.float32),
            (gain * (penalty.lower < 0)).astype(np.float32),
        )
        return Screen(rising, falling, np.ones(self.n_features, np.bool_))
