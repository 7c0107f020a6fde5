"""Finds rows that would give each other away across a validation split."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from tabmill.errors import counted, quoted
from tabmill.findings import Finding
from tabmill.kinds import STRINGS, Kind
from tabmill.plan.table import Table, as_floats

FEWEST_GROUPS = 20
TIMES_CHANCE = 10
FEWEST_EXPECTED_DIFFERENCES = 8
MOST_COPIES_AMONG_POPULAR_ROWS = 5
ROWS_FOR_A_FIRST_LOOK = 20_000


def kin(
    table: Table,
    kinds: Mapping[str, Kind],
    features: Sequence[str],
    target: np.ndarray,
    given: np.ndarray | None = None,
) -> tuple[np.ndarray | None, list[Finding]]:
    """A code that rows share if they must share a fold, joined with any `given` groups."""
    groups, findings = given, []
    for codes, finding in _ties(table, kinds, features, target):
        joined = codes if groups is None else _joined(groups, codes)
        enough = FEWEST_GROUPS if given is None else min(FEWEST_GROUPS, given.max() + 1)
        # Ties can chain most rows into one group, which leaves nothing to validate on.
        if joined.max() + 1 >= enough and (given is not None or _spread_out(joined)):
            groups = joined
            findings.append(finding)
    return groups, findings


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
    first = _first_rows(column.to_physical().alias("key").to_frame())
    missing = column.is_null().to_numpy()
    return _compact(np.where(missing, np.arange(len(column)), first))


def _first_rows(frame: pl.DataFrame) -> np.ndarray:
    first = pl.col("row").min().over(frame.columns)
    return frame.with_row_index("row").select(first).to_series().to_numpy()


def _compact(first_rows: np.ndarray) -> np.ndarray:
    return (np.cumsum(first_rows == np.arange(len(first_rows))) - 1)[first_rows]


def _spread_out(groups: np.ndarray) -> bool:
    return bool(np.bincount(groups).max() < len(groups) / 2)


def _ties(
    table: Table, kinds: Mapping[str, Kind], features: Sequence[str], target: np.ndarray
) -> Iterator[tuple[np.ndarray, Finding]]:
    copies = _copies(table.select(features), target)
    if copies is not None:
        repeats = counted(len(copies) - int(copies.max()) - 1, "row")
        message = f"{repeats} repeat another row. They stay, and share a validation fold with it."
        yield copies, Finding("repeats", None, message)
    in_use = set(features)
    for name in table:
        if kinds[name] is Kind.IDENTIFIER:
            if table[name].drop_nulls().n_unique() < table[name].count():
                message = f"Rows with the same {quoted(name)} share a validation fold."
                yield codes_of(table[name]), Finding("repeats", name, message)
        elif name in in_use and _is_key(table[name], kinds[name], target):
            message = (
                f"The target never varies within a value of {quoted(name)}, so those rows share "
                "a validation fold: the score is for values that the model has not seen."
            )
            yield codes_of(table[name]), Finding("repeats", name, message)


def _copies(table: Table, target: np.ndarray) -> np.ndarray | None:
    """Codes of identical rows, unless there are none or chance explains them."""
    frame, rows = table.numbered(), table.height
    if not table or frame.hash_rows().n_unique() == rows:
        return None
    codes = _compact(_first_rows(frame))
    outcome = pl.Series("target", target)
    sizes = np.bincount(_first_rows(pl.DataFrame({"row_code": codes, "target": outcome})))
    pairs = (sizes * (sizes - 1.0)).sum() / 2
    chance = rows * (rows - 1) / 2
    for column in [*frame.get_columns(), outcome]:
        chance *= ((column.unique_counts().to_numpy() / rows) ** 2).sum()
    if pairs <= TIMES_CHANCE * chance or codes.max() <= rows / 50:
        return None
    first = np.unique(codes, return_index=True)[1][codes]
    later = first != np.arange(rows)
    if (target != target[first])[later].mean() <= _chance_of_differing(target) / 4:
        return codes
    # Copies share their outcome. A common row whose outcomes differ is merely a popular one.
    popular = np.bincount(codes)[codes] > MOST_COPIES_AMONG_POPULAR_ROWS
    codes = _compact(np.where(popular, np.arange(rows), first))
    return codes if codes.max() + 1 < rows else None


def _chance_of_differing(target: np.ndarray) -> float:
    return 1 - float(((np.unique_counts(target).counts / len(target)) ** 2).sum())


def _is_key(column: pl.Series, kind: Kind, target: np.ndarray) -> bool:
    """Whether the column has many repeated values, and the target is fixed within each."""
    if kind not in STRINGS and kind is not Kind.NUMBER:
        return False
    for rows in (min(ROWS_FOR_A_FIRST_LOOK, len(column)), len(column)):
        values = column.slice(0, rows)
        keys = as_floats(values.rank("dense") if kind in STRINGS else values)
        present = ~np.isnan(keys)
        keys, outcomes = keys[present], target[:rows][present]
        order = np.argsort(keys)
        same_key, same_outcome = np.diff(keys[order]) == 0, np.diff(outcomes[order]) == 0
        if not same_outcome[same_key].all():
            return False
    levels, repeats = int((~same_key).sum()) + 1, int(same_key.sum())
    if levels < FEWEST_GROUPS or repeats < len(column) / 4:
        return False
    if repeats * _chance_of_differing(outcomes) < FEWEST_EXPECTED_DIFFERENCES:
        return False
    return kind in STRINGS or _unordered(keys, outcomes[order][np.append(True, ~same_key)])


def _unordered(keys: np.ndarray, outcomes: np.ndarray) -> bool:
    """Whole numbers whose neighbours say nothing of each other are labels, not a measurement."""
    centred = outcomes - outcomes.mean()
    return bool((keys % 1 == 0).all() and centred[1:] @ centred[:-1] < 0.5 * (centred @ centred))


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(first.max()) + 1
    size = offset + int(second.max()) + 1
    links = coo_array((np.ones(len(first), bool), (first, second + offset)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]
