"""Dates written as text, as days since 1970."""

import math
import re
from datetime import UTC, datetime

import numpy as np

from service.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

POSIX_LAST_YEAR = 2068  # two digits stand for the years up to this one, in a model that stores no range of its dates

_YEARS_AHEAD = 10
_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_MONTH = r"(?P<m>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\.?"
_DAY_OF_MONTH = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_RECENT_YEAR = r"(?P<y>(?:1[89]|20)\d\d)"
_FORMS = [
    re.compile(_WEEKDAY + form + _CLOCK, re.IGNORECASE | re.ASCII)
    for form in (
        # Fields a, b and c are in an order that the text alone does not give. 1.2.10 is a version, not a date.
        r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<c>\d{4}|\d\d)",
        r"(?P<a>\d\d?)\. ?(?P<b>\d\d?)\. ?(?P<c>\d{4})",
        r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)",
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        rf"{_RECENT_YEAR}(?:[-/]|-?M)(?P<m>0[1-9]|1[0-2])",
        rf"(?P<m>0?[1-9]|1[0-2])[-/]{_RECENT_YEAR}",
        rf"{_RECENT_YEAR}[-/: ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-/' ]+{_YEAR}",
        rf"(?P<quarter>[1-4])Q[-' ]?{_YEAR}",
        rf"{_DAY_OF_MONTH}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY_OF_MONTH}[-/, ]+{_YEAR}",
        rf"{_MONTH}[-/' ]+{_YEAR}",
        rf"{_RECENT_YEAR}[-/ ]{_MONTH}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY_OF_MONTH}",
    )
]


def iso_days(text: str) -> float | None:
    """An ISO 8601 date or time, which is in UTC unless it says otherwise."""
    if text[4:5] != "-":
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment - (_EPOCH if moment.tzinfo is None else _EPOCH.replace(tzinfo=UTC))).total_seconds() / _DAY


def year_of(days: float) -> int:
    """Near enough to choose a century by."""
    return 1970 + math.floor((days + 1) / 365.2425)


def last_year(first: float | None = None, last: float | None = None) -> int:
    """The latest year that two digits may stand for: this one; or, for a model trained on the days from `first` to
    `last`, one a little after those, as far as that leaves the earliest of them in its century."""
    this_year = datetime.now(UTC).year
    if first is None or last is None:
        return this_year
    latest = year_of(last) if year_of(last) < this_year + 100 else this_year  # 9999 only stands for "never"
    return max(latest, min(max(this_year, latest + _YEARS_AHEAD), year_of(first) + 99))


def as_text(days: float) -> str:
    """The day, in ISO 8601."""
    return str(np.datetime64(math.floor(min(max(days, -1e15), 1e15)), "D"))


def readings(text: str, last_year: int = POSIX_LAST_YEAR) -> dict[DateOrder, float] | float | None:
    """The date; or the valid dates by order, if they depend on it; or None for text not shaped like a date.

    A month or a quarter is its first day.
    """
    if (days := iso_days(text)) is not None:
        return days
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "a" not in parts:
        days = _days(parts, last_year)
        return {} if days is None else days
    fields = (parts["a"], parts["b"], parts["c"])
    by_order = {order: _days(parts | dict(zip(order, fields, strict=True)), last_year) for order in ORDERS}
    return {order: days for order, days in by_order.items() if days is not None}


def _days(parts: dict[str, str], last_year: int) -> float | None:
    year, hour = int(parts["y"]), int(parts["hour"] or 0)
    if len(parts["y"]) <= 2:
        year = last_year - (last_year - year) % 100
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        month = _MONTHS.get(parts["m"].lower()) or int(parts["m"]) if "m" in parts else 3 * int(parts["quarter"]) - 2
        moment = datetime(year, month, int(parts.get("d", 1)), hour, int(parts["minute"] or 0))
    except ValueError:
        return None
    zone = 3600 * int(parts["zone_hour"] or 0) + 60 * int(parts["zone_minute"] or 0)
    seconds = (moment - _EPOCH).total_seconds() + float(parts["second"] or 0)
    return (seconds + (zone if parts["sign"] == "-" else -zone)) / _DAY
