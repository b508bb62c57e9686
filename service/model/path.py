"""A model's path: its figures and its coefficients at each λ."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from service.model.points import PackedPoints, PathPoint
from service.model.records import Record, require
from service.validation import Numbers, NumbersOrNulls, Positions, as_array, unless_it_is
from solver.arrays import Floats, Indices

_Points = Annotated[list[PathPoint] | PackedPoints, unless_it_is(PackedPoints, list[PathPoint])]


class ModelPath(Record):
    """One model for each λ, from the largest λ down."""

    exact: bool = Field(description="Whether every knot is present, so that the path is linear between its points.")
    lambdas: Annotated[Floats, as_array(NonNegativeFloat, min_length=1)] = Field(description="The values of λ.")
    intercepts: Numbers = Field(description="The intercept at each λ.")
    class_intercepts: list[Numbers] | None = Field(None, description="For `multinomial`: each class's, at each λ.")
    centres: Numbers | None = Field(None, description="For `cox`: the training rows' mean linear predictor at each λ.")
    r2: NumbersOrNulls = Field(description="The share of the deviance explained on the training rows at each λ.")
    n_nonzero: Positions = Field(description="The number of non-zero coefficients at each λ.")
    coefficients: _Points = Field(description="The coefficients at each λ.")

    @property
    def is_packed(self) -> bool:
        """Whether its coefficients are read only as they are needed. They were checked before they were packed."""
        return isinstance(self.coefficients, PackedPoints)

    def features(self, points: Iterable[int], n_features: int) -> Indices:
        """The features that are non-zero at any of some points."""
        used = np.zeros(n_features, np.bool_)
        for point in map(self.coefficients.__getitem__, points):
            used[point["indices"][point["values"] != 0]] = True
        return np.flatnonzero(used)

    def dense(self, points: Sequence[int], features: Indices) -> Floats:
        """The coefficients as features × points. `features` includes all that those points use."""
        matrix = np.zeros((len(points), len(features)))
        for row, point in zip(matrix, map(self.coefficients.__getitem__, points), strict=True):
            used = point["values"] != 0
            row[features.searchsorted(point["indices"][used])] = point["values"][used]
        return matrix.T

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("intercepts", "class_intercepts", "centres", "r2", "n_nonzero", "coefficients"):
            entries = getattr(self, name)
            require(entries is None or len(entries) == len(self.lambdas), f"{name} needs one entry for each of lambdas")
        require((np.diff(self.lambdas) < 0).all(), "lambdas must descend")
        if self.is_packed:
            return self
        for point, count in zip(self.coefficients, self.n_nonzero, strict=True):
            indices = point["indices"]
            require(len(indices) == len(point["values"]), "indices and values differ in length")
            ascend = not len(indices) or (indices[0] >= 0 and (indices[1:] > indices[:-1]).all())
            require(ascend, "indices must ascend from 0")
            require(len(indices) == count, "n_nonzero disagrees with coefficients")
        return self


class SinglePoint(ModelPath):
    """Stands in for the path of a document that was written without one. It has only the model's own λ."""
