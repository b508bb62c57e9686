"""The design matrix: interpreted columns laid out as a model's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from service.data.columns.calendar import part_of
from service.data.columns.categories import Category, loose
from service.data.columns.cells import Cells
from service.data.encoding.inputs import OTHER_LEVEL, CategoryColumn, Inputs, features_of, first_indicator
from service.data.encoding.terms import Products
from service.data.spelling import TRUTH
from service.data.table import submatrix, writable
from service.limits import BYTES_PER_LABEL, Allowance
from service.options import Kind
from solver.arrays import Floats, Indices, Mask
from solver.results import Notice

NO_FEATURE = -1  # a known level without an indicator in this design
UNSEEN = -2

# Indicators are stored sparsely once a dense matrix would be large and at least this many times the table.
SPARSE_GROWTH = 8
_FAR = 0.5  # of the training range's width: a value this far beyond either end is out of range
_SMALL_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Indicators:
    """Where one category's levels go."""

    position_of: dict[str | None, int]  # by level: a column of the design, or NO_FEATURE
    positions: Indices
    means: Floats  # by position: what a level that training never saw counts as

    def position(self, level: str | None) -> int:
        """Where a level goes. One that is not spelled as in training may still match loosely."""
        known = self.position_of
        if level in known or level is None:
            return known.get(level, UNSEEN)
        if level.lower() in TRUTH and level.lower() in known:
            return known[level.lower()]
        return self.loosely(level)

    def loosely(self, level: str) -> int:
        """Where a level goes if only one of training's has its numeric value, or its letters in some case."""
        return self._loose.get(loose(level), UNSEEN)

    @cached_property
    def _loose(self) -> dict[str | float, int]:
        positions: dict[str | float, int] = {}
        for level, position in self.position_of.items():
            if level is not None:
                key = loose(level)
                positions[key] = UNSEEN if key in positions else position
        return positions


@dataclass(frozen=True, eq=False)
class Unseen:
    """Rows whose level training never met. They are zeros in the matrix, and count as `indicators.means`."""

    name: str
    levels: list[str | None]
    rows: Indices
    indicators: Indicators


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


class Expansion:
    """From the columns' own features to those that were chosen, terms included."""

    def __init__(self, inputs: Inputs, chosen: Indices) -> None:
        terms, names = inputs.terms or [], inputs.feature_names
        n_own = len(names) - len(terms)
        index = dict(zip(names, range(n_own), strict=False))
        own, self._products = chosen[chosen < n_own], Products([terms[at - n_own] for at in chosen[chosen >= n_own]])
        sources = np.array([index[name] for name in self._products.features], np.int64)
        wanted = {names[at] for at in (*own, *sources)}
        dated = [index[part["column"]] for part in inputs.calendar or () if wanted.intersection(features_of(part))]
        self.needed: Indices = np.unique([*own, *sources, *dated]).astype(np.int64)
        self._own, self._sources, self.width = (
            self.needed.searchsorted(own),
            self.needed.searchsorted(sources),
            len(chosen),
        )
        ranges = {
            c["name"]: (c["min"], c["max"])
            for c in inputs.columns
            if c["kind"] in ("number", "date") and c.get("clipped")
        }
        self._clipped = np.array([at for at, feature in enumerate(own) if names[feature] in ranges], np.int64)
        self._low, self._high = np.array([ranges[names[at]] for at in own[self._clipped]]).reshape(-1, 2).T

    def expand(
        self, matrix: Floats | sparse.csc_array, unseen: Sequence[Unseen], allowance: Allowance
    ) -> tuple[Floats | sparse.csc_array, list[Unseen]]:
        """`matrix` has the features that are `needed`. It stays sparse if it is."""
        n_rows, n_own, dense = matrix.shape[0], len(self._own), isinstance(matrix, np.ndarray)
        n_made = self.width - n_own
        stored = None if dense else matrix.size + 2 * n_rows * (n_made + len(self._sources))
        allowance.check_shape(n_rows, self.width, stored, "the table with its terms")
        sources = matrix[:, self._sources] if isinstance(matrix, np.ndarray) else matrix[:, self._sources].toarray()
        for column in unseen:
            rows, (places, means) = column.rows, _among(column.indicators, self._sources)
            sources[np.ix_(rows, places)] = means
        out = np.empty((n_rows, self.width if dense else n_made), order="F")
        self._products.write(sources, out[:, out.shape[1] - n_made :])
        own = matrix if n_own == matrix.shape[1] else matrix[:, self._own]
        moved = [replace(column, indicators=Indicators({}, *_among(column.indicators, self._own))) for column in unseen]
        if dense:
            out[:, :n_own] = own
            out[:, self._clipped] = out[:, self._clipped].clip(self._low, self._high)
            return out, moved
        return sparse.hstack([self._clip_sparse(own), sparse.csc_array(out)], "csc"), moved

    def _clip_sparse(self, own: sparse.csc_array) -> sparse.csc_array:
        low, high = np.full((2, own.shape[1]), [[-inf], [inf]])
        low[self._clipped], high[self._clipped] = self._low, self._high
        floors = np.flatnonzero((low > 0) | (high < 0))  # where an absent cell is out of range too
        columns = np.repeat(np.arange(own.shape[1]), np.diff(own.indptr))
        nearest = np.zeros(own.shape[1]).clip(low, high)
        clipped = sparse.csc_array(
            (own.data.clip(low[columns], high[columns]) - nearest[columns], own.indices, own.indptr), own.shape
        )
        if not floors.size:
            return clipped
        return clipped + sparse.csc_array(np.ones((own.shape[0], 1))) @ sparse.csc_array(nearest[None])


def _among(indicators: Indicators, positions: Indices) -> tuple[Indices, Floats]:
    """The places in `positions` of a category's indicators, and their means."""
    _, places, own = np.intersect1d(positions, indicators.positions, return_indices=True)
    return places, indicators.means[own]


def _by_columns(numbers: Floats | sparse.csr_array) -> sparse.csc_array:
    """Dense columns are stored whole, since SciPy's search for their zeros takes several times their memory."""
    if not isinstance(numbers, np.ndarray):
        return sparse.csc_array(numbers)
    n_rows, width = numbers.shape
    index_type = np.int32 if numbers.size < 2**31 else np.int64
    rows, starts = np.arange(n_rows, dtype=index_type), np.arange(width + 1, dtype=index_type) * n_rows
    return sparse.csc_array((numbers.ravel(order="F"), np.tile(rows, width), starts), numbers.shape)
