"""Reading a stored model within the memory budget. It was checked when it was stored, so it is only parsed now."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import simdjson

from service.errors import Invalid
from service.store import ModelStore
from service.work.memory import BYTES_PER_COLUMN, Reservation
from solver.arrays import Floats, Indices

Json = dict[str, Any]

# Bytes of memory for each byte of a document.
_TO_FETCH = 3  # the driver's copies
_TO_LOAD = 4  # the text, the parser's copy and index, and the arrays


def bytes_to_load(size: int, n_features: int) -> int:
    """The memory that it takes to predict from a document of this size, or to draw its report."""
    return _TO_LOAD * size + BYTES_PER_COLUMN * n_features


def fetch(store: ModelStore, model_id: str, memory: Reservation, *, to_load: bool = False) -> bytes:
    """The document of one of the reservation's owner's models, once there is memory to send it or `to_load` it."""
    size, n_features = store.size(memory.owner, model_id)
    memory.grow_by(bytes_to_load(size, n_features) if to_load else _TO_FETCH * size)
    return store.document(memory.owner, model_id)


class Stored:
    """A document, whose long parts become Python values only when they are asked for."""

    def __init__(self, document: bytes) -> None:
        self._parsed = cast(Any, simdjson.Parser().parse(document))
        self.path = _plain(self._parsed["path"], but=("coefficients",))
        if None in (*self.path["lambdas"], *self.path["intercepts"], self._parsed["kkt_violation"]):
            raise Invalid("The model cannot be used, because its numbers overflowed when it was fitted. Fit it again.")

    def __getitem__(self, name: str) -> Any:
        return _value(self._parsed[name])

    @property
    def inputs_json(self) -> bytes:
        """The text of `inputs`."""
        return bytes(self._parsed["inputs"].mini)

    def outline(self) -> Json:
        """The document without the path's coefficients and the inputs' columns."""
        model = _plain(self._parsed, but=("path", "inputs"))
        return model | {"path": self.path, "inputs": _plain(self._parsed["inputs"], but=("columns",))}

    def points(self) -> Iterator[tuple[Indices, Floats]]:
        """The features and coefficients at each λ."""
        for point in self._parsed["path"]["coefficients"]:
            indices, values = point["indices"].as_buffer(of_type="i"), point["values"].as_buffer(of_type="d")
            yield np.frombuffer(indices, np.int64), np.frombuffer(values)


def _plain(parsed: Any, but: tuple[str, ...]) -> Json:
    return {name: _value(parsed[name]) for name in parsed if name not in but}


def _value(parsed: Any) -> Any:
    if isinstance(parsed, simdjson.Array):
        return parsed.as_list()
    return parsed.as_dict() if isinstance(parsed, simdjson.Object) else parsed
