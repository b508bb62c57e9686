"""Names: listing them, and choosing the version that one stands for."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from service.errors import Invalid, UnsupportedType
from service.model.references import NAME_PATTERN, is_id
from service.server.api.answers import NameHistory, NamePage
from service.server.api.call import Call, json_response
from service.server.api.spec import operation, reference
from service.server.parsing.json_body import read_json
from service.server.parsing.requests import Switch
from service.validation import validate

router = APIRouter(tags=["names"])

Name = Annotated[str, Path(description="The `name` that a model was stored under.")]
_MOST_VERSIONS = 1000
_SWITCH_BODY = {"application/json": {"schema": reference(Switch), "example": {"version": 1}}}


@router.get("/names", summary="List names", **operation(NamePage, "A page of names.", errors=(422,)))
async def list_names(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most names to list.")] = 100,
    cursor: Annotated[str | None, Query(pattern=NAME_PATTERN, description="The last page's `next_cursor`.")] = None,
) -> Response:
    """Lists the caller's names in order, each with its current version."""
    call = Call.of(request)
    found = await asyncio.to_thread(call.runtime.names.page, call.owner, limit + 1, cursor)
    return json_response({"names": found[:limit], "next_cursor": found[limit - 1]["name"] if found[limit:] else None})


@router.get("/names/{name}", summary="List a name's versions", **operation(NameHistory, "The name.", errors=(404, 422)))
async def get_name(request: Request, name: Name) -> Response:
    """Returns a name's current version, and its newest thousand."""
    return json_response(await asyncio.to_thread(_history, Call.of(request), name))


@router.put(
    "/names/{name}",
    summary="Switch a name",
    **operation(NameHistory, "The name as it now is.", body=_SWITCH_BODY, errors=(404, 409)),
)
async def switch_name(request: Request, name: Name) -> Response:
    """Makes one version current, or names a stored model. Once this answers, every replica predicts from it."""
    call = Call.of(request)
    body = await call.body()
    if body.boundary is not None:
        raise UnsupportedType("Send the version as application/json.")
    fields = await call.off_loop(lambda: read_json(body.content, call.allowance, call.runtime.settings.max_nesting))
    await asyncio.to_thread(_switch, call, name, validate(Switch, fields, strict=True))
    await call.runtime.aliases.changed()
    return json_response(await asyncio.to_thread(_history, call, name))


def _switch(call: Call, name: str, asked: Switch) -> None:
    if asked.version is not None:
        call.runtime.names.switch(call.owner, name, asked.version)
    elif re.fullmatch(NAME_PATTERN, name) and not is_id(name):
        call.runtime.names.adopt(call.owner, name, str(asked.model_id))
    else:
        raise Invalid(
            "a name has up to 100 letters, digits, _, - and ., begins with a letter or a digit, and is unlike an id"
        )


def _history(call: Call, name: str) -> dict[str, Any]:
    entry, versions = (
        call.runtime.names.describe(call.owner, name),
        call.runtime.models.page(call.owner, _MOST_VERSIONS, None, name),
    )
    return entry | {"versions": sorted(versions, key=lambda version: -version["version"])}
