"""Finds rows that repeat each other, and would give each other away across a validation split."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from tabmill.core.duplicates import find_first_rows, number_groups
from tabmill.core.errors import counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import Kind
from tabmill.plan.table import Table

FEWEST_GROUPS = 20
TIMES_CHANCE = 10
MOST_COPIES_AMONG_POPULAR_ROWS = 5

Tie = tuple[np.ndarray, list[Finding]]
"""A code that rows share if they must share a fold, and what to say of it."""


def merge_ties(
    ties: Iterable[Tie], given: np.ndarray | None
) -> tuple[np.ndarray | None, list[Finding]]:
    """The groups that keep every tie, and any `given` groups, whole."""
    groups, findings = given, []
    for codes, said in ties:
        joined = codes
        if groups is not None:
            ends = (groups, codes + groups.max() + 1)
            joined = components(int(ends[1].max()) + 1, *ends)[groups]
        enough = FEWEST_GROUPS if given is None else min(FEWEST_GROUPS, given.max() + 1)
        # Ties can chain most rows into one group, which leaves nothing to validate on.
        if joined.max() + 1 >= enough and (given is not None or is_spread_out(joined)):
            groups = joined
            findings += said
    return groups, findings


def find_repeats(
    table: Table, kinds: Mapping[str, Kind], features: Sequence[str], target: np.ndarray
) -> Iterator[Tie]:
    """Rows that are the same beyond chance, and rows that share an identifier."""
    copies = _copies(table.select(features), target)
    if copies is not None:
        rows = counted(len(copies) - int(copies.max()) - 1, "row")
        message = f"{rows} repeat another row. They stay, and share a validation fold with it."
        yield copies, [Finding(FindingKind.REPEATS, None, message)]
    for name in table:
        is_identifier = kinds[name] is Kind.IDENTIFIER
        if is_identifier and table[name].drop_nulls().n_unique() < table[name].count():
            message = f"Rows with the same {quoted(name)} share a validation fold."
            yield codes_of(table[name]), [Finding(FindingKind.REPEATS, name, message)]


def seen_before(table: Table, earlier: Table, target: np.ndarray) -> np.ndarray:
    """Which rows copy an earlier one, unless chance explains it. `target` covers both tables."""

    def stacked(name: str) -> pl.Series:
        parts = [earlier[name], table[name]]
        return pl.concat(
            [part.cast(pl.String) if part.dtype == pl.Enum else part for part in parts]
        )

    codes = _copies(Table({name: stacked(name) for name in earlier}, len(target)), target)
    if codes is None:
        return np.zeros(table.height, bool)
    return np.isin(codes[earlier.height :], codes[: earlier.height])


def codes_of(column: pl.Series) -> np.ndarray:
    """Codes from 0 in order of appearance; each missing cell gets one of its own."""
    first = find_first_rows([column.to_physical()])
    return number_groups(np.where(column.is_null().to_numpy(), np.arange(len(column)), first))


def shared_codes(table: Table) -> np.ndarray:
    """Codes from 0 that rows share if they agree on every column. Missing agrees with missing."""
    return number_groups(find_first_rows(list(table.values())))


def is_spread_out(groups: np.ndarray) -> bool:
    """Whether every group has fewer than half of the rows."""
    return bool(np.bincount(groups).max() < len(groups) / 2)


def _copies(table: Table, target: np.ndarray) -> np.ndarray | None:
    """Codes of identical rows, unless there are none or chance explains them."""
    if not table:
        return None
    rows, first = table.height, find_first_rows(list(table.values()))
    later = first != np.arange(rows)
    if not later.any():
        return None
    codes, outcome = number_groups(first), pl.Series(target)
    sizes = np.bincount(find_first_rows([pl.Series(codes), outcome]))
    pairs = (sizes * (sizes - 1.0)).sum() / 2
    chance = rows * (rows - 1) / 2
    for column in [*table.values(), outcome]:
        chance *= ((column.unique_counts().to_numpy() / rows) ** 2).sum()
    if pairs <= TIMES_CHANCE * chance or codes.max() <= rows / 50:
        return None
    if (target != target[first])[later].mean() <= _chance_of_differing(target) / 4:
        return codes
    # Copies share their outcome. A common row whose outcomes differ is merely a popular one.
    popular = np.bincount(codes)[codes] > MOST_COPIES_AMONG_POPULAR_ROWS
    codes = number_groups(np.where(popular, np.arange(rows), first))
    return codes if codes.max() + 1 < rows else None


def _chance_of_differing(target: np.ndarray) -> float:
    return 1 - float(((np.unique_counts(target).counts / len(target)) ** 2).sum())


def components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of `size` things, a code that it shares with all that these pairs link it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]
