"""The base of the ops that read cells as typed."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.plan.context import Context, Note
from tabmill.plan.op import Op
from tabmill.plan.parsing.markers import MARKERS, folded
from tabmill.plan.parsing.raw import Raw
from tabmill.tables.frames import as_text, plain_value

COLLECTIONS = (list, tuple, set, dict, bytes, np.ndarray)


class Outcome(NamedTuple):
    """What reading did to a cell. Cleaning counts these, and scoring notes the problems."""

    kind: str
    description: str
    problem: str | None = None

    @property
    def unreadable(self) -> bool:
        return self.kind == "unreadable"


def unreadable(expected: str) -> Outcome:
    return Outcome("unreadable", f"not {expected}, read as missing", f"is not {expected}")


BLANK = Outcome("missing", "blank, read as missing")
MARKED = Outcome("missing", "marked as having no value, read as missing")


class Parsed(NamedTuple):
    columns: list[pl.Series]
    outcomes: dict[Outcome, np.ndarray]
    """The rows that had each outcome."""


class Outcomes:
    """Collects the outcome of each distinct text, to spread over the rows that hold it."""

    def __init__(self, raw: Raw) -> None:
        self._raw = raw
        self._numbers: dict[Outcome | None, int] = {None: 0}
        self._of_text = np.zeros(len(raw.texts) + 1, np.uint8)

    def set(self, texts: int | np.ndarray, outcome: Outcome | None) -> None:
        self._of_text[texts] = self._numbers.setdefault(outcome, len(self._numbers))

    def rows(self) -> dict[Outcome, np.ndarray]:
        if len(self._numbers) == 1:
            return {}
        of_row = self._of_text.take(self._raw.codes)
        found = {
            outcome: np.flatnonzero(of_row == number)
            for outcome, number in self._numbers.items()
            if outcome
        }
        return {outcome: rows for outcome, rows in found.items() if len(rows)}


class Parse(Op):
    """Reads one column under its own name. Companions hold what its values cannot."""

    source: str
    kind: Kind
    markers: tuple[str, ...] | None = field(default=None, kw_only=True)
    """Lower-case cells that mean missing, if not the usual ones."""

    companions: tuple[str, ...] = field(default=(), kw_only=True)

    usual_markers: ClassVar[tuple[str, ...]] = MARKERS

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.source, *self.companions)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The kind of each output."""
        return (self.kind,)

    @abstractmethod
    def parse(self, raw: Raw) -> Parsed: ...

    @abstractmethod
    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], Outcome | None]:
        """Each output's value for a cell of one of Python's own types."""

    @cached_property
    def absent(self) -> dict[str, Outcome]:
        """The outcome of each folded text that means missing."""
        markers = self.usual_markers if self.markers is None else self.markers
        return dict.fromkeys(markers, MARKED) | {"": BLANK}

    def absence(self, text: str) -> Outcome | None:
        return self.absent.get(folded(text))

    def parse_each(self, raw: Raw) -> tuple[list[Any], dict[Outcome, np.ndarray]]:
        """The value for each of `raw.texts` and then for null, and the rows of each outcome."""
        values, outcomes = [], Outcomes(raw)
        for index, text in enumerate([*raw.texts.to_list(), None]):
            (value,), outcome = self.parse_one(text, raw.from_pandas)
            values.append(value)
            if outcome:
                outcomes.set(index, outcome)
        return values, outcomes.rows()

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        parsed = self.parse(Raw(columns[0], from_pandas=context.from_pandas))
        context.notes.extend(
            Note(self.source, outcome.problem, rows, columns[0].gather(rows), outcome.unreadable)
            for outcome, rows in parsed.outcomes.items()
            if outcome.problem
        )
        return parsed.columns

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        cell = plain_value(cells[0])
        if isinstance(cell, COLLECTIONS):
            cell = as_text(cell)
        is_nan = cell is None and isinstance(cells[0], float)
        values, outcome = self.parse_one(cell, context.from_pandas or is_nan)
        if outcome and outcome.problem:
            note = Note(self.source, outcome.problem, (0,), (cell,), outcome.unreadable)
            context.notes.append(note)
        return values
