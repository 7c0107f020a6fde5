"""Gaps filled by a model of the other columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.records import Record
from tabmill.learners.predictors.base import Predictor
from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, factorize, from_codes, level_of
from tabmill.plan.op import WideOp
from tabmill.plan.table import (
    Array,
    Column,
    as_floats,
    as_series,
    floats_of,
    in_numpy,
    takes_deferred,
)

FARTHEST = 1e6
"""In standard deviations."""


class Clue(Record, tag="Clue"):
    """How a model reads one column: as a standardised number, or by its levels."""

    centre: float = 0.0
    scale: float = 1.0
    levels: pl.Series | None = None

    def numbers(self, column: pl.Series) -> np.ndarray:
        """Standardised values or level positions, with NaN for anything else."""
        if self.levels is None:
            return (as_floats(column) - self.centre) / self.scale
        codes = codes_in(column, self.levels)
        return np.where(codes < len(self.levels), codes, np.nan)

    def numbers_at(self, column: Column, rows: np.ndarray) -> np.ndarray:
        if self.levels is None and in_numpy(column):
            return (column.floats().take(rows) - self.centre) / self.scale
        return self.numbers(as_series(column).gather(rows))

    @cached_property
    def positions(self) -> dict[str | None, int]:
        levels = [] if self.levels is None else self.levels.to_list()
        return {level: position for position, level in enumerate(levels)}

    def number(self, cell: Any) -> float:
        if self.levels is not None:
            return self.positions.get(level_of(cell), np.nan)
        return np.nan if cell is None else (cell - self.centre) / self.scale


def features_of(numbers: np.ndarray, clues: Sequence[Clue], *, dense: bool) -> np.ndarray:
    """A model's features. `dense` ones have no gaps, and an indicator for each level."""
    numbers = np.where(np.isfinite(numbers), numbers.clip(-FARTHEST, FARTHEST), np.nan)
    if not dense:
        return numbers.astype(np.float32)
    filled = np.where(np.isnan(numbers), 0.0, numbers)
    pieces = [
        filled[:, at : at + 1]
        if clue.levels is None
        else numbers[:, at : at + 1] == np.arange(len(clue.positions))
        for at, clue in enumerate(clues)
    ]
    return np.concatenate(pieces, axis=1, dtype=np.float32)


class Predict(WideOp, tag="Predict"):
    """Fills the gaps of the first source from the others, each read by its clue."""

    clues: tuple[Clue, ...]
    dense: bool
    predictor: Predictor
    answers: tuple[Any, ...]
    """The classes to choose from, or else the least and the greatest number to give."""

    classifies: bool

    def unsavable(self) -> str | None:
        return self.predictor.unsavable()

    def lineage(self) -> Sequence[tuple[str, ...]]:
        # Most cells pass through, so an explanation belongs with the column itself.
        return [self.sources[:1]]

    def _guesses(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers, or positions in `answers`."""
        if not len(numbers):
            return np.zeros(0, np.intp)
        predicted = self.predictor.predict(features_of(numbers, self.clues, dense=self.dense))
        if not self.classifies:
            return predicted[:, 0].clip(*self.answers)
        return (predicted[:, 0] > 0.5) * 1 if len(self.answers) == 2 else predicted.argmax(axis=1)

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        own, *others = columns
        is_null = np.isnan(own.floats()) if in_numpy(own) else as_series(own).is_null().to_numpy()
        gaps, pairs = np.flatnonzero(is_null), zip(self.clues, others, strict=True)
        guesses = self._guesses(np.array([clue.numbers_at(c, gaps) for clue, c in pairs]).T)
        if isinstance(self.answers[0], str):
            codes, levels = factorize(as_series(own))
            codes[gaps] = len(levels) + guesses
            return [from_codes(codes, pl.concat([levels, pl.Series(self.answers)]))]
        values = floats_of(own).copy()
        values[gaps] = np.take(self.answers, guesses) if self.classifies else guesses
        return [Array(values != 0 if isinstance(self.answers[0], bool) else values)]

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        own, *others = cells
        if own is not None:
            return [level_of(own) if isinstance(self.answers[0], str) else own]
        numbers = [clue.number(cell) for clue, cell in zip(self.clues, others, strict=True)]
        guess = self._guesses(np.array([numbers], np.float64))[0].item()
        return [self.answers[guess] if self.classifies else guess]
