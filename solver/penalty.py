"""The penalty and the bounds of each feature."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from solver.arrays import Floats, Indices, Mask
from solver.errors import InputError
from solver.options import Options


class Terms(NamedTuple):
    """A penalty as the kernels take it, on the standardised scale."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Penalty:
    """Bounds are in the caller's units."""

    factors: Floats
    lower: Floats
    upper: Floats
    ratio: float = 1.0
    bounded: bool = False  # whether any bound is finite and not 0

    @classmethod
    def of(cls, options: Options, p: int) -> "Penalty":
        factors = _per_feature(options.penalty_factors, 1.0, p, "penalty_factors")
        lower = _per_feature(options.lower_bounds, -np.inf, p, "lower_bounds")
        upper = _per_feature(options.upper_bounds, np.inf, p, "upper_bounds")
        rules = (
            ((factors >= 0) & (factors < np.inf), "penalty_factors must be finite and 0 or more"),
            (lower <= 0, "lower_bounds must be 0 or less"),
            (upper >= 0, "upper_bounds must be 0 or more"),
            (np.isinf(lower) | (lower == 0) | (not options.positive), "positive rules out negative lower_bounds"),
        )
        for holds, message in rules:
            if not holds.all():
                raise InputError(f"{message}; see {options.name(int(holds.argmin()))}")
        bounded = options.lower_bounds is not None or options.upper_bounds is not None
        return cls(factors, np.zeros(p) if options.positive else lower, upper, bounded=bounded)

    def restricted(self, columns: Indices) -> "Penalty":
        return replace(self, factors=self.factors[columns], lower=self.lower[columns], upper=self.upper[columns])

    def only(self, allowed: Mask) -> "Penalty":
        """With every other feature held at 0."""
        return replace(self, lower=np.where(allowed, self.lower, 0), upper=np.where(allowed, self.upper, 0))

    def terms(self, inverse: Floats) -> Terms:
        """For features multiplied by `inverse`; where that is 0, the feature is held at 0."""
        lower, upper = np.zeros((2, len(inverse)))
        np.divide(self.lower, inverse, out=lower, where=inverse > 0)
        np.divide(self.upper, inverse, out=upper, where=inverse > 0)
        return Terms(self.ratio * self.factors, (1 - self.ratio) * self.factors, lower, upper)

    def unscale(self, path: Floats, inverse: Floats) -> Floats:
        """Standardised coefficients in the caller's units; one at its bound stays exactly there."""
        coefficients = path * inverse
        if self.bounded:
            terms = self.terms(inverse)
            for scaled, bound in ((terms.lower, self.lower), (terms.upper, self.upper)):
                np.copyto(coefficients, bound, where=(path == scaled) & (inverse > 0))
            np.clip(coefficients, self.lower, self.upper, out=coefficients)
        return coefficients


def _per_feature(values: ArrayLike | None, default: float, p: int, name: str) -> Floats:
    array = np.full(p, default) if values is None else np.array(values, dtype=float)
    if array.shape != (p,):
        raise InputError(f"{name} must have one value for each of the {p} features, but has shape {array.shape}")
    return array
