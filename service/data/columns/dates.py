"""Dates written as text, as days since 1970."""

import re
from datetime import UTC, datetime

from service.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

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
_FORMS = [
    re.compile(_WEEKDAY + form + _CLOCK, re.IGNORECASE | re.ASCII)
    for form in (
        # Fields a, b and c are in an order that the text alone does not give. 1.2.10 is a version, not a date.
        r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<c>\d{4}|\d\d)",
        r"(?P<a>\d\d?)\. ?(?P<b>\d\d?)\. ?(?P<c>\d{4})",
        r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)",
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)-(?P<m>0[1-9]|1[0-2])",
        rf"{_DAY_OF_MONTH}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY_OF_MONTH}[-/, ]+{_YEAR}",
        rf"{_MONTH}[-/ ](?P<y>\d{{4}})",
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


def readings(text: str) -> dict[DateOrder, float] | float | None:
    """The date; or the valid dates by order, if they depend on it; or None for text not shaped like a date."""
    if (days := iso_days(text)) is not None:
        return days
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "a" not in parts:
        days = _days(parts)
        return {} if days is None else days
    fields = (parts["a"], parts["b"], parts["c"])
    by_order = {order: _days(parts | dict(zip(order, fields, strict=True))) for order in ORDERS}
    return {order: days for order, days in by_order.items() if days is not None}


def _days(parts: dict[str, str]) -> float | None:
    year, hour = int(parts["y"]), int(parts["hour"] or 0)
    if len(parts["y"]) <= 2:
        year += 1900 if year >= 69 else 2000
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        month = _MONTHS.get(parts["m"].lower()) or int(parts["m"])
        moment = datetime(year, month, int(parts.get("d", 1)), hour, int(parts["minute"] or 0))
    except ValueError:
        return None
    zone = 3600 * int(parts["zone_hour"] or 0) + 60 * int(parts["zone_minute"] or 0)
    seconds = (moment - _EPOCH).total_seconds() + float(parts["second"] or 0)
    return (seconds + (zone if parts["sign"] == "-" else -zone)) / _DAY
