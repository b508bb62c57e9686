"""How much data one request may hold."""

from dataclasses import dataclass

from service.tables.errors import TooLarge


@dataclass(frozen=True)
class Limits:
    """Each is checked before the memory it guards is taken."""

    decompressed_bytes: int = 2 * 1024**3
    rows: int = 50_000_000
    columns: int = 2_000_000  # before and after encoding
    cells: int = 500_000_000  # before and after encoding; in sparse data, the stored ones

    def check_bytes(self, size: int) -> None:
        """Refuse a file that unpacks to more than the limit."""
        if size > self.decompressed_bytes:
            raise TooLarge(f"file unpacks to more than the limit of {self.decompressed_bytes:,} bytes")

    def expect_labels(self, count: int) -> None:
        """This many cells of categories are about to become indicators. A memory budget reserves for them."""

    def check_shape(self, rows: int, columns: int, stored: int | None = None, what: str = "the table") -> None:
        """Refuse a table that is too long, too wide or too full. `stored` counts a sparse table's cells."""
        cells = rows * columns if stored is None else stored
        for count, limit, unit in (
            (rows, self.rows, "rows"),
            (columns, self.columns, "columns"),
            (cells, self.cells, "cells"),
        ):
            if count > limit:
                raise TooLarge(f"{what} has {count:,} {unit}; the limit is {limit:,}")
