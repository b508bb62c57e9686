"""Fitting a `source`. Its rows are never in memory together, so a second pass reduces them to sufficient statistics."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Self

import numpy as np

import solver
from service.data.columns.categories import Category, level_names, sorted_levels
from service.data.columns.passes import MAX_WIDTH, Streamed, not_gaussian, rows_of, too_wide
from service.data.columns.response import family_notices
from service.data.columns.rows import Interpreter, Rows, hints_for
from service.data.columns.summary import MOST_DISTINCT
from service.data.columns.survey import Findings, survey_columns
from service.data.encoding.design import SPARSE_GROWTH, Plan
from service.data.encoding.learning import learn_inputs, per_feature, with_named_terms
from service.data.formats.reading import Data
from service.data.sources.pieces import Piece, split
from service.data.sources.roots import find_files
from service.data.sources.runners import Runner, Threads
from service.data.sources.storage import File, Footprint
from service.errors import Invalid, Unreachable
from service.limits import BYTES_PER_COLUMN, BYTES_PER_LABEL, READING_FACTOR, Allowance, Run
from service.model import Model
from service.options import FitOptions
from service.training.doubts import model_doubts
from solver.arrays import Floats, Indices
from solver.chunks import Chunk, Statistics, drawn_bytes, moments_bytes
from solver.folds import FOLD_KEYS, Splits, blocks_by_value, fold_count, scramble, shuffled_blocks

_MAX_MOMENTS_BYTES = 2 << 30
_LIBRARY_BYTES = 40 << 20  # what the readers' allocators keep for themselves


def check_source(data: Data | None, options: FitOptions, run: Run) -> list[File]:
    """A source's files. Refuses one that is out of bounds or matches nothing, and options that cannot go with it."""
    files = find_files(options.source or "", run.source_roots)
    if data is not None or options.columns is not None:
        raise Invalid("source cannot be combined with X, columns or file")
    if options.listed_roles:
        column, role = next(iter(options.listed_roles.items()))
        raise Invalid(f"{role.values} cannot be combined with source; put it in the files, and name it in {column}")
    if options.known_family not in (None, "gaussian") or options.positive_class is not None:
        raise Invalid("source is only for family=gaussian; upload the file to fit another family")
    for option in ("curves", "interactions"):
        if getattr(options, option) is True:
            raise Invalid(f"{option}=true searches the rows, which a source does not keep; list the {option} instead")
    if options.holdout:
        raise Invalid("holdout cannot be combined with source; leave some files out, and send them to /score")
    if options.checked().stability:
        raise Invalid("stability draws half-samples of the rows, which a source does not keep; upload the file")
    if options.target is None:
        raise Invalid("name the column to predict in `target`")
    return files


def fit_source(files: Sequence[File], options: FitOptions, run: Run) -> Model:
    """Survey the files and learn their encoding, as for any table; then read them into statistics, and fit those."""
    run.allowance.memory.grow_to(_LIBRARY_BYTES)
    with _runner(run) as runner:
        pieces = split(files, options, hints_for(options), runner)
        reserve = partial(_reserve, pieces, runner, run)
        reserve()
        chunks = Streamed(pieces, options, runner)
        reserve(categories=list(chunks.interpreter.schema.kinds.values()).count("category"))
        found = survey_columns(chunks)
        if options.family is None and found.target_values == {0, 1}:
            raise not_gaussian("is only 0 and 1")
        inputs, warnings = learn_inputs(chunks.interpreter, found)
        inputs = with_named_terms(inputs, chunks.interpreter, partial(_distinct, found))
        warnings += family_notices("gaussian", [], found.target_values, options)
        asked = options.for_solver(**per_feature(inputs, options), feature_names=inputs.feature_names)
        folds, p = _FoldPlan.of(options, asked, found), len(inputs.feature_names)
        _check_size(p, folds.splits, run)
        reserve(
            p,
            inputs.n_categories,
            moments_bytes(p, folds.splits.n_blocks),
            drawn_bytes(p, folds.n_rows),
            len(inputs.terms or ()),
        )

        statistics, read = Statistics(), partial(_read_piece, chunks.interpreter, Plan(inputs), folds)
        firsts = accumulate(chunks.sizes, initial=0)
        tasks = (partial(read, piece, next(firsts)) for piece in chunks.pieces)
        for part in runner.results(tasks, len(chunks.pieces), 0.9):
            statistics.absorb(part)
    run.lap("read")
    fit = statistics.fit(asked, run.solving_beside(_LIBRARY_BYTES + statistics.nbytes), folds.splits)
    run.lap("solve")
    return Model.of_fit(fit, asked, inputs, [*warnings, *model_doubts(fit, "gaussian", inputs, found.summary.levels)])


@dataclass(frozen=True, eq=False)
class _FoldPlan:
    """Gives each row its block from its place in the source or its own cells: never from its chunk or its worker."""

    splits: Splits
    seed: int
    n_rows: int
    by: str | None = None  # the role that the folds follow, unless they are shuffled
    block_of: dict[str | None, int] = field(default_factory=dict)  # of each fold id or group, if they are few enough
    period_starts: Floats | None = None  # the first time of each block but the first

    @classmethod
    def of(cls, options: FitOptions, asked: solver.Options, found: Findings) -> Self:
        """The folds that the same rows would get in memory, where their distinct values could all be kept."""
        plan, counts = partial(cls, seed=asked.seed, n_rows=found.summary.n_rows), found.fold_values
        if counts is None:
            return plan(Splits(fold_count(asked, found.summary.n_rows, "rows") if asked.cross_validates else 1))
        [by] = [role.values for role in options.roles.values() if role.values in FOLD_KEYS]
        values, sizes = counts.in_order()
        if by == "times":
            blocks, splits = blocks_by_value(by, values, sizes, asked)
            return plan(splits, by=by, period_starts=values.to_numpy()[1:][np.diff(blocks) > 0])
        if not counts.complete:
            if by == "fold_ids":
                raise Invalid(
                    f"fold_column names over {MOST_DISTINCT:,} folds; to keep groups together, use group_column"
                )
            return plan(Splits(fold_count(asked, len(sizes), "groups")), by=by)
        size_of = dict(zip(values.to_list(), sizes.tolist(), strict=True))
        labels = sorted_levels(list(size_of))
        blocks, splits = blocks_by_value(by, labels, np.array([size_of[label] for label in labels]), asked)
        return plan(splits, by=by, block_of=dict(zip(labels, blocks.tolist(), strict=True)))

    def blocks(self, rows: Rows, first: int) -> Indices:
        """The block of each row, given how many come before the first. An unlisted group goes by its hash."""
        if self.by is None:
            return shuffled_blocks(first, rows.n_rows, self.splits.n_blocks, self.seed)
        column = rows.values[self.by]
        if not isinstance(column, Category):
            return np.searchsorted(np.asarray(self.period_starts), column, "right")
        labels = level_names(column.levels)
        hashed = scramble([zlib.crc32(str(label).encode()) for label in labels], self.seed) % self.splits.n_blocks
        return np.array(list(map(self.block_of.get, labels, hashed.tolist(), strict=True)))[column.codes]


def _read_piece(
    interpreter: Interpreter, plan: Plan, folds: _FoldPlan, piece: Piece, first: int, control: solver.Control
) -> Statistics:
    """The statistics of one piece, which `first` rows come before."""
    statistics = Statistics()
    for rows in rows_of(piece, interpreter, control):
        if rows.n_rows:
            X, blocks = plan.matrix(rows.cells, Allowance())[0], folds.blocks(rows, first)
            y = np.log(rows.numbers("y")) if interpreter.options.log_target else rows.numbers("y")
            chunk = Chunk(first, X, y, blocks, rows.numbers("weights"), rows.numbers("offset"))
            statistics.absorb(Statistics.of(chunk, folds.n_rows, folds.seed, control))
            first += rows.n_rows
    return statistics


def _distinct(found: Findings, name: str) -> tuple[Floats, Indices]:
    values, rows = found.values[name].in_order()
    return values.to_numpy(), rows


def _runner(run: Run) -> Runner:
    if run.dask_scheduler is None:
        return Threads(run.control)
    try:
        from service.data.sources.cluster import Cluster
    except ImportError:
        raise Unreachable(
            "LASSO_DASK_SCHEDULER is set, but the service was installed without its `dask` extra."
        ) from None
    return Cluster(run.dask_scheduler, run.control)


def _check_size(p: int, splits: Splits, run: Run) -> None:
    if p > MAX_WIDTH:
        raise too_wide(f"this one has {p:,}")
    run.allowance.limits.check_counts(folds=len(splits.held_out))
    if moments_bytes(p, splits.n_blocks) > _MAX_MOMENTS_BYTES:
        raise Invalid(
            f"with {p:,} encoded columns, a source can be cross-validated in at most "
            f"{_MAX_MOMENTS_BYTES // moments_bytes(p, 1):,} folds, not {splits.n_blocks:,}"
        )


def _reserve(
    pieces: Sequence[Piece],
    runner: Runner,
    run: Run,
    p: int = 0,
    categories: int = 0,
    moments: int = 0,
    drawn: int = 0,
    terms: int = 0,
) -> None:
    """Reserve for reading into `p` encoded columns, with fewer tasks at once if the budget is too small for all."""
    chunks, memory = [piece.chunk for piece in pieces], run.allowance.memory
    # Merging chunks keeps three sets of moments for a while: the old, the new and their sum.
    sizes = (
        _bytes_to_read(chunk, p, categories) + 16 * terms * chunk.rows + moments * (1 if chunk.alone else 3)
        for chunk in chunks
    )
    task, merged = max(sizes, default=0), _LIBRARY_BYTES + drawn + 2 * moments * (len(chunks) > 1)
    affordable = (3 * memory.most // 4 - merged) // max(task, 1)  # speed is no reason to take the whole budget
    runner.most_tasks = max(1, min(affordable, len(chunks)))
    memory.grow_to(merged + max(runner.local_tasks * task, moments))  # a cluster sends only the moments


def _bytes_to_read(chunk: Footprint, p: int, categories: int) -> int:
    """From the file to a matrix of `p` encoded columns, some of which stand for so many categories."""
    indicators = min(max(p - chunk.width, 0), SPARSE_GROWTH * chunk.width)  # more are stored sparsely
    table = READING_FACTOR * max(chunk.stored_bytes, 8 * chunk.rows * chunk.width)
    encoding = chunk.rows * (8 * indicators + BYTES_PER_LABEL * categories)
    return chunk.buffers + table + encoding + BYTES_PER_COLUMN * chunk.width
