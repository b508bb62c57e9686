"""Where a category's levels go in the design matrix, and what an unseen one counts as."""

from dataclasses import dataclass
from functools import cached_property

from service.data.columns.categories import loose
from service.data.spelling import TRUTH
from solver.arrays import Floats, Indices

NO_FEATURE = -1  # a known level without an indicator in this design
UNSEEN = -2


@dataclass(frozen=True, eq=False)
class Indicators:
    """Where one category's levels go."""

    position_of: dict[str | None, int]  # by level: a column of the design, or NO_FEATURE
    positions: Indices
    means: Floats  # by position: what a level that training never saw counts as

    def position(self, level: str | None) -> int:
        """Where a level goes. One that is not spelled as in training may still match loosely."""
        known = self.position_of
        if level in known or level is None:
            return known.get(level, UNSEEN)
        if level.lower() in TRUTH and level.lower() in known:
            return known[level.lower()]
        return self.loosely(level)

    def loosely(self, level: str) -> int:
        """Where a level goes if only one of training's has its numeric value, or its letters in some case."""
        return self._loose.get(loose(level), UNSEEN)

    @cached_property
    def _loose(self) -> dict[str | float, int]:
        positions: dict[str | float, int] = {}
        for level, position in self.position_of.items():
            if level is not None:
                key = loose(level)
                positions[key] = UNSEEN if key in positions else position
        return positions


@dataclass(frozen=True, eq=False)
class Unseen:
    """Rows whose level training never met. They are zeros in the matrix, and count as `indicators.means`."""

    name: str
    levels: list[str | None]
    rows: Indices
    indicators: Indicators
