"""The search behind `curves=true` and `interactions=true`.

It looks at the target, so it runs once for every split, on that split's training rows. The shapes that it chooses from
depend on the columns alone, and so the splits' choices can share one matrix.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, compress, islice, product
from typing import Any

import numpy as np
from scipy import sparse

import solver
from service.data.encoding.inputs import Column, Inputs, Term, features_of, raw_name
from service.data.encoding.learning import refuse_repeated
from service.data.encoding.terms import Curve, Named, Products, plain, term
from service.options import FitOptions
from service.training.pairs import Block, strongest_blocks
from solver.arrays import Floats, Indices, Mask, Singles

type Matrix = Floats | sparse.csc_array

MOST_CURVES = 20  # columns, in one split
MOST_PAIRED = 16  # likewise
MOST_PRODUCTS = 450  # likewise
MOST_CANDIDATES = 700  # bends, and as many products, in all the splits together
MOST_FOR_NEWTON = 160  # in its place for the other families, whose fits cost far more for each feature
MOST_CELLS = 50_000_000  # likewise
_ONE_CURVE = 12
_SEARCH_ROWS = 10_000
_MOST_LEVELS = 8  # of a category, the commonest, that enter products
_SCREENED_CELLS = 2_000_000  # that are tried for what a straight line would miss
_SCREENED_COLUMNS = 1000
_PARTNERS = 4  # the strongest features, with which every screened one is tried
_LEAST_ROWS = 20  # in which a product of bends or levels is not 0, or a tenth of a small table
_PRODUCT_FACTOR = 2.0  # on the penalty of a found product
_EXPOSED_FACTOR = 4.0  # on that of a feature which follows a column's outliers


@dataclass(frozen=True, eq=False)
class Found:
    """Features to fit. The searched terms come last."""

    X: Matrix
    candidates: Inputs  # describes X
    chosen: Mask | None = None  # splits × searched terms
    wary: dict[str, float] = field(default_factory=dict)  # penalty factors, by feature

    @property
    def terms(self) -> list[Term]:
        """Of all the splits."""
        return self.candidates.terms or []

    @property
    def inputs(self) -> Inputs:
        """With the terms that the fit on every row may use."""
        if self.chosen is None:
            return self.candidates
        kept = chain([True] * (len(self.terms) - self.chosen.shape[1]), self.chosen[0])
        return self.candidates.with_terms(list(compress(self.terms, kept)))

    @property
    def factors(self) -> Floats:
        """Each feature's penalty factor, before the caller's own."""
        return np.array([self.wary.get(name, 1.0) for name in self.candidates.feature_names])


def find_terms(start: Found, y: Floats, options: FitOptions, asked: solver.Options, control: solver.Control) -> Found:
    """Add the terms that the options leave to be found: first the curves, and then products for what they leave."""
    if options.curves is not True and options.interactions is not True:
        return start
    search = _Search(start, y, asked, control)
    found = search.with_curves(start) if options.curves is True else start
    found = search.with_products(found) if options.interactions is True else found
    refuse_repeated(found.candidates)
    return found


class _Search:
    def __init__(self, start: Found, y: Floats, asked: solver.Options, control: solver.Control) -> None:
        self._X, self._y, self._asked, self._control = start.X, y, asked, control
        outputs = len(asked.class_names or ()) if asked.family == "multinomial" else 1
        most = MOST_CANDIDATES if asked.family == "gaussian" else max(MOST_FOR_NEWTON // outputs, _ONE_CURVE)
        self._room = max(min(most, MOST_CELLS // len(y)), _ONE_CURVE)
        self._variables = [column for column in start.candidates.variables if column["kind"] != "unused"]
        self._position = {name: at for at, name in enumerate(start.candidates.feature_names)}
        self._owner = {name: column["name"] for column in self._variables for name in features_of(column)}
        self._curves: dict[str, Curve] = {}

    def with_curves(self, found: Found) -> Found:
        """A narrow table has all its numbers bent, which needs no look at the target; a wide one, its strongest."""
        numbers = [column for column in self._variables if column["kind"] == "number"]
        found = replace(found, candidates=found.candidates.with_terms(found.terms, {own["name"] for own in numbers}))
        every = list(chain.from_iterable(map(self._shapes, numbers))) if len(numbers) <= MOST_CURVES else None
        if every is not None and len(every) <= self._room:
            found = self._with(found, every)
        else:
            ranked = [self._strongest(found, pilot, numbers)[:MOST_CURVES] for pilot in self._pilots(found)]
            found = self._with_choices(found, [list(map(self._shapes, own)) for own in ranked])
        exposed = (self._curve(column).exposed() for column in numbers[:_SCREENED_COLUMNS])
        return replace(found, wary=dict.fromkeys(chain.from_iterable(exposed), _EXPOSED_FACTOR))

    def with_products(self, found: Found) -> Found:
        """Each split's pairs of its strongest columns."""
        pilots, named = self._pilots(found), {frozenset(own) for own in found.candidates.owners}
        paired = [self._paired(found, pilot) for pilot in pilots]
        factors, rows = {column["name"]: self._factors(column) for own in paired for column in own}, pilots[0].rows
        self._control.memory.expect(len(rows) * (sum(map(len, factors.values())) + 1000 * self._control.threads))
        values = {name: _single(self._values(list(map(term, own)), rows)) for name, own in factors.items()}

        @cache
        def enough(first: str, second: str) -> Mask:
            shared = (values[first] != 0).T.astype(np.float32) @ (values[second] != 0).astype(np.float32)
            return np.asarray(shared >= min(_LEAST_ROWS, max(2, len(rows) / 10)))

        def products(own: Sequence[Column], block: Block) -> Iterator[Term]:
            first, second = (own[at]["name"] for at in block.pair)
            pairs = product(*map(range, block.heights))
            return (term(factors[first][a], factors[second][b]) for a, b in pairs if enough(first, second)[a, b])

        def choose(split: int) -> list[list[Term]]:
            own, places = paired[split], rows.searchsorted(pilots[split].rows)
            # The parts of one date may be paired with each other; a pair that the caller named is not tried again.
            allowed = np.array(
                [[raw_name(a) == raw_name(b) or {raw_name(a), raw_name(b)} not in named for a in own] for b in own]
            )
            inputs = (
                [values[column["name"]][places] for column in own],
                [column["kind"] == "category" for column in own],
            )
            blocks = strongest_blocks(*inputs, allowed, pilots[split], MOST_PRODUCTS * self._room // MOST_CANDIDATES)
            return [list(products(own, block)) for block in blocks]

        with self._control.running():
            widened = self._with_choices(found, self._control.map(choose, range(len(pilots)), 1e4 * len(rows)))
        added = dict.fromkeys((one["name"] for one in widened.terms[len(found.terms) :]), _PRODUCT_FACTOR)
        return replace(widened, wary=found.wary | added)

    def _pilots(self, found: Found) -> list[solver.Pilot]:
        return solver.pilots(found.X, self._y, replace(self._asked, searched=found.chosen), self._control, _SEARCH_ROWS)

    def _paired(self, found: Found, pilot: solver.Pilot) -> Sequence[Column]:
        """In the table's order, so that every split gives a product the same name."""
        if len(self._variables) <= MOST_PAIRED:
            return self._variables
        strongest = self._strongest(found, pilot, self._variables, _PARTNERS)[:MOST_PAIRED]
        return sorted(strongest, key=lambda column: self._position[features_of(column)[0]])

    def _strongest(
        self, found: Found, pilot: solver.Pilot, columns: Sequence[Column], n_partners: int = 0
    ) -> list[Column]:
        """By the variance that they give η in the pilot, and would add as a U, or times one of the strongest."""
        names, variances = found.candidates.feature_names, dict.fromkeys((own["name"] for own in columns), 0.0)
        source, sizes = {one["name"]: one["factors"][0]["feature"] for one in found.terms}, Counter[Any]()
        for at in np.flatnonzero(pilot.sizes).tolist():
            sizes[source.get(names[at], names[at])] += pilot.sizes[at] ** 2
        screened = list(islice((name for column in columns for name in features_of(column)), _SCREENED_COLUMNS))
        partners = [name for name, _ in sizes.most_common(n_partners)]
        some = slice(None, None, 1 + len(pilot.rows) * len(screened) // _SCREENED_CELLS)
        block = self._features(screened + partners, pilot.rows[some])
        block -= block.mean(axis=0)
        own, others = np.split(block, [len(screened)], axis=1)
        for factor in (np.sign(own), *others.T[:, :, None]):
            gains = _gains(own * factor, pilot.slopes[:, some], pilot.curvatures[:, some])
            sizes.update(dict(zip(screened, gains.tolist(), strict=True)))
        for name, size in sizes.items():
            if self._owner[name] in variances:
                variances[self._owner[name]] += size
        return sorted((own for own in columns if variances[own["name"]] > 0), key=lambda own: -variances[own["name"]])

    def _with_choices(self, found: Found, choices: list[list[list[Term]]]) -> Found:
        """Each split has ranked some groups of terms. All keep as many of their first groups as there is room for."""
        terms: dict[str, Term] = {}
        kept: list[set[str]] = [set() for _ in choices]
        for rank in range(max(map(len, choices))):
            groups = [{one["name"]: one for group in own[rank : rank + 1] for one in group} for own in choices]
            if len(set(terms).union(*groups)) > self._room:
                break
            for names, group in zip(kept, groups, strict=True):
                terms |= group
                names.update(group)
        chosen = np.array([[name in own for name in terms] for own in kept], np.bool_)
        chosen = chosen if found.chosen is None else np.hstack([found.chosen, chosen])
        return replace(self._with(found, list(terms.values())), chosen=chosen)

    def _with(self, found: Found, terms: list[Term]) -> Found:
        """With more columns."""
        (n_rows, width), memory = found.X.shape, self._control.memory
        if not terms:
            return found
        if isinstance(found.X, np.ndarray):
            memory.expect(n_rows * (width + len(terms)))
            X = np.empty((n_rows, width + len(terms)), order="F")
            X[:, :width] = found.X
            self._values(terms, out=X[:, width:])
        else:
            memory.expect(4 * found.X.size + 5 * n_rows * len(terms))
            X = sparse.hstack([found.X, sparse.csc_array(self._values(terms))], "csc")
        memory.keep(X.size * (1 if isinstance(X, np.ndarray) else 2), X)
        return replace(found, X=X, candidates=found.candidates.with_terms([*found.terms, *terms]))

    def _curve(self, column: Column) -> Curve:
        assert column["kind"] == "number" or column["kind"] == "date"
        if (name := column["name"]) not in self._curves:
            self._curves[name] = Curve(
                column, *np.unique(self._features([name]), return_counts=True), self._room == MOST_CANDIDATES
            )
        return self._curves[name]

    def _shapes(self, column: Column) -> list[Term]:
        return list(map(term, self._curve(column).shapes()))

    def _factors(self, column: Column) -> list[Named]:
        if column["kind"] != "category":
            return self._curve(column).factors()
        own = plain(column)
        return [own[at] for at in np.argsort(np.negative(column["means"][-len(own) :]), kind="stable")[:_MOST_LEVELS]]

    def _values(self, terms: list[Term], rows: Indices | None = None, out: Floats | None = None) -> Floats:
        products = Products(terms)
        sources = self._features(products.features, rows)
        out = np.empty((len(sources), len(terms)), order="F") if out is None else out
        products.write(sources, out)
        return out

    def _features(self, names: list[str], rows: Indices | None = None) -> Floats:
        columns = np.array([self._position[name] for name in names], np.int64)
        if isinstance(self._X, np.ndarray):
            return self._X[:, columns] if rows is None else self._X[np.ix_(rows, columns)]
        return np.asarray((self._X[:, columns] if rows is None else self._X[:, columns][rows]).toarray())


def _single(values: Floats) -> Singles:
    """In single precision, which needs each column to be of moderate size."""
    return np.asarray(values / np.abs(values).max(axis=0).clip(1e-300), np.float32, order="C")


@np.errstate(all="ignore")
def _gains(shapes: Floats, slopes: Floats, curvatures: Floats) -> Floats:
    """The variance that each column of `shapes` would add to η, less that of three standard errors."""
    shapes -= shapes.mean(axis=0)
    gains = ((slopes @ shapes) ** 2 - 9 * slopes**2 @ shapes**2).clip(0) / (curvatures @ shapes**2)
    return np.asarray(np.nan_to_num(gains / curvatures.sum(axis=1)[:, None]).sum(axis=0))
