"""From a Polars frame of numbers and text to a `Table`."""

from collections.abc import Collection

import numpy as np
import polars as pl

from service.tables.table import Table


def table_of(frame: pl.DataFrame, text_slots: Collection[int]) -> Table:
    """The frame's other columns are Float64."""
    texts = {slot: frame.to_series(slot) for slot in sorted(text_slots)}
    if not texts:
        return Table(frame.to_numpy(order="fortran", writable=True))
    numbers = np.full(frame.shape, np.nan, order="F")
    for slot, column in enumerate(frame.iter_columns()):
        if slot not in texts:
            numbers[:, slot] = column.to_numpy()
    return Table(numbers, texts=texts)
