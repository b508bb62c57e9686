"""Prepared models, kept in memory without outliving their deletion.

A model never changes, so the only question is whether it still exists. The store's word on that is trusted for a
tenth of a second, and a delete waits as long before it answers: by then no replica will use the model again.
"""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass
from time import monotonic

from service.errors import NotFound
from service.models.document import ModelDocument
from service.models.predictor import Predictor
from service.store import ModelStore

_TRUST_SECONDS = 0.1
_BYTES_PER_DOCUMENT_BYTE = 4  # what a prepared model takes, at most about

Key = tuple[str, str]  # the owner and the model's id


@dataclass
class _Entry:
    predictor: Predictor
    size: int
    trusted_until: float = 0.0


class ModelCache:
    """The most recently used models, up to `capacity` bytes. For use on the event loop."""

    def __init__(self, store: ModelStore, capacity: int, replicated: bool) -> None:
        self._store = store
        self._capacity = capacity
        self._replicated = replicated
        self._entries: OrderedDict[Key, _Entry] = OrderedDict()
        self._size = 0
        self._checks: dict[Key, asyncio.Task[Predictor]] = {}

    async def get(self, owner: str, model_id: str) -> Predictor:
        """One of the owner's models."""
        key = (owner, model_id)
        if (entry := self._entries.get(key)) and monotonic() < entry.trusted_until:
            return entry.predictor
        if key in self._checks:  # requests share a check, but only one recent enough to speak for them
            await asyncio.wait([self._checks[key]])
            if (entry := self._entries.get(key)) and monotonic() < entry.trusted_until:
                return entry.predictor
        if key not in self._checks:
            self._checks[key] = asyncio.create_task(self._check(key))
        return await asyncio.shield(self._checks[key])

    async def delete(self, owner: str, model_id: str) -> None:
        """Delete a model from the store, and return when no replica can still use it."""
        await asyncio.to_thread(self._store.delete, owner, model_id)
        if check := self._checks.get(key := (owner, model_id)):
            await asyncio.wait([check])
        self._drop(key)
        if self._replicated:
            await asyncio.sleep(_TRUST_SECONDS)

    async def _check(self, key: Key) -> Predictor:
        asked_at = monotonic()
        try:
            entry = await asyncio.to_thread(self._fetch, key, self._entries.get(key))
        except NotFound:
            self._drop(key)
            raise
        finally:
            del self._checks[key]
        entry.trusted_until = asked_at + _TRUST_SECONDS
        self._drop(key)
        self._entries[key] = entry
        self._size += entry.size
        while self._size > self._capacity and len(self._entries) > 1:
            self._drop(next(iter(self._entries)))
        return entry.predictor

    def _fetch(self, key: Key, known: _Entry | None) -> _Entry:
        if known is not None:
            self._store.require(*key)
            return known
        text = self._store.document(*key)
        return _Entry(Predictor(ModelDocument.model_validate_json(text)), len(text) * _BYTES_PER_DOCUMENT_BYTE)

    def _drop(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._size -= entry.size
