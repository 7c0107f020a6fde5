"""What a plan's columns are while it is described in primitives.

Whatever follows from a few levels or bins is a table, and ops simply run on that table. So an op on
levels is never written a second time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import quoted
from tabmill.export.expression import Expr, as_expr
from tabmill.export.keys import Key, Match
from tabmill.export.refusal import Unportable
from tabmill.plan import table
from tabmill.plan.levels import level_of
from tabmill.plan.op import Op
from tabmill.plan.ops.cross import JOINER, MISSING
from tabmill.plan.plan import Plan

UNSEEN = "\0(any other)"
"""Stands for every level that an op does not know."""


class Column(ABC):
    @abstractmethod
    def among(self, levels: Iterable[str]) -> "Finite":
        """The column for an op that tells only these levels, null and all others apart."""

    @property
    def number(self) -> Expr:
        raise Unportable("levels as if they were numbers")

    @cached_property
    def feature(self) -> Expr:
        """As a predictor gets it."""
        return self.number.single().named(self.number.name or "feature")

    def is_missing(self) -> Expr:
        found = self.among(())
        return found.key.select(found.series.is_null().to_numpy())


@dataclass(eq=False)
class Finite(Column):
    """One cell for each position of a key."""

    key: Key
    cells: table.Column
    sources: Sequence[str | None] = ()
    """The level that each position stands for, if the key reads levels."""

    bins: tuple[np.ndarray, Sequence[str]] | None = None
    """On a scorecard, each position's bin and each bin's label."""

    name: str = "feature"

    def among(self, levels: Iterable[str]) -> "Finite":
        return self

    @property
    def series(self) -> pl.Series:
        return table.as_series(self.cells)

    @cached_property
    def number(self) -> Expr:
        return self.key.select(table.floats_of(self.cells)).named(self.name)

    @cached_property
    def singles(self) -> np.ndarray:
        return table.Table({"": self.cells}, len(self.series)).matrix(np.float32)[:, 0]

    @cached_property
    def feature(self) -> Expr:
        return self.key.select(self.singles).named(self.name)

    @cached_property
    def coded(self) -> tuple[dict[str, int], Expr]:
        """A number for each level as a cross spells it, and the row's."""
        labels = [MISSING if cell is None else level_of(cell) for cell in self.series]
        codes = {str(label): code for code, label in enumerate(dict.fromkeys(labels))}
        return codes, self.key.select([codes[str(label)] for label in labels])

    def after(self, op: Op) -> list["Finite"]:
        """The outputs of an op that reads only this column."""
        given = table.Table(dict.fromkeys(op.inputs, self.cells), len(self.series))
        made = Plan(op.inputs, (op,), op.outputs).run(given)
        return [Finite(self.key, made.columns[n], self.sources, name=n) for n in op.outputs]


def _matched(value: Expr, levels: dict[Any, str]) -> Finite:
    """`levels` has the level for each of the values that are told apart."""
    known = sorted(levels)
    cells = [*(levels[each] for each in known), UNSEEN, None]
    return Finite(Match(value, known), pl.Series(cells, dtype=pl.String), cells)


@dataclass(eq=False)
class Text(Column):
    value: Expr
    _found: dict[frozenset[str], Finite] = field(default_factory=dict)

    def among(self, levels: Iterable[str]) -> Finite:
        wanted = frozenset(levels) - {""}
        if wanted not in self._found:
            self._found[wanted] = _matched(self.value, {level: level for level in wanted})
        return self._found[wanted]


@dataclass(eq=False)
class Number(Column):
    value: Expr
    is_boolean: bool = False

    @property
    def number(self) -> Expr:
        return self.value

    @cached_property
    def feature(self) -> Expr:
        return self.value if self.is_boolean else super().feature

    def among(self, levels: Iterable[str]) -> Finite:
        if self.is_boolean:
            return _matched(self.value, {0.0: "false", 1.0: "true"})
        known = {}
        for level in levels:
            with suppress(ValueError):
                if level_of(value := float(level)) == level and np.isfinite(value):
                    known[value] = level
        return _matched(self.value, known)

    def is_missing(self) -> Expr:
        return as_expr(np.isnan(self.value))


@dataclass(eq=False)
class Date(Column):
    seconds: Expr

    @cached_property
    def days(self) -> Expr:
        return self.seconds / 86_400

    def among(self, levels: Iterable[str]) -> Finite:
        raise Unportable(f"the dates of {quoted(self.seconds.name)} as levels")

    def is_missing(self) -> Expr:
        return as_expr(np.isnan(self.seconds))


@dataclass(eq=False)
class Filled(Column):
    """Levels whose gaps an op fills."""

    column: Column
    op: Op

    def among(self, levels: Iterable[str]) -> Finite:
        return self.column.among(levels).after(self.op)[0]


@dataclass(eq=False)
class Crossed(Column):
    """A combination is found by one whole number, in which each part's code is a digit."""

    parts: Sequence[Column]

    def among(self, levels: Iterable[str]) -> Finite:
        count = len(self.parts)
        readings = [(own, level) for level in levels for own in _cuts(level.split(JOINER), count)]
        combined, numbers, stride = as_expr(0), np.zeros(len(readings)), 1
        for place, part in enumerate(self.parts):
            codes, code = part.among({own[place] for own, _ in readings}).coded
            numbers += stride * np.array([codes.get(own[place], np.nan) for own, _ in readings])
            combined, stride = combined + stride * code, stride * len(codes)
        pairs = zip(numbers.tolist(), readings, strict=True)
        return _matched(combined, {key: level for key, (_, level) in pairs if key == key})


def _cuts(pieces: list[str], count: int) -> Iterator[list[str]]:
    """A level may itself hold the joiner, so a label can have several readings."""
    if len(pieces) == count:
        yield pieces
    elif count == 1:
        yield [JOINER.join(pieces)]
    else:
        for end in range(1, len(pieces) - count + 2):
            for rest in _cuts(pieces[end:], count - 1):
                yield [JOINER.join(pieces[:end]), *rest]
