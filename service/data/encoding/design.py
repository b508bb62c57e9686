"""The design matrix: interpreted columns laid out as a model's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from service.data.columns.calendar import part_of
from service.data.columns.categories import Category
from service.data.columns.cells import Cells
from service.data.encoding.expansion import Expansion
from service.data.encoding.indicators import NO_FEATURE, UNSEEN, Indicators, Unseen
from service.data.encoding.inputs import OTHER_LEVEL, CategoryColumn, Inputs, first_indicator
from service.data.table import submatrix, writable
from service.limits import BYTES_PER_LABEL, Allowance
from service.options import Kind
from solver.arrays import Floats, Indices, Mask
from solver.results import Notice

# Indicators are stored sparsely once a dense matrix would be large and at least this many times the table.
SPARSE_GROWTH = 8
_FAR = 0.5  # of the training range's width: a value this far beyond either end is out of range
_SMALL_CELLS = 1_000_000


@dataclass(eq=False)
class Design:
    """Encoded rows. The matrix is reached through `linear`, which keeps unseen levels from filling a sparse one."""

    matrix: Floats | sparse.csc_array
    added: Mapping[str, Floats] = field(default_factory=dict)  # to η, by the option that names its column
    unseen: Sequence[Unseen] = ()
    warnings: Sequence[Notice] = ()
    out_of_range: Mask | None = None  # None if the model stores no ranges
    kept: Mapping[str, list[Any]] | None = None  # input columns, to give back

    @property
    def offset(self) -> Floats | None:
        """All that is added."""
        return np.sum(list(self.added.values()), axis=0) if self.added else None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.matrix.shape[0])

    @np.errstate(over="ignore", invalid="ignore")
    def linear(self, coefficients: Floats, intercepts: Floats | float = 0.0) -> Floats:
        """intercepts + X @ coefficients + offset, for dense coefficients shaped (features, models)."""
        products: Floats = self.matrix @ coefficients + intercepts
        for column in self.unseen:
            products[column.rows] += column.indicators.means @ coefficients[column.indicators.positions]
        return products if (offset := self.offset) is None else products + offset[:, None]


class Plan:
    """Which raw columns give which columns of the design matrix."""

    def __init__(self, inputs: Inputs, features: ArrayLike | None = None) -> None:
        """`features` are ascending indices into the feature names; None means all."""
        n_features = len(inputs.feature_names)
        chosen = np.arange(n_features) if features is None else np.asarray(features, dtype=np.int64)
        self.terms = Expansion(inputs, chosen) if inputs.has_terms else None
        chosen = chosen if self.terms is None else self.terms.needed
        self.width = len(chosen)  # before any terms
        placed = np.full(n_features, NO_FEATURE)
        placed[chosen] = np.arange(self.width)
        position_of: list[int] = placed.tolist()

        self.kinds: dict[str, Kind] = {}  # the columns that are needed
        self.numbers: dict[str, int] = {}  # number and date columns, with their positions
        self.indicators: dict[str, Indicators] = {}
        figures, feature = list[float](), 0
        for column in inputs.variables:
            if column["kind"] == "category":
                count = len(column["levels"]) - first_indicator(column)
                self._add_category(column, placed[feature : feature + count])
                feature += count
            elif column["kind"] != "unused":
                if position_of[feature] != NO_FEATURE:
                    self.kinds[column["name"]] = column["kind"]
                    self.numbers[column["name"]] = position_of[feature]
                    figures += (column["mean"], column.get("min", -inf), column.get("max", inf))
                feature += 1
        self.calendar = [column for column in inputs.calendar or () if column["name"] in self.indicators]
        for column in self.calendar:
            del self.kinds[column["name"]]
        self.means, low, high = np.array(figures, dtype=np.float64).reshape(-1, 3).T  # in the order of `numbers`
        self.ranges = low, high
        with np.errstate(over="ignore"):
            self.limits = low - _FAR * (high - low), high + _FAR * (high - low)
        self.has_ranges = all("min" in column for column in inputs.columns if "mean" in column)

    def beyond_limits(self, cells: Cells) -> dict[str, Indices]:
        """For each planned number column that has any, the rows in which it is out of range."""
        numbers, (low, high) = cells.numbers, self.limits
        if not isinstance(numbers, np.ndarray):
            entries = numbers.tocoo()
            far = (entries.data < low[entries.col]) | (entries.data > high[entries.col])
            by_column = sparse.csc_array((far[far], (entries.row[far], entries.col[far])), numbers.shape)
            spans = zip(cells.names, pairwise(by_column.indptr), strict=True)
            return {name: by_column.indices[start:stop] for name, (start, stop) in spans if start < stop}
        far = (numbers < low) | (numbers > high)
        return {
            cells.names[at]: np.flatnonzero(far[:, at]) for at in (np.flatnonzero(far.any(axis=0)) if far.any() else ())
        }

    def _add_category(self, column: CategoryColumn, positions: Indices) -> None:
        if positions.max() == NO_FEATURE:
            return
        by_level = np.concatenate([np.full(first_indicator(column), NO_FEATURE), positions])
        used = by_level != NO_FEATURE
        self.kinds[column["name"]] = "category"
        position_of, means = dict(zip(column["levels"], by_level.tolist(), strict=True)), np.array(column["means"])
        if "other" in column:  # a level that was never seen is rare too
            position_of |= dict.fromkeys(column["other"], position_of[OTHER_LEVEL])
            means = np.array([level == OTHER_LEVEL for level in column["levels"]], np.float64)
        self.indicators[column["name"]] = Indicators(position_of, by_level[used], means[used])

    def matrix(self, cells: Cells, allowance: Allowance) -> tuple[Floats | sparse.csc_array, list[Unseen]]:
        """The design matrix, which may take over the memory of `cells`."""
        parts = {column["name"]: part_of(cells.column(column["column"]), column["part"]) for column in self.calendar}
        matrix, unseen = self._own_features(replace(cells, categories=cells.categories | parts), allowance)
        return (matrix, unseen) if self.terms is None else self.terms.expand(matrix, unseen, allowance)

    def _own_features(self, cells: Cells, allowance: Allowance) -> tuple[Floats | sparse.csc_array, list[Unseen]]:
        n_rows = cells.numbers.shape[0]
        dense = isinstance(cells.numbers, np.ndarray)
        stored = n_rows * len(self.indicators) + (n_rows * len(self.numbers) if dense else cells.numbers.size)
        if dense and self.indicators:
            dense = n_rows * self.width <= min(max(_SMALL_CELLS, SPARSE_GROWTH * stored), allowance.limits.max_cells)
        allowance.check_shape(n_rows, self.width, None if dense else stored, "the encoded table")
        allowance.memory.grow_by(BYTES_PER_LABEL * n_rows * len(self.indicators))
        numbers = self._imputed(cells)
        if not self.indicators:
            if not dense:
                return sparse.csc_array(numbers), []
            return (numbers if numbers.flags.c_contiguous or numbers.flags.f_contiguous else numbers.copy()), []
        ones, unseen = self._ones(cells.categories)
        return (self._dense(numbers, ones) if dense else self._sparse(numbers, ones)), unseen

    def _imputed(self, cells: Cells) -> Floats | sparse.csr_array:
        """The planned number columns, with the training mean in their gaps."""
        numbers, gaps = cells.numbers, cells.gaps
        if len(cells.names) > len(self.numbers):
            planned = [column for column, name in enumerate(cells.names) if name in self.numbers]
            numbers, gaps = submatrix(numbers, None, planned), np.flatnonzero(np.isin(planned, gaps))
        if not gaps.size:
            return numbers
        numbers = writable(numbers)
        if isinstance(numbers, np.ndarray):
            for gap in gaps:
                np.copyto(numbers[:, gap], self.means[gap], where=np.isnan(numbers[:, gap]))
        else:
            absent = np.isnan(numbers.data)
            numbers.data[absent] = self.means[numbers.indices[absent]]
        return numbers

    def _ones(self, categories: dict[str, Category]) -> tuple[list[tuple[Indices, Indices]], list[Unseen]]:
        """The rows and columns of each category's ones."""
        ones, unseen = [], []
        for name, indicators in self.indicators.items():
            category = categories[name]
            by_level = np.array(list(map(indicators.position, category.levels)), np.int64)
            by_row = by_level[category.codes]
            rows = np.flatnonzero(by_row >= 0)
            ones.append((rows, by_row[rows]))
            if (rows := np.flatnonzero(by_row == UNSEEN)).size:
                levels = [category.levels[level] for level in np.flatnonzero(by_level == UNSEEN)]
                unseen.append(Unseen(name, levels, rows, indicators))
        return ones, unseen

    def _dense(self, numbers: Floats, ones: list[tuple[Indices, Indices]]) -> Floats:
        matrix = np.zeros((len(numbers), self.width), order="F")
        matrix[:, list(self.numbers.values())] = numbers
        for rows, columns in ones:
            matrix[rows, columns] = 1.0
        return matrix

    def _sparse(self, numbers: Floats | sparse.csr_array, ones: list[tuple[Indices, Indices]]) -> sparse.csc_array:
        rows, columns = (np.concatenate(part, dtype=np.int32) for part in zip(*ones, strict=True))
        shape = (numbers.shape[0], self.width)
        packed = _by_columns(numbers)
        counts = np.zeros(self.width + 1, packed.indptr.dtype)
        counts[1:][list(self.numbers.values())] = np.diff(packed.indptr)
        spread = sparse.csc_array((packed.data, packed.indices, counts.cumsum(dtype=counts.dtype)), shape)
        return spread + sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape)


def _by_columns(numbers: Floats | sparse.csr_array) -> sparse.csc_array:
    """Dense columns are stored whole, since SciPy's search for their zeros takes several times their memory."""
    if not isinstance(numbers, np.ndarray):
        return sparse.csc_array(numbers)
    n_rows, width = numbers.shape
    index_type = np.int32 if numbers.size < 2**31 else np.int64
    rows, starts = np.arange(n_rows, dtype=index_type), np.arange(width + 1, dtype=index_type) * n_rows
    return sparse.csc_array((numbers.ravel(order="F"), np.tile(rows, width), starts), numbers.shape)
