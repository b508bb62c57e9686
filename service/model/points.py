"""The coefficients at each λ of a path, and a binary form of them from which any one point can be read alone.

That form is little-endian. It begins with 64-bit integers: the width (features × outputs), the number of points, and
each point's count of coefficients. Each point follows, as its float64 values and then its indices. Those take nothing
if the point is full, and otherwise the shorter of a bitmap and a list of the narrowest unsigned integers.
Stores hold this form, so a change to it needs a new version of the store.
"""

import io
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Annotated, Any, TypedDict

import numpy as np
from pydantic import Field, with_config

from service.validation import Numbers, Positions
from solver.arrays import Indices

Read = Callable[[int, int], bytes]  # gives the bytes from one position up to another

_INTEGER, _VALUE = np.dtype("<i8"), np.dtype("<f8")


@with_config(extra="forbid", allow_inf_nan=False)
class PathPoint(TypedDict):
    """The non-zero coefficients at one λ."""

    indices: Annotated[
        Positions, Field(description="Ascending positions in `feature_names`, which for `multinomial` repeat by class.")
    ]
    values: Annotated[Numbers, Field(description="The coefficients, in the caller's units.")]


def pack(points: Sequence[PathPoint], width: int) -> bytes:
    """The binary form."""
    coding, packed = _IndexCoding(width), io.BytesIO()
    packed.write(np.array([width, len(points), *(len(point["values"]) for point in points)], _INTEGER).data)
    for point in points:
        packed.write(np.ascontiguousarray(point["values"], _VALUE).data)
        packed.write(coding.encode(point["indices"]))
    return packed.getvalue()


class PackedPoints(Sequence[PathPoint]):
    """Points that stay in the binary form, wherever that is kept. Each is read when it is asked for."""

    def __init__(self, read: Read) -> None:
        head = 2 * _INTEGER.itemsize
        width, n_points = np.frombuffer(read(0, head), _INTEGER).tolist()
        first = head + n_points * _INTEGER.itemsize
        self._read, self._coding = read, _IndexCoding(width)
        self._counts: list[int] = np.frombuffer(read(head, first), _INTEGER).tolist()
        sizes = (count * _VALUE.itemsize + self._coding.size(count) for count in self._counts)
        self._starts = list(accumulate(sizes, initial=first))

    def __len__(self) -> int:
        return len(self._counts)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at := range(len(self))[at], range):
            return [self[one] for one in at]
        content, count = self._read(self._starts[at], self._starts[at + 1]), self._counts[at]
        values = np.frombuffer(content, _VALUE, count)
        return PathPoint(indices=self._coding.decode(content[values.nbytes :], count), values=values.astype(np.float64))


class _IndexCoding:
    """How the indices of a point are written, which its count of them settles."""

    def __init__(self, width: int) -> None:
        self._width, self._bitmap_bytes = width, -(-width // 8)
        self._integer = np.min_scalar_type(width).newbyteorder("<")

    def size(self, count: int) -> int:
        return 0 if count == self._width else min(self._bitmap_bytes, count * self._integer.itemsize)

    def encode(self, indices: Indices) -> bytes:
        if len(indices) == self._width:
            return b""
        if self.size(len(indices)) < self._bitmap_bytes:
            return indices.astype(self._integer).tobytes()
        used = np.zeros(self._width, np.bool_)
        used[indices] = True
        return np.packbits(used).tobytes()

    def decode(self, content: bytes, count: int) -> Indices:
        if count == self._width:
            return np.arange(count)
        if len(content) < self._bitmap_bytes:
            return np.frombuffer(content, self._integer).astype(np.int64)
        return np.flatnonzero(np.unpackbits(np.frombuffer(content, np.uint8)))
