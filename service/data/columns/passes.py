"""Going through the rows of a `source`, each piece in a task of its own.

No chunk may decide alone how a column is read. So the first chunk gives a schema, which the others are read under. If
one of them shows more, as when an empty column turns out to hold text, the survey starts again with the fuller schema.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from service.data.columns.categories import Category, are_codes, level_names
from service.data.columns.kinds import kind_of
from service.data.columns.notation import Notation
from service.data.columns.response import few_values
from service.data.columns.rows import Interpreter, Rows, hints_for
from service.data.columns.summary import Distinct
from service.data.columns.survey import Chunks, Survey
from service.data.columns.totals import condensed, refuse_condensed_totals
from service.data.sources.pieces import Piece
from service.data.sources.runners import Runner
from service.data.sources.text import Lines
from service.data.table import Hints, Table
from service.errors import Invalid, TableError, listed
from service.options import ColumnOptions, Kind
from solver import Control
from solver.folds import FOLD_KEYS

MAX_WIDTH = 4096  # encoded columns, whose moments must fit in memory


class Streamed(Chunks):
    """The pieces of a source, from the first that has rows."""

    def __init__(self, pieces: Sequence[Piece], options: ColumnOptions, runner: Runner) -> None:
        self._runner = runner
        self.sizes: list[int] = []  # the rows of each piece, as the last survey found
        for at, piece in enumerate(pieces):
            [interpreter] = runner.results([partial(_first_look, piece, options)], 1, 0.0)
            if interpreter is not None:
                self.pieces, self.interpreter = pieces[at:], interpreter
                return
        raise Invalid("source: the files have no rows")

    def survey(self) -> Survey:
        while (survey := self._survey_once()).schema != self.interpreter.schema:
            self.interpreter = replace(self.interpreter, schema=survey.schema)
        return survey

    def _survey_once(self) -> Survey:
        interpreter, first_file, self.sizes = self.interpreter, self.pieces[0].file.name, []
        tasks = (partial(_survey_piece, piece, interpreter, first_file) for piece in self.pieces)
        with closing(self._runner.results(tasks, len(self.pieces), 0.4)) as surveys:
            survey = _merged(map(self._note_size, surveys), interpreter)
        if survey.schema != interpreter.schema or survey.summary is None or interpreter.unused is not None:
            return survey
        for file in dict.fromkeys(piece.file for piece in self.pieces if piece.file.name in survey.condensed):
            with file.blamed():
                refuse_condensed_totals(survey.condensed[file.name])
        if wide := [
            name for name, found in survey.crowded.items() if 2 * found.estimate(singles=True) <= survey.n_rows
        ]:
            raise too_wide(f"the levels of {listed(sorted(wide))} alone are more")
        return _with_kinds(survey, survey.summary.levels, interpreter)

    def _note_size(self, survey: Survey) -> Survey:
        self.sizes.append(survey.n_rows)
        return survey


def rows_of(piece: Piece, interpreter: Interpreter, control: Control) -> Iterator[Rows]:
    """The chunks of a piece that has been surveyed."""
    with piece.file.blamed():
        for table in _tables(piece, interpreter.hints, control):
            yield interpreter.rows(table, whole_file=False)


def too_wide(finding: str) -> TableError:
    """The refusal of more features than moments can hold."""
    return TableError(
        f"a source may have at most {MAX_WIDTH:,} encoded columns, and {finding}; name some columns in `exclude`"
    )


def not_gaussian(finding: str) -> TableError:
    """The refusal of a target that an upload would take for classes."""
    return TableError(
        f"a source is fitted only by least squares, and the target {finding}; upload the file to fit classes, or set "
        "family=gaussian if the target is 0 and 1, or true and false"
    )


def _tables(piece: Piece, hints: Hints, control: Control) -> Generator[Table]:
    for table in piece.tables(hints):
        control.check()
        if table.n_rows:
            yield table


def _first_look(piece: Piece, options: ColumnOptions, control: Control) -> Interpreter | None:
    """The interpreter that suits a piece's first chunk; None if there are no rows."""
    with piece.file.blamed(), closing(_tables(piece, hints_for(options), control)) as tables:
        if (table := next(tables, None)) is None:
            return None
        interpreter = Interpreter.of(table, options)
        if len(interpreter.features) > MAX_WIDTH:
            raise too_wide(f"this one has {len(interpreter.features):,} before encoding")
        survey = _with_crowded(_survey_chunk(piece, table, interpreter), interpreter)
        return replace(interpreter, schema=survey.schema)


def _survey_piece(piece: Piece, interpreter: Interpreter, first_file: str, control: Control) -> Survey:
    def surveys() -> Iterator[Survey]:
        for table in _tables(piece, interpreter.hints, control):
            _check_names(table, interpreter.header, first_file)
            yield _survey_chunk(piece, table, interpreter)

    with piece.file.blamed():
        return _merged(surveys(), interpreter)


def _survey_chunk(piece: Piece, table: Table, interpreter: Interpreter) -> Survey:
    rows = interpreter.rows(table, whole_file=isinstance(piece, Lines) and piece.whole)
    survey = Survey.of(rows, interpreter)
    if not rows.n_rows:
        return survey
    if isinstance(y := rows.values["y"], Category):
        raise not_gaussian(f"holds the labels {listed([level for level in y.levels if level is not None])}")
    survey = replace(survey, target_values=few_values(y))
    if isinstance(piece, Lines) and not piece.whole and interpreter.options.skip_rows is None:
        survey.condensed[piece.file.name] = condensed(rows.table, rows.numbers("y"), rows.cells.numbers)
    for name in interpreter.schema.crowded:
        has_text = table.slots[name] in table.texts
        text = next(rows.notation.cells(rows.table, [table.slots[name]]))[1] if has_text else pl.Series(dtype=pl.String)
        survey.crowded[name] = Distinct.of(text)
    for name in set(interpreter.named_by("curves")).intersection(rows.cells.names):
        survey.values[name] = Distinct.of(pl.Series(rows.cells.column(name), nan_to_null=True))
    folds = _fold_values(rows)
    return survey if folds is None else replace(survey, fold_values=Distinct.of(folds))


def _fold_values(rows: Rows) -> pl.Series | None:
    """Each row's fold id, group or time. A fit has at most one of them."""
    column = next((rows.values[key] for key in FOLD_KEYS if key in rows.values), None)
    if isinstance(column, Category):
        return pl.Series(level_names(column.levels), dtype=pl.String).gather(column.codes)
    return None if column is None else pl.Series(column)


def _check_names(table: Table, header: Table, first_file: str) -> None:
    """Refuse a chunk whose columns are not those of the first, in some order."""
    lacks = [name for name in header.slots if name not in table.slots]
    adds = [name for name in table.slots if name not in header.slots]
    if faults := [f"{verb} {listed(names)}" for verb, names in (("lacks", lacks), ("adds", adds)) if names]:
        raise TableError(f"the columns differ from those of {first_file}: it {' and '.join(faults)}")


def _merged(surveys: Iterable[Survey], interpreter: Interpreter) -> Survey:
    """The survey of all the rows; or else the first that calls for another schema."""
    total = Survey(interpreter.schema)
    for survey in surveys:
        total = _with_crowded(total.merge(survey), interpreter) if survey.schema == total.schema else survey
        if total.schema != interpreter.schema:
            break
    return total


def _with_crowded(survey: Survey, interpreter: Interpreter) -> Survey:
    """Stop keeping the levels of a column that has too many. It is an identifier, or else the end will refuse it."""
    levels = survey.summary.levels if survey.summary else {}
    crowded = {name for name in levels if len(levels[name].rows) > MAX_WIDTH}
    if named := sorted(crowded & interpreter.categorical):
        raise too_wide(f"the levels of {listed(named)} alone are more")
    schema = _with_kinds(survey, crowded, interpreter).schema
    still_text = {name for name in crowded if schema.kinds[name] == "category"}
    return replace(survey, schema=replace(schema, crowded=schema.crowded | still_text))


def _with_kinds(survey: Survey, categories: Iterable[str], interpreter: Interpreter) -> Survey:
    """Judge some categories again: words that filled one chunk may be strays among a whole column's numbers."""
    kinds: dict[str, Kind] = dict(survey.schema.kinds)
    for name in set(categories) - interpreter.categorical - interpreter.declared:
        assert survey.summary is not None
        rows = survey.summary.levels[name].rows
        labels, counts = pl.Series(list(rows), dtype=pl.String), np.array(list(rows.values()))
        table = Table(np.full((len(labels), 1), np.nan), texts={0: labels})
        readings = next(Notation(table, interpreter.options, Hints()).readings(table, [0]))
        numbers = np.fmax(readings.point, readings.comma)[0]
        is_number = ~np.isnan(numbers)
        if (is_word := readings.filled[0] & ~is_number).any() and not are_codes(labels.filter(is_number)):
            words = labels.filter(is_word).to_list()
            kinds[name] = kind_of(words, counts[is_word], np.unique(numbers[is_number]), counts[is_number])
    return replace(survey, schema=replace(survey.schema, kinds=kinds))
