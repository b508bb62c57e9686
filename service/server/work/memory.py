"""A ledger of the memory that requests are expected to take, so that they are refused before they take it."""

import gc
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Self

from service.errors import Busy, TooLarge
from service.limits import READING_FACTOR, Budget
from service.server import telemetry

_UNCOUNTED = 1 << 20  # smaller needs are not worth an entry
_BUFFER_GROWTH = 1.125  # a buffer's size beside what has been written to it
_PATIENCE_SECONDS = 5  # how long work that is no fit waits for memory


class _Crowded(Busy):
    """Waiting would not bring these bytes."""

    def __init__(self, size: int = 0) -> None:
        super().__init__("The service has no memory to spare now. Try again shortly.")
        self.size = size


class Memory:
    """The budget that all requests and jobs of a process share. One owner may hold `share` of what the others leave."""

    def __init__(self, total: int, share: float = 1.0) -> None:
        self.most = int(share * total)  # for one request
        self.held: Counter[str] = Counter()  # by owner
        self.under_way: set[Reservation] = set()  # their work has begun, so they end without anyone's help
        self.changed = threading.Condition()
        self._total, self._share = total, share
        telemetry.memory_reserved.set_function(lambda: self.reserved)

    @property
    def reserved(self) -> int:
        """The part of the budget that is in use."""
        with self.changed:
            return self.held.total()

    def room(self, owner: str) -> float:
        """How much more this owner may take now."""
        return self._share * (self._total - self.held.total() + self.held[owner]) - self.held[owner]


class Reservation(Budget):
    """One request's share of the budget, given back when its `with` block ends."""

    def __init__(self, memory: Memory, owner: str = "") -> None:
        self.owner = owner
        self.most = memory.most
        self.size = self.peak = 0
        self._memory = memory
        self._awaited = 0  # the size that it is waiting to reach
        self._least: int | None = None  # what it would keep if it gave way
        self._check: Callable[[], None] | None = None  # set while it may wait

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.size or self in self._memory.under_way:
            with self._memory.changed:
                self._memory.under_way.discard(self)
                self.shrink_to(0)

    @contextmanager
    def working(self, check: Callable[[], None] | None = None) -> Iterator[None]:
        """Work in a thread, where growth waits for other work to end: until `check` raises, or else a few seconds."""
        deadline = monotonic() + _PATIENCE_SECONDS

        def give_up_late() -> None:
            if self._awaited and monotonic() > deadline:
                raise _Crowded

        with self._memory.changed:
            self._memory.under_way.add(self)
        self._check = check or give_up_late
        try:
            yield
        finally:
            self._check = None

    def grow_to(self, size: int) -> None:
        """Hold at least `size` bytes, or refuse."""
        if size <= max(self.size, _UNCOUNTED):
            return
        if size > self.most:
            raise TooLarge(
                f"This request needs at least {size >> 20:,} MiB of memory, "
                f"and the service allows one {self.most >> 20:,} MiB (LASSO_MEMORY_BYTES)."
            )
        with self._memory.changed:
            self._await(size)
            self._resize(size)

    def hold_body(self, size: int) -> None:
        """Hold a body that is arriving. An owner's waiting bodies may together be as large as the largest one.

        With more, they could leave no memory in which to work on any of them.
        """
        if size > _UNCOUNTED:
            with self._memory.changed:
                working = sum(other.size for other in self._memory.under_way if other.owner == self.owner)
                waiting = self._memory.held[self.owner] - working - self.size
                if waiting / _BUFFER_GROWTH + size > self.most / READING_FACTOR:
                    raise _Crowded
                self.grow_to(int(size * _BUFFER_GROWTH))

    def shrink_to(self, size: int) -> None:
        """Hold at most `size` bytes."""
        if size < self.size:
            with self._memory.changed:
                self._resize(size)
                self._memory.changed.notify_all()

    def giving_way[Result](self, work: Callable[[], Result]) -> Result:
        """Do work that grows. If it and other work come to wait for each other, it lets go, waits, and starts again."""
        self._least = least = self.size
        try:
            while True:
                try:
                    return work()
                except _Crowded as crowded:
                    if self.size == least:
                        raise
                    needed = crowded.size
                gc.collect()  # the abandoned work's arrays hang in cycles of tracebacks
                self.shrink_to(least)
                self.grow_to(needed)
        finally:
            self._least = None

    def _await(self, size: int) -> None:
        self._awaited = size
        try:
            while self._stuck():
                if self._check is None or not self._worth_waiting():
                    raise _Crowded(size)
                self._memory.changed.wait(0.1)
                self._check()
        finally:
            self._awaited = 0

    def _worth_waiting(self) -> bool:
        """Whether other work will free memory: by ending or, if this cannot give way itself, by giving way."""
        others = [other for other in self._memory.under_way if other.size and other is not self]
        if not all(other._stuck() for other in others):
            return True
        return not self._can_give_way() and any(other._can_give_way() for other in others)

    def _can_give_way(self) -> bool:
        return self._least is not None and self.size > self._least

    def _stuck(self) -> bool:
        return self._awaited > self.size + max(0, self._memory.room(self.owner))

    def _resize(self, size: int) -> None:
        self._memory.held[self.owner] += size - self.size
        self.size, self.peak = size, max(self.peak, size)
