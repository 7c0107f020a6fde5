"""The ways in which a row finds its place in a table of values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabmill.export.expression import Expr, P, where


class Key(ABC):
    """Gives each row one of a few positions."""

    @abstractmethod
    def select(self, values: Any) -> Expr:
        """Each row's value, or row of values, from one for each position."""


@dataclass(eq=False)
class PlainKey(Key):
    """The last position is that of a missing cell."""

    value: Expr

    def select(self, values: Any) -> Expr:
        table = np.asarray(values, np.float64).reshape(len(values), -1)
        reached = table[:-1] if self.value.complete else table
        complete = not np.isnan(reached).any()
        return Expr(P.LOOKUP, [self.value], (self, table), width=table.shape[1], complete=complete)


@dataclass(eq=False)
class Steps(PlainKey):
    """How many of the rising edges a number reaches."""

    edges: np.ndarray


@dataclass(eq=False)
class Match(PlainKey):
    """A cell's place among sorted numbers or texts. Any other cell has the next position."""

    known: Sequence[Any]

    @property
    def is_text(self) -> bool:
        return self.value.primitive is P.INPUT and self.value.data.is_text


@dataclass(eq=False)
class Flagged(Key):
    """Another key's positions, and then one for each flag. The last flag that is 1 wins."""

    key: Key
    flags: Sequence[Expr]

    def select(self, values: Any) -> Expr:
        own = len(values) - len(self.flags)
        found = self.key.select(values[:own])
        for flag, value in zip(self.flags, values[own:], strict=True):
            found = where(flag == 1, value, found)
        return found


def at_position(position: Expr, values: np.ndarray) -> Expr:
    """The values at a whole number that is never missing."""
    padded = np.concatenate([values, values[-1:]])
    return Steps(position, np.arange(1.0, len(values))).select(padded)
