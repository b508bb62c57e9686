"""The OpenAPI description, shaped for client generators.

Routes read their own bodies, so FastAPI cannot infer their schemas: each route declares them with `operation`.
"""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from service.data.formats.sparse import CsrMatrix
from service.options import ReadOptions
from service.server.api.access import PUBLIC_PATHS
from service.server.api.call import IDEMPOTENCY_KEY
from service.server.parsing.requests import ImportedModel
from service.server.problems import MEDIA_TYPE, Problem
from service.validation import shapes_of

Json = dict[str, Any]

DESCRIPTION = (
    "Fits exact, cross-validated lasso and elastic-net models of numbers, classes, counts and survival times, "
    "and predicts from them. "
    "Data comes as JSON or as an uploaded file, with the same options either way. "
    "Errors are `application/problem+json`."
)
_COMPONENTS = "#/components/schemas/"
_ERRORS = {
    400: "The body is not valid JSON, or not a valid form.",
    401: "The key is missing or unknown.",
    403: "The request's `Host`, `Origin` or `source` is not trusted.",
    404: "The caller has no such model, name or job.",
    408: "The body stopped arriving.",
    409: "The model to delete is the current version of a name that has others, or the one to name has a name.",
    413: "The request is past a limit on size or memory.",
    415: "The body's `Content-Type` is not one that this route takes.",
    422: "The data or the options are at fault; `detail` says where.",
    429: "There is no room now; try again after `Retry-After` seconds.",
    503: "The store is unreachable or full, or the service is starting or stopping.",
}
_BODY_ERRORS = (400, 408, 413, 415, 422, 429)
_CELL = {"anyOf": [{"type": kind} for kind in ("number", "string", "boolean", "null")]}
# A list of (array or object): given a choice of two list types, generated clients send an object's keys.
_ROW = {
    "anyOf": [{"type": "array", "items": _CELL}, {"title": "Record", "type": "object", "additionalProperties": _CELL}]
}
_X = {
    "description": "A list of rows, each an array or an object, in which null is missing; or a sparse matrix.",
    "anyOf": [{"type": "array", "items": _ROW}, {"$ref": _COMPONENTS + CsrMatrix.__name__}],
}
_FILE = {
    "description": "Delimited text, Excel, Parquet, Arrow IPC, JSON or libsvm; gzipped or zipped too.",
    "type": "string",
    "format": "binary",
}
_FORM = (
    "A list is its field repeated, once for each item, or one field that holds a JSON array; a comma separates "
    "nothing. A map is a JSON object. An empty field, `null` and `None` mean the default, but in `na_values` the "
    "last two are words."
)
_REPEATED = {"style": "form", "explode": True}
_LEADING_FIELDS = ("file", "model_id", "target")  # what most forms need, so that Swagger UI shows it first
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. The same request sent again with it gets the first one's result.",
    "schema": {"type": "string", "pattern": IDEMPOTENCY_KEY},
}
# The fewest fields that `POST /models` accepts. It goes in the schema, as FastAPI drops a route's example's nulls.
_MODEL = {
    "format_version": 1,
    "lambda": 0.1,
    "l1_ratio": 1,
    "intercept": 0.2,
    "coefficients": {"dose": 1.9},
    "standardized_coefficients": {"dose": 3.2},
    "r2": 0.99,
    "n_samples": 6,
    "converged": True,
    "kkt_violation": 0,
    "warnings": [],
    "feature_names": ["dose"],
    "cv": None,
    "path": {
        "exact": False,
        "lambdas": [0.1],
        "intercepts": [0.2],
        "r2": [0.99],
        "n_nonzero": [1],
        "coefficients": [{"indices": [0], "values": [1.9]}],
    },
    "inputs": {"columns": [{"name": "dose", "kind": "number", "mean": 3.5}]},
    "selection": {},
    "residual_quantiles": [],
}

_declared: dict[str, type[BaseModel]] = {"Problem": Problem, "CsrMatrix": CsrMatrix}


def operation(
    answer: type[BaseModel] | None,
    description: str,
    *,
    status: int = 200,
    body: Json | None = None,
    idempotent: bool = False,
    errors: tuple[int, ...] = (),
    extras: Mapping[str, Any] = {},
) -> Json:
    """A route decorator's arguments. `extras` adds to the answer's description: headers, or other media types."""
    success: Json = {"description": description, **extras}
    if answer is not None:
        success["content"] = {"application/json": {"schema": reference(answer)}, **extras.get("content", {})}
    problem = {MEDIA_TYPE: {"schema": reference(Problem)}}
    codes = sorted({401, 403, 503, *errors, *(_BODY_ERRORS if body else ())})
    responses = {status: success, **{code: {"description": _ERRORS[code], "content": problem} for code in codes}}
    # A required body with two media types gives a generated Python client that cannot be imported.
    extra: Json = {"requestBody": {"required": len(body) == 1, "content": body}} if body else {}
    if idempotent:
        extra["parameters"] = [_IDEMPOTENCY_KEY]
    return {"status_code": status, "responses": responses, "response_model": None, "openapi_extra": extra}


def reference(schema: type[BaseModel], name: str | None = None) -> Json:
    """Refer to a schema, which is thereby included in the spec."""
    _declared[schema.__name__] = schema
    return {"$ref": _COMPONENTS + (name or schema.__name__)}


def table_body(schema: type[ReadOptions], example: Json | None) -> Json:
    """The content of a request that carries a table: as a form, and as JSON if there is an `example` of that."""
    lists = (name for name, shape in shapes_of(schema).items() if shape is list and name != "columns")
    encoding = dict.fromkeys(lists, _REPEATED)
    form = {"multipart/form-data": {"schema": reference(schema, _form_name(schema)), "encoding": encoding}}
    return {"application/json": {"schema": reference(schema), "example": example}, **form} if example else form


def build_spec(app: FastAPI) -> Json:
    """The whole description."""
    spec = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    models = [(schema, "validation") for schema in _declared.values()]
    _, generated = models_json_schema(models, ref_template=_COMPONENTS + "{model}", schema_generator=_Plain)  # type: ignore[arg-type]
    schemas = generated["$defs"]
    for name, schema in _declared.items():
        if issubclass(schema, ReadOptions):
            schemas[_form_name(schema)] = _as_form(schemas[name], _form_name(schema))
            schemas[name]["properties"] = {"X": _X, **schemas[name]["properties"]}
    schemas[ImportedModel.__name__]["examples"] = [_MODEL]
    bearer = {"type": "http", "scheme": "bearer", "description": "Needed unless the service listens on loopback."}
    used = {name: schemas[name] for name in sorted(schemas) if f"{_COMPONENTS}{name}'" in str((spec, schemas))}
    spec["components"] = {"schemas": used, "securitySchemes": {"key": bearer}}
    for path, operations in spec["paths"].items():
        for described in operations.values():
            described["security"] = [] if path in PUBLIC_PATHS else [{"key": []}, {}]
            if path in PUBLIC_PATHS:
                described["responses"].pop("401", None)
    return spec


class _Plain(GenerateJsonSchema):
    """Leaves out defaults, which generated clients would send, and titles, which they would make into names."""

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def _form_name(schema: type[BaseModel]) -> str:
    return schema.__name__.removesuffix("Request") + "Form"


def _as_form(schema: Json, title: str) -> Json:
    """A form has `file` in place of `X` and its `columns`, and no way to say null."""
    fields = {name: _not_null(field) for name, field in schema["properties"].items() if name != "columns"}
    fields["file"] = _FILE
    ordered = {name: fields[name] for name in _LEADING_FIELDS if name in fields} | fields
    description = f"{schema['description']} {_FORM}"
    return {**schema, "title": title, "description": description, "properties": ordered, "required": ["file"]}


def _not_null(field: Json) -> Json:
    *kinds, _null = field["anyOf"]
    return {**(kinds[0] if len(kinds) == 1 else {"anyOf": kinds}), "description": field["description"]}
