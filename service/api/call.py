"""One request as the routes see it."""

import asyncio
import io
import random
import re
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from service.errors import Invalid, Oversized, UnsupportedType
from service.parsing import Body
from service.runtime import Runtime
from service.settings import READING_FACTOR
from service.store import Retry
from service.telemetry.timings import Timings
from service.work.memory import Allowance, Reservation

Result = TypeVar("Result")

IDEMPOTENCY_KEY = r"^[ -~]{1,255}$"
_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_STALL_SECONDS = 60  # an upload that sends nothing for this long is dropped, with the memory it holds


class Call:
    """The request, its caller, and what it has been allowed to use."""

    def __init__(self, runtime: Runtime, scope: Scope, receive: Receive) -> None:
        self.runtime = runtime
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.timings = Timings()
        self.allowance = Allowance.of(runtime.settings, Reservation(runtime.memory))
        self.owner = ""  # set once the caller is admitted; it stays empty on public paths
        given = self.headers.get(b"x-request-id")
        self.request_id = given.decode() if given and _REQUEST_ID.fullmatch(given) else random.randbytes(8).hex()
        self._receive = receive

    @staticmethod
    def of(request: Request) -> "Call":
        """The call that the gateway made of this request."""
        call: Call = request.scope["call"]
        return call

    async def body(self) -> Body:
        """Receive the body, refusing it as soon as it is known to be past the limit or the memory to spare."""
        body = Body(self.headers.get(b"content-type", b"").decode("latin-1"))
        if self.headers.get(b"content-encoding", b"identity") != b"identity":
            raise UnsupportedType("Content-Encoding is not supported; to save bytes, upload a gzip or Parquet file.")
        self._check_size(int(self.headers.get(b"content-length", 0)))
        message = await self._receive()
        if not message.get("more_body") and message["type"] == "http.request":
            body.content = message["body"]
            self._check_size(len(body.content))
        else:
            body.content = await self._receive_rest(message)
        self.timings.lap("receive")
        return body

    async def retry(self, body: Body) -> Retry | None:
        """What recognises this request if it comes again with its `Idempotency-Key`."""
        if (key := self.headers.get(b"idempotency-key")) is None:
            return None
        if not re.fullmatch(IDEMPOTENCY_KEY.encode(), key):
            raise Invalid("Idempotency-Key must be 1 to 255 printable ASCII characters")
        return Retry(key.decode(), await asyncio.to_thread(body.fingerprint))

    async def off_loop(self, work: Callable[[], Result]) -> Result:
        """Do heavy work that is no fit in a thread, no more at once than there are cores."""
        async with self.runtime.scoring:
            return await asyncio.to_thread(work)

    async def while_connected(self, work: Coroutine[Any, Any, Result]) -> Result:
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

    async def _receive_rest(self, message: Any) -> bytes:
        content, loop = io.BytesIO(), asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as stall:
                while message["type"] == "http.request":
                    self._check_size(size := content.tell() + len(message["body"]))
                    self.allowance.memory.grow_to(size * READING_FACTOR)
                    content.write(message["body"])
                    if not message.get("more_body"):
                        return content.getvalue()
                    stall.reschedule(loop.time() + _STALL_SECONDS)
                    message = await self._receive()
        except TimeoutError:
            raise Invalid(f"The upload stalled for {_STALL_SECONDS} seconds.") from None
        raise ClientDisconnect

    def _check_size(self, size: int) -> None:
        if size > (limit := self.runtime.settings.max_body_bytes):
            raise Oversized(f"The body is past the limit of {limit:,} bytes (LASSO_MAX_BODY_BYTES).")


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Bytes are sent as they are; anything else is serialised, NumPy arrays and dataclasses included."""
    text = content if isinstance(content, bytes) else orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(text, status, headers, "application/json")
