"""What every request passes through: admission, errors as problems, timing, metrics and the log."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import Invalid, Unavailable
from service.server import telemetry
from service.server.api.access import Access
from service.server.api.call import Call
from service.server.problems import MEDIA_TYPE, problem, problem_for
from service.server.runtime import Runtime
from service.validation import describe

Handler = Callable[[Request], Awaitable[Response]]

_HUNG_UP = 499  # as nginx logs it; no one is there to receive it
_PART_BYTES = 1 << 20
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "2"}}


class Gateway:
    """ASGI middleware around the whole app. `shortcuts` are POST routes that it calls without the framework."""

    def __init__(self, app: ASGIApp, shortcuts: Mapping[str, Handler], runtime: Runtime, access: Access) -> None:
        self._app = app
        self._shortcuts = shortcuts
        self._runtime = runtime
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = scope["call"] = Call(self._runtime, scope, receive)
        shortcut = self._shortcuts.get(scope["path"]) if scope["method"] == "POST" else None
        status = _HUNG_UP

        def send_stamped(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_stamps(call)]
            elif call.unread or len(message["body"]) > _PART_BYTES:
                return _send_in_parts(call, message, send, linger=status != HTTPStatus.REQUEST_TIMEOUT)
            return send(message)

        try:
            with call.memory:
                call.owner = self._access.admit(scope["path"], call.headers) or ""
                answer = await shortcut(Request(scope)) if shortcut else self._app
                await answer(scope, receive, send_stamped)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            response = _problem_response(error, call)
            _release_frames(error)
            if status == _HUNG_UP:
                with suppress(ClientDisconnect):
                    await response(scope, receive, send_stamped)
        # Only the route's template is recorded: a path is the caller's text.
        route = scope["path"] if shortcut else getattr(scope.get("route"), "path", "other")
        _record(call, scope["method"], route, status)


def _record(call: Call, method: str, route: str, status: int) -> None:
    method, ms = method if method in _METHODS else "other", call.timings.total_ms
    telemetry.request_seconds(method, route, status).observe(ms / 1000)
    caller = {"request_id": call.request_id, "owner": call.owner, "method": method, "route": route}
    telemetry.write_log("info", "request", {**caller, "status": status, "ms": ms, "reserved_bytes": call.memory.peak})


async def _send_in_parts(call: Call, message: Message, send: Send, linger: bool) -> None:
    """Send no faster than the caller reads, so that an answer is never in memory without its reservation."""
    body, last = message["body"], not message.get("more_body")
    call.memory.shrink_to(len(body) + 2 * _PART_BYTES)
    try:
        for start in range(0, len(body), _PART_BYTES):
            async with asyncio.timeout(call.runtime.settings.stall_seconds):
                await send({**message, "body": body[start : start + _PART_BYTES], "more_body": True})
        if last and linger:
            await call.discard_body()
        async with asyncio.timeout(call.runtime.settings.stall_seconds):
            await send({**message, "body": b""})
    except TimeoutError:
        raise ClientDisconnect from None


def _stamps(call: Call) -> tuple[tuple[bytes, bytes], ...]:
    return (
        (b"x-request-id", call.request_id.encode()),
        (b"server-timing", call.timings.header().encode()),
        (b"x-content-type-options", b"nosniff"),
        *([(b"connection", b"close")] if call.unread else ()),  # whether the rest of the body will come is unknown
    )


def _release_frames(error: BaseException) -> None:
    """Free a failed request's data now. Its frames and the task that holds the error are a cycle, collected late."""
    error.__traceback__ = error.__context__ = error.__cause__ = None


def _problem_response(error: Exception | asyncio.CancelledError, call: Call) -> Response:
    if isinstance(error, asyncio.CancelledError):  # the time for draining has run out
        error = Unavailable("The service is stopping. Send the request again.")
    elif isinstance(error, RequestValidationError):
        error = Invalid(describe({**fault, "loc": fault["loc"][1:]} for fault in error.errors()))
    if isinstance(error, HTTPException):
        content, headers = problem(error.status_code, f"{error.detail}. The routes are listed at /docs."), error.headers
    else:
        content = problem_for(error, call.request_id)
        headers = _ADVICE.get(content["status"])
    return Response(orjson.dumps(content), content["status"], headers, MEDIA_TYPE)
