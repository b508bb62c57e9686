"""A ledger of the memory that requests are expected to take, so that they are refused before they take it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from service.errors import Busy, Oversized
from service.settings import READING_FACTOR, Settings
from service.tables import Limits
from service.telemetry import metrics

_UNCOUNTED = 1 << 20  # smaller needs are not worth an entry
_BYTES_PER_COLUMN = 600  # its name and its record in the model, however empty it is


class Memory:
    """The budget that all requests and jobs of a process share."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.reserved = 0
        self.solving = 0  # fits that have all they need, and so are sure to give it back
        self.changed = threading.Condition()
        metrics.memory_reserved.set_function(lambda: self.reserved)


class Reservation:
    """One request's share of the budget, given back when its `with` block ends."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._size = 0
        self._solving = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._size or self._solving:
            with self._memory.changed:
                self._memory.reserved -= self._size
                self._memory.solving -= self._solving
                self._memory.changed.notify_all()

    def grow_to(self, size: int) -> None:
        """Hold at least `size` bytes, or refuse at once."""
        if size > _UNCOUNTED:
            with self._memory.changed:
                if not self._try(size):
                    raise Busy("The service has no memory to spare now. Try again shortly.")

    def grow_by(self, size: int) -> None:
        """Hold `size` bytes more, or refuse at once."""
        self.grow_to(self._size + size)

    def wait_for(self, size: int, check: Callable[[], None]) -> None:
        """Hold at least `size` bytes for a fit, waiting while other fits may free them. `check` raises to give up."""
        with self._memory.changed:
            while not self._try(size) and self._memory.solving > self._solving:
                self._memory.changed.wait(0.1)
                check()
            self.grow_to(size)
            self._memory.solving += not self._solving
            self._solving = True

    def _try(self, size: int) -> bool:
        memory, extra = self._memory, max(0, size - self._size)
        if size > memory.total:
            raise Oversized(
                f"This request needs about {size >> 20:,} MiB of memory, "
                f"and the service has {memory.total >> 20:,} MiB (LASSO_MEMORY_BYTES)."
            )
        if memory.reserved + extra > memory.total:
            return False
        memory.reserved += extra
        self._size += extra
        return True


@dataclass(frozen=True, kw_only=True)
class Allowance(Limits):
    """The limits of one request. A size that passes them is about to be read, so its memory is reserved."""

    nesting: int
    memory: Reservation

    @classmethod
    def of(cls, settings: Settings, memory: Reservation) -> Self:
        """The operator's limits, charged to `memory`."""
        return cls(
            decompressed_bytes=settings.max_decompressed_bytes,
            rows=settings.max_rows,
            columns=settings.max_columns,
            cells=settings.max_cells,
            nesting=settings.max_nesting,
            memory=memory,
        )

    def check_bytes(self, size: int) -> None:
        super().check_bytes(size)
        self.memory.grow_to(size * READING_FACTOR)

    def check_shape(self, rows: int, columns: int, stored: int | None = None, what: str = "the table") -> None:
        super().check_shape(rows, columns, stored, what)
        cells = rows * columns if stored is None else stored
        self.memory.grow_to(8 * cells * READING_FACTOR + columns * _BYTES_PER_COLUMN)
