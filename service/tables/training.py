"""From a request's data to the arrays that the solver fits."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from service.tables.inputs import Inputs
from service.tables.limits import Limits
from service.tables.options import ColumnOptions, ReadOptions
from service.tables.sources import Source
from solver.arrays import Floats, Indices
from solver.results import Notice


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that count, encoded. Every array has one entry per row of `X`."""

    X: Floats | csc_array
    y: Floats
    weights: Floats | None
    offset: Floats | None
    fold_ids: Indices | None
    groups: Indices | None
    times: Floats | None
    inputs: Inputs
    warnings: tuple[Notice, ...]

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `X`."""
        return self.inputs.feature_names

    def per_feature(self, option: str, values: Mapping[str, float] | None, default: float) -> Floats | None:
        """Spread an option's map from column or feature names over the features; None stays None."""
        raise NotImplementedError


def training_set(
    source: Source,
    read_options: ReadOptions,
    column_options: ColumnOptions,
    y: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    fold_ids: ArrayLike | None = None,
    limits: Limits = Limits(),
) -> TrainingSet:
    """Read a table, learn its encoding and apply it. `y` may hold None or NaN for a missing target."""
    raise NotImplementedError
