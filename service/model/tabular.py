"""Predictions as CSV, and the parts of them that are large as JSON."""

import io
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import orjson
import polars as pl

from service.data.columns.response import class_name
from service.data.spelling import is_number
from service.errors import Invalid, quoted
from service.model.document import ModelDocument
from service.options import PredictOptions

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_ARRAYS = orjson.OPT_SERIALIZE_NUMPY
_BLOCK_AMOUNTS = 50_000
_FEW_AMOUNTS = 2000  # up to which Python's dictionaries are quicker than starting Polars


def as_csv(model: ModelDocument, options: PredictOptions, answer: dict[str, Any]) -> bytes:
    """Any kept columns, `prediction`, and then whatever else was asked for."""
    columns: list[tuple[str, Any]] = [(name, _texts(cells)) for name, cells in answer.get("kept", {}).items()]
    columns += [
        ("prediction", answer["predictions"]),
        *((end, answer[end]) for end in ("lower", "upper") if end in answer),
    ]
    if model.classes:
        cells = {label: _as_text(class_name(label)) for label in model.classes}
        columns.append(("label", pl.Series(map(cells.__getitem__, answer["labels"]), dtype=pl.String)))
        columns += zip((f"probability_{class_name(label)}" for label in cells), answer["probabilities"].T, strict=True)
    if options.times:
        columns += dict(
            zip((f"survival_{class_name(time)}" for time in options.times), answer["survival"].T, strict=True)
        ).items()
    if options.explain:
        baseline, (names, amounts) = answer["baseline"], answer["contributions"]
        labels = (
            [f"baseline_{class_name(label)}" for label in model.classes or ()]
            if isinstance(baseline, list)
            else ["baseline"]
        )
        columns += zip(labels, np.broadcast_to(baseline, (len(amounts), len(labels))).T, strict=True)
        columns += zip((f"contribution_{name}" for name in names), amounts.T, strict=True)
    named = {_as_text(name): values for name, values in columns}
    if len(named) < len(columns):
        [(name, _)] = Counter(_as_text(name) for name, _ in columns).most_common(1)
        raise Invalid(f"the CSV would have two columns called {quoted(name)}; rename the input's, or ask for JSON")
    pl.DataFrame(named).write_csv(text := io.BytesIO())
    return text.getvalue()


def as_json(answer: dict[str, Any]) -> bytes:
    """An answer of `/predict` or `/score`."""
    found = answer.get("contributions")
    if found is None or found.amounts.size <= _FEW_AMOUNTS or len(set(found.names)) < len(found.names):
        return orjson.dumps(answer if found is None else answer | {"contributions": found.rows()}, option=_ARRAYS)

    def write(start: int) -> memoryview:
        """Some rows, as a part of one array."""
        pl.DataFrame(found.amounts[start : start + step], found.names, orient="row").write_json(text := io.BytesIO())
        (rows := text.getbuffer())[0] = ord("," if start else "[")
        return rows[:-1]

    step = 1 + _BLOCK_AMOUNTS // len(found.names)
    rest = orjson.dumps({name: value for name, value in answer.items() if value is not found}, option=_ARRAYS)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        blocks = pool.map(write, range(0, len(found.amounts), step))
        return b"".join([b'{"contributions":', *blocks, b"],", memoryview(rest)[1:]])


def _texts(cells: list[Any]) -> pl.Series:
    written = (cell if cell is None else _as_text(cell) if type(cell) is str else class_name(cell) for cell in cells)
    return pl.Series(written, dtype=pl.String)


def _as_text(cell: str) -> str:
    """A spreadsheet would run text that begins like a formula; after an apostrophe it stays text. −5 is no formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not (cell[0] == "-" and is_number(cell)) else cell
