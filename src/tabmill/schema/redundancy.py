"""Columns and rows that add nothing."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import counted, quoted
from tabmill.core.parallel import each
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.levels import factorize
from tabmill.plan.table import Table

HANDFUL = 3
ROWS_FOR_EACH_OF_A_HANDFUL = 200
ROWS_GLANCED_AT = 1_000
ROWS_FOR_EACH_RECODED_LEVEL = 2
FEWEST_ROWS_TO_SHOW_A_RECODING = 20


class ColumnCheck(NamedTuple):
    reason: str | None
    fingerprint: Hashable = None
    """Equal for columns that may be copies of each other."""


def find_uninformative(table: Table, kinds: Mapping[str, Kind]) -> dict[str, str]:
    """The reason why each column that a model cannot learn from is of no use."""
    names = list(table)
    surveys = each(lambda name: _survey(table[name], kinds[name]), names, table.height)
    reasons, alike = {}, defaultdict[Hashable, list[str]](list)
    for name, survey in zip(names, surveys, strict=True):
        if survey.reason:
            reasons[name] = survey.reason
        else:
            alike[survey.fingerprint].append(name)
    for group in alike.values():
        if len(group) > 1:
            reasons |= _copies(table.select(group), kinds)
    return {name: reasons[name] for name in names if name in reasons}


def _survey(column: pl.Series, kind: Kind) -> ColumnCheck:
    if column.null_count() == len(column):
        return ColumnCheck("empty")
    if kind is Kind.IDENTIFIER:
        return ColumnCheck("an identifier")
    head = column.head(ROWS_GLANCED_AT)
    if head.n_unique() <= HANDFUL + 1:
        differing = len(column) - int(column.unique_counts().max())  # type: ignore[arg-type]
        if not differing:
            return ColumnCheck("constant")
        if differing <= min(HANDFUL, len(column) / ROWS_FOR_EACH_OF_A_HANDFUL):
            return ColumnCheck(f"constant but for {counted(differing, 'row')}")
    return ColumnCheck(None, _digest(head, recoded=kind in CATEGORICAL))


def _copies(table: Table, kinds: Mapping[str, Kind]) -> dict[str, str]:
    """Among columns that start alike, those that repeat another to the end."""
    groups = defaultdict[bytes, list[str]](list)
    for name, column in table.items():
        # Columns whose levels hardly repeat match one to one by chance.
        recoded = kinds[name] in CATEGORICAL and len(column) >= max(
            FEWEST_ROWS_TO_SHOW_A_RECODING, ROWS_FOR_EACH_RECODED_LEVEL * column.n_unique()
        )
        groups[_digest(column, recoded=recoded)].append(name)
    reasons: dict[str, str] = {}
    for group in groups.values():
        kept = max(group, key=lambda name: _descriptiveness(table[name], kinds[name]))
        reasons |= {name: f"a copy of {quoted(kept)}" for name in group if name != kept}
    return reasons


def _digest(column: pl.Series, *, recoded: bool) -> bytes:
    """Equal for equal columns or, if `recoded`, for columns that differ only in their labels."""
    if recoded:
        values = factorize(column.to_physical())[0]
    else:
        values = (column.cast(pl.String) if column.dtype == pl.Enum else column).hash().to_numpy()
    return blake2b(values.tobytes(), salt=b"recoded" if recoded else b"").digest()


def _descriptiveness(column: pl.Series, kind: Kind) -> int:
    if kind is not Kind.CATEGORY:
        return 0
    return int(column.unique().cast(pl.String).str.len_chars().sum())


def repeated_rows(table: Table, kinds: Mapping[str, Kind]) -> np.ndarray:
    """True for each later copy of a row, where an identifier shows that it is the same thing."""
    repeated = np.zeros(table.height, bool)
    identifiers = [table[name] for name in table if kinds.get(name) is Kind.IDENTIFIER]
    if not identifiers:
        return repeated
    suspects = np.logical_or.reduce([column.is_not_null().to_numpy() for column in identifiers])
    for column in identifiers:
        suspects &= _may_repeat(column)
    rows = np.flatnonzero(suspects)
    if len(rows):
        cells = table.take(rows).numbered()
        repeated[rows] = (
            ~cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        )
    return repeated


def _may_repeat(column: pl.Series) -> np.ndarray:
    # Sorting hashes is several times faster than grouping millions of distinct texts.
    hashes = column.hash()
    ordered = np.sort(hashes.to_numpy())
    repeats = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    return hashes.is_in(repeats.implode()).to_numpy()
