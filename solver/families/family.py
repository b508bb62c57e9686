"""What Newton's method needs to know of a loss. η has a row for each output: one, or one for each class."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from solver.arrays import Floats, Indices, Mask
from solver.errors import InputError
from solver.kernels.jit import summing_kernel
from solver.options import Parameters
from solver.results import Baseline

# A row's curvature counts as at least this share of the mean. Otherwise a feature whose rows are all fitted perfectly
# would seem to depend on the intercept. The Hessian sets only the speed, so no solution changes.
LEAST_CURVATURE = 1e-8

# An output and some rows → [1 X] there, centred. The next call overwrites it.
type Blocks = Callable[[int, slice | Indices], Floats]
type Summer = Callable[[Callable[[slice], Floats]], Floats]  # adds a term up over chunks of rows, on several threads


class Rows(NamedTuple):
    """The rows' weights, and the block of the folds that each is in."""

    weights: Floats
    blocks: Indices


class Scratch(threading.local):
    """Arrays that each thread reuses, because new ones would cost page faults at every pass."""

    def __init__(self) -> None:
        self._flat: dict[str, Floats] = {}
        self._views: dict[tuple[str | int, ...], Floats] = {}

    def __call__(self, name: str, *shape: int) -> Floats:
        if (view := self._views.get((name, *shape))) is None:
            if name not in self._flat or len(self._flat[name]) < prod(shape):
                room = np.empty(prod(shape) + 8)
                self._flat[name], self._views = room[-room.ctypes.data // 8 % 8 :], {}  # from the start of a cache line
            view = self._views[name, *shape] = self._flat[name][: prod(shape)].reshape(shape)
        return view


class Family(ABC):
    """Half the deviance of some targets, as a function of η. Creating one refuses targets that it cannot have."""

    n_outputs = 1
    has_intercept = True
    by_row = True  # the loss is a sum over rows, so they can be taken a chunk at a time
    n_nuisance = 0
    size = 1.0  # of the terms in a row's loss, which its rounding error is relative to
    unbounded = ""  # why the loss may have no minimum

    def __init__(self, y: Floats, parameters: Parameters) -> None:
        self.y, self.parameters, self.scratch = y, parameters, Scratch()

    @abstractmethod
    def evaluate(self, eta: Floats, chunk: slice, rows: Rows, masks: Indices, losses: Floats) -> None:
        """Turn η (lanes × outputs × chunk) into the weighted slope downhill, which is 0 where a row does not train.

        A lane's `masks` are the block that it holds out and the end of those that it trains on. Its `losses` become the
        weighted sums over those that train and over those held out.
        """

    @abstractmethod
    def derivatives(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For η as outputs × rows: the weighted slope downhill, and the diagonal term of the weighted Hessian."""

    @abstractmethod
    def intercepts(self, weights: Floats, offset: Floats) -> Floats:
        """The best ones without any feature. They are infinite if a kind of row is absent."""

    def coupling(
        self, eta: Floats, weights: Floats, blocks: Blocks, chunks: Iterable[slice], add_up: Summer
    ) -> Floats | float:
        """What the Hessian in η has beside that diagonal term, as a matrix over the outputs' columns."""
        return 0.0

    def essentials(self) -> Iterator[tuple[Mask, str]]:
        """Kinds of row of which a fit needs at least one, with their descriptions."""
        return iter(())

    def strata(self) -> Indices | None:
        """Codes that shuffled folds should each have their share of."""
        return None

    @abstractmethod
    def measures(self, eta: Floats, weights: Floats) -> dict[str, Any]:
        """How well η predicts the rows, in the family's usual terms."""

    def baseline(self, eta: Floats, weights: Floats) -> Baseline:
        """For a family without an intercept, what takes its place: the hazard at η = 0."""
        raise NotImplementedError

    def evaluate_whole(self, eta: Floats, weights: Floats) -> Floats:
        """As `evaluate`, with every row training. Returns each lane's loss."""
        rows, losses = Rows(weights, np.zeros(len(weights), np.int64)), np.empty((len(eta), 2))
        self.evaluate(eta, slice(None), rows, np.tile([-1, 1], (len(eta), 1)), losses)
        return losses[:, 0]

    def deviances(self, eta: Floats, weights: Floats) -> Floats:
        """The mean deviance of each of some η (models × outputs × rows), which it overwrites."""
        return np.maximum(2 * self.evaluate_whole(eta, weights / weights.sum()), 0)

    def empty_model(self, weights: Floats, offset: Floats | None) -> tuple[Floats, float]:
        """The intercepts of the best model without features, and its deviance, which is 0 for a constant target."""
        offset = np.zeros(len(weights)) if offset is None else offset
        with np.errstate(divide="ignore"):
            intercepts = np.nan_to_num(self.intercepts(weights, offset), posinf=700, neginf=-700)
        deviance = float(self.deviances((intercepts[:, None] + offset)[None], weights)[0])
        return intercepts, deviance * (deviance > 1e-14 * self.size)

    def require(self, holds: Mask, rule: str, values: Floats | None = None) -> None:
        """Refuse the first target that breaks a rule."""
        if not holds.all():
            value = (self.y if values is None else values)[holds.argmin()]
            raise InputError(f"family={self.parameters.family} needs {rule}, not {value:.9g}")


class RowFamily(Family):
    """A loss that is a sum over rows."""

    @abstractmethod
    def derive(self, chunk: slice, eta: Floats, loss: Floats, curvature: Floats) -> None:
        """Turn η (lanes × outputs × chunk) into the slope downhill; write each row's loss, and each curvature."""

    def evaluate(self, eta: Floats, chunk: slice, rows: Rows, masks: Indices, losses: Floats) -> None:
        loss = self.scratch("loss", len(eta), eta.shape[2])
        self.derive(chunk, eta, loss, self.scratch("curvature", *eta.shape))
        _weigh(rows.weights[chunk], rows.blocks[chunk], masks, eta, loss, losses)

    def derivatives(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        slope, curvature = eta[None].copy(), np.empty((1, *eta.shape))
        self.derive(slice(None), slope, np.empty((1, len(weights))), curvature)
        return slope[0] * weights, self.floored(curvature[0], weights) * weights

    def floored(self, curvature: Floats, weights: Floats) -> Floats:
        return np.asarray(np.maximum(curvature, LEAST_CURVATURE * (curvature @ weights).max() / weights.sum()))


@summing_kernel
def _weigh(weights: Floats, blocks: Indices, masks: Indices, slopes: Floats, loss: Floats, losses: Floats) -> None:
    for lane in range(len(masks)):
        held, end, row_loss, training, held_out = masks[lane, 0], masks[lane, 1], loss[lane], 0.0, 0.0
        for i in range(len(weights)):
            weighted = weights[i] * row_loss[i]
            training += weighted if (blocks[i] != held) & (blocks[i] < end) else 0.0
            held_out += weighted if blocks[i] == held else 0.0
        losses[lane, 0], losses[lane, 1] = training, held_out
        for output in range(slopes.shape[1]):
            slope = slopes[lane, output]
            for i in range(len(weights)):
                weighted = weights[i] * slope[i]
                slope[i] = weighted if (blocks[i] != held) & (blocks[i] < end) else 0.0
