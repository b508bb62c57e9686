"""From new rows to the features of a stored model."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from service.tables.inputs import Inputs
from service.tables.limits import Limits
from service.tables.options import ReadOptions
from service.tables.sources import Source
from solver.arrays import Floats
from solver.results import Notice


@dataclass(eq=False)
class Design:
    """Encoded rows. The matrix is reached through `dot`, which keeps unseen levels from filling a sparse one."""

    n_rows: int
    warnings: tuple[Notice, ...]
    y: Floats | None = None  # only from `Encoder.labelled`
    weights: Floats | None = None

    def dot(self, coefficients: Floats) -> Floats:
        """X @ coefficients + offset, for dense coefficients shaped (features,) or (features, models)."""
        raise NotImplementedError


class Encoder:
    """Prepared once for a model and the features it needs; safe to share between threads."""

    def __init__(self, inputs: Inputs, features: ArrayLike) -> None:
        """`features` are ascending indices into `inputs.feature_names`."""

    def encode(self, source: Source, options: ReadOptions, limits: Limits) -> Design:
        """One row of features per input row, in order."""
        raise NotImplementedError

    def labelled(
        self,
        source: Source,
        options: ReadOptions,
        limits: Limits,
        target: str | None = None,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Design:
        """The rows that have a target and a positive weight. Without `target` or `y`, the model's target is used."""
        raise NotImplementedError
