"""From a request that names a `source` to a fit."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import solver
from service.errors import Invalid, Unreachable
from service.models.options import check_folds, options_for
from service.parsing import FitRequest, Parsed
from service.settings import Settings
from service.streaming.folds import dealer
from service.streaming.passes import Guess, digest_all, survey_all
from service.streaming.pieces import Piece, split
from service.streaming.roots import find_files
from service.streaming.rows import Reading
from service.streaming.runners import Runner, Threads
from service.streaming.survey import Survey
from service.streaming.tasks import Recipe, first_look
from service.tables import Inputs, TableError
from service.tables.roles import hints_for
from service.work.pool import Run
from solver.chunks import Digest, digest_bytes, drawn_bytes

_MAX_MOMENTS_BYTES = 2 << 30
_LIBRARY_BYTES = 40 << 20  # what the readers' allocators keep for themselves
_IN_FILES_INSTEAD = {"y": "target", "weights": "weight_column", "fold_ids": "fold_column"}


def check_source(request: Parsed[FitRequest], settings: Settings) -> None:
    """Refuse a source that is out of bounds or matches nothing, and the options that cannot go with one."""
    options = request.options
    find_files(options.source or "", settings.source_roots)
    if request.table is not None or options.columns is not None:
        raise Invalid("source cannot be combined with X, columns or file")
    for option, column in _IN_FILES_INSTEAD.items():
        if getattr(options, option) is not None:
            raise Invalid(f"{option} cannot be combined with source; put it in the files, and name it in {column}")
    if options.target is None:
        raise Invalid("name the column to predict in `target`")


def fit_source(request: FitRequest, run: Run) -> tuple[solver.Fit, Inputs, Sequence[solver.Notice]]:
    """Stream the files into moments, and fit those here."""
    files = find_files(request.source or "", run.settings.source_roots)
    run.allowance.memory.grow_to(_LIBRARY_BYTES)
    with _runner(run) as runner:
        pieces = split(files, request, hints_for(request), runner)
        digest, recipe, warnings = _Stream(pieces, request, run, runner).read()
    run.timings.lap("read")
    control = run.solving_beside(_LIBRARY_BYTES + digest.nbytes)
    return digest.fit(options_for(request, recipe.inputs), control, recipe.dealer.splits), recipe.inputs, warnings


def _runner(run: Run) -> Runner:
    if run.settings.dask_scheduler is None:
        return Threads(run.control)
    try:
        from service.streaming.cluster import Cluster
    except ImportError:
        raise Unreachable(
            "LASSO_DASK_SCHEDULER is set, but the service was installed without its `dask` extra."
        ) from None
    return Cluster(run.settings.dask_scheduler, run.control)


class _Stream:
    """One fit's reading of its pieces."""

    def __init__(self, pieces: list[Piece], request: FitRequest, run: Run, runner: Runner) -> None:
        self._pieces, self._request, self._run, self._runner = pieces, request, run, runner

    def read(self) -> tuple[Digest, Recipe, Sequence[solver.Notice]]:
        self._reserve()
        reading, first = self._first_look()
        surveyed = survey_all(self._pieces, reading, self._guess(reading, first), self._runner)
        inputs, warnings = surveyed.survey.conclude(surveyed.reading)
        recipe = self._recipe(inputs, surveyed.survey, surveyed.survey.n_rows)
        return digest_all(self._pieces, surveyed, recipe, self._runner), recipe, warnings

    def _first_look(self) -> tuple[Reading, Survey]:
        """Look at the first chunk that has rows. The pieces before it are dropped."""
        for at, piece in enumerate(self._pieces):
            [look] = self._runner.results([partial(first_look, piece, self._request, self._request)], 1, 0.0)
            if look is not None:
                del self._pieces[:at]
                return look
        raise Invalid("source: the files have no rows")

    def _guess(self, reading: Reading, first: Survey) -> Guess | None:
        """None if the first chunk shows already that a second pass is needed."""
        lengths = [piece.n_rows for piece in self._pieces]
        if all(lengths) and self._request.group_column is None and self._request.time_column is None:
            with suppress(TableError, Invalid, solver.InputError):  # the other rows may mend it
                guess = Guess(self._recipe(first.conclude(reading)[0], first, sum(lengths)), first)
                return guess if guess.survives(first) else None
        return None

    def _recipe(self, inputs: Inputs, survey: Survey, n_rows: int) -> Recipe:
        """The recipe, once there is memory for its moments."""
        options, p = options_for(self._request, inputs), len(inputs.feature_names)
        folds = dealer(self._request, options, n_rows, survey.fold_source)
        check_folds(len(folds.splits.held_out), self._run.settings)
        if (moments := digest_bytes(p, folds.splits.n_blocks)) > _MAX_MOMENTS_BYTES:
            raise Invalid(
                f"with {p:,} encoded columns, a source can be cross-validated in at most "
                f"{_MAX_MOMENTS_BYTES // digest_bytes(p, 1):,} folds, not {folds.splits.n_blocks:,}"
            )
        self._reserve(p, inputs.n_categories, moments, drawn_bytes(p, n_rows))
        return Recipe(inputs, folds, n_rows, options.seed)

    def _reserve(self, p: int = 0, categories: int = 0, moments: int = 0, drawn: int = 0) -> None:
        """Reserve for reading into `p` encoded columns, with fewer tasks at once if the budget is too small for all."""
        chunks = [piece.chunk for piece in self._pieces]
        # Merging chunks keeps three sets of moments for a while: the old, the new and their sum.
        task = max(
            (chunk.bytes_to_read(p, categories) + moments * (1 if chunk.alone else 3) for chunk in chunks), default=0
        )
        merged = _LIBRARY_BYTES + drawn + 2 * moments * (len(chunks) > 1)
        memory, runner = self._run.allowance.memory, self._runner
        affordable = (3 * memory.most // 4 - merged) // max(task, 1)  # speed is no reason to take the whole budget
        runner.most_tasks = max(1, min(affordable, len(chunks)))
        memory.grow_to(merged + max(runner.local_tasks * task, moments))  # a cluster sends only the moments
