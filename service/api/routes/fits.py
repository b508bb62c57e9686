"""Fitting while the caller waits."""

import asyncio

from fastapi import APIRouter, Request, Response

from service.api.call import Call, json_response
from service.api.routes.models import stored_document
from service.api.spec import operation, table_body
from service.models.document import ModelDocument
from service.models.fitting import fit_model
from service.parsing import FitRequest
from service.work.pool import Run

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
        return await stored_document(call, earlier)
    run = Run(runtime.settings, call.allowance, call.timings)
    model = await call.while_connected(runtime.fits.run(lambda: fit_model(body, run), run, may_refuse=True))
    if model.id is None:
        return json_response(model.document)
    stored = await asyncio.to_thread(runtime.models.add, call.owner, model, retry)
    call.timings.lap("store")
    return json_response(model.document) if stored == model.id else await stored_document(call, stored)
