"""What training learns about each column. Summaries of chunks merge into the summary of the whole."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from service.data.columns.categories import Category, level_names
from service.data.columns.cells import Cells
from service.data.columns.extremes import Extremes
from solver.arrays import Floats, Indices

MOST_DISTINCT = 20_000


@dataclass(frozen=True, eq=False)
class Levels:
    """Rows and weight by level."""

    rows: Counter[str | None]
    weights: Counter[str | None]

    @classmethod
    def of(cls, column: Category, weights: Floats | None) -> Levels:
        """Count a column."""
        return cls(_tally(column.levels, column.counts().astype(int)), _tally(column.levels, column.counts(weights)))

    def merge(self, other: Levels) -> Levels:
        """Of both sets of rows."""
        return Levels(self.rows + other.rows, self.weights + other.weights)

    def renamed(self) -> Levels:
        """With the levels that get the same name merged."""
        written, merged = list(self.rows), Levels(Counter(), Counter())
        if (names := level_names(written)) == written:
            return self
        for level, name in zip(written, names, strict=True):
            merged.rows[name] += self.rows[level]
            merged.weights[name] += self.weights[level]
        return merged


@dataclass(frozen=True, eq=False)
class Summary:
    """Counts and weighted sums. The arrays have an entry for each of `names`, the number and date columns."""

    n_rows: int
    names: list[str]
    dates: set[str]
    sums: Floats  # Σ w x over the cells that are there
    weights: Floats  # Σ w over the same cells
    n_missing: Indices
    extremes: Extremes
    levels: dict[str, Levels]

    def merge(self, other: Summary) -> Summary:
        """The summary of both sets of rows, whose columns were read as the same kinds."""
        levels = {name: own.merge(other.levels[name]) for name, own in self.levels.items()}
        return Summary(
            self.n_rows + other.n_rows,
            self.names,
            self.dates | other.dates,
            self.sums + other.sums,
            self.weights + other.weights,
            self.n_missing + other.n_missing,
            self.extremes.merge(other.extremes),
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

    def with_level_names(self) -> Summary:
        """With each level under its final name, which depends on all the others."""
        return replace(self, levels={name: levels.renamed() for name, levels in self.levels.items()})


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
    levels = {name: Levels.of(column, weights) for name, column in cells.categories.items()}
    extremes = Extremes.of(cells.numbers, date_columns(cells.names, cells.dates))
    return Summary(n_rows, cells.names, cells.dates, sums, present, n_missing, extremes, levels)


def date_columns(names: list[str], dates: set[str]) -> list[int]:
    """Their positions."""
    return [column for column, name in enumerate(names) if name in dates] if dates else []


def _tally(levels: list[str | None], amounts: Floats | Indices) -> Counter[str | None]:
    return Counter({level: amount for level, amount in zip(levels, amounts.tolist(), strict=True) if amount})


@dataclass(frozen=True, eq=False)
class Distinct:
    """The rows of each distinct value, in bounded memory. Past `MOST_DISTINCT`, those that hash lowest stand for all.

    A value that hashes among the lowest of the whole does so in every chunk too, so its count is exact.
    """

    frame: pl.DataFrame  # value, rows, hash

    @classmethod
    def of(cls, values: pl.Series) -> Distinct:
        """Count the values that are not null."""
        return cls._counted(values.drop_nulls().to_frame("value").with_columns(rows=pl.lit(1, pl.Int64)))

    def merge(self, other: Distinct) -> Distinct:
        """The counts over both sets of rows."""
        return self._counted(pl.concat([self.frame, other.frame]))

    @property
    def complete(self) -> bool:
        """Whether every value is here."""
        return len(self.frame) <= MOST_DISTINCT

    def in_order(self) -> tuple[pl.Series, Indices]:
        """The values, ascending, and their rows."""
        frame = self.frame.sort("value")
        return frame["value"], frame["rows"].to_numpy()

    def estimate(self, singles: bool = False) -> int:
        """How many values there are, or how many occur once: exact if `complete`, and otherwise to about 1%."""
        count = int(np.count_nonzero(self.frame["rows"].to_numpy() == 1)) if singles else len(self.frame)
        return count if self.complete else round(count * 2.0**64 / float(self.frame["hash"].to_numpy().max()))

    @classmethod
    def _counted(cls, frame: pl.DataFrame) -> Distinct:
        counted = frame.group_by("value").agg(pl.col("rows").sum()).with_columns(hash=pl.col("value").hash(0))
        return cls(counted.bottom_k(MOST_DISTINCT + 1, by="hash"))
