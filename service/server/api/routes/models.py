"""Listing, fetching, importing and deleting stored models."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from service.errors import Invalid, UnsupportedType
from service.model import Model
from service.model.document import ModelDocument
from service.model.reading import read_document
from service.model.references import ID_PATTERN, NAME_PATTERN, is_id
from service.model.writing import points_size
from service.options import SqlOptions
from service.server.api.answers import ModelPage
from service.server.api.call import Call, json_response
from service.server.api.spec import operation, reference
from service.server.parsing.body import Body
from service.server.parsing.requests import ImportedModel
from service.server.store import NewModel, Retry
from service.server.work.documents import bytes_to_seal, fetch_document, load_to_predict, seal, sealed_document

router = APIRouter(tags=["models"])

ModelId = Annotated[str, Path(description="The `model_id` that `/fit` gave, a name, or `name@3` for one version.")]
_WithPath = Annotated[bool, Query(description="False leaves `path` out of the answer. The stored model keeps it.")]
_SQL_BYTES = 8000  # for each coefficient and level: its part of the syntax tree
LOCATION = {"headers": {"Location": {"description": "Where to fetch it.", "schema": {"type": "string"}}}}
_DOCUMENT_BODY = {"application/json": {"schema": reference(ImportedModel)}}
_SQL = {"content": {"text/plain": {"schema": {"type": "string"}}}}


@router.get("/models", summary="List models", **operation(ModelPage, "A page of models.", errors=(422,)))
async def list_models(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most models to list.")] = 100,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN, description="The last page's `next_cursor`.")] = None,
    name: Annotated[str | None, Query(pattern=NAME_PATTERN, description="Only this name's versions.")] = None,
    target: Annotated[str | None, Query(description="Only the models that predict this column.")] = None,
) -> Response:
    """Lists the caller's models, newest first."""
    call = Call.of(request)
    found = await asyncio.to_thread(call.runtime.models.page, call.owner, limit + 1, cursor, name, target)
    next_cursor = found[limit - 1]["model_id"] if len(found) > limit else None
    return json_response({"models": found[:limit], "next_cursor": next_cursor})


@router.post(
    "/models",
    summary="Import a model",
    **operation(ModelDocument, "The model, under its new id.", status=201, body=_DOCUMENT_BODY, extras=LOCATION),
)
async def import_model(
    request: Request,
    name: Annotated[str | None, Query(pattern=NAME_PATTERN, description="In place of any in the document.")] = None,
    promote: Annotated[bool | None, Query(description="Likewise.")] = None,
    path: _WithPath = True,
) -> Response:
    """Stores an answer of `/fit`, from this service or another, after checking it."""
    call = Call.of(request)
    body = await call.body()
    model = await call.off_loop(lambda: _imported(body, call, name, promote, path))
    stored = await store(call, model)
    assert not isinstance(stored, str)
    return json_response(await new_document(call, stored, path), 201, {"Location": f"/models/{model.id}"})


@router.get(
    "/models/{model_id}", summary="Fetch a model", **operation(ModelDocument, "The model.", errors=(404, 413, 422, 429))
)
async def get_model(request: Request, model_id: ModelId, path: _WithPath = True) -> Response:
    """Returns the document that `/fit` returned."""
    call = Call.of(request)
    return await stored_document(call, await call.model_id(model_id), path)


@router.get(
    "/models/{model_id}/sql",
    summary="Get a model as SQL",
    response_class=Response,
    **operation(None, "The query.", errors=(404, 413, 422, 429), extras=_SQL),
)
async def get_sql(request: Request, model_id: ModelId, options: Annotated[SqlOptions, Query()]) -> Response:
    """Returns one SELECT over a table of raw rows, with the column `prediction`."""
    call = Call.of(request)
    model_id = await call.model_id(model_id)
    async with call.runtime.reports.take(call.owner):
        query = await call.in_thread(lambda: _sql(call, model_id, options))
    return Response(
        query, headers={"X-Model-Id": model_id, "X-Content-Type-Options": "nosniff"}, media_type="text/plain"
    )


@router.delete(
    "/models/{model_id}", summary="Delete a model", **operation(None, "It is gone.", status=204, errors=(404, 409, 422))
)
async def delete_model(request: Request, model_id: ModelId) -> Response:
    """Deletes a model for good. Once this answers, no replica predicts from it."""
    call = Call.of(request)
    await call.runtime.cache.delete(call.owner, await call.model_id(model_id))
    call.runtime.aliases.forget()
    return Response(status_code=204)


async def store(call: Call, model: NewModel, retry: Retry | None = None) -> NewModel | str:
    """As `ModelStore.add`. It returns once any name that this switches has switched everywhere."""
    stored = await asyncio.to_thread(call.runtime.models.add, call.owner, model, retry)
    if model.name is not None and model.promote:
        await call.runtime.aliases.changed()
    return stored


async def new_document(call: Call, model: NewModel, path: bool) -> bytes:
    """The JSON of a model that this request has made."""
    if path and not model.points:
        return model.document
    document = await call.in_thread(lambda: sealed_document(model, path=path))
    call.timings.lap("answer")
    return document


async def stored_document(call: Call, model_id: str, path: bool) -> Response:
    """One of the caller's models, as it was first answered."""
    fetch = partial(fetch_document, call.runtime.models, model_id, call.memory, path=path)
    return json_response(await call.in_thread(fetch))


def _sql(call: Call, model_id: str, options: SqlOptions) -> str:
    model = load_to_predict(call.runtime.models, model_id, call.memory)
    call.memory.grow_by(_SQL_BYTES * (int(model.path.n_nonzero.max()) + model.inputs.n_levels * model.n_outputs))
    return model.sql(options)


def _imported(body: Body, call: Call, name: str | None, promote: bool | None, path: bool) -> NewModel:
    if body.boundary is not None:
        raise UnsupportedType("Send the model as application/json.")
    if name is not None and is_id(name):
        raise Invalid("name: it may not be 32 hexadecimal digits, as an id is")
    call.memory.grow_to(len(body.content))
    given = read_document(ImportedModel, body.content, call.memory)
    model = Model.of_document(given)
    call.memory.grow_to(len(body.content) + bytes_to_seal(model) + points_size(model) * path)
    body.content = b""
    return seal(model, name or given.name, given.promote if promote is None else promote, store=True)
