"""The base of the ops that read cells as typed."""

import re
import zlib
from abc import abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import field
from enum import StrEnum, auto
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.plan.context import Context, Note
from tabmill.plan.levels import from_codes, level_of, tally
from tabmill.plan.op import Op
from tabmill.schema.runtime.markers import MARKERS, fold_case
from tabmill.schema.runtime.raw import Raw
from tabmill.schema.runtime.spellings import tidy_text
from tabmill.tables.frames import as_text, plain_value

COLLECTIONS = (list, tuple, set, dict, bytes, np.ndarray)


class RepairKind(StrEnum):
    """What reading did to some cells. The summary gives its name in lower case."""

    AMBIGUOUS = auto()
    BOUND = auto()
    DATE = auto()
    INFINITE = auto()
    MISSING = auto()
    NUMBER = auto()
    SENTINEL = auto()
    SPACING = auto()
    SPELLING = auto()
    TAGS = auto()
    TIME = auto()
    UNREADABLE = auto()
    UNSEEN = auto()

    @property
    def loses_value(self) -> bool:
        """Whether cells that held something were read as missing."""
        return self in (RepairKind.UNREADABLE, RepairKind.INFINITE, RepairKind.SENTINEL)


class CellOutcome(NamedTuple):
    """What reading did to a cell. Cleaning counts these, and scoring notes the problems."""

    kind: RepairKind
    description: str
    """For a repair, after the count of cells: "blank, read as missing"."""

    problem: str | None = None
    """For a scored row's note, after the cell: "is not a number". None if it needs no note."""

    stripped: str | None = None
    """What the cell said besides its value, such as the `<` of a bound."""

    @property
    def unreadable(self) -> bool:
        return self.kind is RepairKind.UNREADABLE

    @property
    def leaves_text(self) -> bool:
        """Whether the value alone would lose something that the cell says."""
        return self.stripped is not None or self.unreadable or self.kind is RepairKind.INFINITE

    def text_left(self, cell: Any) -> str | None:
        """What the text companion holds for the cell, if this outcome `leaves_text`."""
        return self.stripped or tidy_text(level_of(cell) or "") or None


def unreadable(expected: str) -> CellOutcome:
    problem = f"not {expected}"
    return CellOutcome(RepairKind.UNREADABLE, f"{problem}, read as missing", f"is {problem}")


BLANK = CellOutcome(RepairKind.MISSING, "blank, read as missing")
MARKED = CellOutcome(RepairKind.MISSING, "marked as having no value, read as missing")


class Parsed(NamedTuple):
    columns: list[pl.Series]
    outcomes: dict[CellOutcome, np.ndarray]
    """The rows that had each outcome."""


class OutcomeCollector:
    """Collects the outcome of each distinct text, to spread over the rows that hold it."""

    def __init__(self, raw: Raw) -> None:
        self._raw = raw
        self._numbers: dict[CellOutcome | None, int] = {None: 0}
        self._of_text = np.zeros(len(raw.texts) + 1, np.uint8)

    def set(self, texts: int | np.ndarray, outcome: CellOutcome | None) -> None:
        self._of_text[texts] = self._numbers.setdefault(outcome, len(self._numbers))

    def rows(self) -> dict[CellOutcome, np.ndarray]:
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

    usual_texts: tuple[int, ...] | None = field(default=None, kw_only=True)
    """If not None, the last companion holds whatever was stripped from a cell or could not be
    read. These are the `text_shape`s that recurred there in training, which need no note."""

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
        return (self.kind, *self.companion_kinds, *(Kind.CATEGORY,) * self.keeps_text)

    @property
    def keeps_text(self) -> bool:
        return self.usual_texts is not None

    @property
    def own_companions(self) -> int:
        """How many of the companions `parse` and `parse_one` give."""
        return len(self.companions) - self.keeps_text

    @property
    def companion_kinds(self) -> tuple[Kind, ...]:
        """Those of the `own_companions`."""
        return ()

    @abstractmethod
    def parse(self, raw: Raw) -> Parsed:
        """The values and the `own_companions` of a whole column."""

    @abstractmethod
    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        """Each output's value for a cell of one of Python's own types."""

    @cached_property
    def absent(self) -> dict[str, CellOutcome]:
        """The outcome of each folded text that means missing."""
        markers = self.usual_markers if self.markers is None else self.markers
        return dict.fromkeys(markers, MARKED) | {"": BLANK}

    def absence(self, text: str) -> CellOutcome | None:
        return self.absent.get(fold_case(text))

    def read(self, raw: Raw) -> Parsed:
        """`parse`, with the text that is left if the op keeps it."""
        parsed = self.parse(raw)
        if self.keeps_text:
            parsed.columns.append(texts_left(raw, parsed.outcomes))
        return parsed

    def _is_usual(self, text: str | None) -> bool:
        return bool(self.usual_texts and text and text_shape(text) in self.usual_texts)

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        parsed = self.read(Raw(columns[0], from_pandas=context.from_pandas))
        for outcome, rows in parsed.outcomes.items():
            if outcome.problem and outcome.leaves_text and self.usual_texts:
                codes, texts, _ = tally(parsed.columns[-1].gather(rows))
                rows = rows[~np.array([*map(self._is_usual, texts), False])[codes]]
            if outcome.problem and len(rows):
                cells = columns[0].gather(rows)
                context.notes.append(
                    Note(self.source, outcome.problem, rows, cells, outcome.unreadable)
                )
        return parsed.columns

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        if type(cell := cells[0]) is not str:
            cell = plain_value(cell)
            cell = as_text(cell) if isinstance(cell, COLLECTIONS) else cell
        is_nan = cell is None and isinstance(cells[0], float)
        values, outcome = self.parse_one(cell, context.from_pandas or is_nan)
        left = outcome.text_left(cell) if outcome and outcome.leaves_text else None
        if outcome and outcome.problem and not self._is_usual(left):
            note = Note(self.source, outcome.problem, (0,), (cell,), outcome.unreadable)
            context.notes.append(note)
        return values if self.usual_texts is None else [*values, left]


class ParseWords(Parse):
    """Reads each distinct text once. Null, blanks and missing markers have no value."""

    @abstractmethod
    def value_of(self, text: str, from_pandas: bool) -> tuple[Any, CellOutcome | None]:
        """The value of a text that is not absent."""

    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        text = level_of(cell)
        if text is None:
            return [None], None
        if absence := self.absence(text):
            return [None], absence
        value, outcome = self.value_of(text, from_pandas)
        return [value], outcome

    def parse_each(
        self, raw: Raw, unchanged: Container[str] = ()
    ) -> tuple[list[Any], dict[CellOutcome, np.ndarray]]:
        """The value for each of `raw.texts` and then for null, and the rows of each outcome.

        Texts among `unchanged` are known to be their own values.
        """
        values, outcomes = [*raw.texts.to_list(), None], OutcomeCollector(raw)
        for index in [index for index, text in enumerate(values) if text not in unchanged]:
            (values[index],), outcome = self.parse_one(values[index], raw.from_pandas)
            if outcome:
                outcomes.set(index, outcome)
        return values, outcomes.rows()


def texts_left(raw: Raw, outcomes: Mapping[CellOutcome, np.ndarray]) -> pl.Series:
    """For each row, what its value does not say, or null."""
    codes, texts = np.zeros(len(raw.series), np.intp), list[str | None]([None])
    for outcome, rows in outcomes.items():
        if outcome.leaves_text:
            own, cells, _ = tally(raw.series.gather(rows))
            codes[rows] = len(texts) + own
            texts += map(outcome.text_left, cells.to_list())
    return from_codes(codes, pl.Series(texts, dtype=pl.String))


def text_shape(text: str) -> int:
    """A checksum that `See note 12` and `see note 7` share."""
    return zlib.crc32(re.sub(r"\d+", "0", text.lower()).encode(errors="replace"))
