"""Counts and amounts, with the log link. The variance goes as μ^power: 1 is Poisson, and 2 is gamma."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from solver.arrays import Floats, Mask
from solver.families.family import RowFamily
from solver.kernels.elementary import exp
from solver.kernels.jit import inline_kernel, kernel
from solver.options import Parameters

_LARGEST_LOG = 700.0  # of a mean that is still finite


class Tweedie(RowFamily):
    """With a = 2 − power, b = 1 − power and u = η − log y, ℓ = yᵃ((e^au − 1)/a − (e^bu − 1)/b). At y = 0 it is e^aη/a.

    Writing it in u keeps the digits of huge counts.
    """

    unbounded = "the features separate rows whose target is 0 from the others"

    def __init__(self, y: Floats, parameters: Parameters) -> None:
        super().__init__(y, parameters)
        self._power = parameters.power
        self.require(*((y > 0, "a target above 0") if self._power == 2 else (y >= 0, "a target of 0 or more")))
        self.require((y < 1e100) & ((y > 1e-100) | (y == 0)), "a target in units that keep it within 1e±100")
        self.n_nuisance = int(self._power > 1)  # the dispersion
        self._logs = np.log(y, out=np.zeros(len(y)), where=y > 0)
        self._sizes = y ** (2 - self._power)
        self.size = float(self._sizes.mean())

    def derive(self, chunk: slice, eta: Floats, loss: Floats, curvature: Floats) -> None:
        _derive(self._power, self._logs[chunk], self._sizes[chunk], eta, loss, curvature)

    def intercepts(self, weights: Floats, offset: Floats) -> Floats:
        observed = logsumexp((1 - self._power) * offset, b=weights * self.y)
        return np.array([observed - logsumexp((2 - self._power) * offset, b=weights)])

    def essentials(self) -> Iterator[tuple[Mask, str]]:
        yield self.y > 0, "with a target above 0"

    def measures(self, eta: Floats, weights: Floats) -> dict[str, Any]:
        means = np.exp(np.minimum(eta[0], _LARGEST_LOG))
        return {"mae": float(weights / weights.sum() @ np.abs(self.y - means))}


@kernel
def _derive(power: float, logs: Floats, sizes: Floats, etas: Floats, losses: Floats, curvatures: Floats) -> None:
    a, b = 2 - power, 1 - power
    over_a, over_b = 1 / a, 1 / b
    for lane in range(len(etas)):
        eta, loss, curvature = etas[lane, 0], losses[lane], curvatures[lane, 0]
        if b == 0:  # the limit, which needs one exponential
            for i in range(len(logs)):
                u = eta[i] - logs[i]
                mean = _or_one(sizes[i]) * exp(u)
                eta[i], loss[i], curvature[i] = sizes[i] - mean, mean - sizes[i] * (1 + u), mean
            continue
        for i in range(len(logs)):
            u = eta[i] - logs[i]
            rising, falling = _or_one(sizes[i]) * exp(a * u), sizes[i] * exp(b * u)
            eta[i], curvature[i] = falling - rising, a * rising - b * falling
            loss[i] = (u if a == 0 else (rising - sizes[i]) * over_a) - (falling - sizes[i]) * over_b


@inline_kernel
def _or_one(size: float) -> float:
    return size if size > 0 else 1.0
