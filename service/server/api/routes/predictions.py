"""Predicting and scoring."""

import asyncio
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from fastapi import APIRouter, Request, Response

from service.data.formats.reading import Data, require_data
from service.limits import BYTES_PER_COLUMN
from service.model import Model
from service.model.tabular import as_csv, as_json
from service.server.api.answers import Predictions, Scores
from service.server.api.call import Call, json_response
from service.server.api.spec import operation, table_body
from service.server.parsing.body import parse
from service.server.parsing.requests import ModelRequest, PredictRequest, ScoreRequest

router = APIRouter(tags=["predicting"])

_SMALL_BYTES = 16_384  # JSON up to this size is handled on the event loop: a thread would cost more than the work
_QUALITY = re.compile(r";\s*q\s*=\s*(\d+\.?\d*|\.\d+)")
_EXAMPLE = {"model_id": "0662fa1c3b7e9d5f0c4a8be21d7390aa", "X": [{"dose": 2.5, "age": 6}, {"dose": 7, "age": 3}]}
_CSV = {
    "content": {"text/csv": {"schema": {"type": "string"}, "example": "prediction\n5.02\n13.9\n"}},
    "headers": {
        "X-Warnings": {"description": "With CSV, the warnings' codes.", "schema": {"type": "string"}},
        "X-Model-Id": {"description": "With CSV, the stored model that answered.", "schema": {"type": "string"}},
    },
}


@router.post(
    "/predict",
    summary="Predict",
    **operation(Predictions, "The predictions.", body=table_body(PredictRequest, _EXAMPLE), errors=(404,), extras=_CSV),
)
async def predict(request: Request) -> Response:
    """Predicts each row, matching columns by name. With `Accept: text/csv` the answer is CSV."""
    call = Call.of(request)
    options, data, model, small = await _prepare(call, PredictRequest)
    accepted = _preferred(call.headers.get(b"accept", b""), ("application/json", "text/csv"))
    render = partial(_csv_response if accepted == "text/csv" else _json_response, model, options)
    quick = small and options.model is None and options.lambda_ is None and options.select is None
    run = _in_step if quick else call.off_loop
    response = await run(lambda: render(model.predictions(data, options, call.allowance)))
    call.timings.lap("predict")
    await asyncio.sleep(0)  # answering is a step too; see `_in_step`
    return response


@router.post(
    "/score",
    summary="Score a model",
    **operation(Scores, "The errors.", body=table_body(ScoreRequest, {**_EXAMPLE, "y": [5.1, 14.2]}), errors=(404,)),
)
async def score(request: Request) -> Response:
    """Compares predictions with known targets, at one λ and along the whole path."""
    call = Call.of(request)
    options, data, model, _ = await _prepare(call, ScoreRequest)
    scores = await call.off_loop(lambda: model.scores(data, options, call.allowance))
    call.timings.lap("score")
    return _json_response(model, options, scores)


async def _prepare[Asked: ModelRequest](call: Call, schema: type[Asked]) -> tuple[Asked, Data, Model, bool]:
    """The request's options, its table and its model, and whether it is small."""
    body = await call.body()
    small = body.boundary is None and len(body.content) <= _SMALL_BYTES
    run = _in_step if small else call.off_loop
    options, data = await run(lambda: parse(body, schema, call.runtime.settings, call.memory))
    call.timings.lap("parse")
    if options.model is None:
        model = await call.runtime.cache.get(await call.model_id(options.model_id or ""), call.memory)
    else:
        call.memory.grow_by(BYTES_PER_COLUMN * len(options.model.feature_names))
        model = Model.of_document(options.model)
    return options, require_data(data), model, small


async def _in_step[Result](work: Callable[[], Result]) -> Result:
    """Do light work on the event loop, after yielding it.

    Concurrent requests then take each step together, while its code is in the processor's caches, which is faster.
    """
    await asyncio.sleep(0)
    return work()


def _json_response(model: Model, options: ModelRequest, answer: dict[str, Any]) -> Response:
    if options.model is None:
        answer["model_id"] = model.model_id
    return json_response(as_json(answer))


def _csv_response(model: Model, options: PredictRequest, answer: dict[str, Any]) -> Response:
    codes = ", ".join(dict.fromkeys(warning.code for warning in answer["warnings"]))
    headers = {"X-Warnings": codes, "X-Model-Id": model.model_id if options.model is None else None}
    given = {name: value for name, value in headers.items() if value}
    return Response(as_csv(model, options, answer), media_type="text/csv", headers=given)


@lru_cache(maxsize=16)
def _preferred(accept: bytes, offers: tuple[str, ...]) -> str:
    """The offer of the highest quality; among equals the one named most exactly, then earliest; or else the first.

    See RFC 9110, section 12.5.1.
    """
    entries = accept.decode("latin-1").lower().split(",")

    def rank(offer: str) -> tuple[float, int, int]:
        for vagueness, pattern in enumerate((offer, offer.partition("/")[0] + "/*", "*/*")):
            for place, entry in enumerate(entries):
                if entry.partition(";")[0].strip() == pattern:
                    quality = float(given[1]) if (given := _QUALITY.search(entry)) else 1.0
                    return (quality, -vagueness, -place) if quality else (0, 0, 0)
        return 0, 0, 0

    return max(offers, key=rank)
