"""Ops that know values again without holding them. Checksums never change between releases."""

import struct
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import from_codes, level_of, tally
from tabmill.plan.op import ColumnOp, WideOp
from tabmill.plan.ops.dates import elapsed_days, elapsed_days_one
from tabmill.plan.table import as_floats
from tabmill.schema.runtime.spellings import spelling_key

WORD = 2**64 - 1
MIXER = 0x9E3779B97F4A7C15
DROPPED_BITS = 24
"""Forty bits tell a million values apart, yet fit a great many others as well as the real one."""

NOISY_BITS = 8
"""A number's last bits depend on the order in which it was added up."""

RARE = "(rare)"


def checksum(level: str, exact: bool = False) -> int:
    """Unless `exact`, equal for the spellings of one level, and with or without leading zeros."""
    key = level if exact else spelling_key(level)
    key = key.lstrip("0") if key.isdigit() and not exact else key
    return int.from_bytes(blake2b(key.encode(errors="replace"), digest_size=5).digest())


def checksums(levels: Iterable[str], exact: bool = False) -> np.ndarray:
    return np.fromiter((checksum(level, exact) for level in levels), np.uint64)


def differ_only_in_spelling(column: pl.Series) -> bool:
    """Whether only exact checksums keep all of a cleaned column's levels apart."""
    if column.dtype not in (pl.String, pl.Enum):
        return False
    levels = tally(column).levels
    return len(np.unique(checksums(levels.to_list()))) < len(levels)


def row_checksums(columns: Sequence[pl.Series], exact: bool) -> np.ndarray:
    return _mixed(_bits_of_column(column, exact) for column in columns)


def _mixed(bits: Iterable[Any]) -> Any:
    """The same for whole numbers as for arrays of them."""
    total = 0
    for own in bits:
        total = ((total ^ own) + 1) * MIXER & WORD
        total = (total ^ total >> 32) * MIXER & WORD
    return total >> DROPPED_BITS


def _rounded(bits: Any) -> Any:
    return (bits + 2 ** (NOISY_BITS - 1) >> NOISY_BITS) + 1


def _bits_of_column(column: pl.Series, exact: bool) -> np.ndarray:
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        numbers = elapsed_days(column) if column.dtype.is_temporal() else as_floats(column)
        return _rounded((numbers + 0.0).view(np.uint64)) * ~np.isnan(numbers)
    codes, levels, _ = tally(column)
    return np.append(checksums(levels.to_list(), exact), np.uint64(0))[codes]


def _bits_of_cell(cell: Any, exact: bool) -> int:
    if cell is None or cell != cell:
        return 0
    if isinstance(cell, str):
        return checksum(cell, exact)
    number = elapsed_days_one(cell) if isinstance(cell, date) else cell + 0.0
    return _rounded(int.from_bytes(struct.pack(">d", number)))


def _positions(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each one's position among the sorted `known`, or their number if it is not there."""
    at = known.searchsorted(wanted)
    return np.where(np.append(known, np.uint64(WORD))[at] == wanted, at, len(known))


class Recognise(WideOp, tag="Recognise"):
    """1 if a training row had the same values in all the sources, else 0."""

    known: np.ndarray
    """The sorted `row_checksums` of the training rows."""

    exact: bool = False

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        found = _positions(self.known, row_checksums(columns, self.exact)) < len(self.known)
        return [pl.Series(found.astype(np.float64))]

    @cached_property
    def _known(self) -> frozenset[int]:
        return frozenset(self.known.tolist())

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return [float(_mixed(_bits_of_cell(cell, self.exact) for cell in cells) in self._known)]


class Pseudonym(ColumnOp, tag="Pseudonym"):
    """Gives each known level a number in place of its name, and any other one shared label."""

    known: np.ndarray
    """The sorted checksums of the levels. A level's number is its position here."""

    exact: bool = False

    def column(self, values: pl.Series) -> pl.Series:
        codes, levels, _ = tally(values)
        found = _positions(self.known, checksums(levels.to_list(), self.exact))
        numbers = pl.Series(found).cast(pl.String)
        labels = numbers.replace(str(len(self.known)), RARE).extend_constant(None, 1)
        return from_codes(codes, labels)

    @cached_property
    def _numbers(self) -> dict[int, str]:
        return {own: str(position) for position, own in enumerate(self.known.tolist())}

    def cell(self, value: Any) -> str | None:
        level = level_of(value)
        return None if level is None else self._numbers.get(checksum(level, self.exact), RARE)
