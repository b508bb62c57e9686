"""The memory that reading one chunk takes."""

from typing import NamedTuple

from service.settings import READING_FACTOR
from service.tables.design import SPARSE_GROWTH
from service.work.memory import BYTES_PER_COLUMN, BYTES_PER_LABEL


class Footprint(NamedTuple):
    """The largest chunk of a piece."""

    rows: int
    width: int
    stored_bytes: int  # as it lies in the file, but unpacked
    alone: bool  # whether it is all of the piece
    buffers: int = 0  # what the reader holds beside it

    def bytes_to_read(self, encoded: int, categories: int) -> int:
        """From the file to a matrix of this many encoded columns, some of which stand for so many categories."""
        indicators = min(max(encoded - self.width, 0), SPARSE_GROWTH * self.width)  # more are stored sparsely
        table = READING_FACTOR * max(self.stored_bytes, 8 * self.rows * self.width)
        return (
            self.buffers
            + table
            + self.rows * (8 * indicators + BYTES_PER_LABEL * categories)
            + BYTES_PER_COLUMN * self.width
        )
