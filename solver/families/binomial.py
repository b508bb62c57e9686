"""Two classes, or shares between them, with the logit link."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import entr, expit

from solver.arrays import Floats, Indices, Mask
from solver.families.family import RowFamily
from solver.families.measures import auc, calibration
from solver.kernels.elementary import exp, log
from solver.kernels.jit import kernel
from solver.options import Parameters


class Binomial(RowFamily):
    """ℓ = log(1 + e^η) − yη, less its least value."""

    unbounded = "the features separate the classes"

    def __init__(self, y: Floats, parameters: Parameters) -> None:
        super().__init__(y, parameters)
        self.require((y >= 0) & (y <= 1), "a target of two labels, or of shares from 0 to 1")
        self._least = entr(y) + entr(1 - y)

    def derive(self, chunk: slice, eta: Floats, loss: Floats, curvature: Floats) -> None:
        _derive(self.y[chunk], self._least[chunk], eta, loss, curvature)

    def intercepts(self, weights: Floats, offset: Floats) -> Floats:
        def excess(intercept: float) -> float:
            return float(weights @ (expit(intercept + offset) - self.y))

        logit = np.log(weights @ self.y) - np.log(weights @ (1 - self.y))
        if np.isinf(logit) or np.ptp(offset) == 0:
            return np.array([logit - offset[0]])
        from scipy.optimize import brentq  # slow to import, and seldom needed

        return np.array([brentq(excess, logit - offset.max() - 1, logit - offset.min() + 1, xtol=1e-15, maxiter=2000)])

    def essentials(self) -> Iterator[tuple[Mask, str]]:
        yield self.y < 1, f"of class {self.parameters.class_name(0)}"
        yield self.y > 0, f"of class {self.parameters.class_name(1)}"

    def strata(self) -> Indices:
        return np.asarray(np.add(self.y > 0, self.y == 1, dtype=np.int64))

    def measures(self, eta: Floats, weights: Floats) -> dict[str, Any]:
        return {
            "auc": auc(eta[0], weights * self.y, weights * (1 - self.y)),
            "accuracy": float(np.average(np.where(eta[0] >= 0, self.y, 1 - self.y), weights=weights)),
            "calibration": calibration(expit(eta[0]), self.y, weights),
        }


@kernel
def _derive(y: Floats, least: Floats, etas: Floats, losses: Floats, curvatures: Floats) -> None:
    for lane in range(len(etas)):
        eta, loss, curvature = etas[lane, 0], losses[lane], curvatures[lane, 0]
        for i in range(len(y)):  # in short loops, the processor overlaps more rows
            curvature[i] = exp(-abs(eta[i]))  # the odds of the less likely class
        for i in range(len(y)):
            loss[i] = log(1 + curvature[i])
        for i in range(len(y)):
            odds, against = curvature[i], 1 - y[i] if eta[i] > 0 else y[i]  # that class's share
            likely = 1 / (1 + odds)
            loss[i] += against * abs(eta[i]) - least[i]
            eta[i] = (1.0 if eta[i] > 0 else -1.0) * (odds * likely - against)
            curvature[i] = odds * likely * likely
