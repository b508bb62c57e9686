"""Serving the pages."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from service.api.access import PUBLIC_PREFIX
from service.api.call import Call
from service.api.routes.models import ModelId
from service.api.spec import operation
from service.models import stored
from service.pages import assets

router = APIRouter(tags=["models"])

_HTML = {"content": {"text/html": {"schema": {"type": "string"}}}}
_POLICY = "Content-Security-Policy"
_ASK_AGAIN = {"Cache-Control": "no-cache"}  # so that an upgrade never mixes old files with new


@router.get(
    "/models/{model_id}/report",
    summary="See a model",
    response_class=Response,
    **operation(None, "The report.", errors=(404, 413, 422, 429), extras=_HTML),
)
async def get_report(request: Request, model_id: ModelId) -> Response:
    """Returns one self-contained HTML file: the headline figures, the path, cross-validation and the coefficients."""
    call = Call.of(request)
    async with call.runtime.reports.take(call.owner):
        page = await call.in_thread(lambda: _render(call, model_id))
    call.timings.lap("report")
    return HTMLResponse(page, headers={_POLICY: assets.report_policy()})


@router.get("/", include_in_schema=False)
async def upload_page() -> Response:
    """The page for fitting a spreadsheet. It holds no one's data, and does all its work through the public API."""
    return HTMLResponse(assets.text("upload/upload.html"), headers={_POLICY: assets.upload_policy(), **_ASK_AGAIN})


@router.get(PUBLIC_PREFIX + "pages/{name}", include_in_schema=False)
async def upload_file(name: str) -> Response:
    """One of the upload page's scripts and styles."""
    if name not in assets.upload_files():
        raise HTTPException(404)
    content, media_type = assets.upload_files()[name]
    return Response(content, headers=_ASK_AGAIN, media_type=media_type)


def _render(call: Call, model_id: str) -> str:
    from service.pages.report.render import render  # only the first report pays for loading Matplotlib

    return render(stored.fetch(call.runtime.models, model_id, call.allowance.memory, to_load=True))
