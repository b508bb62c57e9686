"""Reading a matrix in compressed sparse row form."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from scipy.sparse import csr_array

from service.data.formats.json_rows import check_shape
from service.data.formats.naming import with_names
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance
from service.validation import Numbers, Position, Positions


class CsrMatrix(BaseModel):
    """A sparse matrix in compressed sparse row form, as SciPy's `csr_array` holds it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    shape: Annotated[list[Position], Field(min_length=2, max_length=2, fail_fast=True)] = Field(
        description="The numbers of rows and of columns."
    )
    indptr: Positions = Field(description="Row i holds the entries from `indptr[i]` up to `indptr[i + 1]`.")
    indices: Positions = Field(description="Each entry's column, from 0.")
    data: Numbers = Field(description="Each entry's value.")


def read(given: CsrMatrix, columns: Sequence[str] | None, allowance: Allowance) -> Table:
    """Every index is checked here, because the solver's kernels trust them."""
    (n_rows, width), indptr, indices, data = given.shape, given.indptr, given.indices, given.data
    check_shape(n_rows, width, allowance=allowance, stored=len(data))
    if len(indptr) != n_rows + 1:
        raise TableError(f"X.indptr has {len(indptr):,} entries, but {n_rows:,} rows need {n_rows + 1:,}")
    if len(indices) != len(data):
        raise TableError(f"X.indices has {len(indices):,} entries, but X.data has {len(data):,}")
    if indptr[0] != 0 or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
        raise TableError(f"X.indptr must rise from 0 to the length of X.data, {len(data):,}, and never fall")
    if (outside := (indices < 0) | (indices >= width)).any():
        at = outside.argmax()
        raise TableError(f"X.indices[{at}] is {indices[at]}, outside the columns 0 to {width - 1} of X.shape")
    matrix, repeat = canonical_csr(data, indices, indptr, width)
    if repeat:
        raise TableError(f"X.indices names column {repeat[1]} twice in row {repeat[0] + 1}")
    return with_names(Table(matrix), columns, Hints())


def canonical_csr(
    data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], width: int
) -> tuple[csr_array, tuple[int, int] | None]:
    """A matrix with sorted indices, and the row and column of a cell given twice, if one is."""
    index_type = np.int32 if max(len(data), width) < 2**31 else np.int64
    matrix = csr_array((data, indices.astype(index_type), indptr.astype(index_type)), (len(indptr) - 1, width))
    if matrix.has_canonical_format:
        return matrix, None
    matrix = matrix.sorted_indices()
    repeats = np.setdiff1d(np.flatnonzero(np.diff(matrix.indices) == 0) + 1, indptr)
    if not repeats.size:
        return matrix, None
    return matrix, (int(np.searchsorted(indptr, repeats[0], "right")) - 1, int(matrix.indices[repeats[0]]))
