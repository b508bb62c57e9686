"""Uvicorn's HTTP protocol, with two faults mended that no setting reaches.

It declines an `Upgrade` without losing the request's body, and drops a connection that never finishes a request's head.
"""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
    """The keep-alive timer runs from when a connection is free until the next request's head is whole."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def on_headers_complete(self) -> None:
        self._unset_keepalive_if_required()
        super().on_headers_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as upgrade:
                if not self._should_upgrade():  # a CONNECT, which is being refused
                    return None
                # The parser takes what follows the head for another protocol, so a new one is shown a plain request.
                data = self._plain_head() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _should_upgrade(self) -> bool:
        """While this is true, uvicorn begins no answer."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _plain_head(self) -> bytes:
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        fields = (b": ".join(field) for field in self.headers if field[0] != b"upgrade")
        return b"\r\n".join((start, *fields, b"", b""))
