"""The one place where an error becomes an HTTP status and an RFC 9457 problem."""

import logging
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from service import errors

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_DETAIL_BYTES = 1800  # escaping may double it, and a problem stays under 4 KB
_STATUSES: dict[type[Exception], int] = {
    errors.Malformed: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Stalled: 408,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.UnsupportedType: 415,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.Unreachable: 503,
}


class Problem(BaseModel):
    """Why a request or a job failed (RFC 9457)."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"type": "about:blank", "title": "Not Found", "status": 404, "detail": "There is no model 'abc'."}
            ]
        }
    )

    type: str = Field(description="Always `about:blank`: the status says what kind of problem it is.")
    title: str = Field(description="The name of the status.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="The cause, naming the field, row and column.")


def problem(status: int, detail: str) -> dict[str, Any]:
    """A `Problem` as plain data, its detail made printable and short."""
    text = "".join(char if char.isprintable() else " " for char in detail[: _DETAIL_BYTES + 1]).encode()
    detail = text[:_DETAIL_BYTES].decode(errors="ignore") + ("…" if len(text) > _DETAIL_BYTES else "")
    return {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}


def problem_for(error: Exception, reference: str = "") -> dict[str, Any]:
    """The problem that an error stands for. An unexpected one is a 500, logged under `reference`."""
    for kind in type(error).__mro__:
        if kind in _STATUSES:
            return problem(_STATUSES[kind], str(error))
    if isinstance(error, MemoryError):
        return problem(413, "The service ran out of memory on this request.")
    log.error("Unexpected error", exc_info=error, extra={"fields": {"reference": reference}})
    return problem(500, f"An unexpected error; the service's log has it under {reference}.")
