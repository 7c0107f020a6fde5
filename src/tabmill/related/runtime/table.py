"""Related tables as a model keeps them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.core.display import first_few
from tabmill.core.duplicates import find_duplicates
from tabmill.core.errors import InputError, counted, listed, quoted
from tabmill.plan.context import Note
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.op import Op
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.related.runtime.keys import Key, timestamps
from tabmill.related.runtime.ops import BadCells, RelatedOp, RelatedRows
from tabmill.schema.runtime.inputs import read_cells
from tabmill.scoring.scorer import Side
from tabmill.tables.cells import Cells

ROWS_SHOWN = 3


class RelatedTable(Side, tag="RelatedTable"):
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

    rows: RelatedRows | None = None
    used: bool = True

    def saved(self) -> RelatedRows | None:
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

    def read(self, cells: Cells) -> RelatedRows:
        if not cells.frame.width:
            blank = pl.DataFrame(schema=dict.fromkeys(self.reading.inputs, pl.String))
            cells = replace(cells, frame=blank)
        table, notes = read_cells(self.reading, cells, {})
        keys = self.key.column([table[name] for name in self.keys])
        return self.indexed(table, keys, cells, notes)

    def indexed(
        self, table: Table, keys: pl.Series, cells: Cells, notes: Sequence[Note] = ()
    ) -> RelatedRows:
        """The cleaned rows that have a key, and a time if they need one, ready for the ops."""
        codes, distinct = factorize(keys)
        usable = codes < len(distinct)
        times = None if self.time is None else timestamps(table[self.time])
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
        return RelatedRows(
            distinct, sizes, None if times is None else times[kept], columns, tuple(bad)
        )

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
    return find_duplicates([pl.Series(codes), *(table[n] for n in table if n not in keys)])


def shown_key(table: Table, keys: Sequence[str], row: int) -> str:
    return quoted(", ".join(level_of(table[name][int(row)]) or "" for name in keys))


def shown_rows(table: Table, keys: Sequence[str], rows: np.ndarray, cells: Cells) -> str:
    """Such as `"B1" is in rows 2, 5, 9 and 4 more`."""
    numbers = [str(cells.row_number(row)) for row in rows[:ROWS_SHOWN]]
    return f"{shown_key(table, keys, rows[0])} is in rows {first_few(numbers, len(rows))}"


def _bad_cells(note: Note, codes: np.ndarray) -> BadCells:
    assert note.column is not None
    groups, first = np.unique(codes[note.rows], return_index=True)
    return BadCells(note.column, note.problem, groups, [note.cells[i] for i in first.tolist()])


def narrow_sides(sides: Sequence[Side], reading: Plan) -> tuple[tuple[Side, ...], Plan]:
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


def related_tables(sides: Sequence[Side]) -> list[RelatedTable]:
    return [side for side in sides if isinstance(side, RelatedTable)]
