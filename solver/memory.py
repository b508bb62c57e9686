"""Telling the caller how much memory a fit is about to take, as its work grows."""

import threading
import weakref
from collections import deque
from collections.abc import Callable

_STEP = 1 << 20  # the caller hears of growth in steps of at least this many bytes


class Ledger:
    """The bytes that one fit adds to X. `reserve` is given each new peak before it is reached, and may wait or raise.

    Sizes are in words of 8 bytes. Without `reserve`, nothing is counted.
    """

    def __init__(self, reserve: Callable[[int], None] | None) -> None:
        self._reserve = reserve
        self._kept = self._reserved = 0
        self._freed: deque[int] = deque()  # a finaliser may run at any moment, so it takes no lock
        self._lock = threading.Lock()

    def expect(self, words: float) -> None:
        """The next step will take this much for a while."""
        self._count(int(8 * words), keep=False)

    def keep(self, words: float, owner: object) -> None:
        """This much is taken for as long as `owner` lives."""
        if self._reserve is not None:
            self._count(int(8 * words), keep=True)
            weakref.finalize(owner, self._freed.append, int(8 * words))

    def _count(self, size: int, keep: bool) -> None:
        if self._reserve is None:
            return
        with self._lock:
            while self._freed:
                self._kept -= self._freed.popleft()
            if self._kept + size > self._reserved:
                self._reserve(peak := self._kept + size + _STEP)
                self._reserved = peak
            self._kept += size * keep
