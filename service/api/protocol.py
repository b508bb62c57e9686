"""Uvicorn's HTTP protocol, sending a short answer in one packet rather than two."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_SHORT_BYTES = 1 << 16


class CoalescingProtocol(HttpToolsProtocol):
    """Uvicorn writes an answer's head and its body separately, and a write costs as much as predicting a row."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Coalescing(transport)))


class _Coalescing:
    """A transport whose short writes leave together, on the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._waiting = b""
        self._soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(self._waiting) + len(data) > _SHORT_BYTES:
            self._flush()
            self._transport.write(data)
            return
        if not self._waiting:
            self._soon(self._flush)
        self._waiting += data

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, b""
        if waiting and not self.is_closing():
            self._transport.write(waiting)
