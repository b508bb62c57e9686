"""Naming the kinds of file that are not read, so that their sender knows what to do."""

import re

from service.errors import TableError

_FORMATS = "CSV or other delimited text, Excel, Parquet, Arrow, JSON or libsvm"
_STARTS = {
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0|....ftyp(?:hei|avif)": (
        "a picture, not a table"
    ),
    rb"%PDF-": "a PDF, not a table",
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01[\0-\x01]": "in Stata's format",
    rb"\$FL[23]@": "in SPSS's format",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "in SAS's format",
    rb"(?:\xef\xbb\xbf)?(?:\s|%[^\n]*+)*+(?i:@relation)\s": "in Weka's format, ARFF",
    rb"RD[XA][23]\n|X\n\0\0\0": "in R's own format",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89HDF": "in the format HDF5",
    rb"\x93NUMPY": "a NumPy array",
    rb"SQLite format 3": "an SQLite database",
    rb"\x1f\x8b": "compressed twice",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd, not gzip",
    rb"\xfd7zXZ": "compressed with xz, not gzip",
    rb"BZh91AY": "compressed with bzip2, not gzip",
    rb"7z\xbc\xaf|Rar!\x1a": "an archive other than zip",
    rb"(?:\xef\xbb\xbf)?\s*+<(?i:\?xml|!doctype|html|table)": "HTML or XML",
}
_PATTERNS = {re.compile(start, re.DOTALL): kind for start, kind in _STARTS.items()}


def refuse_unread(content: bytes) -> None:
    """Refuse a file that begins like one of them."""
    if kind := next((kind for pattern, kind in _PATTERNS.items() if pattern.match(content, 0, 1 << 20)), None):
        raise TableError(f"file is {kind}; save the data as {_FORMATS}")
