"""The ops that read categories, codes and booleans."""

import re
from collections.abc import Callable, Sequence
from dataclasses import field
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from tabmill.core.errors import quoted
from tabmill.kinds import Kind
from tabmill.plan.levels import from_codes, level_of
from tabmill.schema.runtime.checksums import checksum
from tabmill.schema.runtime.markers import MARKERS_AMONG_WORDS, TRUTH, fold_case
from tabmill.schema.runtime.parse import CellOutcome, Parsed, ParseWords, RepairKind, unreadable
from tabmill.schema.runtime.raw import Raw
from tabmill.schema.runtime.spellings import (
    spelling_key,
    tidy_text,
    without_zero_decimals,
    word_for,
)

Key = TypeVar("Key")

MOST_LEVELS_WITH_INITIALS = 12
RESPELLED = CellOutcome(RepairKind.SPELLING, "spelled another way, merged with their level")
UNSEEN = CellOutcome(RepairKind.UNSEEN, "not seen in training, kept", "was not seen in training")
LIKENED = CellOutcome(
    RepairKind.SPELLING,
    "not seen in training, read as the one level that they can stand for",
    "was read as the one known level that it can stand for",
)
NOT_A_BOOLEAN = unreadable("true or false")
_DECIMAL = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


class ParseLevel(ParseWords, tag="ParseLevel"):
    """Gives each cell the spelling that its level had in training. An unseen level passes."""

    levels: list[str]
    aliases: dict[str, str] = field(default_factory=dict)
    """The level for each spelling key that is not the level's own, such as an initial."""

    merge: bool = True
    pandas_null: str | None = None
    """The level, such as `NA`, that a null in a pandas frame must have been."""

    expects_unseen: bool = False

    usual_markers: ClassVar[tuple[str, ...]] = MARKERS_AMONG_WORDS

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.levels)

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        return {**_unique_by(spelling_key, self.levels), **self.aliases} if self.merge else {}

    @cached_property
    def _by_number(self) -> dict[Decimal, str | None]:
        return _unique_by(Decimal, list(filter(_DECIMAL.fullmatch, self.levels)))

    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        text = level_of(cell)
        if text in self._known:
            return [text], None
        return self._null(from_pandas) if text is None else super().parse_one(text, from_pandas)

    def value_of(self, text: str, from_pandas: bool) -> tuple[Any, CellOutcome | None]:
        text = tidy_text(text)
        if level := text if text in self._known else self._by_key.get(spelling_key(text)):
            return level, RESPELLED
        if level := self._likened(text):
            return level, RESPELLED if from_pandas and not text.isalpha() else LIKENED
        return text or None, None if self.expects_unseen else UNSEEN

    def _null(self, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        if not from_pandas or self.pandas_null is None:
            return [None], None
        action = f"read as {quoted(self.pandas_null)}, which pandas turns into null"
        outcome = CellOutcome(RepairKind.SPELLING, f"null, {action}", f"was {action}")
        return [self.pandas_null], outcome

    def _likened(self, text: str) -> str | None:
        """The level of a code that lost or gained leading zeros, or of an initial."""
        if _DECIMAL.fullmatch(text):
            return self._by_number.get(Decimal(text))
        few_words = len(self.levels) <= MOST_LEVELS_WITH_INITIALS and self.merge
        if few_words and len(text) == 1 and all(len(level) > 1 for level in self.levels):
            return word_for(text.casefold(), self.levels)
        return None

    def parse(self, raw: Raw) -> Parsed:
        levels, outcomes = self.parse_each(raw, self._known)
        return Parsed([from_codes(raw.codes, pl.Series(levels, dtype=pl.String))], outcomes)


class ParseUnnamedLevel(ParseLevel, tag="ParseUnnamedLevel"):
    """Knows some levels only by their checksums, so that a model file does not name them."""

    unnamed: np.ndarray = field(kw_only=True)

    @cached_property
    def _unnamed(self) -> frozenset[int]:
        return frozenset(self.unnamed.tolist())

    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        (level,), outcome = super().parse_one(cell, from_pandas)
        if level is not None and level not in self._known:
            level = without_zero_decimals(level) if self.kind is Kind.CODE else level
            outcome = None if outcome and checksum(level) in self._unnamed else outcome
        return [level], outcome


def _unique_by(key: Callable[[str], Key], levels: Sequence[str]) -> dict[Key, str | None]:
    """The level that has each key, or None where several do."""
    found: dict[Key, str | None] = {}
    for level, its_key in zip(levels, map(key, levels), strict=True):
        found[its_key] = None if its_key in found else level
    return found


class ParseBoolean(ParseWords, tag="ParseBoolean"):
    def value_of(self, text: str, from_pandas: bool) -> tuple[Any, CellOutcome | None]:
        truth = TRUTH.get(fold_case(text))
        return truth, NOT_A_BOOLEAN if truth is None else None

    def parse(self, raw: Raw) -> Parsed:
        if raw.series.dtype == pl.Boolean:
            return Parsed([raw.series], {})
        truths, outcomes = self.parse_each(raw)
        return Parsed([pl.Series(truths, dtype=pl.Boolean).gather(raw.codes)], outcomes)
