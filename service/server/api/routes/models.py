"""Listing, fetching, importing and deleting stored models."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from service.errors import UnsupportedType
from service.model import Model
from service.model.document import ModelDocument, bytes_to_load
from service.server.api.answers import ModelPage
from service.server.api.call import Call, json_response
from service.server.api.spec import operation, reference
from service.server.parsing.body import Body
from service.server.parsing.json_body import BYTES_PER_VALUE
from service.server.store import NewModel
from service.server.store.schema import ID_PATTERN
from service.server.work.cache import fetch_document
from service.server.work.fits import seal

router = APIRouter(tags=["models"])

ModelId = Annotated[str, Path(description="The `model_id` that `/fit` gave.")]
LOCATION = {"headers": {"Location": {"description": "Where to fetch it.", "schema": {"type": "string"}}}}
_DOCUMENT_BODY = {"application/json": {"schema": reference(ModelDocument)}}


@router.get("/models", summary="List models", **operation(ModelPage, "A page of models.", errors=(422,)))
async def list_models(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most models to list.")] = 100,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN, description="The last page's `next_cursor`.")] = None,
) -> Response:
    """Lists the caller's models, newest first."""
    call = Call.of(request)
    found = await asyncio.to_thread(call.runtime.models.page, call.owner, limit + 1, cursor)
    next_cursor = found[limit - 1]["model_id"] if len(found) > limit else None
    return json_response({"models": found[:limit], "next_cursor": next_cursor})


@router.post(
    "/models",
    summary="Import a model",
    **operation(ModelDocument, "The model, under its new id.", status=201, body=_DOCUMENT_BODY, extras=LOCATION),
)
async def import_model(request: Request) -> Response:
    """Stores an answer of `/fit`, from this service or another, after checking it."""
    call = Call.of(request)
    body = await call.body()
    model = await call.off_loop(lambda: _imported(body, call))
    await asyncio.to_thread(call.runtime.models.add, call.owner, model)
    return json_response(model.document, 201, {"Location": f"/models/{model.id}"})


@router.get(
    "/models/{model_id}", summary="Fetch a model", **operation(ModelDocument, "The model.", errors=(404, 413, 422, 429))
)
async def get_model(request: Request, model_id: ModelId) -> Response:
    """Returns the document that `/fit` returned."""
    return await stored_document(Call.of(request), model_id)


@router.delete(
    "/models/{model_id}", summary="Delete a model", **operation(None, "It is gone.", status=204, errors=(404, 422))
)
async def delete_model(request: Request, model_id: ModelId) -> Response:
    """Deletes a model for good. Once this answers, no replica predicts from it."""
    call = Call.of(request)
    await call.runtime.cache.delete(call.owner, model_id)
    return Response(status_code=204)


async def stored_document(call: Call, model_id: str) -> Response:
    """One of the caller's models, as it was stored."""
    return json_response(await call.in_thread(lambda: fetch_document(call.runtime.models, model_id, call.memory)))


def _imported(body: Body, call: Call) -> NewModel:
    if body.boundary is not None:
        raise UnsupportedType("Send the model as application/json.")
    # The document is not trusted yet, so any of its values may become a Python object.
    call.memory.grow_to(bytes_to_load(len(body.content), 0) + BYTES_PER_VALUE * body.content.count(b","))
    model = Model.from_json(body.content)
    call.memory.grow_by(bytes_to_load(0, len(model.feature_names)))
    return seal(model, store=True)
