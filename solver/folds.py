"""Which rows train and which test in each fold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solver.arrays import Floats, Indices, Mask
from solver.errors import InputError
from solver.options import DEFAULT_FOLDS, Options, Parameters
from solver.sample import Sample, per_row

WHOLE = -1  # the split that trains on every row; any other split is named by the block it holds out
UNTESTED = -1  # the fold id of rows that every fold trains on
FOLD_KEYS = ("fold_ids", "groups", "times")  # the options that make folds from a value in each row


@dataclass(frozen=True)
class Splits:
    """The rows form blocks. Each is held out from all the others or, going `forward`, from the earlier ones."""

    n_blocks: int
    forward: bool = False
    untested: bool = False  # block 0 always trains

    @property
    def held_out(self) -> range:
        return range(int(self.forward or self.untested), self.n_blocks if self.n_blocks > 1 else 0)

    @property
    def all(self) -> list[int]:
        return [WHOLE, *self.held_out]

    def training_blocks(self, split: int) -> list[int]:
        end = split if self.forward and split != WHOLE else self.n_blocks
        return [block for block in range(end) if block != split]


@dataclass(frozen=True, eq=False)
class Folds:
    """The rows of each block."""

    splits: Splits
    order: Indices  # rows, by block
    edges: Indices  # block k is order[edges[k]:edges[k + 1]]

    @classmethod
    def of(cls, rows: Indices, blocks: Indices, splits: Splits) -> Folds:
        small = blocks.astype(np.min_scalar_type(splits.n_blocks))  # narrow integers sort in linear time
        edges = np.concatenate(([0], np.bincount(blocks, minlength=splits.n_blocks).cumsum()))
        return cls(splits, rows[small.argsort(kind="stable")], edges)

    @cached_property
    def blocks(self) -> Indices:
        """The block of each entry of `order`."""
        return np.repeat(np.arange(self.splits.n_blocks), np.diff(self.edges))

    def rows(self, block: int) -> Indices:
        return self.order[self.edges[block] : self.edges[block + 1]]

    def block_weights(self, weights: Floats) -> Floats:
        return np.asarray(np.add.reduceat(weights[self.order], self.edges[:-1]))

    def positions(self, split: int) -> tuple[Indices, Indices]:
        """The entries of `order` that train, and those that test."""
        everything = np.arange(len(self.order))
        if split == WHOLE:
            return everything, everything[:0]
        start, end = self.edges[split : split + 2]
        later = everything[:0] if self.splits.forward else everything[end:]
        return np.concatenate((everything[:start], later)), everything[start:end]


def make_folds(sample: Sample, options: Options, strata: Indices | None = None) -> Folds:
    """Assign the rows that have weight to blocks, as the options ask. Shuffled ones share out each of `strata`."""
    rows, n = sample.rows, len(sample.y)
    if len(rows) == 0:
        raise InputError("weights are all 0")
    if not options.cross_validates:
        return Folds(Splits(1), rows, np.array([0, len(rows)]))
    by = next((key for key in FOLD_KEYS if getattr(options, key) is not None), None)
    if by is None:
        splits = Splits(fold_count(options, len(rows), "rows"))
        if strata is None:
            return Folds.of(rows, shuffled_blocks(0, len(rows), splits.n_blocks, options.seed), splits)
        places, blocks = np.arange(len(rows)), np.empty(len(rows), np.int64)
        blocks[np.lexsort((scramble(places, options.seed), strata))] = places % splits.n_blocks
        return Folds.of(rows, blocks, splits)
    given = getattr(options, by)
    values, codes = _codes(per_row(given, n, by) if by == "times" else given, n, rows, by)
    blocks, splits = blocks_by_value(by, values, np.bincount(codes), options)
    return Folds.of(rows, blocks[codes], splits)


def require_in_training(folds: Folds, chosen: Mask, words: str) -> None:
    """Refuse folds of which some would train on none of the `chosen` rows, which are described as "rows `words`"."""
    counts, splits = np.add.reduceat(chosen[folds.order], folds.edges[:-1], dtype=np.int64), folds.splits
    if (total := counts.sum()) == 0:
        raise InputError(f"there is no row {words}, and a fit needs some")
    training = counts.cumsum() - counts if splits.forward else total - counts
    if not training[splits.held_out].all():
        if total == 1:
            cause = f"there is only one row {words}"
        else:
            cause = f"no row {words} is in the first period" if splits.forward else f"every row {words} is in one fold"
        remedy = "add such rows, merge or drop a rare class, change the folds, or choose λ by select=bic or lambda"
        raise InputError(f"{cause}, so a fold would have none to learn from; {remedy}")


def blocks_by_value(
    by: str, values: Iterable[object], sizes: Indices, parameters: Parameters
) -> tuple[Indices, Splits]:
    """The block of each distinct fold id, group or time. They are given in order, with the rows of each."""
    if by == "fold_ids":
        return _by_label(values)
    blocks = (_by_group if by == "groups" else _by_time)(sizes, parameters)
    return blocks, Splits(int(blocks.max()) + 1, forward=by == "times")


def scramble(numbers: ArrayLike, seed: int) -> NDArray[np.uint64]:
    """Random bits that depend only on each number and the seed: the output function of SplitMix64."""
    bits = np.asarray(numbers).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))


def shuffled_blocks(first: int, count: int, n_blocks: int, seed: int) -> Indices:
    """The blocks of `count` rows from row `first` on. Each run of `n_blocks` rows takes them in a random order."""
    skipped = first % n_blocks
    runs = first - skipped + np.arange(-(-(skipped + count) // n_blocks) * n_blocks).reshape(-1, n_blocks)
    return scramble(runs, seed).argsort(axis=1).ravel()[skipped : skipped + count]


def fold_count(parameters: Parameters, units: int, noun: str, spare: int = 0) -> int:
    """How many folds to make of `units` rows, groups or times, of which `spare` are never tested."""
    count = parameters.cv_folds or max(2, min(DEFAULT_FOLDS, units - spare))
    if count + spare > units:
        remedy = "lower cv_folds or give lambda" if count > 2 else "give lambda to fit without it"
        raise InputError(f"cross-validation in {count} folds needs {count + spare} {noun}, not {units}; {remedy}")
    return count


def _codes(labels: ArrayLike, n: int, rows: Indices, name: str) -> tuple[NDArray[Any], Indices]:
    """The distinct labels in their sort order, and each row's place among them."""
    array = np.asarray(labels)
    if array.shape != (n,):
        raise InputError(f"{name} must have one value for each of the {n} rows, but has shape {array.shape}")
    array = array[rows]
    if array.dtype.kind == "i" and array.min() >= 0 and array.max() <= n:  # the usual case needs no sort
        present = np.bincount(array) > 0
        return present.nonzero()[0], (present.cumsum() - 1)[array]
    try:
        return np.unique(array, return_inverse=True)
    except TypeError:
        raise InputError(f"{name} must hold only numbers or only text") from None


def untested(labels: Iterable[object]) -> Mask:
    """Which fold ids are −1, as a number or as text."""
    return np.array([re.fullmatch(r"-1([.,]0*)?", str(label)) is not None for label in labels], np.bool_)


def _by_label(labels: Iterable[object]) -> tuple[Indices, Splits]:
    """The block of each distinct fold id. The rows that are never tested take the first."""
    spared = untested(labels)
    blocks = np.where(spared, 0, (~spared).cumsum() - (not spared.any()))
    if blocks.max() == 0:
        raise InputError("fold_ids must name at least 2 folds, or one beside −1")
    return blocks, Splits(int(blocks.max()) + 1, untested=bool(spared.any()))


def _by_group(sizes: Indices, parameters: Parameters) -> Indices:
    """Each group's block: the largest first, shuffled among equals, going to and fro across the folds."""
    count = fold_count(parameters, len(sizes), "groups")
    rank = np.lexsort((np.random.default_rng(parameters.seed).random(len(sizes)), -sizes)).argsort() % (2 * count)
    return np.asarray(np.minimum(rank, 2 * count - 1 - rank))


def _by_time(sizes: Indices, parameters: Parameters) -> Indices:
    """Each distinct time's block: one more period than folds, of about equal rows."""
    ends = sizes.cumsum()
    periods = fold_count(parameters, len(ends), "distinct times", spare=1) + 1
    steps = np.arange(periods - 1)
    cuts = np.searchsorted(ends, (steps + 1) * ends[-1] / periods)  # the last time of each period but the last
    cuts = np.minimum(np.maximum.accumulate(cuts - steps), len(ends) - periods) + steps  # no period is empty
    return np.searchsorted(cuts, np.arange(len(sizes)))
