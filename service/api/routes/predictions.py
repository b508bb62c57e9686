"""Predicting and scoring."""

import asyncio
import io
from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl
from fastapi import APIRouter, Request, Response

from service.api.accept import preferred
from service.api.answers import Predictions, Scores
from service.api.call import Call, Result, json_response
from service.api.spec import operation, table_body
from service.models import scoring
from service.models.predictor import Predictor
from service.parsing import ModelRequest, Parsed, PredictRequest, ScoreRequest, parse

Asked = TypeVar("Asked", bound=ModelRequest)

router = APIRouter(tags=["predicting"])

_SMALL_BYTES = 16_384  # JSON up to this size is handled on the event loop: a thread would cost more than the work
_EXAMPLE = {"model_id": "0662fa1c3b7e9d5f0c4a8be21d7390aa", "X": [{"dose": 2.5, "age": 6}, {"dose": 7, "age": 3}]}
_CSV = {
    "content": {"text/csv": {"schema": {"type": "string"}, "example": "prediction\n5.02\n13.9\n"}},
    "headers": {"X-Warnings": {"description": "With CSV, the warnings' codes.", "schema": {"type": "string"}}},
}


@router.post(
    "/predict",
    summary="Predict",
    **operation(Predictions, "The predictions.", body=table_body(PredictRequest, _EXAMPLE), errors=(404,), extras=_CSV),
)
async def predict(request: Request) -> Response:
    """Predicts each row, matching columns by name. With `Accept: text/csv` the answer is CSV."""
    call = Call.of(request)
    parsed, predictor, small = await _prepare(call, PredictRequest)
    accepted = preferred(call.headers.get(b"accept", b""), ("application/json", "text/csv"))
    render = _csv_response if accepted == "text/csv" else json_response
    quick = small and parsed.options.lambda_ is None and parsed.options.select is None
    response = await (_in_step if quick else call.off_loop)(lambda: render(predictor.predict(parsed, call.allowance)))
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
    parsed, predictor, _ = await _prepare(call, ScoreRequest)
    scores = await call.off_loop(lambda: scoring.score(predictor, parsed, call.allowance))
    call.timings.lap("score")
    return json_response(scores)


async def _prepare(call: Call, schema: type[Asked]) -> tuple[Parsed[Asked], Predictor, bool]:
    """The request, its model, and whether the request is small."""
    body = await call.body()
    small = body.boundary is None and len(body.content) <= _SMALL_BYTES
    parsed = await (_in_step if small else call.off_loop)(lambda: parse(body, schema, call.allowance))
    call.timings.lap("parse")
    if (document := parsed.options.model) is not None:
        return parsed, await call.off_loop(lambda: Predictor.of(document, call.allowance.memory)), small
    return parsed, await call.runtime.cache.get(parsed.options.model_id or "", call.allowance.memory), small


async def _in_step(work: Callable[[], Result]) -> Result:
    """Do light work on the event loop, after yielding it.

    Concurrent requests then take each step together, while its code is in the processor's caches: a fifth faster.
    """
    await asyncio.sleep(0)
    return work()


def _csv_response(answer: dict[str, Any]) -> Response:
    columns = {"prediction": answer["predictions"]} | {end: answer[end] for end in ("lower", "upper") if end in answer}
    text = io.BytesIO()
    pl.DataFrame(columns).write_csv(text)
    codes = ", ".join(dict.fromkeys(warning.code for warning in answer["warnings"]))
    return Response(text.getvalue(), media_type="text/csv", headers={"X-Warnings": codes} if codes else None)
