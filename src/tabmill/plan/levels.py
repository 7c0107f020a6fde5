"""Levels as whole-number codes, so that logic runs once for each distinct value."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.plan.table import piecemeal

FEW_ENOUGH_FOR_PYTHON = 400
ROWS_WORTH_HASHING = 10_000
"""From here, text is matched by its 64-bit hash, which is several times quicker. Among a million
levels, the chance that any two share one is 1 in 37 million."""

LARGEST_TABLE_BITS = 21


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
    if isinstance(column.dtype, pl.Enum):
        levels = column.dtype.categories
        return _filled(column.to_physical(), len(levels)), levels
    if column.dtype == pl.Categorical:
        column = column.cast(pl.String)
    if column.dtype == pl.String and len(column) >= ROWS_WORTH_HASHING:
        hashes = column.hash()
        distinct = column.gather(hashes.arg_unique()).drop_nulls()
        return _codes_of_hashes(hashes, distinct), distinct
    distinct = column.unique(maintain_order=True).drop_nulls()
    if column.dtype == pl.String:
        return codes_in(column, distinct), distinct
    if column.dtype.is_float():
        distinct = distinct.drop_nans()
    levels = pl.Series([level_of(cell) for cell in distinct.to_list()], dtype=pl.String)
    if distinct.is_empty():
        return np.zeros(len(column), np.intp), levels
    positions = pl.Series(np.arange(len(distinct)))
    return _filled(column.replace_strict(distinct, positions, default=None), len(levels)), levels


class Tally(NamedTuple):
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


def tally(column: pl.Series) -> Tally:
    """Like `factorize`, without an Enum's unused levels: they belong to other rows."""
    codes, levels = factorize(column)
    counts = np.bincount(codes, minlength=len(levels) + 1)
    used = counts > 0
    used[-1] = True
    if used.all():
        return Tally(codes, levels, counts)
    renumbered = np.cumsum(used) - 1
    return Tally(renumbered.take(codes), levels.filter(used[:-1]), counts[used])


def codes_in(column: pl.Series, levels: pl.Series) -> np.ndarray:
    """Each row's position in `levels`; `len(levels)` for null, and one more for any other value."""
    null, unseen = len(levels), len(levels) + 1
    if column.dtype != pl.String:
        codes, own = factorize(column)
        return np.append(codes_in(own, levels), null).take(codes)
    if len(column) >= ROWS_WORTH_HASHING:
        return _codes_of_hashes(column.hash(), levels)
    if len(column) + len(levels) <= FEW_ENOUGH_FOR_PYTHON:
        position = {level: code for code, level in enumerate([*levels.to_list(), None])}
        return np.array([position.get(cell, unseen) for cell in column.to_list()], np.intp)
    found = column.cast(pl.Enum(levels), strict=False).to_physical()
    if found.null_count() == column.null_count():
        return _filled(found, null)
    codes = _filled(found, unseen)
    if column.has_nulls():
        codes[column.is_null().to_numpy()] = null
    return codes


def from_codes(codes: np.ndarray | pl.Series, labels: pl.Series) -> pl.Series:
    """An Enum column with `labels[code]` in each row. Labels may repeat or be null."""
    return labels.cast(pl.Enum(labels.drop_nulls().unique(maintain_order=True))).gather(codes)


def relabelled(column: pl.Series, label: Callable[[str], str | None]) -> pl.Series:
    """An Enum column with each level's label, worked out once a level. Null stays null."""
    codes, levels, _ = tally(column)
    return from_codes(codes, pl.Series([*map(label, levels.to_list()), None], dtype=pl.String))


def _codes_of_hashes(hashes: pl.Series, levels: pl.Series) -> np.ndarray:
    """A hash's first bits pick a level from a table. If it is not the one, a search decides."""
    known = levels.cast(pl.String).extend_constant(None, 1).hash().to_numpy()
    bits = min(len(known).bit_length() + 7, LARGEST_TABLE_BITS)
    unseen = len(known)
    table = np.full(2**bits, unseen)
    table[known[::-1] >> (64 - bits)] = np.arange(len(known))[::-1]
    order = known.argsort()
    ordered = known[order]

    def codes_of(wanted: np.ndarray) -> np.ndarray:
        codes = table.take((wanted >> (64 - bits)).view(np.int64))
        missed = np.flatnonzero((known.take(codes, mode="clip") != wanted) & (codes != unseen))
        nearest = order.take(ordered.searchsorted(wanted[missed]), mode="clip")
        codes[missed] = np.where(known[nearest] == wanted[missed], nearest, unseen)
        return codes

    return piecemeal(codes_of, hashes.to_numpy())


def _filled(codes: pl.Series, null: int) -> np.ndarray:
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(null)
    return codes.to_numpy().astype(np.intp)
