"""Checking options and documents with Pydantic. Its verdicts become short messages that never echo the request."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import cache, partial
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, GetPydanticSchema, ValidationError
from pydantic_core import core_schema

from service.errors import Invalid, quoted
from solver.arrays import Floats, Indices

_ALPHA = "alpha is ambiguous: scikit-learn's alpha is `lambda` here, and glmnet's alpha is `l1_ratio`"
_UNION_BRANCHES = (
    "bool",
    "int",
    "float",
    "str",
    "constrained-float",
    "list[str]",
)  # Pydantic puts the branch it tried in the location


def as_array(item: Any, dtype: type | None = float, **constraints: Any) -> GetPydanticSchema:
    """Marks a field that is a list of `item` in JSON and an array in memory. An array passes unchecked."""
    listed = Annotated[list[item], Field(fail_fast=True, **constraints)]
    return unless_it_is(np.ndarray, listed, partial(np.array, dtype=dtype))


def unless_it_is(ready: type, listed: Any, make: Callable[[Any], Any] = list) -> GetPydanticSchema:
    """Marks a field that is checked as the type `listed` and then passed to `make`, unless its value is `ready`."""

    def convert(value: Any, check: Any) -> Any:
        return value if isinstance(value, ready) else make(check(value))

    return GetPydanticSchema(
        lambda _, handler: core_schema.no_info_wrap_validator_function(convert, handler.generate_schema(listed))
    )


Position = Annotated[int, Field(ge=0, le=2**53)]
Positions = Annotated[Indices, as_array(Position, np.int64)]
Numbers = Annotated[Floats, as_array(float)]
NumbersOrNulls = Annotated[Floats, as_array(float | None)]  # a null becomes NaN


def validate_arguments[Schema: BaseModel](schema: type[Schema], arguments: Mapping[str, Any]) -> Schema:
    """A library call's keyword arguments as a `schema`. NumPy's and DataFrames' values will do for lists."""
    fields = {name.removesuffix("_"): _plain(value) for name, value in arguments.items()}
    return validate(schema, fields, strict=False)


def validate[Schema: BaseModel](schema: type[Schema], fields: object, *, strict: bool, within: str = "") -> Schema:
    """`fields` as a `schema`. A strict check, for JSON, converts no text to a number."""
    try:
        return schema.model_validate(fields, strict=strict)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False)
    unknown = [fault["loc"][0] for fault in faults if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1]
    raise Invalid(_unknown(str(unknown[0]), schema) if unknown and not within else describe(faults, within))


def describe(faults: Iterable[Mapping[str, Any]], within: str = "") -> str:
    """The first few faults, one for each place."""
    messages: dict[str, str] = {}
    for fault in faults:
        steps = (step for step in fault["loc"] if step not in _UNION_BRANCHES)
        place = within + "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in steps)
        message = fault["msg"].removeprefix("Value error, ")
        if isinstance(value := fault.get("input"), str | int | float) and fault["type"] != "extra_forbidden":
            message += f", not {quoted(value) if isinstance(value, str) else value}"
        messages.setdefault(place.lstrip("."), message)
        if len(messages) == 3:
            break
    return "; ".join(f"{place}: {message}" if place else message for place, message in messages.items())


@cache
def shapes_of(schema: type[BaseModel]) -> dict[str, type | None]:
    """For options that come as text: `list` or `dict` for a JSON array or object, and None for a single value."""
    return {field.alias or name: _shape(field.annotation) for name, field in schema.model_fields.items()}


@cache
def switches_of(schema: type[BaseModel]) -> set[str]:
    """The options that take true or false, perhaps in place of a list."""
    return {name for name, field in schema.model_fields.items() if bool in get_args(field.annotation)}


def _shape(annotation: Any) -> type | None:
    origin: object = get_origin(annotation)
    if origin in (list, NDArray, dict):
        return dict if origin is dict else list
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return dict
    return next(filter(None, map(_shape, get_args(annotation))), None)


def _unknown(name: str, schema: type[BaseModel]) -> str:
    known = [field.alias or attribute for attribute, field in schema.model_fields.items()]
    if name == "alpha" and "lambda" in known:
        return _ALPHA
    close = get_close_matches(name[:60].lower(), known, n=1)
    hint = "; did you mean X?" if name == "x" else f"; did you mean {close[0]}?" if close else ""
    return f"unknown option {quoted(name)}{hint}"


def _plain(value: Any) -> Any:
    """A vector of floats stays an array, in which NaN may stand for null. A masked entry is null."""
    if not hasattr(value, "__array__"):
        return value
    if np.ma.is_masked(value):
        return value.tolist()
    array = np.asarray(value)
    return array if array.ndim == 1 and array.dtype == np.float64 else array.tolist()
