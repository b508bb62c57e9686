"""The penalty and the bounds of each feature."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from solver.arrays import Floats, Indices, Mask
from solver.errors import InputError
from solver.kernels.coordinate import ScaledPenalty
from solver.kernels.standardise import scale_penalty, unscale
from solver.options import Options


@dataclass(frozen=True, eq=False)
class Penalty:
    """Bounds are in the caller's units."""

    factors: Floats
    lower: Floats
    upper: Floats
    ratio: float = 1.0
    allowed: Mapping[int, Mask] | None = None  # by split, if the splits may use different features

    @classmethod
    def of(cls, options: Options, p: int, outputs: int = 1) -> Penalty:
        """The penalty that the options ask for on p columns, the same in each output."""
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
        factors, lower, upper = np.tile([factors, np.zeros(p) if options.positive else lower, upper], outputs)
        return cls(factors, lower, upper)

    @property
    def bounded(self) -> Mask:
        """The features that can move, but not without limit."""
        return np.asarray((self.lower < self.upper) & (np.isfinite(self.lower) | np.isfinite(self.upper)))

    @property
    def is_ridge(self) -> bool:
        """Whether it has no L1 term and no bounds, so that the solution has a closed form."""
        return self.ratio == 0 and not self.bounded.any()

    def entering(self, gradient: Floats) -> Floats:
        """The size of each penalised feature's gradient at 0, in a direction that its bounds allow."""
        return np.asarray(np.maximum(gradient * (self.upper > 0), -gradient * (self.lower < 0)) * (self.factors > 0))

    def lambda_max(self, entering: Floats) -> float:
        """The least λ that holds at 0 the features with these gradients. For ridge it is infinite."""
        moved = entering > 0
        return float((entering[moved] / self.factors[moved]).max() / np.float64(self.ratio))

    def of_split(self, split: int) -> Penalty:
        """What one split is solved under."""
        return self if self.allowed is None else replace(self.only(self.allowed[split]), allowed=None)

    def restricted(self, columns: Indices) -> Penalty:
        """Of only these features, in a penalty that is for one split."""
        return Penalty(self.factors[columns], self.lower[columns], self.upper[columns], self.ratio)

    def only(self, allowed: Mask) -> Penalty:
        """With every other feature held at 0."""
        return replace(self, lower=np.where(allowed, self.lower, 0), upper=np.where(allowed, self.upper, 0))

    def scaled(self, inverse: Floats) -> ScaledPenalty:
        """For features multiplied by `inverse`; where that is 0, the feature is held at 0."""
        out = np.empty((4, len(inverse)))
        scale_penalty(self.ratio, self.factors, self.lower, self.upper, inverse, out)
        return ScaledPenalty(l1=out[0], l2=out[1], lower=out[2], upper=out[3])

    def unscale(self, path: Floats, inverse: Floats) -> Floats:
        """Rows of standardised coefficients in the caller's units."""
        coefficients = np.empty(path.shape)
        unscale(path, inverse, self.lower, self.upper, coefficients)
        return coefficients


def _per_feature(values: ArrayLike | None, default: float, p: int, name: str) -> Floats:
    try:
        array = np.full(p, default) if values is None else np.array(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a list of numbers") from None
    if array.shape != (p,):
        raise InputError(f"{name} must have one value for each of the {p} features, but has shape {array.shape}")
    return array
