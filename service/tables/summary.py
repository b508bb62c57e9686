"""What training learns about each column. Summaries of chunks merge into the summary of the whole."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from service.tables.categories import sorted_levels
from service.tables.cells import Cells
from service.tables.errors import TableError, quoted
from service.tables.inputs import CategoryColumn, Column
from solver.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Levels:
    """Rows and weight by level."""

    rows: Counter[str | None]
    weights: Counter[str | None]


@dataclass(frozen=True, eq=False)
class Summary:
    """Counts and weighted sums. The arrays have an entry for each of `names`, the number and date columns."""

    n_rows: int
    names: list[str]
    dates: set[str]
    sums: Floats  # Σ w x over the cells that are there
    weights: Floats  # Σ w over the same cells
    n_missing: Indices
    levels: dict[str, Levels]

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows, whose columns were read as the same kinds."""
        levels = {
            name: Levels(own.rows + other.levels[name].rows, own.weights + other.levels[name].weights)
            for name, own in self.levels.items()
        }
        return Summary(
            self.n_rows + other.n_rows,
            self.names,
            self.dates | other.dates,
            self.sums + other.sums,
            self.weights + other.weights,
            self.n_missing + other.n_missing,
            levels,
        )

    def missing(self) -> dict[str, int]:
        """How many cells are missing, for each column that has any."""
        numbers = {self.names[column]: int(self.n_missing[column]) for column in np.flatnonzero(self.n_missing)}
        return numbers | {name: levels.rows[None] for name, levels in self.levels.items() if levels.rows[None]}

    def empty(self) -> list[str]:
        """The columns without a single value."""
        return [name for name, count in self.missing().items() if count == self.n_rows]

    def identifiers(self, categorical: Collection[str] = ()) -> list[str]:
        """The text columns with over half their rows in levels seen once."""
        return [
            name
            for name, levels in self.levels.items()
            if name not in categorical
            and 2 * (list(levels.rows.values()).count(1) - (levels.rows[None] == 1)) > self.n_rows
        ]

    def columns(self, names: Iterable[str], unused: Collection[str]) -> list[Column]:
        """The encoding of the table's columns; those not summarised, or in `unused`, give no feature."""
        means = np.divide(self.sums, self.weights, out=np.zeros_like(self.sums), where=self.weights > 0)
        for column in np.flatnonzero(~np.isfinite(means))[:1]:
            raise TableError(f"column {quoted(self.names[column])} holds numbers too large to add; rescale it")
        mean_of = dict(zip(self.names, means.tolist(), strict=True))
        columns: list[Column] = []
        for name in names:
            if name in mean_of and name not in unused:
                columns.append(
                    {"name": name, "kind": "date" if name in self.dates else "number", "mean": mean_of[name]}
                )
            elif name in self.levels and name not in unused:
                columns.append(self._category(name))
            else:
                columns.append({"name": name, "kind": "unused"})
        return columns

    def _category(self, name: str) -> CategoryColumn:
        weights = self.levels[name].weights
        levels, total = sorted_levels(list(self.levels[name].rows)), weights.total()
        return {"name": name, "kind": "category", "levels": levels, "means": [weights[at] / total for at in levels]}


def summarise(cells: Cells, weights: Floats | None) -> Summary:
    """Summarise rows whose weights are positive."""
    n_rows = cells.numbers.shape[0]
    weights = np.ones(n_rows) if weights is None else weights
    n_missing = np.zeros(len(cells.names), np.int64)
    present = np.full(len(cells.names), weights.sum())
    with np.errstate(over="ignore", invalid="ignore"):
        sums = weights @ cells.numbers
        if isinstance(cells.numbers, np.ndarray):
            for gap in cells.gaps:
                there = ~np.isnan(cells.numbers[:, gap])
                sums[gap], present[gap] = weights[there] @ cells.numbers[there, gap], weights[there].sum()
                n_missing[gap] = n_rows - there.sum()
        elif cells.gaps.size:
            known, absent = cells.numbers.copy(), cells.numbers.copy()
            known.data, absent.data = np.nan_to_num(known.data), np.isnan(absent.data).astype(np.int64)
            sums, present, n_missing = weights @ known, present - weights @ absent, absent.sum(axis=0)
    levels = {
        name: Levels(_tally(column.levels, column.counts().astype(int)), _tally(column.levels, column.counts(weights)))
        for name, column in cells.categories.items()
    }
    return Summary(n_rows, cells.names, cells.dates, sums, present, n_missing, levels)


def _tally(levels: list[str | None], amounts: Floats | Indices) -> Counter[str | None]:
    return Counter({level: amount for level, amount in zip(levels, amounts.tolist(), strict=True) if amount})
