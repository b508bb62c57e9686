"""Fitting while the caller waits, and looking at a file beforehand."""

import asyncio

from fastapi import APIRouter, Request, Response

from service.data.columns.preview import Preview, preview
from service.errors import Invalid
from service.model.document import ModelDocument
from service.server.api.call import Call, json_response
from service.server.api.routes.models import new_document, store, stored_document
from service.server.api.spec import operation, table_body
from service.server.parsing.body import Body, parse
from service.server.parsing.requests import ColumnsRequest, FitRequest
from service.server.work.fits import FitWork

router = APIRouter(tags=["fitting"])

FIT_BODY = table_body(
    FitRequest,
    {
        "X": [[1, 7], [2, 3], [3, 8], [4, 2], [5, 9], [6, 4]],
        "columns": ["dose", "age"],
        "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12.0],
    },
)


@router.post("/fit", summary="Fit a model", **operation(ModelDocument, "The model.", body=FIT_BODY, idempotent=True))
async def fit(request: Request) -> Response:
    """Fits the whole path, chooses λ by cross-validation unless told otherwise, and stores the model."""
    call = Call.of(request)
    runtime = call.runtime
    runtime.fits.check_room(call.owner)
    body = await call.body()
    retry = await call.retry(body)
    if retry and (earlier := await asyncio.to_thread(runtime.models.made_earlier, call.owner, retry)):
        options, _ = await call.off_loop(lambda: parse(body, FitRequest, runtime.settings, call.memory))
        return await stored_document(call, earlier, options.path is not False)
    work = FitWork(runtime.settings, call.memory, call.timings)
    fitting = runtime.fits.run(lambda: work.fit(body, answered=True), work, may_refuse=True)
    model, path = await call.while_connected(fitting)
    if model.id is not None:
        stored = await store(call, model, retry)
        call.timings.lap("store")
        if isinstance(stored, str):
            return await stored_document(call, stored, path)
        model = stored
    return json_response(await new_document(call, model, path))


@router.post(
    "/columns",
    summary="Preview a file's columns",
    **operation(Preview, "What the file holds.", body=table_body(ColumnsRequest, None)),
)
async def preview_columns(request: Request) -> Response:
    """Reads a file as `/fit` would and describes its columns, and how it was read. Nothing is kept."""
    call = Call.of(request)
    body = await call.body()
    return json_response(await call.off_loop(lambda: _preview(body, call)))


def _preview(body: Body, call: Call) -> bytes:
    options, file = parse(body, ColumnsRequest, call.runtime.settings, call.memory)
    if not isinstance(file, bytes):
        raise Invalid("send the table as file, in a multipart form")
    return preview(file, options, call.allowance).model_dump_json().encode()
