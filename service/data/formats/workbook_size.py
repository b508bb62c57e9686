"""How much memory a workbook would take, found without opening it in calamine.

calamine lays a sheet out as a full grid up to its furthest cell, and copies a shared string into every cell that
uses it, so a small file can ask for far more than its unzipped size.
"""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator

from service.data.formats.packing import ZIP_DAMAGE
from service.errors import Refusal, TableError, TooLarge
from service.limits import Allowance

_CELL_BYTES = 64  # in calamine's grid and the frames made from it
_CHUNK = 1 << 22
_SHORT_STRING = 256
_CELL = rb"<(?:\w+:)?c"
_POSITION = re.compile(_CELL + rb"""\s(?:[^<>]*?\s)??r\s*=\s*["']([A-Za-z]+)([0-9]{1,10})[^<>]*+(?<!/)>""")
_UNPLACED_CELL = re.compile(_CELL + rb"(?:>|\s(?![^<>]*?\br\s*=))")
_ROW = re.compile(rb"""<(?:\w+:)?row\b(?:[^<>]*?\br\s*=\s*["']([0-9]{1,10}))?""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_USE = re.compile(rb"""\bt\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*([0-9]{1,10})""")


def check_size(content: bytes, allowance: Allowance) -> bool:
    """Refuse a workbook that does not fit the limits. Gives whether any cells are merged, as it passes them all."""
    merging = False
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            allowance.check_bytes(size)
            long_strings = _long_strings(archive)
            for member in members:
                more, merges = _expanded_size(archive, member, long_strings, allowance)
                size, merging = size + more, merging or merges
                allowance.check_bytes(size)
    except Refusal:
        raise
    except ZIP_DAMAGE:
        raise TableError("file is a damaged or cut-short workbook") from None
    return merging


def grid_bytes(height: int, width: int, allowance: Allowance) -> int:
    """The memory of a sheet that is laid out in full, if that is within the limits."""
    allowance.check_shape(height, width, what="a sheet")
    if height * width * _CELL_BYTES > (limit := allowance.limits.max_decompressed_bytes):
        raise TooLarge(
            f"a sheet spans {height:,} rows and {width:,} columns, which unpack to more than the limit of "
            f"{limit:,} bytes; delete any stray cell far from the table, or save it as CSV"
        )
    return height * width * _CELL_BYTES


def _long_strings(archive: zipfile.ZipFile) -> dict[int, int]:
    """The length of each long shared string, by its index."""
    lengths: dict[int, int] = {}
    for member in archive.infolist():
        if member.filename.lower().endswith("sharedstrings.xml"):
            index = -1
            for chunk in _chunks(archive, member, b"<"):
                for offset, part in enumerate(_SHARED_STRING.split(chunk)):
                    if len(part) > _SHORT_STRING:
                        lengths[index + offset] = lengths.get(index + offset, 0) + len(part)
                index += offset
    return lengths


def _expanded_size(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, long_strings: dict[int, int], allowance: Allowance
) -> tuple[int, bool]:
    """The bytes that a sheet takes beyond its XML, and whether it merges cells. This verifies its declared size too."""
    letters: set[bytes] = set()
    height = width = size = n_rows = 0
    merges = False
    for chunk in _chunks(archive, member, b"row "):
        merges = merges or b"mergeCell" in chunk
        if positions := _POSITION.findall(chunk):
            columns, rows = zip(*positions, strict=True)
            letters.update(columns)
            height = max(height, *map(int, set(rows)))
        if _UNPLACED_CELL.search(chunk):
            parts = _ROW.split(chunk)
            n_rows += len(parts) // 2
            height = max(height, n_rows, *(int(number) for number in parts[1::2] if number))
            width = max(width, *(len(_UNPLACED_CELL.findall(row)) for row in parts[::2]))
        if long_strings:
            size += sum(long_strings.get(int(at), 0) * uses for at, uses in Counter(_SHARED_USE.findall(chunk)).items())
    width += max(map(column_number, letters), default=0)
    return size + grid_bytes(height, width, allowance), merges


def _chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo, boundary: bytes) -> Iterator[bytes]:
    """A member in pieces, cut before a tag: if possible the last one that holds `boundary`."""
    rest = b""
    with archive.open(member) as stream:
        while chunk := stream.read(_CHUNK):
            chunk = rest + chunk
            cut = chunk.rfind(b"<", 0, chunk.rfind(boundary) + 1 or None)
            cut = cut if cut > 0 else max(chunk.rfind(b"<"), 0) or len(chunk)
            rest = chunk[cut:]
            yield chunk[:cut]
    yield rest


def column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8])))
