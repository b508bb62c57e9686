"""Cutting files into pieces, the work of one task each. The cuts depend on the files alone."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from service.data.formats.reading import TEXT_OPTIONS, refuse_options
from service.data.sources import parquet, text
from service.data.sources.runners import Runner
from service.data.sources.storage import File
from service.data.table import Hints
from service.errors import Invalid, quoted
from service.options import ReadOptions
from solver import Control

type Piece = parquet.RowGroups | text.Lines


def split(files: Sequence[File], options: ReadOptions, hints: Hints, runner: Runner) -> list[Piece]:
    """The pieces of all the files, in order."""
    described: list[Piece] = []
    seen: dict[str, tuple[str, File]] = {}
    tasks = [partial(_describe, file, options, hints) for file in files]
    for file, (pieces, contents) in zip(files, runner.results(tasks, len(tasks), 0.01), strict=True):
        described += pieces
        _check_schema(file, contents, seen)
    blocks = [text.blocks(piece) if isinstance(piece, text.Lines) else [] for piece in described]
    scanning = [partial(_scan, piece.file, span) for piece, own in zip(described, blocks, strict=True) for span in own]
    scans = iter(list(runner.results(scanning, len(scanning), 0.1 * bool(scanning))))
    return [
        part
        for piece, own in zip(described, blocks, strict=True)
        for part in (text.cut(piece, islice(scans, len(own))) if isinstance(piece, text.Lines) else [piece])
    ]


def _describe(file: File, options: ReadOptions, hints: Hints, _: Control) -> tuple[Sequence[Piece], dict[str, str]]:
    with file.open() as opened:
        magic = opened.read(4)
        if magic == b"PAR1":
            refuse_options(options, "Parquet")
        else:
            refuse_options(options, "a text file", *TEXT_OPTIONS)
    if magic == b"PAR1":
        return parquet.describe(file)
    return [text.describe(file, magic.startswith(text.GZIP), options, hints)], {}


def _scan(file: File, span: range, _: Control) -> text.Scan:
    return text.scan(file, span)


def _check_schema(file: File, contents: dict[str, str], seen: dict[str, tuple[str, File]]) -> None:
    """Refuse a column whose type differs from that in `seen`, to which new columns are added."""
    for name, held in contents.items():
        expected, first = seen.setdefault(name, (held, file))
        if held != expected:
            raise Invalid(
                f"the files' schemas differ: column {quoted(name)} holds {expected} in {first.name}, "
                f"but {held} in {file.name}"
            )
