"""The passes over a source's pieces.

Moments need the encoding, and the encoding needs every row: two passes. But the first chunk usually foretells the
encoding, so the survey digests the rows with that guess, and the second pass is made only if the guess fails.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from service.streaming.pieces import Piece
from service.streaming.revision import Revised, check_levels, check_whole
from service.streaming.rows import Reading
from service.streaming.runners import Runner, Task
from service.streaming.survey import Survey
from service.streaming.tasks import Findings, Recipe, digest_piece, survey_piece
from service.streaming.totals import refuse_condensed_totals
from solver.arrays import Floats
from solver.chunks import Digest


@dataclass(eq=False)
class Guess:
    """The recipe that the first chunk suggests, and the rows digested with it so far."""

    recipe: Recipe
    basis: Survey
    digest: Digest = field(default_factory=Digest)

    def survives(self, survey: Survey) -> bool:
        """Whether the rows surveyed, which include the basis, bring no new level or fold, and no gap to fill."""
        if (summary := survey.complete) is None:
            return False
        gaps, labels, known = summary.missing(), survey.fold_source, self.basis.fold_source
        if labels and known and labels.estimate() != known.estimate():
            return False
        return all(
            len(column["levels"]) == len(summary.levels[column["name"]].rows)
            if column["kind"] == "category"
            else column["kind"] == "unused" or column["name"] not in gaps
            for column in self.recipe.inputs.columns
        )


@dataclass(eq=False)
class Surveyed:
    """The outcome of the first pass."""

    reading: Reading
    guess: Guess | None  # None once it has failed
    survey: Survey = field(default_factory=Survey)
    sizes: list[int] = field(default_factory=list)  # the rows to fit in each piece


def survey_all(pieces: Sequence[Piece], reading: Reading, guess: Guess | None, runner: Runner) -> Surveyed:
    """Survey every piece, as often as it takes to read them all alike."""
    while True:
        try:
            return _survey_once(pieces, Surveyed(reading, guess), runner)
        except Revised as revised:
            reading, guess = revised.reading, None


def digest_all(pieces: Sequence[Piece], surveyed: Surveyed, recipe: Recipe, runner: Runner) -> Digest:
    """The digest of every row: the first pass's if its guess was right."""
    if surveyed.guess and _used(surveyed.guess.recipe) == _used(recipe):
        return surveyed.guess.digest
    surveyed.guess, digest = None, Digest()
    firsts = accumulate(surveyed.sizes, initial=0)
    tasks = (partial(digest_piece, piece, surveyed.reading, recipe, next(firsts)) for piece in pieces)
    for part in runner.results(tasks, len(pieces), 0.9):
        digest.absorb(part)
    return digest


def _survey_once(pieces: Sequence[Piece], state: Surveyed, runner: Runner) -> Surveyed:
    condensed: list[Floats] = []
    with closing(runner.results(_survey_tasks(pieces, state), len(pieces), 0.8 if state.guess else 0.45)) as results:
        for piece, following, found in zip(pieces, [*pieces[1:], None], results, strict=True):
            if isinstance(found, Reading):
                raise Revised(found)
            _take(piece, found, state)
            condensed += found.condensed
            if condensed and (following is None or following.file != piece.file):
                refuse_condensed_totals(piece.file, condensed)
                condensed = []
    check_whole(state.survey, state.reading)
    return state


def _survey_tasks(pieces: Sequence[Piece], state: Surveyed) -> Iterator[Task[Findings | Reading]]:
    """Made one by one, so that none digests in vain after the guess has failed."""
    first = 0
    for piece in pieces:
        yield partial(survey_piece, piece, state.reading, state.guess.recipe if state.guess else None, first)
        first += piece.n_rows


def _take(piece: Piece, found: Findings, state: Surveyed) -> None:
    state.survey = state.survey.merge(found.survey)
    state.sizes.append(found.survey.n_rows)
    check_levels(state.survey, state.reading)
    if state.guess and found.survey.n_rows == piece.n_rows and state.guess.survives(state.survey):
        state.guess.digest.absorb(found.digest)
    else:
        state.guess = None


def _used(recipe: Recipe) -> list[bool]:
    return [column["kind"] != "unused" for column in recipe.inputs.columns]
