"""The forms in which a request carries its data. Nothing in them has been checked yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from solver.arrays import Floats


@dataclass(frozen=True, eq=False)
class Upload:
    """A file, whose format is recognised from its content."""

    content: bytes


@dataclass(frozen=True, eq=False)
class Rows:
    """Parsed JSON rows: arrays or objects of numbers, strings, booleans and nulls."""

    rows: list[Any]
    columns: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Matrix:
    """Rows of numbers, in which NaN is missing. The array is never changed."""

    values: Floats
    columns: Sequence[str] | None = None
    # By position, the cells of the columns that hold more than numbers. These columns are NaN in `values`.
    others: Mapping[int, Sequence[Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Csr:
    """Compressed sparse rows."""

    shape: Sequence[int]
    indptr: ArrayLike
    indices: ArrayLike
    data: ArrayLike
    columns: Sequence[str] | None = None


Source: TypeAlias = Upload | Rows | Matrix | Csr
