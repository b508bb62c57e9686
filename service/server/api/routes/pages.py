"""The pages for people: a model's report, the upload page, and the API's reference."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from service.model.report import assets
from service.server.api.access import PUBLIC_PREFIX
from service.server.api.call import Call
from service.server.api.routes.models import ModelId
from service.server.api.spec import operation
from service.server.work.documents import load_to_report

router = APIRouter(tags=["models"])

_STATIC = files("service.server") / "static"
_MEDIA_TYPES = {"css": "text/css", "csv": "text/csv", "js": "text/javascript", "svg": "image/svg+xml"}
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
    model_id = await call.model_id(model_id)
    async with call.runtime.reports.take(call.owner):
        page = await call.in_thread(lambda: _render(call, model_id))
    call.timings.lap("report")
    return HTMLResponse(page, headers={_POLICY: assets.policy()})


@router.get("/", include_in_schema=False)
async def upload_page() -> Response:
    """The page for fitting a spreadsheet. It holds no one's data, and does all its work through the public API."""
    return HTMLResponse(
        (_STATIC / "upload.html").read_text(encoding="utf-8"), headers={_POLICY: _upload_policy(), **_ASK_AGAIN}
    )


@router.get(PUBLIC_PREFIX + "pages/{name}", include_in_schema=False)
async def upload_file(name: str) -> Response:
    """One of the upload page's scripts, styles and examples."""
    if name not in _upload_files():
        raise HTTPException(404)
    content, media_type = _upload_files()[name]
    return Response(content, headers=_ASK_AGAIN, media_type=media_type)


@router.get("/docs", include_in_schema=False)
async def docs_page() -> Response:
    """Swagger UI, on the service's own description."""
    return HTMLResponse((files("service.server.api") / "docs.html").read_text(encoding="utf-8"), headers=_ASK_AGAIN)


def _render(call: Call, model_id: str) -> str:
    from service.model.report.render import render  # only the first report pays for loading Matplotlib

    return render(load_to_report(call.runtime.models, model_id, call.memory))


@cache
def _upload_files() -> dict[str, tuple[str, str]]:
    """What the upload page may ask for: each file's text and media type, by name."""
    texts = {file.name: file.read_text(encoding="utf-8") for file in _STATIC.iterdir()}
    texts["base.css"] = assets.text("base.css")
    return {name: (texts[name], kind) for name in texts if (kind := _MEDIA_TYPES.get(name.rpartition(".")[2]))}


def _upload_policy() -> str:
    """The upload page talks only to its own service. The report that it frames inherits this policy."""
    return (
        f"{assets.CLOSED_POLICY}; script-src 'self' {assets.script_hash()}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
    )
