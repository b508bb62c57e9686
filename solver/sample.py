"""The rows of a fit, checked: X, the target, the weights and the offset."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from solver.arrays import Floats, Indices
from solver.errors import InputError
from solver.kernels.columns import gather, summarise_rows
from solver.options import Parameters


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of weight 0 stay in place, so that X is never copied; `rows` lists the others."""

    x: Any  # a read-only contiguous array, or a CSR array with sorted indices
    y: Floats  # for survival, the columns time and event
    weights: Floats
    rows: Indices
    offset: Floats | None = None

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, np.ndarray)

    @property
    def words(self) -> int:
        """The memory that any fit takes beside X: vectors for each row and each column, and a copy of a sparse X."""
        n, p = self.x.shape
        return int(10 * n + 20 * p + (4 * self.x.nnz if self.is_sparse else 0))

    def restricted(self, columns: Indices) -> Sample:
        """The same rows with only these columns."""
        return replace(self, x=_matrix(self.x[:, columns]))

    def combination(self, rows: Indices, columns: Indices, values: Floats, centre: Floats | None = None) -> Floats:
        """X[rows, columns] @ values; a dense X may have `centre` subtracted first."""
        if self.is_sparse:
            return np.asarray(self.x[rows][:, columns] @ values)
        block = np.empty((len(columns), len(rows)))
        gather(self.x, rows, columns, block)
        return values @ (block if centre is None else block - centre[:, None])

    def describe(self, values: Floats, centre: bool) -> tuple[Floats, Floats]:
        """The mean and variance of a value per row, as arrays of one. `centre` subtracts the mean in place."""
        mean, variance = np.empty((2, 1))
        summarise_rows(values[None], self.weights / self.weights.sum(), mean, variance, centre)
        return mean, variance


def check_variances(sample: Sample, mean: Floats, variance: Floats, parameters: Parameters) -> None:
    """Refuse a column of [X y] that is not finite, or whose squares are not."""
    size = np.maximum(np.abs(mean), np.sqrt(variance))
    usable = (size < 1e140) & ((size > 1e-140) | (size == 0))
    if usable.all():
        return
    column, name = int(usable.argmin()), "y"
    if column < sample.x.shape[1]:
        name = f"column {parameters.name(column)}"
        finite = np.isfinite(sample.combination(sample.rows, np.array([column]), np.ones(1)))
        if not finite.all():
            raise InputError(f"X is not finite in row {sample.rows[finite.argmin()]}, {name}")
    raise InputError(f"the values of {name} are too large or too small (beyond 1e±140); change its units")


def check_sample(
    x: Any, y: ArrayLike, weights: ArrayLike | None = None, offset: ArrayLike | None = None, timed: bool = False
) -> Sample:
    """Check shapes and values. That X is finite shows later, in its variances, without another pass over it."""
    matrix = _matrix(x)
    n = matrix.shape[0]
    target = _times_and_events(y, n) if timed else per_row(y, n, "y")
    added = None if offset is None else per_row(offset, n, "offset")
    if weights is None:
        return Sample(matrix, target, np.ones(n), np.arange(n), added)
    given = per_row(weights, n, "weights")
    if given.min() < 0:
        raise InputError(f"weights must not be negative, but row {given.argmin()} has {given.min():g}")
    return Sample(matrix, target, given, np.flatnonzero(given), added)


def per_row(values: ArrayLike, n: int, name: str) -> Floats:
    """A copy of `values` as n finite numbers."""
    try:
        array = np.array(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must hold numbers") from None
    if array.shape != (n,):
        raise InputError(f"{name} must have one value for each of the {n} rows, but has shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} is not finite in row {np.isfinite(array).argmin()}")
    return array


def _times_and_events(y: ArrayLike, n: int) -> Floats:
    array = np.asarray(y, dtype=object if isinstance(y, list) else None)
    if array.shape != (n, 2):
        raise InputError(
            f"family=cox needs a y of {n} rows and two columns, time and event, not of shape {array.shape}"
        )
    return np.column_stack([per_row(column, n, "y") for column in array.T])


def _matrix(x: Any) -> Any:
    try:
        matrix = _checked_csr(x) if sparse.issparse(x) else np.asarray(x, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X is not a matrix of numbers: {str(error)[:200]}") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"X must have at least one row and one column, but has shape {matrix.shape}")
    if isinstance(matrix, np.ndarray):
        matrix = matrix.view() if matrix.flags.forc and matrix.flags.aligned else matrix.copy()
        matrix.flags.writeable = False
    return matrix


def _checked_csr(x: Any) -> sparse.csr_array:
    x = x.copy()  # checking and sorting work in place
    if hasattr(x, "check_format"):
        x.check_format(full_check=True)  # before any conversion follows the indices
    matrix = sparse.csr_array(x, dtype=float)
    matrix.sum_duplicates()
    return matrix
