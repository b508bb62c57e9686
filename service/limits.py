"""What one piece of work may use: the limits on its size, its memory, its threads and its files."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, ByteSize, Field, PositiveInt

from service.errors import Invalid, TooLarge
from solver import Control
from solver.control import Ledger

Bytes = Annotated[ByteSize, Field(gt=0)]

READING_FACTOR = 4  # reading a table takes at most this many times its bytes, or its matrix
BYTES_PER_COLUMN = 600  # its name and its record in the model, however empty it is
BYTES_PER_LABEL = 100  # a cell of a category: its text, its code, and its place among the indicators
BYTES_PER_VALUE = 64  # of a value parsed from JSON, with its place in a list
_SLACK = 1.25  # the allocator does not give back at once all that the solver frees


class Limits(BaseModel):
    """The limits on a table and its fit. The server reads each from a `LASSO_*` variable of the same name."""

    max_decompressed_bytes: Bytes = ByteSize(4 << 30)
    max_rows: PositiveInt = 50_000_000
    max_columns: PositiveInt = 2_000_000  # before and after encoding
    max_cells: PositiveInt = 1_000_000_000  # likewise; in sparse data, the stored ones
    max_lambdas: PositiveInt = 10_000
    max_folds: PositiveInt = 2_000

    def check_counts(self, *, lambdas: int = 0, folds: int = 0) -> None:
        """Refuse too many values of λ, or too many folds."""
        for count, limit, what, setting in (
            (lambdas, self.max_lambdas, "values of λ", "LASSO_MAX_LAMBDAS"),
            (folds, self.max_folds, "folds", "LASSO_MAX_FOLDS"),
        ):
            if count > limit:
                raise Invalid(f"the request asks for {count:,} {what}; the limit is {limit:,} ({setting})")


class Budget:
    """Is told of memory before it is taken. This one sets no bound; the server's may wait, or refuse."""

    size = 0  # the bytes held
    most = sys.maxsize

    def grow_to(self, size: int) -> None:
        """Hold at least `size` bytes."""

    def grow_by(self, size: int) -> None:
        """Hold `size` bytes more."""
        self.grow_to(self.size + size)

    def giving_way[Result](self, work: Callable[[], Result]) -> Result:
        """Do work that can be started again, should it have to give up its memory."""
        return work()


@dataclass(frozen=True)
class Allowance:
    """Limits and a budget. A size that passes the limits is about to be read, so its memory is reserved."""

    limits: Limits = field(default_factory=Limits)
    memory: Budget = field(default_factory=Budget)

    def check_bytes(self, size: int) -> None:
        """Refuse a file that unpacks to more than the limit."""
        if size > self.limits.max_decompressed_bytes:
            raise TooLarge(f"file unpacks to more than the limit of {self.limits.max_decompressed_bytes:,} bytes")
        self.memory.grow_to(size * READING_FACTOR)

    def check_shape(self, rows: int, columns: int, stored: int | None = None, what: str = "the table") -> None:
        """Refuse a table that is too long, too wide or too full. `stored` counts a sparse table's cells."""
        cells = rows * columns if stored is None else stored
        for count, limit, unit in (
            (rows, self.limits.max_rows, "rows"),
            (columns, self.limits.max_columns, "columns"),
            (cells, self.limits.max_cells, "cells"),
        ):
            if count > limit:
                raise TooLarge(f"{what} has {count:,} {unit}; the limit is {limit:,}")
        self.memory.grow_to(8 * cells * READING_FACTOR + columns * BYTES_PER_COLUMN)


@dataclass(frozen=True)
class Run:
    """What one fit works with."""

    allowance: Allowance = field(default_factory=Allowance)
    control: Control = field(default_factory=Control)
    lap: Callable[[str], None] = lambda phase: None  # is told as each phase ends
    source_roots: Sequence[str] = ()  # a `source` must lie under one of them
    dask_scheduler: str | None = None

    def solving_beside(self, size: int) -> Control:
        """The control for a solve, which reserves its memory on top of `size` bytes of data."""
        self.control.memory = Ledger(lambda added: self.allowance.memory.grow_to(size + int(_SLACK * added)))
        return self.control
