"""Each row's fold, from its place in the source or its own cells: never from its chunk or its worker."""

import zlib
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import solver
from service.errors import Invalid
from service.streaming.distinct import MOST, Distinct
from service.streaming.rows import Rows
from service.tables import ColumnOptions
from service.tables.categories import Category, sorted_levels
from solver.arrays import Floats, Indices
from solver.folds import Splits, by_group, by_label, by_time, fold_count, scramble, shuffled_blocks


@dataclass(frozen=True)
class Shuffled:
    """By the row's place among the rows that count. One block means no cross-validation."""

    splits: Splits
    seed: int

    def blocks(self, rows: Rows, first: int) -> Indices:
        """The block of each row, given how many come before the first."""
        return shuffled_blocks(first, len(rows.y), self.splits.n_blocks, self.seed)


@dataclass(frozen=True)
class Labelled:
    """By the row's fold or group. Groups too many to list go where their hash sends them."""

    splits: Splits
    seed: int
    listed: dict[str | None, int]

    def blocks(self, rows: Rows, first: int) -> Indices:
        """The block of each row."""
        column = rows.fold_source
        assert isinstance(column, Category)
        hashed = scramble([zlib.crc32(str(level).encode()) for level in column.levels], self.seed)
        unlisted = (hashed % self.splits.n_blocks).tolist()
        return np.array(list(map(self.listed.get, column.levels, unlisted)))[column.codes]


@dataclass(frozen=True, eq=False)
class Periods:
    """By the row's time."""

    splits: Splits
    starts: Floats  # of each period but the first

    def blocks(self, rows: Rows, first: int) -> Indices:
        """The block of each row."""
        assert isinstance(rows.fold_source, np.ndarray)
        return np.searchsorted(self.starts, rows.fold_source, "right")


Dealer: TypeAlias = Shuffled | Labelled | Periods


def dealer(columns: ColumnOptions, options: solver.Options, n_rows: int, values: Distinct | None) -> Dealer:
    """The folds that the options ask for. `values` are those of the fold, group or time column."""
    if not options.cross_validates:
        return Shuffled(Splits(1), options.seed)
    if values is None:
        return Shuffled(Splits(fold_count(options, n_rows, "rows")), options.seed)
    distinct, sizes = values.in_order()
    if columns.time_column is not None:
        periods = by_time(sizes, options)
        return Periods(Splits(int(periods[-1]) + 1, forward=True), distinct.to_numpy()[1:][np.diff(periods) > 0])
    if not values.complete:
        if columns.fold_column is not None:
            raise Invalid(f"fold_column names more than {MOST:,} folds; to keep groups together, use group_column")
        return Labelled(Splits(fold_count(options, len(sizes), "groups")), options.seed, {})
    size_of = dict(zip(distinct.to_list(), sizes.tolist(), strict=True))
    labels = sorted_levels(list(size_of))
    if columns.group_column is None:
        blocks, splits = by_label(labels)
    else:
        blocks = by_group(np.array([size_of[label] for label in labels]), options)
        splits = Splits(int(blocks.max()) + 1)
    return Labelled(splits, options.seed, dict(zip(labels, blocks.tolist(), strict=True)))
