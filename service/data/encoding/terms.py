"""Features that are made from other features: the bends of a curve, and products. This names them and computes them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import floor, inf, log10

import numpy as np
from numpy.typing import ArrayLike

from service.data.columns import dates
from service.data.encoding.inputs import Column, Factor, Inputs, NumberColumn, Term, features_of
from service.data.table import Names, suggestion
from service.errors import TableError, quoted
from solver.arrays import Floats, Indices

type Named = tuple[str, Factor]  # a factor, and how a term's name spells it

MOST_NAMED = 2000  # terms that `curves` and `interactions` may ask for by name
# Where a curve bends, coarse before fine. A table of under `_MANY_ROWS` takes only the deciles.
_QUANTILES = np.array([50, 20, 80, 10, 90, 30, 70, 40, 60, 95, 5, 25, 75, 45, 55, 15, 85, 35, 65]) / 100
_MANY_ROWS = 500
_MOST_SHARE = 0.05  # of the rows, that one value counts for in those quantiles
_TAIL = 0.02  # the share of the rows at each end that are its outliers
_LEAST_GAP = 0.01  # between bends, as a share of the distance between the first decile and the last
_LEAST_ROWS = 5  # beyond a bend
_BLOCK_CELLS = 1 << 20
_LONG = 500  # rows, from which a call for each term costs less than copying its factors


class Curve:
    """The shapes that a number column can take. They depend on its values, and never on the target."""

    def __init__(self, column: NumberColumn, values: Floats, counts: Indices, fine: bool = True) -> None:
        """`values` are the distinct ones, ascending, with the rows of each."""

        def quantiles(shares: ArrayLike, weights: Floats | Indices = counts) -> Floats:
            reached = weights.cumsum()
            return np.asarray(values[reached.searchsorted(np.multiply(shares, reached[-1]))])

        self._column, before = column, np.append(0, counts.cumsum())
        spread = np.ptp(quantiles([0.1, 0.9])) or np.ptp(values) or 1.0
        self._digits = 0 if column["kind"] == "date" and spread > 30 else 2 - floor(log10(spread))
        self._centre, self._low, self._high = map(self._rounded, quantiles([0.5, _TAIL, 1 - _TAIL]))
        if self._low == self._high:
            self._low, self._high = column["min"], column["max"]
        tails = np.array([self._low - column["min"], column["max"] - self._high]) / spread
        self._has_outliers, self._far = bool(tails.max() > 0.1), tails > 0.75
        shares = _QUANTILES if fine and before[-1] >= _MANY_ROWS else _QUANTILES[:9]
        places = map(self._rounded, quantiles(shares, counts.clip(max=max(1, _MOST_SHARE * before[-1]))))
        apart: list[float] = []
        for place in (*places, self._low, self._high):  # two bends side by side would make a step of huge slopes
            apart += [place] * all(abs(place - other) > _LEAST_GAP * spread for other in apart)
        knots = np.array(apart)
        beyond = np.minimum(
            before[values.searchsorted(knots)], before[-1] - before[values.searchsorted(knots, "right")]
        )
        self._knots: list[float] = knots[beyond >= _LEAST_ROWS].tolist()

    def shapes(self) -> list[Named]:
        """What a curve has beside the column itself: the column without its outliers, and its bends.

        Towards outliers that lie far out, the inner bends level off, so that those rows do not set their slopes.
        """
        name, ends, (low, high) = self._column["name"], (self._low, self._high), self._far
        trimmed: Factor = {"feature": name, "min": ends[0], "max": ends[1]}
        shapes = [(f"clip({name}, {', '.join(map(self._written, ends))})", trimmed)] * self._has_outliers
        for written, bend in self._bends(self._column["min"], self._column["max"]):
            if high and bend["min"] == bend["origin"] < self._high:
                written, bend["max"] = f"min({written}, {_number(self._high - bend['origin'])})", self._high
            elif low and bend["max"] == bend["origin"] > self._low:
                written, bend["min"] = f"max({written}, {_number(self._low - bend['origin'])})", self._low
            shapes.append((written, bend))
        return shapes

    def exposed(self) -> list[str]:
        """The names of the features that grow among the column's outliers, if it has any."""
        ends = (self._low, self._high)
        outermost = [written for written, bend in self.shapes() if bend.get("origin") in ends]
        return [self._column["name"], *outermost] if self._has_outliers else []

    def factors(self) -> list[Named]:
        """For found products: the centred column, and then its bends. All stay constant among the outliers."""
        factor: Factor = {"feature": self._column["name"], "min": self._low, "max": self._high, "origin": self._centre}
        return [(f"({self._less(self._centre)})", factor), *self._bends(self._low, self._high)]

    def _bends(self, low: float, high: float) -> list[Named]:
        """Each is 0 on the side of the median, and rises with the column, so a bound on its sign keeps a direction."""
        name = self._column["name"]
        return [
            (f"max(0, {self._less(knot)})", {"feature": name, "min": knot, "max": high, "origin": knot})
            if knot >= self._centre
            else (f"min(0, {self._less(knot)})", {"feature": name, "min": low, "max": knot, "origin": knot})
            for knot in self._knots
            if low < knot < high
        ]

    def _rounded(self, value: float) -> float:
        return round(float(value), self._digits) + 0.0

    def _written(self, value: float) -> str:
        if self._column["kind"] == "date":
            return dates.as_text(value) + (f" {value % 1:+.6g}" if value % 1 else "")
        return _number(value)

    def _less(self, origin: float) -> str:
        name, written = self._column["name"], self._written(origin)
        return f"{name} + {written[1:]}" if written[0] == "−" else f"{name} − {written}"


def _number(value: float) -> str:
    return f"{value:.13g}".replace("-", "−", value < 0)


def plain(column: Column) -> list[Named]:
    """A column's own features, as factors."""
    return [(name, {"feature": name}) for name in features_of(column)]


def term(*factors: Named) -> Term:
    """Their product. Its mean is known only after the fit."""
    return {"name": "*".join(name for name, _ in factors), "factors": [factor for _, factor in factors], "mean": 0.0}


def named_terms(inputs: Inputs, curves: Sequence[Curve], pairs: Sequence[str]) -> list[Term]:
    """The terms that need no search. A pair's product is that of the columns as they are."""
    terms = [term(bend) for curve in curves for bend in curve.shapes()]
    variables = {column["name"]: column for column in inputs.variables} if pairs else {}
    distinct: dict[frozenset[str], tuple[str, str]] = {}
    for pair in (_pair(text, variables) for text in pairs):
        distinct.setdefault(frozenset(pair), pair)
    for first, second in distinct.values():
        factors = plain(variables[first]), plain(variables[second])
        if len(terms) + len(factors[0]) * len(factors[1]) > MOST_NAMED:
            raise TableError(
                f"interactions: {first}*{second} brings the terms to over {MOST_NAMED:,}; set min_level_rows"
            )
        terms += (term(*both) for both in product(*factors))
    if len(terms) > MOST_NAMED:
        raise TableError(f"curves: these columns have over {MOST_NAMED:,} bends; name fewer, or set curves=true")
    return terms


def _pair(text: str, variables: Mapping[str, Column]) -> tuple[str, str]:
    """A name may have a star in it too."""
    names = Names(variables)
    sides = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text[:1000]) if letter == "*"]
    if not sides:
        raise TableError(f"interactions: write a pair of columns as a*b, not {quoted(text)}")
    pair = next((pair for pair in sides if all(map(names.find, pair))), sides[0])
    found = []
    for name in pair:
        if (own := names.find(name)) is None:
            raise TableError(f"interactions: there is no column {quoted(name)}; {suggestion(name, list(variables))}")
        if variables[own]["kind"] == "unused":
            raise TableError(f"interactions: the column {quoted(own)} is not a feature of this fit")
        found.append(own)
    if found[0] == found[1] and variables[found[0]]["kind"] == "category":
        raise TableError(f"interactions: a category cannot be multiplied by itself, as in {quoted(text)}")
    return found[0], found[1]


class Products:
    """Computes some terms. Each distinct factor is computed once."""

    def __init__(self, terms: Sequence[Term]) -> None:
        keys = [[_key(factor) for factor in one["factors"]] for one in terms]
        places = {key: at for at, key in enumerate(dict.fromkeys(key for own in keys for key in own))}
        self.features = list(dict.fromkeys(key[0] for key in places))  # that the terms are made from
        position = {name: at for at, name in enumerate(self.features)}
        self._sources = np.array([position[key[0]] for key in places], np.int64)
        self._low, self._high, self._origin = np.array([key[1:] for key in places]).reshape(-1, 3).T[:, :, None]
        # The row after the factors is all ones, for the terms that have a single one.
        self._pairs = np.array([[*map(places.get, own), len(places)][:2] for own in keys], np.int64).reshape(-1, 2)

    @np.errstate(over="ignore", invalid="ignore")
    def write(self, features: Floats, out: Floats) -> None:
        """From rows × `features` into rows × terms, a block at a time. Both are best stored by column."""
        for rows in _blocks(len(out), len(self._sources)):
            factors = np.ones((len(self._sources) + 1, len(out[rows])))
            np.subtract(features[rows].T[self._sources].clip(self._low, self._high), self._origin, out=factors[:-1])
            if factors.shape[1] < _LONG:
                np.multiply(factors[self._pairs[:, 0]], factors[self._pairs[:, 1]], out=out[rows].T)
            else:
                for column, (first, second) in zip(out[rows].T, self._pairs.tolist(), strict=True):
                    np.multiply(factors[first], factors[second], out=column)


def _key(factor: Factor) -> tuple[str, float, float, float]:
    return factor["feature"], factor.get("min", -inf), factor.get("max", inf), factor.get("origin", 0.0)


def _blocks(n_rows: int, width: int) -> Iterator[slice]:
    step = max(_LONG, _BLOCK_CELLS // (width + 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))
