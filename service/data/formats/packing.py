"""From an upload's bytes to its content, and from text in any encoding to UTF-8."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from pathlib import PurePosixPath

import charset_normalizer

from service.errors import Refusal, TableError, listed, quoted
from service.limits import Allowance

_CHUNK = 1 << 20
_KEPT_UNMEASURED = 64 * _CHUNK
# In order of preference: short texts read equally well in several code pages.
_ENCODINGS = ["utf_16", "utf_32", "cp1252", "cp1250", "cp1251", "cp932", "gbk", "utf_16_le", "utf_16_be"]
_NOT_TEXT = "file holds NUL or other bytes that are not text, and is not xlsx, Parquet or Arrow; check its `encoding`"
_CONTROL = re.compile(rb"[\x00-\x08]")
_NO_TABLE = re.compile(r"[._]|readme|licen[cs]e", re.IGNORECASE)  # how the other files in a zip of one table begin
ZIP = b"PK\x03\x04"
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError, ValueError)
_ZIPPED_DOCUMENTS = {
    "content.xml": "an OpenDocument file",
    "xl/workbook.bin": "a binary (xlsb) workbook",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a presentation",
}
_LONE_RETURN = re.compile(rb"\r[^\n]")


def gunzipped(content: bytes, allowance: Allowance) -> bytes:
    """Undo gzip, if it was used. A large file is measured first, keeping none of it."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            start = stream.read(min(_KEPT_UNMEASURED, allowance.limits.max_decompressed_bytes))
            size = len(start)
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                allowance.check_bytes(size)
            if size == len(start):
                return start
            stream.seek(0)
            return stream.read(size)
    except OSError, EOFError, zlib.error:
        raise TableError("file is a damaged or cut-short gzip file") from None


def unzipped(content: bytes, allowance: Allowance) -> bytes:
    """The one table in a zip archive. Anything else, such as a workbook, stays as it is."""
    if not content.startswith(ZIP):
        return content
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            files = {member.filename.lower(): member for member in archive.infolist() if not member.is_dir()}
            tables = [member for name, member in files.items() if not _NO_TABLE.match(PurePosixPath(name).name)]
            if "xl/workbook.xml" in files:
                return content
            if kinds := [kind for name, kind in _ZIPPED_DOCUMENTS.items() if name in files]:
                raise TableError(f"file is {kinds[0]}; save the table as xlsx or CSV")
            if len(tables) != 1:
                names = listed([member.filename for member in tables]) or "no table"
                raise TableError(f"file is a zip archive of {names}; upload one table, zipped or not")
            allowance.check_bytes(tables[0].file_size)
            if tables[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or tables[0].flag_bits & 1:
                raise TableError("file is a zip archive with a password, or an unusual compression; unzip it")
            with archive.open(tables[0]) as stream:
                return stream.read(tables[0].file_size + 1)
    except Refusal:
        raise
    except ZIP_DAMAGE:
        raise TableError("file is a damaged or cut-short workbook or zip archive") from None


def encoding_of(content: bytes, trained: str | None) -> str | None:
    """None for UTF-8; else the model's encoding, unless the file is UTF-16 or 32; else a guess."""
    if _is_utf8(content):
        return None
    return _guess(content) if is_wide(content) or trained is None else trained


def is_wide(content: bytes) -> bool:
    """Whether it begins like UTF-16 or UTF-32, or like no text at all."""
    return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:4096]


def code_page(encoding: str | None) -> str | None:
    """The encoding, unless it is one of Unicode's, which a file shows by itself."""
    return None if encoding is None or codecs.lookup(encoding).name.startswith(("utf", "ascii")) else encoding


def utf8(content: bytes, encoding: str | None) -> bytes:
    """Text as Polars reads it: UTF-8, with no byte-order mark, and lines that end in a line feed."""
    text = (content if encoding is None else _recoded(content, encoding)).removeprefix(codecs.BOM_UTF8)
    if _CONTROL.search(text, 0, 4096):
        raise TableError(_NOT_TEXT)
    if b"\n" not in text or _LONE_RETURN.search(text, 0, 4096):
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.removesuffix(b"\x1a")


def _is_utf8(content: bytes) -> bool:
    """Such a file needs no decoding, and so no second copy in memory."""
    if b"\0" in content[:4096]:
        return False
    if content.isascii():
        return True
    try:
        for _ in codecs.iterdecode((content[at : at + _CHUNK] for at in range(0, len(content), _CHUNK)), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _guess(content: bytes) -> str:
    end = content.find(b"\n", _CHUNK)
    sample = content if end < 0 else content[: end - end % 4 if b"\0" in content[:4096] else end]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0, enable_fallback=False)
    found = [(match.chaos, _ENCODINGS.index(name)) for match in matches for name in match.could_be_from_charset]
    if not found:
        raise TableError(_NOT_TEXT)
    return _ENCODINGS[min(found)[1]]


def _recoded(content: bytes, encoding: str) -> bytes:
    try:
        # These two are for host names, and take time quadratic in the text.
        if codecs.lookup(encoding).name in ("punycode", "idna"):
            raise LookupError
        return content.decode(encoding).encode()
    except UnicodeError as error:
        where = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise TableError(f"file is not valid {quoted(encoding)}{where}; set `encoding` to the file's own") from None
    except LookupError, ValueError:
        raise TableError(f"encoding: {quoted(encoding)} is not a known text encoding") from None
