"""Wide data: the folds move in step, each on its own working set.

In a round every fold solves its next few λ. One single-precision product then checks their residuals against all
columns. It only screens: a column that it cannot clear, allowing for rounding, joins the working set, and those points
are solved again. Answers and certificates are double precision.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import batched, repeat

import numpy as np

from solver.arrays import Floats, Indices, Singles
from solver.control import Control
from solver.families.gaussian.dual import DualSolver, has_dual
from solver.families.gaussian.knots import knots_among_few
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

# Solves some splits together, as far down the λ as it can, and reports how many it has done. A trace comes in pieces.
type _Stage = Callable[[Penalty, Floats, Mapping[int, Coefficients], Callable[[float], None]], list[list[Trace]]]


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
        """Working sets go as far as they stay small. Then comes the dual, if there is one, and sweeps do the rest."""
        dual, done = has_dual(penalty, self.n_rows), 0
        stages: list[_Stage] = [] if dual and penalty.ratio == 0 < lambdas[0] else [self._in_step]
        stages += [lambda *arguments: self._dual.trace(self, self._inverse_of, *arguments)] if dual else []
        traces: list[list[Trace]] = [[] for _ in starts]
        for stage in stages:
            reached = self._in_groups(stage, penalty, lambdas[done:], starts)
            if count := min(sum(map(len, pieces)) for pieces in reached):
                for pieces, more in zip(traces, reached, strict=True):
                    pieces.append(join(more).head(count))
            if (done := done + count) == len(lambdas):
                return list(map(join, traces))
            if count:
                starts = {split: pieces[-1].solution(-1) for split, pieces in zip(starts, traces, strict=True)}
            self.control.begin(0.9)
        rests = self._sweeps.trace(penalty, lambdas[done:], starts)
        return [join([*pieces, rest]) for pieces, rest in zip(traces, rests, strict=True)]

    def knots(self, penalty: Penalty, start: Coefficients, top: float, end: float, known: Trace) -> tuple[Floats, bool]:
        return knots_among_few(self, self._root, penalty, start, top, end, known)

    def hessian_roots(self, trace: Trace, purpose: str) -> tuple[Indices, Iterator[Floats]]:
        return (used := trace.used()), repeat(self._root(used), len(trace))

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

    @cached_property
    def _dual(self) -> DualSolver:
        return DualSolver(self, self._origin)

    def _root(self, columns: Indices) -> Floats:
        """These columns, standardised and times √share, as rows."""
        root = np.empty((len(columns), self.n_rows))
        self.control.memory.keep(root.size, root)
        gather(self.sample.x, self.folds.order, columns, root)
        root -= self.scaling.centre[columns, None]
        root *= np.sqrt(self._shares)
        root *= self.scaling.inverse[columns, None]
        return root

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

    def _in_groups(
        self, stage: _Stage, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]
    ) -> list[list[Trace]]:
        """Run a stage on as many splits at a time as there is room for."""
        traces: list[list[Trace]] = []

        def report(splits_done: float) -> None:
            self.control.report((len(traces) + splits_done) / len(starts))

        for group in batched(starts.items(), folds_in_step(self.n_rows, self.n_features), strict=False):
            traces.extend(stage(penalty, lambdas, dict(group), report))
        return traces

    def _in_step(
        self,
        penalty: Penalty,
        lambdas: Floats,
        starts: Mapping[int, Coefficients],
        report: Callable[[float], None],
    ) -> list[list[Trace]]:
        """Trace a group of splits, until they finish or one of them outgrows its working set."""
        floor = self.floor * self.spreads.min(where=self.spreads > 0, initial=self.spreads.max() or 1.0)
        cost = 4.0 * len(starts) * self.n_rows * self.n_features
        limit = self._widest_working_set(penalty)

        def begin(split: int) -> WideFold:
            working = WorkingSet(self, split, own := penalty.of_split(split), limit)
            self.control.memory.keep(9 * self.n_features + 80 * len(self._shares), working)
            fold = WideFold(
                working, self._screen, self._screen_of(split, own), lambdas, starts[split], floor, self.control.stop
            )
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
            report(sum(fold.done for fold in folds) / len(lambdas))
        return [fold.traces for fold in folds]

    def _widest_working_set(self, penalty: Penalty) -> int:
        """Past this many columns, the next stage is about as quick as their Gram matrix, and far smaller."""
        if not has_dual(penalty, self.n_rows):
            return max(2 * self.n_rows, int(np.clip(0.75 * np.sqrt(self.sample.x.size), 400, 1500)))
        # Moving to the dual repays its cost only if the support goes on growing, as it does under a small L1 share.
        return max(self.n_rows * (1 if penalty.ratio <= 0.05 else 2), 400)

    def _products(self, rows: Singles, out: Singles) -> Singles:
        def multiply(panel: slice) -> None:
            np.matmul(rows, self._screen[:, panel], out=out[:, panel])

        self.control.map(multiply, self._panels, float(rows.size) * self.n_features)
        return out

    def _inverse_of(self, split: int) -> Floats:
        """The inverse scales of the columns on a split's training rows."""
        if split == WHOLE:
            return self.scaling.inverse
        shares, blocks = np.zeros(len(self._block_shares)), self.splits.training_blocks(split)
        shares[blocks] = self._block_shares[blocks] / self._block_shares[blocks].sum()
        mean, variance = np.zeros((2, self.n_features))
        pool_blocks(shares, self._means, self._variances, mean, variance)
        return scaling(self._origin + mean, variance, self.parameters).inverse

    def _screen_of(self, split: int, penalty: Penalty) -> Screen:
        """The gains that turn a product with a screening column into that feature's score in this split."""
        spreads = self._unit * self._inverse_of(split)
        gain = spreads / np.maximum(penalty.ratio * penalty.factors, 1e-35 * spreads + 1e-300)
        rising, falling = (
            (gain * (penalty.upper > 0)).astype(np.float32),
            (gain * (penalty.lower < 0)).astype(np.float32),
        )
        return Screen(rising, falling, np.ones(self.n_features, np.bool_))
