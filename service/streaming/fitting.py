"""From a request that names a `source` to a fit."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import solver
from service.errors import Invalid, Unreachable
from service.models.options import check_folds, options_for
from service.parsing import FitRequest, Parsed
from service.settings import READING_FACTOR, Settings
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
from solver.chunks import Digest, digest_bytes
from solver.residuals import MOST_ROWS

_MAX_MOMENTS_BYTES = 2 << 30
_CHUNK_CELLS = 8_000_000  # with what decoding it takes, a chunk counts as this many cells,
_CHUNK_ROWS = 4096  # or as this many rows if that is more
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
    with _runner(run) as runner:
        digest, inputs, warnings = _Stream(
            split(files, request, hints_for(request), runner), request, run, runner
        ).read()
    run.timings.lap("read")
    return digest.fit(options_for(request, inputs), run.control, request.time_column is not None), inputs, warnings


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

    def read(self) -> tuple[Digest, Inputs, Sequence[solver.Notice]]:
        reading, first = self._first_look()
        self._reserve(reading, 0)
        surveyed = survey_all(self._pieces, reading, self._guess(reading, first), self._runner)
        inputs, warnings = surveyed.survey.conclude(surveyed.reading)
        recipe = self._recipe(surveyed.reading, inputs, surveyed.survey, surveyed.survey.n_rows)
        return digest_all(self._pieces, surveyed, recipe, self._runner), inputs, warnings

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
                guess = Guess(self._recipe(reading, first.conclude(reading)[0], first, sum(lengths)), first)
                return guess if guess.survives(first) else None
        return None

    def _recipe(self, reading: Reading, inputs: Inputs, survey: Survey, n_rows: int) -> Recipe:
        """The recipe, once there is memory for its moments."""
        options, p = options_for(self._request, inputs), len(inputs.feature_names)
        folds = dealer(self._request, options, n_rows, survey.fold_source)
        check_folds(folds.n_blocks - (self._request.time_column is not None), self._run.settings)
        if (moments := digest_bytes(p, folds.n_blocks)) > _MAX_MOMENTS_BYTES:
            raise Invalid(
                f"with {p:,} encoded columns, a source can be cross-validated in at most "
                f"{_MAX_MOMENTS_BYTES // digest_bytes(p, 1):,} folds, not {folds.n_blocks:,}"
            )
        solving = solver.estimate_memory(max(p, MOST_ROWS), p, None, options) + 20 * p * min(n_rows, MOST_ROWS)
        self._reserve(reading, moments * (1 + 2 * self._runner.local_tasks) + solving)
        return Recipe(inputs, folds, n_rows, options.seed)

    def _reserve(self, reading: Reading, beside_chunks: int) -> None:
        """A piece of unknown length counts as a long one."""
        width = len(reading.header.slots)
        most = max(_CHUNK_CELLS // width, _CHUNK_ROWS)
        rows = min(max(piece.n_rows or most for piece in self._pieces), most)
        chunks = self._runner.local_tasks * 8 * READING_FACTOR * rows * width
        self._run.allowance.memory.wait_for(chunks + beside_chunks, self._run.control.check)
