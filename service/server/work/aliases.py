"""Which model a name stands for, without asking the store at every prediction.

As with a model's existence, the store's word is trusted for a tenth of a second, and a switch waits that long before it
is acknowledged.
"""

import asyncio
from time import monotonic

from service.model.references import is_id
from service.server.store import NameStore
from service.server.work.cache import TRUST_SECONDS

_MOST_ENTRIES = 10_000


class Aliases:
    """For use on the event loop."""

    def __init__(self, store: NameStore, replicated: bool) -> None:
        self._store, self._replicated = store, replicated
        self._answers: dict[tuple[str, str], tuple[float, asyncio.Future[str]]] = {}

    async def resolve(self, owner: str, reference: str) -> str:
        """The id that an id, `name` or `name@3` stands for. Requests share a question that is recent enough."""
        if is_id(reference):
            return reference
        key, now = (owner, reference[:200]), monotonic()
        trusted_until, answer = self._answers.get(key, (0.0, None))
        if answer is None or trusted_until < now:
            if len(self._answers) >= _MOST_ENTRIES:
                self.forget()
            answer = asyncio.ensure_future(asyncio.to_thread(self._store.resolve, *key))
            answer.add_done_callback(
                lambda done: done.cancelled() or not done.exception() or self._answers.pop(key, None)
            )
            self._answers[key] = now + TRUST_SECONDS, answer
        return answer.result() if answer.done() else await asyncio.shield(answer)

    def forget(self) -> None:
        """Ask the store again, on this replica."""
        self._answers.clear()

    async def changed(self) -> None:
        """After a name has changed in the store: return once no replica goes by what it stood for before."""
        self.forget()
        if self._replicated:
            await asyncio.sleep(TRUST_SECONDS)
