"""Ops that bring in the columns of a related table, or statistics of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tabmill.core.errors import quoted
from tabmill.core.parallel import check_polars_threads
from tabmill.core.records import Record
from tabmill.plan.context import Context, Note
from tabmill.plan.levels import codes_in
from tabmill.plan.op import WideOp
from tabmill.related.runtime.aggregates import GroupedColumn, RowGroups, concat_ranges
from tabmill.related.runtime.keys import Key, timestamp, timestamps
from tabmill.tables.frames import plain_value


class BadCells(Record):
    """Cells of a related table that could not be read: one for each key that has any."""

    column: str
    problem: str
    groups: np.ndarray
    """Sorted."""

    cells: list[Any]


class RelatedRows(Record, tag="Rows"):
    """A cleaned related table, with the rows of each key together and in order of time."""

    keys: pl.Series
    sizes: np.ndarray
    times: np.ndarray | None
    columns: dict[str, pl.Series]
    bad: tuple[BadCells, ...] = ()

    @cached_property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def group_of(self) -> dict[str | None, int]:
        return {key: group for group, key in enumerate(self.keys.to_list())}

    def with_only(self, names: Iterable[str]) -> "RelatedRows":
        return replace(self, columns={name: self.columns[name] for name in names})


class Feature(Record, tag="Feature"):
    column: str | None
    """None for a statistic of the rows themselves."""

    statistic: str = "value"
    by: str | None = None
    """The column that picks the row: the amount of `largest`, or the date that a value awaits."""

    days: int | None = None
    """The length of the window that ends at the cut-off."""


class KeyCells(WideOp, tag="KeyCells"):
    """Copies a key before cleaning reads it, and perhaps takes 999 for missing."""

    pandas_null: str | None = None
    """The key, such as `NA`, that a null in a pandas frame must have been."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        if context.from_pandas and self.pandas_null and columns[0].has_nulls():
            return [columns[0].cast(pl.String).fill_null(self.pandas_null)]
        return list(columns)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return [plain_value(cells[0])]


class RelatedOp(WideOp):
    """Reads the key's parts and then, if there is one, each row's cut-off."""

    side: str
    key: Key
    label: str
    """What notes call the key."""

    features: tuple[Feature, ...]
    by_day: bool = False
    """Related rows have dates without times, so those of the cut-off's own day may be later."""

    rows: RelatedRows | None = field(default=None, kw_only=True)
    """The table itself, unless it is a side input."""

    reads_side = True

    @property
    def columns_read(self) -> tuple[str, ...]:
        names = (name for feature in self.features for name in (feature.column, feature.by))
        return tuple(dict.fromkeys(name for name in names if name is not None))

    def keeping(self, wanted: set[str]) -> Self:
        kept = {n: f for n, f in zip(self.names, self.features, strict=True) if n in wanted}
        return replace(self, names=tuple(kept), features=tuple(kept.values()))

    def _rows(self, context: Context) -> RelatedRows:
        return self.rows or context.sides[self.side]

    def _cutoffs(self, columns: Sequence[pl.Series]) -> np.ndarray | None:
        return timestamps(columns[-1], self.by_day) if len(columns) > len(self.key.by_day) else None

    def _groups(self, columns: Sequence[pl.Series], context: Context) -> np.ndarray:
        """Each row's group, or -1."""
        rows = self._rows(context)
        groups = codes_in(self.key.column(columns[: len(self.key.by_day)]), rows.keys)
        if len(unknown := np.flatnonzero(groups > len(rows.keys))):
            context.notes.append(self._unknown(unknown, columns[0].gather(unknown)))
        groups[groups >= len(rows.keys)] = -1
        self._note_bad_cells(groups, context)
        return groups

    def _group(self, cells: Sequence[Any], context: Context) -> int:
        key = self.key.cell(cells[: len(self.key.by_day)])
        group = self._rows(context).group_of.get(key, -1)
        if group < 0 and key is not None:
            context.notes.append(self._unknown((0,), cells[:1]))
        self._note_bad_cells((group,), context)
        return group

    def _unknown(self, rows: Any, cells: Any) -> Note:
        return Note(self.label, f"has no row in {quoted(self.side)}", rows, cells)

    def _note_bad_cells(self, groups: Any, context: Context) -> None:
        for bad in self._rows(context).bad:
            if len(hit := np.flatnonzero(np.isin(groups, bad.groups))):
                cells = [bad.cells[i] for i in np.searchsorted(bad.groups, np.take(groups, hit))]
                context.notes.append(Note(f"{self.side}.{bad.column}", bad.problem, hit, cells))


class Join(RelatedOp, tag="Join"):
    """The columns of the key's one row. A row, or a date, from after the cut-off is missing."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        rows, groups = self._rows(context), self._groups(columns, context)
        cutoffs = self._cutoffs(columns)

        def before_cutoff(times: np.ndarray) -> np.ndarray:
            return np.where(np.append(times, np.nan)[groups] < cutoffs, groups, -1)

        if rows.times is not None:
            groups = before_cutoff(rows.times)

        @cache
        def positions(date: str | None) -> pl.Series:
            seen = groups if date is None else before_cutoff(timestamps(rows.columns[date]))
            return pl.Series(seen).replace(-1, None)

        return [rows.columns[str(f.column)].gather(positions(f.by)) for f in self.features]

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        rows, group = self._rows(context), self._group(cells, context)
        cutoff = timestamp(cells[-1], self.by_day) if len(cells) > len(self.key.by_day) else np.nan
        if group < 0 or (rows.times is not None and not rows.times[group] < cutoff):
            return [None] * len(self.features)
        return [
            rows.columns[str(feature.column)][group]
            if feature.by is None or timestamp(rows.columns[feature.by][group]) < cutoff
            else None
            for feature in self.features
        ]


class Aggregate(RelatedOp, tag="Aggregate"):
    """Statistics of the key's rows: of those before the cut-off, if there is one."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        groups = self._groups(columns, context)
        return self._summarised(self._rows(context), groups, self._cutoffs(columns))

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        check_polars_threads()
        rows, group = self._rows(context), np.array([self._group(cells, context)])
        cutoff = None if rows.times is None else np.array([timestamp(cells[-1], self.by_day)])
        return [column[0] for column in self._summarised(rows, group, cutoff)]

    def _summarised(
        self, rows: RelatedRows, owner: np.ndarray, cutoffs: np.ndarray | None
    ) -> list[pl.Series]:
        # Only the groups that this batch asks for are read.
        asked = np.zeros(len(rows.keys) + 1, bool)
        asked[owner] = True
        asked[:-1] &= rows.sizes > 0
        needed = np.flatnonzero(asked[:-1])
        taken = concat_ranges(rows.starts[needed], rows.sizes[needed])
        owner = np.append(np.where(asked, asked.cumsum() - 1, -1)[:-1], -1)[owner]
        times = None if rows.times is None else rows.times[taken]
        groups = RowGroups(rows.sizes[needed], owner, times, cutoffs)
        of = {n: GroupedColumn(rows.columns[n].gather(taken), groups) for n in self.columns_read}
        with np.errstate(over="ignore", invalid="ignore"):
            return [_as_series(_statistic(feature, groups, of)) for feature in self.features]


def _as_series(made: pl.Series | np.ndarray) -> pl.Series:
    if isinstance(made, pl.Series):
        return made
    return pl.Series(np.where(np.isinf(made), np.nan, made), nan_to_null=True)


_OF_A_COLUMN = {
    name: getattr(GroupedColumn, name)
    for name in ("mean", "min", "max", "std", "distinct", "commonest", "last", "tags", "text")
}


def _statistic(feature: Feature, groups: RowGroups, of: dict[str, GroupedColumn]) -> Any:
    match feature.statistic:
        case "count":
            return groups.count(feature.days)
        case "days_since_first":
            return groups.days_since(groups.begin)
        case "days_since_last":
            return groups.days_since(groups.last())
        case "sum":
            return of[str(feature.column)].sum(feature.days)
        case "largest":
            return of[str(feature.column)].where_greatest(of[str(feature.by)].values)
    return _OF_A_COLUMN[feature.statistic](of[str(feature.column)])
