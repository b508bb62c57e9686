"""Several classes, with the softmax link and a row of η for each."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import softmax

from solver.arrays import Floats, Indices, Mask
from solver.families.family import LEAST_CURVATURE, Blocks, RowFamily, Summer
from solver.families.measures import calibration
from solver.kernels.elementary import exp, log
from solver.kernels.jit import kernel
from solver.kernels.vectors import copy, subtract
from solver.options import MOST_CLASSES, Parameters


class Multinomial(RowFamily):
    """ℓ = log Σ_k e^η_k − η_y. Its Hessian in η is diag(p) − ppᵀ."""

    unbounded = "the features separate the classes"

    def __init__(self, y: Floats, parameters: Parameters) -> None:
        super().__init__(y, parameters)
        self.require(
            (y >= 0) & (y < MOST_CLASSES) & (y % 1 == 0), f"classes coded from 0 to {MOST_CLASSES - 1} at most"
        )
        self.n_outputs = max(int(y.max()) + 1, len(parameters.class_names or ()), 2)

    def derive(self, chunk: slice, eta: Floats, loss: Floats, curvature: Floats) -> None:
        _derive(self.y[chunk], eta, loss, curvature, self.scratch("totals", eta.shape[2]))

    def floored(self, curvature: Floats, weights: Floats) -> Floats:
        """`derive` gives p. Each class's curvature is p times the sum of the others, so that H·1 stays exactly 0."""
        p = np.maximum(curvature, LEAST_CURVATURE)
        return np.asarray(p * ((1 - np.eye(len(p))) @ p))

    def coupling(self, eta: Floats, weights: Floats, blocks: Blocks, chunks: Iterable[slice], add_up: Summer) -> Floats:
        roots, classes = np.maximum(softmax(eta, axis=0), LEAST_CURVATURE) * np.sqrt(weights), range(len(eta))

        def products(chunk: slice) -> Floats:
            stack = np.hstack([blocks(k, chunk) * roots[k, chunk, None] for k in classes])
            return np.asarray(stack.T @ stack)

        matrix = -add_up(products)
        matrix.reshape(len(eta), -1, len(eta), len(matrix) // len(eta))[classes, :, classes] = 0
        return matrix

    def intercepts(self, weights: Floats, offset: Floats) -> Floats:
        return np.log(np.bincount(self.y.astype(np.int64), weights, self.n_outputs))

    def essentials(self) -> Iterator[tuple[Mask, str]]:
        return ((self.y == k, f"of class {self.parameters.class_name(k)}") for k in range(self.n_outputs))

    def strata(self) -> Indices:
        return self.y.astype(np.int64)

    def measures(self, eta: Floats, weights: Floats) -> dict[str, Any]:
        right = (eta.argmax(axis=0) == self.y).astype(float)
        return {
            "accuracy": float(np.average(right, weights=weights)),
            "calibration": calibration(softmax(eta, axis=0).max(axis=0), right, weights),
        }


@kernel
def _derive(y: Floats, etas: Floats, losses: Floats, probabilities: Floats, totals: Floats) -> None:
    for lane in range(len(etas)):
        loss, largest = losses[lane], totals
        copy(etas[lane, 0], largest)
        for k in range(1, etas.shape[1]):
            eta = etas[lane, k]
            for i in range(len(y)):
                largest[i] = max(largest[i], eta[i])
        loss[:] = 0.0
        for k in range(etas.shape[1]):
            eta, p = etas[lane, k], probabilities[lane, k]
            for i in range(len(y)):
                below = largest[i] - eta[i]
                p[i] = exp(-below)
                loss[i] += below if y[i] == k else 0.0
        totals[:] = 0.0
        for k in range(etas.shape[1]):
            subtract(totals, -1.0, probabilities[lane, k])
        for i in range(len(y)):
            loss[i] += log(totals[i])
            totals[i] = 1 / totals[i]
        for k in range(etas.shape[1]):
            slope, p = etas[lane, k], probabilities[lane, k]
            for i in range(len(y)):
                p[i] *= totals[i]
                slope[i] = (1.0 if y[i] == k else 0.0) - p[i]
