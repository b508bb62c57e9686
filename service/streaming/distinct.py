"""Counting a column's distinct values in bounded memory."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from solver.arrays import Indices

MOST = 20_000


@dataclass(frozen=True, eq=False)
class Distinct:
    """The rows of each distinct value. Past `MOST` values, those that hash lowest stand for all.

    A value that hashes among the lowest of the whole does so in every chunk too, so its count is exact.
    """

    frame: pl.DataFrame  # value, rows, hash

    @classmethod
    def of(cls, values: pl.Series) -> "Distinct":
        """Count the values that are not null."""
        return cls._counted(values.drop_nulls().to_frame("value").with_columns(rows=pl.lit(1, pl.Int64)))

    def merge(self, other: "Distinct") -> "Distinct":
        """The counts over both sets of rows."""
        return self._counted(pl.concat([self.frame, other.frame]))

    @property
    def complete(self) -> bool:
        """Whether every value is here."""
        return len(self.frame) <= MOST

    def in_order(self) -> tuple[pl.Series, Indices]:
        """The values, ascending, and their rows."""
        frame = self.frame.sort("value")
        return frame["value"], frame["rows"].to_numpy()

    def estimate(self, singles: bool = False) -> int:
        """How many values there are, or how many occur once: exact if `complete`, and otherwise to about 1%."""
        count = int(np.count_nonzero(self.frame["rows"].to_numpy() == 1)) if singles else len(self.frame)
        return count if self.complete else round(count * 2.0**64 / float(self.frame["hash"].to_numpy().max()))

    @classmethod
    def _counted(cls, frame: pl.DataFrame) -> "Distinct":
        counted = frame.group_by("value").agg(pl.col("rows").sum()).with_columns(hash=pl.col("value").hash(0))
        return cls(counted.bottom_k(MOST + 1, by="hash"))
