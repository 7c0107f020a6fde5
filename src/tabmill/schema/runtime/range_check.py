"""The op that notes rows on which a model has little to go by."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.display import number
from tabmill.plan.context import Context, Note
from tabmill.plan.op import WideOp

End = float | datetime


class RangeCheck(WideOp, tag="Doubt"):
    """Passes its columns on as they are, with a note for a far value or a mostly blank row."""

    ranges: dict[str, tuple[End, End]]
    """The least and the greatest value in training."""

    limits: dict[str, tuple[End, End]]
    """Beyond these, a value is far."""

    usually_filled: tuple[str, ...]

    def lineage(self) -> Sequence[tuple[str, ...]]:
        return [(name,) for name in self.sources]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        for place, name, low, high in self._watched:
            column: Any = columns[place]
            if column.count() and not low <= column.min() <= column.max() <= high:
                rows = (~column.is_between(low, high)).arg_true()
                context.notes.append(Note(name, self._far(name), rows.to_numpy(), column[rows]))
        gappy = [columns[place] for place in self._filled if columns[place].has_nulls()]
        if 2 * len(gappy) > len(self._filled):
            blanks = np.sum([column.is_null().to_numpy() for column in gappy], axis=0)
            for count in np.unique(blanks[2 * blanks > len(self._filled)]).tolist():
                context.notes.append(self._blank(count, np.flatnonzero(blanks == count)))
        return columns

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        for place, name, low, high in self._watched:
            if (cell := cells[place]) is not None and not low <= cell <= high:
                context.notes.append(Note(name, self._far(name), (0,), (cell,)))
        if None in cells:
            count = sum(cells[place] is None for place in self._filled)
            if 2 * count > len(self._filled):
                context.notes.append(self._blank(count, (0,)))
        return cells

    @cached_property
    def _watched(self) -> list[tuple[int, str, Any, Any]]:
        return [(self.sources.index(name), name, *ends) for name, ends in self.limits.items()]

    @cached_property
    def _filled(self) -> list[int]:
        return [self.sources.index(name) for name in self.usually_filled]

    def _far(self, name: str) -> str:
        low, high = (
            end.date() if isinstance(end, datetime) else number(end) for end in self.ranges[name]
        )
        return f"is far outside the training range, {low} to {high}"

    def _blank(self, count: int, rows: np.ndarray | Sequence[int]) -> Note:
        problem = (
            f"blank or unreadable: {count} of the {len(self._filled)} cells that are usually filled"
        )
        return Note(None, problem, rows, [None] * len(rows))
