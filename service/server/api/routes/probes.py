"""Liveness, readiness and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from service.server.api.answers import Health
from service.server.api.call import Call, json_response
from service.server.api.spec import operation

router = APIRouter(tags=["operations"])


@router.get("/healthz", summary="Check that the service is alive", **operation(Health, "It is alive."))
async def get_health() -> Response:
    """Answers as long as the process does. It needs no key."""
    return json_response({"status": "ok"})


@router.get("/readyz", summary="Check that the service is ready", **operation(Health, "It is ready."))
async def get_readiness(request: Request) -> Response:
    """Ready means that the kernels are compiled and the store answers. It needs no key."""
    await Call.of(request).runtime.check_ready()
    return json_response({"status": "ok"})


@router.get("/metrics", summary="Read the metrics", response_class=PlainTextResponse, **operation(None, "The metrics."))
async def get_metrics() -> Response:
    """This process's metrics, in Prometheus's text format."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
