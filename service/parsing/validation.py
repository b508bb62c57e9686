"""Pydantic's verdicts as short messages that name the field and never echo the request."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from service.errors import Invalid
from service.tables.errors import quoted

Schema = TypeVar("Schema", bound=BaseModel)

_ALPHA = "alpha is ambiguous: scikit-learn's alpha is `lambda` here, and glmnet's alpha is `l1_ratio`"
_UNION_BRANCHES = ("float", "str", "constrained-float")  # Pydantic puts the branch it tried in the location


def validate(schema: type[Schema], fields: object, *, strict: bool, within: str = "") -> Schema:
    """`fields` as a `schema`. A strict check, for JSON, converts no text to a number."""
    try:
        return schema.model_validate(fields, strict=strict)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False)
    for fault in faults:
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1 and not within:
            raise Invalid(_unknown(str(fault["loc"][0]), schema))
    raise Invalid(describe(faults, within))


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


def _unknown(name: str, schema: type[BaseModel]) -> str:
    known = [field.alias or attribute for attribute, field in schema.model_fields.items()]
    if name == "alpha" and "lambda" in known:
        return _ALPHA
    close = get_close_matches(name[:60].lower(), known, n=1)
    hint = "; did you mean X?" if name == "x" else f"; did you mean {close[0]}?" if close else ""
    return f"unknown option {quoted(name)}{hint}"
