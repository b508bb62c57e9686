"""Sharing a few places between owners, so that none can keep another waiting."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Turns:
    """A free place goes to the owner who holds the fewest. One who holds none never waits, though all are taken."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._held: Counter[str] = Counter()
        self._waiting: dict[asyncio.Event, str] = {}  # in order of arrival

    @asynccontextmanager
    async def take(self, owner: str) -> AsyncIterator[None]:
        """Wait for a place, and hold it until the block ends."""
        self._waiting[turn := asyncio.Event()] = owner
        self._admit()
        try:
            await turn.wait()
            yield
        finally:
            if self._waiting.pop(turn, None) is None:
                self._held[owner] -= 1
                self._admit()

    def _admit(self) -> None:
        while self._waiting:
            turn, owner = min(self._waiting.items(), key=lambda entry: self._held[entry[1]])
            if self._held[owner] and self._held.total() >= self._places:
                return
            del self._waiting[turn]
            self._held[owner] += 1
            turn.set()
