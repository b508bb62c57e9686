"""One request as the routes see it."""

import asyncio
import io
import random
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from service.errors import Invalid, Stalled, TooLarge, UnsupportedType
from service.limits import Allowance
from service.server.parsing.body import Body
from service.server.runtime import Runtime
from service.server.store import Retry
from service.server.telemetry import Timings
from service.server.work.memory import Reservation

IDEMPOTENCY_KEY = r"^[ -~]{1,255}$"
_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_LINGER_SECONDS = 300  # the longest that the rest of a refused upload is read


class Call:
    """The request, its caller, and what it has been allowed to use."""

    def __init__(self, runtime: Runtime, scope: Scope, receive: Receive) -> None:
        self.runtime = runtime
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.timings = Timings()
        self.memory = Reservation(runtime.memory)
        self.unread = b"transfer-encoding" in self.headers or self.headers.get(b"content-length", b"0") != b"0"
        given = self.headers.get(b"x-request-id")
        self.request_id = given.decode() if given and _REQUEST_ID.fullmatch(given) else random.randbytes(8).hex()
        self._receive = receive

    @staticmethod
    def of(request: Request) -> Call:
        """The call that the gateway made of this request."""
        call: Call = request.scope["call"]
        return call

    @property
    def owner(self) -> str:
        """Set once the caller is admitted; it stays empty on public paths."""
        return self.memory.owner

    @owner.setter
    def owner(self, name: str) -> None:
        self.memory.owner = name

    @property
    def allowance(self) -> Allowance:
        """The operator's limits, charged to this request's memory."""
        return Allowance(self.runtime.settings, self.memory)

    async def body(self) -> Body:
        """Receive the body, refusing it as soon as it is known to be past the limit or the memory to spare."""
        body = Body(self.headers.get(b"content-type", b"").decode("latin-1"))
        if self.headers.get(b"content-encoding", b"identity") != b"identity":
            raise UnsupportedType("Content-Encoding is not supported; to save bytes, upload a gzip or Parquet file.")
        self._check_size(int(self.headers.get(b"content-length", 0)))
        content = io.BytesIO()
        while True:
            part = await self._next_part()
            self._check_size(size := content.tell() + len(part))
            self.memory.hold_body(size)
            content.write(part)
            if not self.unread:
                break
        body.content = content.getvalue()
        self.timings.lap("receive")
        return body

    async def discard_body(self) -> None:
        """Read what is left of the body. Closing on unread bytes resets the connection, and the answer is lost."""
        with suppress(Stalled, ClientDisconnect, TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while self.unread:
                    await self._next_part()

    async def retry(self, body: Body) -> Retry | None:
        """What recognises this request if it comes again with its `Idempotency-Key`."""
        if (key := self.headers.get(b"idempotency-key")) is None:
            return None
        if not re.fullmatch(IDEMPOTENCY_KEY.encode(), key):
            raise Invalid("Idempotency-Key must be 1 to 255 printable ASCII characters")
        return Retry(key.decode(), await asyncio.to_thread(body.fingerprint))

    async def model_id(self, reference: str) -> str:
        """The id of the caller's model that an id, `name` or `name@3` stands for."""
        return await self.runtime.aliases.resolve(self.owner, reference)

    async def off_loop[Result](self, work: Callable[[], Result]) -> Result:
        """Do heavy work that is no fit in a thread, when a core is free."""
        async with self.runtime.scoring.take(self.owner):
            return await self.in_thread(work)

    async def in_thread[Result](self, work: Callable[[], Result]) -> Result:
        """Do work that may have to wait for the store or for memory."""
        with self.memory.working():
            return await asyncio.to_thread(work)

    async def while_connected[Result](self, work: Coroutine[Any, Any, Result]) -> Result:
        """Await `work`, and cancel it if the caller hangs up. The body must have been received."""
        task, hang_up = asyncio.create_task(work), asyncio.ensure_future(self._receive())
        hang_up.add_done_callback(lambda _: task.cancel())
        try:
            return await task
        except asyncio.CancelledError:
            if hang_up.done():
                raise ClientDisconnect from None
            raise
        finally:
            hang_up.cancel()

    async def _next_part(self) -> bytes:
        limit = self.runtime.settings.stall_seconds
        try:
            async with asyncio.timeout(limit):
                message = await self._receive()
        except TimeoutError:
            raise Stalled(f"The upload stalled for {limit:g} seconds (LASSO_STALL_SECONDS).") from None
        if message["type"] != "http.request":
            raise ClientDisconnect
        self.unread = message.get("more_body", False)
        return bytes(message["body"])

    def _check_size(self, size: int) -> None:
        if size > (limit := self.runtime.settings.max_body_bytes):
            raise TooLarge(f"The body is past the limit of {limit:,} bytes (LASSO_MAX_BODY_BYTES).")


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Bytes are sent as they are; anything else is serialised, NumPy arrays and dataclasses included."""
    text = content if isinstance(content, bytes) else orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(text, status, headers, "application/json")
