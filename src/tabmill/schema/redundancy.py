"""Columns and rows that add nothing."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.duplicates import find_duplicates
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
BUCKETS = 64


class ColumnCheck(NamedTuple):
    reason: str | None
    """Why the column is of no use, if it alone shows that."""

    fingerprint: Hashable = None
    """Equal for columns that may be copies of each other."""


def find_uninformative(table: Table, kinds: Mapping[str, Kind]) -> dict[str, str]:
    """The reason why each column that a model cannot learn from is of no use."""
    names = list(table)
    checks = each(lambda name: _check_column(table[name], kinds[name]), names, table.height)
    reasons, alike = {}, defaultdict[Hashable, list[str]](list)
    for name, check in zip(names, checks, strict=True):
        if check.reason:
            reasons[name] = check.reason
        else:
            alike[check.fingerprint].append(name)
    for group in alike.values():
        if len(group) > 1:
            reasons |= _copies(table.select(group), kinds)
    return {name: reasons[name] for name in names if name in reasons}


def _check_column(column: pl.Series, kind: Kind) -> ColumnCheck:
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
    identified = _identified_rows(table, kinds)
    if not identified.any():
        return identified
    # Identifiers seldom repeat, so they rule out the most rows.
    names = sorted(table, key=lambda name: kinds.get(name) is not Kind.IDENTIFIER)
    return identified & find_duplicates([table[name] for name in names])


class RepeatedRowsOnDisk:
    """`repeated_rows` of a table that comes in batches.

    Each row's 128-bit hash waits in `folder`, in buckets that each fit in memory.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._rows = folder, 0

    def add(self, table: Table, kinds: Mapping[str, Kind]) -> None:
        rows, before = np.flatnonzero(_identified_rows(table, kinds)), self._rows
        self._rows += table.height
        if not len(rows):
            return
        cells = table.numbered().with_columns(pl.selectors.enum().cast(pl.String))
        hashes = [cells.hash_rows(seed).to_numpy()[rows] for seed in (0, 1)]
        entries = np.column_stack([*hashes, (rows + before).astype(np.uint64)])
        buckets = hashes[0] % BUCKETS
        for bucket in range(BUCKETS):
            with (self._folder / str(bucket)).open("ab") as file:
                file.write(entries[buckets == bucket].tobytes())

    def positions(self) -> np.ndarray:
        """The sorted positions of the rows that are later copies of others."""
        found = [np.empty(0, np.int64)]
        for path in self._folder.iterdir():
            entries = np.fromfile(path, np.int64).reshape(-1, 3)
            entries = entries[entries[:, 0].argsort(kind="stable")]
            found.append(entries[1:, 2][(entries[1:, :2] == entries[:-1, :2]).all(axis=1)])
        return np.sort(np.concatenate(found))


def _identified_rows(table: Table, kinds: Mapping[str, Kind]) -> np.ndarray:
    """True for each row that has a value in some identifier column."""
    identified = np.zeros(table.height, bool)
    for name in table:
        if kinds.get(name) is Kind.IDENTIFIER:
            identified |= table[name].is_not_null().to_numpy()
    return identified
