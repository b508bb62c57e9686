"""The month, weekday and hour of dates, as categories."""

from typing import Literal

import numpy as np

from service.data.columns.categories import Category
from solver.arrays import Floats

Part = Literal["month", "weekday", "hour"]

LEVELS: dict[Part, list[str]] = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": list(map(str, range(24))),
}
_FAR = 1e9  # days


def part_of(days: Floats, part: Part) -> Category:
    """Of days since 1970, which began on a Thursday. A missing date has the missing level."""
    hours = np.round(np.nan_to_num(days).clip(-_FAR, _FAR) * 86_400_000).astype(np.int64) // 3_600_000
    if part == "month":
        counts = (hours // 24).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    else:
        counts = hours if part == "hour" else hours // 24 + 3
    codes = np.where(np.isnan(days), len(LEVELS[part]), counts % len(LEVELS[part]))
    used = np.bincount(codes, minlength=len(LEVELS[part]) + 1) > 0
    levels = [level for level, there in zip([*LEVELS[part], None], used, strict=True) if there]
    return Category(levels, (used.cumsum() - 1)[codes])
