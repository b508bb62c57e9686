"""From a path or glob to files. Nothing outside the operator's roots is listed, opened or named."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from pyarrow import fs

from service.data.sources.storage import S3, File, locate, reaching
from service.errors import Forbidden, Invalid

MAX_FILES = 100_000
_UNLISTED = (".", "_")  # no wildcard matches such names: .part-0.crc, _SUCCESS, _temporary


def find_files(source: str, roots: Sequence[str]) -> list[File]:
    """The files that `source` names, each once, in order of name."""
    if not roots:
        raise Forbidden("source is turned off; the operator turns it on with LASSO_SOURCE_ROOTS")
    if not source.isprintable():
        raise Invalid("source holds a character that is not printable")
    files: dict[str, File] = {}
    for file in _Search(roots).files(source):
        files.setdefault(file.location, file)
        if len(files) > MAX_FILES:
            raise Invalid(f"source matches more than the limit of {MAX_FILES:,} files")
    if not files:
        raise Invalid(f"source: no file matches {source}; name a directory's files with a glob such as DIR/*.parquet")
    return sorted(files.values(), key=lambda file: file.name)


class _Search:
    """Follows a glob one level at a time, and checks each step before it looks further."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = [PurePosixPath(_resolved(root)) for root in roots]
        self._seen: set[tuple[str, int]] = set()  # so that a loop of links ends, and `**/**` repeats nothing

    def files(self, source: str) -> Iterator[File]:
        self._admit(source)
        segments = _normal(source).split("/")
        segments += ["*"] * (segments[-1] == "**")
        fixed = list(takewhile(lambda segment: not has_magic(segment), segments))
        return self._walk("/".join(fixed) or "/", segments[len(fixed) :])

    def _admit(self, name: str) -> str:
        """Where a name leads, which must be under a root."""
        location = _resolved(name)
        foreign = "://" in name and not name.startswith(S3)
        if foreign or not any(PurePosixPath(location).is_relative_to(root) for root in self._roots):
            raise Forbidden(f"source: {name} is not under LASSO_SOURCE_ROOTS, or leads out of them")
        return location

    def _walk(self, name: str, rest: list[str], info: Any = None) -> Iterator[File]:
        location = self._admit(name)
        if (location, len(rest)) in self._seen:
            return
        self._seen.add((location, len(rest)))
        filesystem, path = locate(location)
        with reaching(name):
            info = info or filesystem.get_file_info(path)
            listed = rest and info.type == fs.FileType.Directory
            entries = filesystem.get_file_info(fs.FileSelector(path)) if listed else []
        if not rest and info.type == fs.FileType.File:
            yield File(name, location, info.size, info.mtime_ns)
        if listed and rest[0] == "**":
            yield from self._walk(name, rest[1:], info)
        for entry in sorted(entries, key=lambda entry: entry.base_name):
            if _matches(entry.base_name, rest[0]) and (len(rest) == 1 or entry.type == fs.FileType.Directory):
                yield from self._walk(posixpath.join(name, entry.base_name), rest[rest[0] != "**" :], entry)


def _matches(name: str, pattern: str) -> bool:
    hidden = name.startswith(_UNLISTED) and not pattern.startswith(_UNLISTED)
    return name == pattern or (fnmatchcase(name, pattern) and not hidden)


def _normal(name: str) -> str:
    """Absolute, and without `.` or `..`."""
    if name.startswith(S3):
        return S3 + posixpath.normpath("/" + name.removeprefix(S3)).lstrip("/")
    return os.path.abspath(name)


def _resolved(name: str) -> str:
    return _normal(name) if name.startswith(S3) else os.path.realpath(name)
