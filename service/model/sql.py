"""A model as one SELECT over raw columns. Every name and level goes through sqlglot's tree, so it stays text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce

import numpy as np
import sqlglot
from sqlglot import exp

from service.data.columns.calendar import LEVELS, Part
from service.data.columns.categories import loose
from service.data.columns.notation import Missing
from service.data.columns.response import Label, class_name
from service.data.encoding.design import Plan
from service.data.encoding.indicators import UNSEEN, Indicators
from service.data.encoding.inputs import Column, Factor, features_of, raw_name
from service.data.spelling import TRUTH, label
from service.errors import Invalid, quoted
from service.model.document import ModelDocument
from service.options import SqlOptions
from solver.arrays import Floats, Indices

type Node = exp.Expr

_ROWS = "t"  # every column is qualified with it, since SQLite would take an unknown bare name for a string
_DAY = 86_400_000  # milliseconds
_LARGEST_ETA = 700.0  # past it, some databases refuse to exponentiate
_NUMBER_GLOBS = ("[-+.0-9]*", "*[0-9]*")
_ZONED = r"':[0-9.]+ ?(Z|[-+][0-9:]+)$'"
# The milliseconds since 1970 of a date, a timestamp or ISO text, which is in UTC unless it has a zone.
_MILLISECONDS = {
    "sqlite": "ROUND((JULIANDAY(x) - 2440587.5) * 86400000)",
    "postgres": f"1000 * CASE WHEN CAST(x AS TEXT) ~ {_ZONED} THEN EXTRACT(EPOCH FROM CAST(x AS TIMESTAMPTZ)) "
    "ELSE EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) END",
    "duckdb": f"1000 * CASE WHEN REGEXP_MATCHES(CAST(x AS TEXT), {_ZONED}) THEN EPOCH(CAST(x AS TIMESTAMPTZ)) "
    "ELSE EPOCH(CAST(x AS TIMESTAMP)) END",
    "mysql": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', x) / 1e3",
    "bigquery": "UNIX_MICROS(CAST(x AS TIMESTAMP)) / 1e3",
    "snowflake": "DATE_PART(EPOCH_MICROSECOND, CAST(x AS TIMESTAMP_TZ)) / 1e3",
}


def query(
    model: ModelDocument, features: Indices, coefficients: Floats, intercepts: Floats, options: SqlOptions
) -> str:
    """`coefficients` are features × outputs."""
    dialect, keep = options.dialect.replace("postgresql", "postgres"), list(dict.fromkeys(options.keep or ()))
    if unwritable := [
        name for name in (*keep, *(own["name"] for own in model.inputs.columns)) if "\0" in name or not name
    ]:
        raise Invalid(f"SQL has no way to name the column {quoted(unwritable[0])}")
    writer = _Writer(model, features, dialect, keep)
    names = [writer.alias("eta") for _ in intercepts]
    etas = [writer.eta(own, intercept) for own, intercept in zip(coefficients.T, intercepts.tolist(), strict=True)]
    *qualifiers, table = map(_name, options.table.split("."))
    rows: Node = exp.Table(
        this=table, **dict(zip(("db", "catalog"), reversed(qualifiers), strict=False)), alias=_alias()
    )
    if writer.shared:
        rows = _within(
            _select([exp.Column(this=exp.Star(), table=_name(_ROWS)), *_named(writer.shared.values())], rows)
        )
    exposure = model.inputs.exposure_column
    inner = [
        *zip(names, etas, strict=True),
        *([(writer.alias("exposure"), writer.number(exposure))] if exposure else ()),
    ]
    outputs = _outputs(model, [name for name, _ in inner], dialect)
    if clash := {name.casefold() for name, _ in outputs}.intersection(map(str.casefold, keep)):
        raise Invalid(f"keep: the query has a column {quoted(min(clash))} of its own")
    rows = _within(_select([*map(_column, keep), *_named(inner)], rows))
    return str(_select([*map(_column, keep), *_named(outputs)], rows).sql(dialect, copy=False))


class _Writer:
    """Writes features. Those that terms are made from are `shared`: an inner query works each out once."""

    def __init__(self, model: ModelDocument, features: Indices, dialect: str, keep: list[str]) -> None:
        self._inputs, self._features, self._dialect = model.inputs, features.tolist(), dialect
        self._missing = Missing.of(model.inputs.na_values, model.inputs.na_default is not False)
        self._variable = {name: column for column in model.inputs.variables for name in features_of(column)}
        self._indicators, self._prefix, self._count = Plan(model.inputs).indicators, "lasso_", 0
        while any(
            name.casefold().startswith(self._prefix) for name in (*keep, *(own["name"] for own in model.inputs.columns))
        ):
            self._prefix += "_"
        self._position = {name: at for at, name in enumerate(model.feature_names)}
        self.shared: dict[str, tuple[str, Node]] = {}  # by feature: its alias and its value

    def alias(self, kind: str) -> str:
        """A name that none of the model's columns has."""
        self._count += 1
        return f"{self._prefix}{kind}{self._count}"

    def eta(self, coefficients: Floats, intercept: float) -> Node:
        """One output's, but for any exposure."""
        inputs, names = self._inputs, self._inputs.feature_names
        terms, parts = {term["name"]: term for term in inputs.terms or ()}, [_number(intercept)]
        effects: dict[str, tuple[Column, dict[int, float]]] = {}
        for feature, coefficient in zip(self._features, coefficients.tolist(), strict=True):
            if not coefficient:
                continue
            column = self._variable.get(names[feature])
            if column is None:
                parts.append(_product(_number(coefficient), *map(self._factor, terms[names[feature]]["factors"])))
            elif column["kind"] == "category":
                effects.setdefault(column["name"], (column, {}))[1][feature] = coefficient
            elif column["kind"] != "unused":
                low, high = (column["min"], column["max"]) if column.get("clipped") else (None, None)
                parts.append(_product(_number(coefficient), _clip(self._own(names[feature]), low, high, self._dialect)))
        parts += (self._by_level(*effect) for effect in effects.values())
        return _sum(parts + ([self.number(inputs.offset_column)] if inputs.offset_column else []))

    def number(self, name: str) -> Node:
        """A raw column of numbers; NULL where it is missing."""
        value: Node = _double(_column(name))
        if self._dialect == "sqlite":  # any column may hold text there, and NA would be cast to 0
            tests = (exp.Glob(this=exp.Trim(this=_column(name)), expression=_text(glob)) for glob in _NUMBER_GLOBS)
            value = _case(None, [(exp.and_(*tests, copy=False), value)], exp.Null())
        return self._unless_missing(value)

    def _unless_missing(self, value: Node) -> Node:
        return reduce(
            lambda node, code: exp.Nullif(this=node, expression=_number(code)),
            filter(np.isfinite, self._missing.numbers),
            value,
        )

    def _days(self, name: str) -> Node:
        def put(node: Node) -> Node:
            return _column(name) if isinstance(node, exp.Column) and node.name == "x" else node

        days = _divided(_double(_template(self._dialect).transform(put)), _DAY)
        codes = [
            (exp.EQ(this=_floor(days.copy()) if day.is_integer() else days.copy(), expression=_number(day)), exp.Null())
            for day in self._missing.days
        ]
        return self._unless_missing(_case(None, codes, days) if codes else days)

    def _own(self, feature: str) -> Node:
        """A column's own feature, with its gaps filled."""
        column = self._variable[feature]
        if column["kind"] == "category":
            return self._by_level(column, {self._position[feature]: 1.0})
        assert column["kind"] != "unused"
        raw = self._days(feature) if column["kind"] == "date" else self.number(feature)
        return exp.Coalesce(this=raw, expressions=[_number(column["mean"])])

    def _factor(self, factor: Factor) -> Node:
        if factor["feature"] not in self.shared:
            self.shared[factor["feature"]] = self.alias("x"), self._own(factor["feature"])
        value = _clip(_column(self.shared[factor["feature"]][0]), factor.get("min"), factor.get("max"), self._dialect)
        return _sum([value, _number(-origin)]) if (origin := factor.get("origin")) else value

    def _by_level(self, column: Column, coefficients: dict[int, float]) -> Node:
        """The sum of a category's indicators times these coefficients, which are given by feature."""
        indicators = self._indicators[column["name"]]
        unseen = float(indicators.means @ [coefficients.get(at, 0.0) for at in indicators.positions.tolist()])

        def value(position: int) -> Node:
            return _number(unseen if position == UNSEEN else coefficients.get(position, 0.0))

        missing = indicators.position(None)
        if part := next((own["part"] for own in self._inputs.calendar or () if own["name"] == column["name"]), None):
            levels = [(_number(at), value(indicators.position(level))) for at, level in enumerate(LEVELS[part])]
            return _case(_calendar(self._days(raw_name(column)), part), levels, value(missing))
        text: Node = exp.Trim(this=exp.Cast(this=_column(column["name"]), to=exp.DataType.build("text")))
        if self._dialect == "mysql":  # whose usual collation ignores case and accents
            text = exp.Collate(this=text, expression=exp.Var(this="utf8mb4_bin"))
        known = {level: at for level, at in indicators.position_of.items() if level is not None}
        exact = dict.fromkeys(self._missing.usual, missing) | known | dict.fromkeys(self._missing.text, missing)
        alike = _case(exp.Lower(this=text.copy()), _spelled(_other_spellings(indicators), value), value(UNSEEN))
        is_null = exp.Is(this=_column(column["name"]), expression=exp.Null())
        return _case(None, [(is_null, value(missing))], _case(text, _spelled(exact.items(), value), alike))


def _spelled(positions: Iterable[tuple[str, int]], value: Callable[[int], Node]) -> list[tuple[Node, Node]]:
    return [(_text(level), value(position)) for level, position in positions if "\0" not in level]


def _other_spellings(indicators: Indicators) -> Iterator[tuple[str, int]]:
    """In lower case, what a database may make of each level: 7 or 7.0 of 007, and 1 of true."""
    for level in filter(None, indicators.position_of):
        if (position := indicators.loosely(level)) != UNSEEN:
            key, spellings = loose(level), [level.lower()]
            if isinstance(key, float):
                spellings += [label(key), repr(key), *(word for word, truth in TRUTH.items() if truth == key)]
            yield from ((spelling, position) for spelling in dict.fromkeys(spellings))


def _calendar(days: Node, part: Part) -> Node:
    """A part's place in `LEVELS`, by arithmetic, which every dialect shares."""
    hours = _floor(_divided(_sum([_product(days, _number(_DAY)), _number(0.5)]), 3_600_000))
    if part == "hour":
        return _modulo(hours, 24)
    day = _floor(_divided(hours, 24))
    if part == "weekday":
        return _modulo(_sum([day, _number(3)]), 7)
    # From 1 March of the year 0: 400 years have 146,097 days, 4 years 1,461, and 5 months 153.
    for origin, length in ((719_468, 146_097), (0, 1461)):
        day = _floor(_divided(_modulo(_sum([_product(day, _number(4)), _number(4 * origin + 3)]), length), 4))
    return _modulo(_floor(_divided(_sum([_product(day, _number(5)), _number(2 + 2 * 153)]), 153)), 12)


def _outputs(model: ModelDocument, names: list[str], dialect: str) -> list[tuple[str, Node]]:
    """From the aliases of each η, and then of any exposure."""
    if model.family == "gaussian" and not model.inputs.log_target:
        return [("prediction", _double(_column(names[0])))]
    if model.classes is None:
        return [("prediction", _product(_exponential(_column(names[0])), *map(_column, names[1:])))]
    etas = [_number(0), _column(names[0])] if model.family == "binomial" else list(map(_column, names))

    def probability(own: Node) -> Node:
        gaps = (exp.Sub(this=other.copy(), expression=own.copy()) for other in etas)
        return exp.Div(this=_number(1), expression=_sum(list(map(_exponential, gaps))), typed=True)

    if model.family == "binomial":
        sides = [
            exp.GTE(this=etas[1].copy(), expression=_number(0)),
            exp.LT(this=etas[1].copy(), expression=_number(0)),
        ]
        labels = zip(sides, map(_label, reversed(model.classes)), strict=True)
        return [("prediction", probability(etas[1])), ("label", _case(None, list(labels), exp.Null()))]
    top = exp.Anonymous(this="MAX" if dialect == "sqlite" else "GREATEST", expressions=[eta.copy() for eta in etas])
    likeliest = _case(
        top.copy(), [(eta.copy(), _label(own)) for eta, own in zip(etas, model.classes, strict=True)], exp.Null()
    )
    each = [(f"probability_{class_name(own)}", probability(eta)) for eta, own in zip(etas, model.classes, strict=True)]
    return [("prediction", probability(top)), ("label", likeliest), *each]


@cache
def _template(dialect: str) -> Node:
    return sqlglot.parse_one(_MILLISECONDS[dialect], dialect=dialect)


def _exponential(eta: Node) -> Node:
    """NULL stays NULL, which it would not in every database's GREATEST."""
    limits = [(exp.LT, -_LARGEST_ETA), (exp.GT, _LARGEST_ETA)]
    beyond = [(test(this=eta.copy(), expression=_number(limit)), _number(limit)) for test, limit in limits]
    return exp.Exp(this=_double(_case(None, beyond, eta)))


def _clip(value: Node, low: float | None, high: float | None, dialect: str) -> Node:
    for names, end in ((("GREATEST", "MAX"), low), (("LEAST", "MIN"), high)):
        if end is not None:
            value = exp.Anonymous(this=names[dialect == "sqlite"], expressions=[value, _number(end)])
    return value


def _sum(parts: Sequence[Node]) -> Node:
    """In nested groups, since databases limit the depth of an expression."""
    if len(parts) > 16:
        return _sum([_sum(parts[start : start + 16]) for start in range(0, len(parts), 16)])
    return exp.Paren(this=reduce(lambda left, right: exp.Add(this=left, expression=right), parts))


def _product(*factors: Node) -> Node:
    return reduce(lambda left, right: exp.Mul(this=left, expression=right), factors)


def _divided(value: Node, divisor: float) -> Node:
    return exp.Paren(this=exp.Div(this=value, expression=_number(divisor), typed=True))


def _floor(value: Node) -> Node:
    return exp.Floor(this=value)


def _modulo(value: Node, divisor: int) -> Node:
    return _sum([value.copy(), _product(_number(-divisor), _floor(_divided(value, divisor)))])


def _case(subject: Node | None, branches: Sequence[tuple[Node, Node]], default: Node) -> Node:
    if not branches:
        return default
    return exp.Case(this=subject, ifs=[exp.If(this=test, true=result) for test, result in branches], default=default)


def _number(value: float) -> Node:
    """With an exponent, so that it is a double and no decimal."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits.removesuffix('.0')}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def _text(value: str) -> Node:
    return exp.Literal.string(value)


def _label(value: Label) -> Node:
    return exp.convert(value)


def _double(value: Node) -> Node:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def _name(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def _column(name: str) -> Node:
    return exp.Column(this=_name(name), table=_name(_ROWS))


def _alias() -> Node:
    return exp.TableAlias(this=_name(_ROWS))


def _named(columns: Iterable[tuple[str, Node]]) -> list[Node]:
    return [exp.Alias(this=value, alias=_name(name)) for name, value in columns]


def _select(columns: list[Node], rows: Node) -> exp.Select:
    return exp.Select(expressions=columns).from_(exp.From(this=rows), copy=False)


def _within(select: exp.Select) -> Node:
    return exp.Subquery(this=select, alias=_alias())
