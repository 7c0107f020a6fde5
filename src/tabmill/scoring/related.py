"""Related tables as a model keeps them, and as they are passed to it again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from tabmill.errors import InputError, counted, listed, quoted
from tabmill.options import Related
from tabmill.plan.context import Context, Note
from tabmill.plan.keys import Key, moments
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.op import Op
from tabmill.plan.ops.related import BadCells, RelatedOp, Rows
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.scoring.inputs import found_names, matched, refuse_unreadable
from tabmill.scoring.scorer import Side
from tabmill.tables.cells import Cells
from tabmill.tables.files import is_url
from tabmill.tables.load import load

ROWS_SHOWN = 3


class RelatedTable(Side):
    origin: str
    """The name that the table has by itself. Joins of one table share it."""

    header: tuple[str, ...]
    """Every column that it had in training, by which it is known when it is passed again."""

    reading: Plan
    keys: tuple[str, ...]
    key: Key
    time: str | None
    many: bool
    """Whether a key may have several rows."""

    rows: Rows | None = None
    used: bool = True

    def saved(self) -> Rows | None:
        return self.rows

    @property
    def must_be_passed(self) -> bool:
        return bool(self.used) and self.rows is None

    def describe(self) -> str:
        name = quoted(self.name)
        if not self.used:
            return f"The model does not use {name}, and holds none of its rows."
        if self.rows is None:
            return f"The model holds no rows of {name}: pass them with --related when scoring."
        held = listed(dict.fromkeys([*self.keys, *self.rows.columns]))
        return f"The model holds {counted(len(self.rows.keys), 'row')} of {name}: {held}."

    def read(self, cells: Cells) -> Rows:
        if not cells.frame.width:
            blank = pl.DataFrame(schema=dict.fromkeys(self.reading.inputs, pl.String))
            cells = replace(cells, frame=blank)
        context = Context(from_pandas=cells.from_pandas)
        table = self.reading.run(matched(cells, self.reading.inputs), context)
        refuse_unreadable(context.notes, table.height, cells.name)
        keys = self.key.column([table[name] for name in self.keys])
        return self.indexed(table, keys, cells, context.notes)

    def indexed(
        self, table: Table, keys: pl.Series, cells: Cells, notes: Sequence[Note] = ()
    ) -> Rows:
        """The cleaned rows that have a key, and a time if they need one, ready for the ops."""
        codes, distinct = factorize(keys)
        usable = codes < len(distinct)
        times = None if self.time is None else moments(table[self.time])
        bad = [_bad_cells(note, codes) for note in notes if note.unreadable]
        if not self.many:
            usable &= self._first_of_key(table, codes, usable, cells)
        if times is not None and self.many:
            usable &= ~np.isnan(times)
        kept = np.flatnonzero(usable)
        if times is not None:
            kept = kept[times[kept].argsort(kind="stable")]
        kept = kept[np.argsort(codes[kept] * len(kept) + np.arange(len(kept)))]
        sizes = np.bincount(codes[kept], minlength=len(distinct))
        columns = dict(table.select(n for n in table if n not in self.keys).take(kept))
        return Rows(distinct, sizes, None if times is None else times[kept], columns, tuple(bad))

    def _first_of_key(
        self, table: Table, codes: np.ndarray, usable: np.ndarray, cells: Cells
    ) -> np.ndarray:
        """A row that only repeats another says nothing new. One that differs is a fault."""
        first = pl.Series(codes).is_first_distinct().to_numpy()
        clashes = np.flatnonzero(usable & ~first)
        if len(clashes):
            clashes = clashes[~exact_repeats(table, codes, self.keys)[clashes]]
        if len(clashes):
            rows = np.flatnonzero(codes == codes[clashes[0]])
            raise InputError(
                f"{quoted(self.name)} must have one row for each {listed(self.keys)}, but "
                f"{shown_rows(table, self.keys, rows, cells)}. Keep one of them, or add a "
                "column to the key."
            )
        return first


def exact_repeats(table: Table, codes: np.ndarray, keys: Sequence[str]) -> np.ndarray:
    """The rows that equal an earlier row, given the code of each row's key."""
    rest = table.select(name for name in table if name not in keys).numbered()
    frame = pl.DataFrame([pl.Series("key", codes), *rest.get_columns()])
    return ~frame.to_struct().is_first_distinct().to_numpy()


def shown_key(table: Table, keys: Sequence[str], row: int) -> str:
    return quoted(", ".join(level_of(table[name][int(row)]) or "" for name in keys))


def shown_rows(table: Table, keys: Sequence[str], rows: np.ndarray, cells: Cells) -> str:
    """Such as `"B1" is in rows 2, 5, 9 and 4 more`."""
    numbers = ", ".join(str(cells.row_number(row)) for row in rows[:ROWS_SHOWN])
    more = f" and {len(rows) - ROWS_SHOWN:,} more" if len(rows) > ROWS_SHOWN else ""
    return f"{shown_key(table, keys, rows[0])} is in rows {numbers}{more}"


def _bad_cells(note: Note, codes: np.ndarray) -> BadCells:
    groups, first = np.unique(codes[note.rows], return_index=True)
    return BadCells(note.column, note.problem, groups, [note.cells[i] for i in first.tolist()])


def narrowed(sides: Sequence[Side], reading: Plan) -> tuple[tuple[Side, ...], Plan]:
    """The same, with only the features that `reading` gives out and the columns behind them."""
    reading = reading.pruned()
    wanted = {*reading.outputs, *(name for op in reading.ops for name in op.inputs)}
    ops: list[Op] = [op.keeping(wanted) if isinstance(op, RelatedOp) else op for op in reading.ops]
    joins = {op.side: op for op in ops if isinstance(op, RelatedOp)}

    def narrow(side: RelatedTable) -> RelatedTable:
        if side.name not in joins:
            return replace(side, reading=Plan.passing(()), rows=None, used=False)
        columns = joins[side.name].columns_read
        needed = dict.fromkeys([*side.keys, *filter(None, [side.time]), *columns])
        rows = side.rows and side.rows.with_only(columns)
        return replace(side, reading=side.reading.pruned(needed), rows=rows)

    kept = tuple(narrow(side) if isinstance(side, RelatedTable) else side for side in sides)
    return kept, replace(reading, ops=tuple(ops))


def passed_sides(sides: Sequence[Side], passed: Sequence[Any]) -> dict[str, Any]:
    """The rows of each related table in use: those passed, or else those that were saved."""
    tables = [side for side in sides if isinstance(side, RelatedTable)]
    if passed and not tables:
        raise InputError("The model was trained without related tables, so leave --related out.")
    if passed and all(isinstance(item, Mapping) for item in passed):
        passed = [passed]
    given = _assigned(tables, passed)
    found = {}
    for side in (side for side in tables if side.used):
        found[side.name] = side.read(given[side]) if side in given else side.saved()
        if found[side.name] is None:
            raise InputError(
                f"The model needs the rows of {quoted(side.name)} that belong to the rows to "
                f"score, with the columns {listed(side.reading.inputs)}. Pass them with "
                "--related FILE, or related=[...] in Python."
            )
    return found


def _assigned(sides: list[RelatedTable], passed: Sequence[Any]) -> dict[RelatedTable, Cells]:
    claims = defaultdict[tuple[RelatedTable, ...], list[Cells]](list)
    expected = [name for side in sides for name in side.keys]
    for item in passed:
        data, name = (item.data, item.name) if isinstance(item, Related) else (item, None)
        cells = load(data, expected=expected)
        named = [side for side in sides if side.name == name]
        claims[tuple(named or _most_alike(sides, cells, name or file_stem(data)))].append(cells)
    given: dict[RelatedTable, Cells] = {}
    # A table that was passed for one join wins over one that could serve several.
    for claimed, tables in sorted(claims.items(), key=lambda claim: -len(claim[0])):
        if len(tables) == 1 and len({side.origin for side in claimed}) == 1:
            tables = tables * len(claimed)
        if claimed and len(tables) != len(claimed):
            raise InputError(
                f"{counted(len(tables), 'related table')} passed could be "
                f"{listed(side.name for side in claimed)}. Pass one for each, in the order of "
                "training, or name each with Related(..., name=...)."
            )
        given.update(zip(claimed, tables, strict=False))
    return given


def _most_alike(sides: list[RelatedTable], cells: Cells, name: str | None) -> list[RelatedTable]:
    def likeness(side: RelatedTable) -> tuple[int, bool, int]:
        shared = len(found_names(cells.frame.columns, side.header))
        return shared, name in (side.name, side.origin), -len(side.header)

    # An empty list of records has no columns to be known by.
    if not cells.frame.width:
        return [side for side in sides if side.many]
    best = max(map(likeness, sides))
    if not best[0]:
        raise InputError(
            f"The related table with the columns {listed(cells.frame.columns)} is none of those "
            f"that the model knows: {listed(side.name for side in sides)}."
        )
    return [side for side in sides if likeness(side) == best]


def file_stem(data: Any) -> str | None:
    if not isinstance(data, str | PathLike) or is_url(fspath(data)):
        return None
    return PurePath(data).name.partition(".")[0] or None
