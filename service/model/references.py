"""How a stored model is referred to: by its id, or by a name, which never looks like an id."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

ID_PATTERN = r"^[0-9a-f]{32}$"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
_ID = re.compile(ID_PATTERN)


def is_id(reference: str) -> bool:
    """Whether a reference is an id, and so no name."""
    return _ID.fullmatch(reference) is not None


def _unlike_an_id(name: str) -> str:
    if is_id(name):
        raise ValueError("a name may not be 32 hexadecimal digits, as an id is")
    return name


Name = Annotated[str, Field(pattern=NAME_PATTERN), AfterValidator(_unlike_an_id)]
