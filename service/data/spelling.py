"""How numbers and missing values are written in text."""

import re

from service.options import DecimalMark

# Missing in any column. `None` and `-` are left out, because they are often real levels.
MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", "?")
# Missing among numbers or dates, in any letter case.
MISSING_QUANTITY = frozenset(
    {spelling.lower() for spelling in MISSING}
    | {"", "none", "missing", "n.a.", "-nan", "+nan", "-", "--", "–", "—", ".", ".."}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#field!", "#busy!"}
)
TRUTH = {"false": 0.0, "true": 1.0}

# Digits that are a label and no quantity: they are padded with zeros, or too many for 64 bits.
CODE = "0[0-9]+|[0-9]{20,}"

MINUS = "\u2212"
SPACERS = " '\u2019\u00a0\u202f\u2009"  # between thousands, whatever the decimal mark


def other_mark(mark: DecimalMark) -> DecimalMark:
    """The mark that separates thousands when `mark` is the decimal one."""
    return "," if mark == "." else "."


def _pattern(mark: DecimalMark) -> str:
    """Written in the syntax that Python and Polars share. The second grouping is India's: 12,34,567."""
    groups = f"[1-9][0-9]{{0,2}}(?:[{other_mark(mark)}{SPACERS}][0-9]{{3}})+"
    if mark == ".":
        groups += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return f"[-+{MINUS}]?(?:(?:[0-9]+|{groups})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


NUMBER: dict[DecimalMark, str] = {".": _pattern("."), ",": _pattern(",")}
_ANY_NUMBER = re.compile(f"{NUMBER['.']}|{NUMBER[',']}")
_ONLY = {mark: re.compile(f"^(?!{NUMBER[other_mark(mark)]}$){NUMBER[mark]}$", re.MULTILINE) for mark in NUMBER}
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF"
_WITH_UNIT = re.compile(rf"[-+(]?({_CURRENCY})?\s?({_ANY_NUMBER.pattern})\s?([^\d\s.,:+-][^\d]{{0,11}}[23]?)?")


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def marks_shown(cells: str) -> list[DecimalMark]:
    """The decimal marks that alone can read one of the cells, which are given one to a line."""
    return [mark for mark in NUMBER if ("," in cells or mark in cells) and _ONLY[mark].search(cells)]


def number_and_unit(cell: str) -> tuple[str, str] | None:
    """The two parts of a cell such as `12 kg`, `$5` or `7%`."""
    match = _WITH_UNIT.fullmatch(cell)
    return (match[2], match[1] or match[3]) if match and (match[1] or match[3]) else None


def label(number: float) -> str:
    """A number as the name of a level."""
    return str(int(number)) if isinstance(number, int) or number.is_integer() else repr(number)
