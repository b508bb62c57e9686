"""Looking at a file before fitting it."""

from fastapi import APIRouter, Request, Response

from service.api.call import Call, json_response
from service.api.spec import operation, table_body
from service.errors import Invalid
from service.parsing import Body, ColumnsRequest, parse
from service.tables import Preview, Upload, preview

router = APIRouter(tags=["fitting"])


@router.post(
    "/columns",
    summary="Preview a file's columns",
    **operation(Preview, "What the file holds.", body=table_body(ColumnsRequest, None)),
)
async def preview_columns(request: Request) -> Response:
    """Reads a file as `/fit` would and names its columns and their kinds. Nothing is kept."""
    call = Call.of(request)
    body = await call.body()
    return json_response(await call.off_loop(lambda: _preview(body, call)))


def _preview(body: Body, call: Call) -> bytes:
    request = parse(body, ColumnsRequest, call.allowance)
    if not isinstance(request.table, Upload):
        raise Invalid("send the table as file, in a multipart form")
    return preview(request.table, request.options, call.allowance).model_dump_json().encode()
