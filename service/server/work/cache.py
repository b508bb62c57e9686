"""Stored models, kept in memory without outliving their deletion.

A model's predictions never change, so the only question is whether it still exists. The store's word on that is
trusted for a tenth of a second, and a delete waits as long before it answers: by then no replica will use it again.
"""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass
from time import monotonic

from service.errors import NotFound
from service.model import Model
from service.server.store import ModelStore
from service.server.store.models import READER_BYTES
from service.server.work.documents import load_to_predict
from service.server.work.memory import Reservation
from service.server.work.turns import Turns

TRUST_SECONDS = 0.1
_MOST_BYTES = 256 << 20

Key = tuple[str, str]  # the owner and the model's id


@dataclass
class _Entry:
    model: Model
    size: int
    trusted_until: float = 0.0


class ModelCache:
    """The most recently used models, up to an eighth of the memory budget. For use on the event loop."""

    def __init__(self, store: ModelStore, budget: int, turns: Turns, replicated: bool) -> None:
        self._store = store
        self._turns = turns
        self._capacity = min(budget // 8, _MOST_BYTES)
        self._replicated = replicated
        self._entries: OrderedDict[Key, _Entry] = OrderedDict()
        self._size = 0
        self._checks: dict[Key, asyncio.Task[Model]] = {}

    async def get(self, model_id: str, memory: Reservation) -> Model:
        """One of the models of the reservation's owner. If it must be loaded, that is charged to the reservation."""
        key = (memory.owner, model_id)
        if (entry := self._entries.get(key)) and monotonic() < entry.trusted_until:
            return entry.model
        if key in self._checks:  # requests share a check, but only one recent enough to speak for them
            await asyncio.wait([self._checks[key]])
            if (entry := self._entries.get(key)) and monotonic() < entry.trusted_until:
                return entry.model
        if key not in self._checks:
            self._checks[key] = asyncio.create_task(self._check(key, memory))
        return await asyncio.shield(self._checks[key])

    async def delete(self, owner: str, model_id: str) -> None:
        """Delete a model from the store, and return when no replica can still use it."""
        await asyncio.to_thread(self._store.delete, owner, model_id)
        if check := self._checks.get(key := (owner, model_id)):
            await asyncio.wait([check])
        self._drop(key)
        if self._replicated:
            await asyncio.sleep(TRUST_SECONDS)

    async def _check(self, key: Key, memory: Reservation) -> Model:
        asked_at = monotonic()
        try:
            entry = await self._fetch(key, memory)
        except NotFound:
            self._drop(key)
            raise
        finally:
            del self._checks[key]
        entry.trusted_until = asked_at + TRUST_SECONDS
        self._drop(key)
        self._entries[key] = entry
        self._size += entry.size
        while self._size > self._capacity and len(self._entries) > 1:
            self._drop(next(iter(self._entries)))
        return entry.model

    async def _fetch(self, key: Key, memory: Reservation) -> _Entry:
        if known := self._entries.get(key):
            await asyncio.to_thread(self._store.require, *key)
            return known
        async with self._turns.take(memory.owner):
            with memory.working():
                return await asyncio.to_thread(self._load, key[1], memory)

    def _load(self, model_id: str, memory: Reservation) -> _Entry:
        before = memory.size
        model = load_to_predict(self._store, model_id, memory)
        model.prepare()
        memory.shrink_to(before)
        return _Entry(model, model.nbytes + READER_BYTES * model.path.is_packed)

    def _drop(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._size -= entry.size
