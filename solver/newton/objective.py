"""The loss of each split, as a function of its standardised coefficients."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.kernels.newton import Frames, standardise, unstandardise
from solver.kernels.panels import PANEL
from solver.newton.design import InPlace, add_up, chunks
from solver.newton.regression import Regression
from solver.penalty import Penalty
from solver.scaling import reciprocal
from solver.trace import Coefficients, Trace


class Objective:
    """A lane for each of `splits`, which uses the columns in its `lines` (outputs × columns), or else all."""

    def __init__(self, data: Regression, splits: Sequence[int], lines: Indices | None, control: Control) -> None:
        data.summarise(splits, control)
        self.data, self.splits, self.control, self.same_columns = data, splits, control, lines is None
        design, outputs = data.design, np.arange(data.family.n_outputs)
        self.lines = np.tile(np.arange(len(design.order)), (len(splits), len(outputs), 1)) if lines is None else lines
        self.features = design.order[self.lines] + data.n_columns * outputs[:, None]
        self.shape = len(outputs), 1 + self.lines.shape[2]
        shift, inverse, self.spreads, self._centres = np.zeros((4, len(splits), *self.shape))
        for lane, (split, columns) in enumerate(zip(splits, self.lines, strict=True)):
            scaled = data.scaling(split, columns.ravel())
            values = data.shifts(split, columns), scaled.inverse, scaled.spreads, scaled.centre
            for into, value in zip((shift, inverse, self.spreads, self._centres), values, strict=True):
                into[lane, :, 1:] = value.reshape(columns.shape)
        inverse[:, :, 0] = self.spreads[:, :, 0] = data.intercept_spread * data.has_intercept
        self.frames = Frames(shift, inverse, np.array([data.summary(split).totals for split in splits]))
        self._masks, self._parts = np.array([data.mask(split) for split in splits]), design.parts()
        self.n_rows = len(data.rows.weights)
        rows = self._parts[0].stop * control.threads if data.family.by_row else self.n_rows
        control.memory.keep(6 * shift.size + 4 * len(splits) * len(outputs) * rows, self)

    @classmethod
    def covering(cls, data: Regression, split: int, features: Indices, control: Control) -> Self:
        """Of one split, with at least these features."""
        if isinstance(data.design, InPlace) and len(features):
            return cls(data, [split], None, control)
        lines = np.flatnonzero(np.isin(data.design.order, features % data.n_columns))
        return cls(data, [split], np.tile(lines, (1, data.family.n_outputs, 1)), control)

    def deviances(self, points: Sequence[Coefficients]) -> Floats:
        """The first lane's training deviance and held-out deviance, at each of some points."""
        losses = []
        for first in range(0, len(points), PANEL):
            betas = np.array([self.standardised(0, point) for point in points[first : first + PANEL]])
            lanes = np.zeros(len(betas), np.int64)
            losses.append(self.evaluate(self.unstandardised(lanes, betas), lanes)[1])
        return np.asarray(2 * np.concatenate(losses) * reciprocal(self.frames.totals[0]))

    def evaluate(self, coefficients: Floats, lanes: Indices) -> tuple[Floats, Floats]:
        """For the design's coefficients of some lanes: the sums that make their gradients, and their losses."""
        design, family, masks = self.data.design, self.data.family, self._masks.take(lanes, 0)
        size, cost = coefficients.size, 2.0 * coefficients.size * self.n_rows

        def term(rows: slice) -> Floats:
            both = np.zeros(size + masks.size)
            if family.by_row:
                eta = self._linear(rows, coefficients, lanes)
                family.evaluate(eta, rows, self.data.rows, masks, both[size:].reshape(-1, 2))
            else:
                eta = np.ascontiguousarray(slopes[:, :, rows])
            design.gradient(rows, self.lines, lanes, eta, both[:size].reshape(coefficients.shape))
            return both

        if not family.by_row:
            slopes, losses = self.linear(coefficients, lanes), np.empty(masks.shape)
            self._slopes(slopes, masks, losses)
        both = add_up(term, self._parts, self.control, cost)
        return both[:size].reshape(coefficients.shape), both[size:].reshape(-1, 2) if family.by_row else losses

    def linear(self, coefficients: Floats, lanes: Indices) -> Floats:
        """η on every row, as lanes × outputs × rows."""

        def fill(rows: slice) -> None:
            eta[:, :, rows] = self._linear(rows, coefficients, lanes)

        eta = np.empty((*coefficients.shape[:2], self.n_rows))
        self.control.map(fill, self._parts, coefficients.size * self.n_rows)
        return eta

    def slopes(self, coefficients: Floats, lanes: Indices) -> Floats:
        """The weighted slope downhill in η, on every row."""
        eta = self.linear(coefficients, lanes)
        self._slopes(eta, self._masks.take(lanes, 0), np.empty((len(lanes), 2)))
        return eta

    def unstandardised(self, lanes: Indices, betas: Floats) -> Floats:
        """The design's coefficients, for a β of each of `lanes`."""
        coefficients = np.empty((len(lanes), *self.shape))
        for lane, beta, into in zip(lanes.tolist(), betas, coefficients, strict=True):
            unstandardise(self.frames, lane, beta, into)
        return coefficients

    def eta(self, lane: int, beta: Floats) -> Floats:
        """Of one lane, as outputs × rows."""
        lanes = np.array([lane])
        return np.asarray(self.linear(self.unstandardised(lanes, beta[None]), lanes)[0])

    def gradient(self, lane: int, beta: Floats) -> Floats:
        """Of one lane, in its coordinates."""
        lanes, gradient = np.array([lane]), np.empty(len(beta))
        standardise(self.frames, lane, self.evaluate(self.unstandardised(lanes, beta[None]), lanes)[0][0], gradient)
        return gradient

    def hessian(self, lane: int, beta: Floats, split: int, out: Floats) -> None:
        """Write the Hessian at a lane's β, over the training rows of `split` and in that split's coordinates."""
        data, (outputs, width), lines = self.data, self.shape, self.lines[lane]
        eta, weights = self.eta(lane, beta), data.training_shares(split)
        centres = data.shifts(split, lines) - (data.design.median - data.design.origin)[lines]
        roots, parts = np.sqrt(data.family.derivatives(eta, weights)[1]), chunks(self.n_rows, outputs * width)

        self.control.memory.expect(12 * out.size + 3 * self.control.threads * parts[0].stop * len(out))

        def block(output: int, rows: slice | Indices) -> Floats:
            part = data.design.shifted(rows, lines[output])
            result = data.family.scratch("block", part.shape[0], width)
            result[:, 0] = 1
            np.subtract(part if isinstance(part, np.ndarray) else part.toarray(), centres[output], out=result[:, 1:])
            return result

        def diagonal_blocks(rows: slice) -> Floats:
            self.control.check()
            result = np.empty((outputs, width, width))
            for output in range(outputs):
                rooted = block(output, rows)
                rooted *= roots[output, rows, None]
                np.matmul(rooted.T, rooted, out=result[output])
            return result

        # Each group's sum is as large as the Hessian, so there are few groups.
        summer = partial(add_up, parts=parts, control=self.control, cost=self.n_rows * out.size / 2, most=4)
        out[:] = data.family.coupling(eta, weights, block, parts, summer)
        for output, part in enumerate(add_up(diagonal_blocks, parts, self.control, self.n_rows * width**2 / 2)):
            out[output * width : (output + 1) * width, output * width : (output + 1) * width] += part
        inverse = self.frames.inverse[lane].copy()
        inverse[:, 1:] = data.scaling(split, lines.ravel()).inverse.reshape(lines.shape)
        out *= inverse.ravel()
        out *= inverse.reshape(-1, 1)

    def penalty(self, lane: int, penalty: Penalty) -> Penalty:
        """On a lane's coordinates, the free intercepts included."""
        fields = np.empty((3, *self.shape))
        fields[:, :, 0] = [[0], [-np.inf], [np.inf]]
        fields[:, :, 1:] = [part[self.features[lane]] for part in (penalty.factors, penalty.lower, penalty.upper)]
        factors, lower, upper = fields.reshape(3, -1)
        return Penalty(factors, lower, upper, penalty.ratio)

    def standardised(self, lane: int, point: Coefficients) -> Floats:
        """A lane's β for a point whose features it has."""
        values, inverse = np.zeros(self.shape), self.frames.inverse[lane]
        values[:, 1:] = point.dense(self.shape[0] * self.data.n_columns)[self.features[lane]]
        at_centre = np.vecdot(values, self._centres[lane])
        values[:, 0] = self.data.intercepts if point.intercept is None else point.intercept + at_centre
        return (values * reciprocal(inverse)).ravel()

    def trace(self, lane: int, penalty: Penalty, path: Floats, measures: Floats) -> Trace:
        """A lane's solutions in the caller's units. `penalty` is on its coordinates."""
        values = penalty.unscale(path, self.frames.inverse[lane].ravel()).reshape(len(path), *self.shape)
        intercepts = (values[:, :, 0] - np.vecdot(values, self._centres[lane])) * self.data.has_intercept
        intercepts = intercepts[:, 0] if self.shape[0] == 1 else intercepts - intercepts.mean(axis=1, keepdims=True)
        used = values[:, :, 1:].any(axis=0)
        rows = values[:, :, 1:][:, used]
        self.control.memory.keep(rows.size + rows.shape[1] + 100, rows)
        return Trace([(self.features[lane][used], rows)], intercepts + 0.0, *measures.T.copy())  # 0, and not −0

    def _linear(self, rows: slice, coefficients: Floats, lanes: Indices) -> Floats:
        eta = self.data.family.scratch("eta", *coefficients.shape[:2], rows.stop - rows.start)
        self.data.design.linear(rows, self.lines, lanes, coefficients, eta)
        if self.data.offset is not None:
            eta += self.data.offset[rows]
        return eta

    def _slopes(self, eta: Floats, masks: Indices, losses: Floats) -> None:
        def evaluate(part: slice) -> None:
            self.data.family.evaluate(eta[part], slice(None), self.data.rows, masks[part], losses[part])

        halves = [slice(0, len(eta) // 2), slice(len(eta) // 2, None)]
        self.control.map(evaluate, halves if self.control.threads > 1 else [slice(None)], 100.0 * eta.size)
