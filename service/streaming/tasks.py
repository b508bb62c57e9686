"""The work on one piece, which is the same in a thread and on a cluster's worker."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from service.streaming.folds import Dealer
from service.streaming.pieces import Piece
from service.streaming.revision import Revised, check_chunk, check_levels, check_whole
from service.streaming.rows import Interpreted, Reading, Rows, check_names, interpreted
from service.streaming.survey import MAX_WIDTH, Survey, too_wide
from service.streaming.text import Lines
from service.streaming.totals import condensed
from service.tables import ColumnOptions, Inputs, Limits, ReadOptions
from service.tables.design import Plan
from service.tables.roles import hints_for
from service.tables.table import Hints, Table
from service.tables.totals import refuse_totals
from solver import Control
from solver.arrays import Floats
from solver.chunks import Chunk, Digest


@dataclass(frozen=True, eq=False)
class Recipe:
    """How rows become moments."""

    inputs: Inputs
    dealer: Dealer
    n_rows: int  # in the whole source
    seed: int

    def digest(self, rows: Rows, first: int, control: Control) -> Digest:
        """Encode rows, of which `first` come before, and digest them. Their cells may be overwritten."""
        offset = rows.special.get("offset_column")
        assert offset is None or isinstance(offset, np.ndarray)
        matrix = self._plan.matrix(rows.cells, Limits())[0]
        chunk = Chunk(first, matrix, rows.y, self.dealer.blocks(rows, first), rows.weights, offset)
        return Digest.of(chunk, self.n_rows, self.seed, control)

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.inputs)


@dataclass(eq=False)
class Findings:
    """What surveying one piece gives."""

    survey: Survey = field(default_factory=Survey)
    digest: Digest = field(default_factory=Digest)  # empty without a recipe
    condensed: list[Floats] = field(default_factory=list)  # of part of a CSV file; see `totals`


def first_look(
    piece: Piece, read_options: ReadOptions, column_options: ColumnOptions, control: Control
) -> tuple[Reading, Survey] | None:
    """The reading that suits the piece's first chunk, and that chunk's survey; None if there are no rows."""
    with piece.file.blamed():
        hints = hints_for(column_options)
        if (table := _first_table(piece, hints, control)) is None:
            return None
        reading = Reading.of(table, piece.file.name, read_options, column_options)
        if len(reading.roles.features) > MAX_WIDTH:
            raise too_wide(f"this one has {len(reading.roles.features):,} before encoding")
        while True:
            try:
                survey = _surveyed(piece, table, reading)[1]
                check_levels(survey, reading)
                check_whole(survey, reading)
                return reading, survey
            except Revised as revised:
                reading = revised.reading
                if reading.hints.text != hints.text:
                    table = _first_table(piece, hints := reading.hints, control) or table


def survey_piece(
    piece: Piece, reading: Reading, recipe: Recipe | None, first: int, control: Control
) -> Findings | Reading:
    """Survey a piece, and digest it too if there is a recipe to try; or return a better reading."""
    found = Findings()
    try:
        with piece.file.blamed():
            for table in _tables(piece, reading.hints, control):
                chunk, survey = _surveyed(piece, table, reading)
                if isinstance(piece, Lines) and not piece.whole and chunk.counted is not None:
                    found.condensed.append(condensed(chunk.targets.table, chunk.counted))
                if recipe is not None and chunk.complete is not None:
                    found.digest.absorb(recipe.digest(chunk.complete, first + found.survey.n_rows, control))
                found.survey = found.survey.merge(survey)
                check_levels(found.survey, reading)
    except Revised as revised:
        return revised.reading
    return found


def digest_piece(piece: Piece, reading: Reading, recipe: Recipe, first: int, control: Control) -> Digest:
    """Digest a piece that has been surveyed."""
    digest = Digest()
    with piece.file.blamed():
        for table in _tables(piece, reading.hints, control):
            if (rows := interpreted(table, reading).complete) is not None:
                digest.absorb(recipe.digest(rows, first, control))
                first += len(rows.y)
    return digest


def _surveyed(piece: Piece, table: Table, reading: Reading) -> tuple[Interpreted, Survey]:
    check_names(table, reading)
    if isinstance(piece, Lines) and piece.whole:
        refuse_totals(table, reading.notation(table), reading.roles.special["target"])
    chunk = interpreted(table, reading)
    check_chunk(chunk, reading)
    return chunk, Survey.of(table, chunk, reading)


def _tables(piece: Piece, hints: Hints, control: Control) -> Generator[Table, None, None]:
    for table in piece.tables(hints):
        control.check()
        if table.n_rows:
            yield table


def _first_table(piece: Piece, hints: Hints, control: Control) -> Table | None:
    with closing(_tables(piece, hints, control)) as tables:
        return next(tables, None)
