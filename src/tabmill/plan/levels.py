"""Levels as whole-number codes, so that logic runs once for each distinct value."""

from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.core.parallel import cached_unlocked
from tabmill.plan.table import ROWS_IN_CACHE, map_blocks

FEW_ENOUGH_FOR_PYTHON = 2_500
"""More texts are matched by their 64-bit hashes, which is several times quicker. Among a million
levels, the chance that any two share one is 1 in 37 million."""

ROWS_WORTH_HASHING = 10_000
"""From here, hashing once to find both levels and codes repays the cost of setting up."""

MOST_EARLY_LEVELS = 2_000
"""With more levels than this in the first rows, many others are likely to follow."""

USUAL_TABLE_BITS, LARGEST_TABLE_BITS = 16, 21


def level_of(cell: Any) -> str | None:
    """The level that a cell of any type names: 1, 1.0 and "1" are one level."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        if cell != cell:
            return None
        return str(int(cell)) if cell.is_integer() else repr(float(cell))
    return str(cell)


def factorize(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each row's code, and the levels as text. Null's code is `len(levels)`.

    Levels come in order of first appearance, except that an Enum keeps its own, used or not.
    """
    dtype = column.dtype
    if isinstance(dtype, pl.Enum):
        return _filled(column.to_physical(), len(dtype.categories)), dtype.categories
    if dtype == pl.Categorical:
        return factorize(column.cast(pl.String))
    if dtype == pl.String and len(column) >= ROWS_WORTH_HASHING:
        return _factorize_by_hash(column, column.hash())
    distinct = _present(column.unique(maintain_order=True))
    if dtype == pl.String:
        return _Index(distinct).codes(column), distinct
    if dtype.is_float():
        distinct = distinct.drop_nans()
    levels = pl.Series([level_of(cell) for cell in distinct.to_list()], dtype=pl.String)
    if distinct.is_empty():
        return np.zeros(len(column), np.intp), levels
    positions = pl.Series(np.arange(len(distinct)))
    return _filled(column.replace_strict(distinct, positions, default=None), len(levels)), levels


def _factorize_by_hash(texts: pl.Series, hashes: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Where the first rows hold nearly every level, only the rows that they miss are searched."""
    firsts = hashes.head(ROWS_IN_CACHE).arg_unique()
    is_worth_it = len(texts) >= 2 * ROWS_IN_CACHE and len(firsts) <= MOST_EARLY_LEVELS
    if not is_worth_it and len(texts) > ROWS_IN_CACHE:
        firsts = hashes.arg_unique()
    levels = _present(texts[firsts])
    codes = _Index(levels).codes_of_hashes(hashes)
    if not is_worth_it or codes.max() <= len(levels):
        return codes, levels
    late = np.flatnonzero(codes >= len(levels))
    late_hashes = hashes[late]
    later = _present(texts[late[late_hashes.arg_unique().to_numpy()]])
    codes[late] = len(levels) + _Index(later).codes_of_hashes(late_hashes)
    return codes, pl.concat([levels, later], rechunk=True)


class LevelCounts(NamedTuple):
    """The levels that a column really holds. Null's code is `len(levels)`."""

    codes: np.ndarray
    levels: pl.Series
    counts: np.ndarray
    """The rows of each level, then those that are null."""

    def codes_among(self, kept: np.ndarray) -> np.ndarray:
        """What `codes_in` would give for the levels at these positions."""
        renumbered = np.full(len(self.counts), len(kept) + 1)
        renumbered[kept], renumbered[-1] = np.arange(len(kept)), len(kept)
        return renumbered.take(self.codes)


def tally(column: pl.Series) -> LevelCounts:
    """Like `factorize`, without an Enum's unused levels: they belong to other rows."""
    codes, levels = factorize(column)
    counts = np.bincount(codes, minlength=len(levels) + 1)
    used = counts > 0
    used[-1] = True
    if used.all():
        return LevelCounts(codes, levels, counts)
    renumbered = np.cumsum(used) - 1
    return LevelCounts(renumbered.take(codes), levels.filter(used[:-1]), counts[used])


def codes_in(column: pl.Series, levels: pl.Series) -> np.ndarray:
    """Each row's position in `levels`; `len(levels)` for null, and one more for any other value."""
    return Matcher(column).codes_in(levels)


class Matcher:
    """Gives `codes_in` for one column and many lists of levels, sharing what work it can."""

    def __init__(self, column: pl.Series) -> None:
        self._column, self._dtype = column, column.dtype

    @cached_unlocked
    def _own(self) -> tuple[np.ndarray, "_Index"]:
        codes, levels = factorize(self._column)
        return codes, _Index(levels)

    def look_up(self, levels: pl.Series, answers: np.ndarray) -> np.ndarray:
        """`answers[codes_in(levels)]`. The codes of a long text column are never held whole."""
        if self._dtype == pl.String and len(self._column) > ROWS_IN_CACHE:
            return _Index(levels).answers_to_hashes(self._column.hash(), answers)
        return answers.take(self.codes_in(levels))

    def codes_in(self, levels: pl.Series) -> np.ndarray:
        if self._dtype == pl.String:
            return _Index(levels).codes(self._column)
        codes, own = self._own
        if self._dtype != pl.Enum:
            return np.append(_Index(levels).codes(own.levels), len(levels)).take(codes)
        renumbered = np.full(len(own.levels) + 2, len(levels) + 1)
        renumbered[own.codes(levels)] = np.arange(len(levels))
        renumbered[-2] = len(levels)
        return renumbered.take(codes)


def from_codes(codes: np.ndarray | pl.Series, labels: pl.Series) -> pl.Series:
    """An Enum column with `labels[code]` in each row. Labels may repeat or be null."""
    levels = as_enum(labels)
    # Indexing spares the query that `gather` runs, but it cannot take null codes.
    return levels[codes] if isinstance(codes, np.ndarray) else levels.gather(codes)


def as_enum(labels: pl.Series) -> pl.Series:
    return labels.cast(pl.Enum(_present(labels).unique(maintain_order=True)))


def relabel(column: pl.Series, label: Callable[[str], str | None]) -> pl.Series:
    """An Enum column with each level's label, worked out once a level. Null stays null."""
    codes, levels, _ = tally(column)
    return from_codes(codes, pl.Series([*map(label, levels.to_list()), None], dtype=pl.String))


class _Index:
    """Finds texts among some levels, and codes them as `codes_in` does.

    It is about twice as quick as Polars' `replace_strict` or a cast to an Enum.
    """

    def __init__(self, levels: pl.Series) -> None:
        self.levels, self._unseen = levels.cast(pl.String), len(levels) + 1

    def codes(self, texts: pl.Series) -> np.ndarray:
        if len(texts) + len(self.levels) > FEW_ENOUGH_FOR_PYTHON:
            return self.codes_of_hashes(texts.cast(pl.String).hash())
        found = map(self._position.get, texts.to_list(), repeat(self._unseen))
        return np.fromiter(found, np.intp, len(texts))

    @cached_unlocked
    def _position(self) -> dict[str | None, int]:
        return {level: code for code, level in enumerate([*self.levels.to_list(), None])}

    def codes_of_hashes(self, hashes: pl.Series) -> np.ndarray:
        return map_blocks(self._finder, hashes.to_numpy())

    def answers_to_hashes(self, hashes: pl.Series, answers: np.ndarray) -> np.ndarray:
        find = self._finder
        return map_blocks(lambda block: answers.take(find(block), mode="clip"), hashes.to_numpy())

    @cached_unlocked
    def _finder(self) -> Callable[[np.ndarray], np.ndarray]:
        """A hash's first bits pick a level from a table. If it is not the one, a search decides."""
        with_null = pl.concat([self.levels, pl.Series([None], dtype=pl.String)])
        known, unseen = with_null.hash().to_numpy(), self._unseen
        needed = len(known).bit_length()
        bits = min(needed + 7, max(needed + 3, USUAL_TABLE_BITS), LARGEST_TABLE_BITS)
        table = np.full(2**bits, unseen)
        table[known[::-1] >> (64 - bits)] = np.arange(len(known))[::-1]
        order = known.argsort()
        ordered = known[order]

        def codes_of(wanted: np.ndarray) -> np.ndarray:
            codes = table.take((wanted >> (64 - bits)).view(np.int64), mode="clip")
            differs = known.take(codes, mode="clip") != wanted
            if not differs.any():
                return codes
            missed = np.flatnonzero(differs & (codes != unseen))
            nearest = order.take(ordered.searchsorted(wanted[missed]), mode="clip")
            codes[missed] = np.where(known[nearest] == wanted[missed], nearest, unseen)
            return codes

        return codes_of


def _present(column: pl.Series) -> pl.Series:
    return column.drop_nulls() if column.has_nulls() else column


def _filled(codes: pl.Series, null: int) -> np.ndarray:
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(null)
    return codes.to_numpy().astype(np.intp)


def run_starts(ordered: np.ndarray) -> np.ndarray:
    """For each value, where the run of equal values that holds it starts."""
    starts = np.arange(len(ordered))
    starts[1:] *= ordered[1:] != ordered[:-1]
    return np.maximum.accumulate(starts)
