"""The ends of each number column: its range, and what shows a code for "missing" or a row counter."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from solver.arrays import Floats, Indices, Mask

_SAMPLE = 32  # rows that clear most columns before all of them is looked at
_BLOCK_CELLS = 1 << 20
_VARIED = 10  # distinct values; a column with fewer may be the doses of an experiment, however far apart
_LEAST_GAP = 7
_NINES = np.sort([10.0**digits - last for digits in range(1, 11) for last in (1, 0.1, 0.01)])
_NEVER = 2_900_000  # days since 1970, in the year 9909; and before the year 100, it is "always"
_ALWAYS = -683_000


@dataclass(frozen=True, eq=False)
class Extremes:
    """Arrays with two rows are for the least value of x, and then of −x. Each has a column for each of the table's."""

    least: Floats  # infinite in a column without values
    following: Floats  # the next value; the least itself, where it is known not to stand apart
    counts: Indices  # of the least, where it stands apart
    variety: Indices  # there, the distinct values among the first others
    rising: Mask  # whole numbers, each greater than the last

    @classmethod
    @np.errstate(invalid="ignore")
    def of(cls, numbers: Floats | csr_array, dates: Collection[int] = ()) -> Extremes:
        """Of at least one row. `dates` are the columns that hold them."""
        least = _least(numbers)
        counts, variety = np.zeros((2, *least.shape), np.int64)
        found = cls(least, least.copy(), counts, variety, np.zeros(numbers.shape[1], np.bool_))
        if isinstance(numbers, np.ndarray):
            # A code is a whole number or all nines; in a column of dates, it may have a time of day too.
            round_ = (least == np.floor(least)) | ((least < -99) & (least % 1000 < 1)) | _are_nines(least)
            round_[:, list(dates)] = True
            round_ &= np.isfinite(least)
            for end, candidates in enumerate(round_):
                if candidates.any():
                    found._measure(numbers, end, np.flatnonzero(candidates))
            found._find_rising(numbers, np.flatnonzero(round_.all(axis=0)))
        return found

    @property
    def low(self) -> Floats:
        """Each column's least value."""
        return np.asarray(self.least[0])

    @property
    def high(self) -> Floats:
        """Its greatest."""
        return np.asarray(0 - self.least[1])

    def merge(self, later: Extremes) -> Extremes:
        """Of both sets of rows."""
        least = np.minimum(self.least, later.least)
        following = np.minimum(*(np.where(part.least == least, part.following, part.least) for part in (self, later)))
        counts = self.counts * (self.least == least) + later.counts * (later.least == least)
        rising = self.rising & later.rising & (later.low > self.high)
        return Extremes(least, following, counts, np.maximum(self.variety, later.variety), rising)

    @np.errstate(invalid="ignore", over="ignore")
    def sentinels(self, dates: Collection[int] = ()) -> list[tuple[int, float, int]]:
        """The column, value and rows of each end that seems to be a code: it repeats, far from the other values."""
        if not self.counts.any():
            return []
        values, is_date = self.least * [[1], [-1]], np.isin(np.arange(len(self.rising)), list(dates))
        gap, rest = self.following - self.least, -self.least[::-1] - self.following
        nines = _are_nines(values) & ~is_date
        absurd = (nines & (np.abs(values) >= 99)) | (is_date & ((values > _NEVER) | (values < _ALWAYS)))
        negative = (values < 0) & ~is_date
        repeats = (self.counts >= 3) & (nines | negative | (self.variety >= _VARIED)) & ((values != 0) | is_date)
        apart = (gap > rest) | (negative & (self.following >= 0) & [[True], [False]])
        found = np.argwhere((apart & (gap >= _LEAST_GAP) & (rest > 0) & (repeats | absurd)).T)
        return [(column, float(values[end, column]), int(self.counts[end, column])) for column, end in found.tolist()]

    @np.errstate(over="ignore")
    def _measure(self, numbers: Floats, end: int, columns: Indices) -> None:
        """Find what follows the least value, in those columns where a sample leaves room for a gap."""
        sign, least, middle = 1 - 2 * end, self.least[end], self.least[end] / 2 - self.least[1 - end] / 2

        def following(values: Floats, columns: Indices) -> Floats:
            return np.asarray(np.where(values > least[columns], values, np.inf).min(axis=0))

        sampled = following(sign * numbers[:: 1 + len(numbers) // _SAMPLE, columns], columns)
        apart = (sampled > middle[columns]) | ((end == 0) & (least[columns] < 0) & (sampled >= 0))
        columns = columns[apart & (sampled - least[columns] >= _LEAST_GAP)]
        step = 1 + _BLOCK_CELLS // len(numbers)
        for some in (columns[start : start + step] for start in range(0, len(columns), step)):
            values = sign * numbers[:, some]
            self.following[end, some], self.counts[end, some] = following(values, some), (values == least[some]).sum(0)
            for at in np.flatnonzero(self.counts[end, some] >= 3):
                self.variety[end, some[at]] = len(np.unique(values[values[:, at] > least[some[at]], at][:1000]))

    def _find_rising(self, numbers: Floats, columns: Indices) -> None:
        for rows in (numbers[:8], numbers):
            if not columns.size:
                return
            values = rows[:, columns]
            columns = columns[(values[1:] > values[:-1]).all(axis=0) & (values == np.floor(values)).all(axis=0)]
        self.rising[columns] = True


def _are_nines(values: Floats) -> Mask:
    """Such as 9, −999 and 99.9."""
    return np.asarray(_NINES.take(_NINES.searchsorted(np.abs(values)), mode="clip") == np.abs(values))


def _least(numbers: Floats | csr_array) -> Floats:
    """Dense rows are taken a block at a time, which is still in the cache for its second pass."""
    n_rows, width = numbers.shape
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    if not isinstance(numbers, np.ndarray):
        columns, values = numbers.indices.astype(np.intp), numbers.data
        has_zero = np.bincount(columns, minlength=width) < n_rows
        low[has_zero] = high[has_zero] = 0
        np.fmin.at(low, columns, values)
        np.fmax.at(high, columns, values)
        return np.stack([low, -high])
    by_column = numbers.strides[0] < numbers.strides[1]
    step = 1 + (_BLOCK_CELLS // 8) // max(1, n_rows if by_column else width)
    for start in range(0, width if by_column else n_rows, step):
        part = slice(start, start + step)
        block, columns = (numbers[:, part], part) if by_column else (numbers[part], slice(None))
        np.fmin(low[columns], np.fmin.reduce(block), out=low[columns])
        np.fmax(high[columns], np.fmax.reduce(block), out=high[columns])
    return np.stack([low, -high])
