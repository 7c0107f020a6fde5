"""The ops that read free text, identifiers and tag lists. They hold none of the training cells."""

import re
from typing import Any

import numpy as np
import polars as pl

from tabmill.kinds import TAG_SEPARATOR, Kind
from tabmill.plan.levels import level_of
from tabmill.schema.runtime.markers import SPACES
from tabmill.schema.runtime.parse import (
    BLANK,
    MARKED,
    CellOutcome,
    Parse,
    Parsed,
    ParseWords,
    RepairKind,
)
from tabmill.schema.runtime.raw import Raw
from tabmill.schema.runtime.spellings import tidy_text, without_zero_decimals

TRIMMED = CellOutcome(RepairKind.SPACING, "with stray characters at an end, trimmed")
RELISTED = CellOutcome(
    RepairKind.TAGS, f"holding a list, rewritten with {TAG_SEPARATOR} between its tags"
)


class ParseText(Parse, tag="ParseText"):
    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        text = level_of(cell)
        if text is None or self.absence(text):
            return [None], None
        text = text.strip(SPACES)
        return [without_zero_decimals(text) if self.kind is Kind.IDENTIFIER else text], None

    def parse(self, raw: Raw) -> Parsed:
        if not self.markers and self._are_whole_numbers(raw):
            return Parsed([raw.series.cast(pl.String)], {})
        cells = raw.series if raw.is_text else raw.texts.extend_constant(None, 1).gather(raw.codes)
        texts = cells.str.strip_chars(SPACES)
        if self.kind is Kind.IDENTIFIER and texts.str.ends_with("0").any():
            dotted = texts.str.contains(".0", literal=True).any()
            texts = texts.str.replace(r"^(-?\d+)\.0+$", "$1") if dotted else texts
        blank, marked = _rows(texts == ""), self._marked(texts)
        if len(blank) or len(marked):
            texts = texts.scatter(np.union1d(blank, marked), None)
        outcomes = {BLANK: blank, MARKED: marked, TRIMMED: _rows(texts != cells)}
        return Parsed([texts], {outcome: rows for outcome, rows in outcomes.items() if len(rows)})

    def _are_whole_numbers(self, raw: Raw) -> bool:
        if not raw.is_text or self.kind is not Kind.IDENTIFIER:
            return raw.series.dtype.is_integer()
        return raw.series.cast(pl.Int64, strict=False).count() == raw.filled

    def _marked(self, texts: pl.Series) -> np.ndarray:
        markers = "|".join(pl.escape_regex(marker) for marker in self.absent if marker)
        return _rows(texts.str.contains(f"(?i)^(?:{markers})$") & (texts != ""))


def _rows(chosen: pl.Series) -> np.ndarray:
    return chosen.arg_true().to_numpy()


class ParseTags(ParseWords, tag="ParseTags"):
    separator: str = TAG_SEPARATOR

    def value_of(self, text: str, from_pandas: bool) -> tuple[Any, CellOutcome | None]:
        joined = TAG_SEPARATOR.join(split_tags(text, self.separator))
        return joined or None, None if joined == text else RELISTED

    def parse(self, raw: Raw) -> Parsed:
        lists, outcomes = self.parse_each(raw)
        return Parsed([pl.Series(lists, dtype=pl.String).gather(raw.codes)], outcomes)


def split_tags(text: str, separator: str) -> list[str]:
    """The tags of `a; b`, or of a list as programs print it: `['a', 'b']`, `{a,b}`."""
    text = tidy_text(text)
    printed = bool(re.fullmatch(r"\[.*\]|\{.*\}", text))
    tags = (text[1:-1] if printed else text).replace(separator, TAG_SEPARATOR).split(TAG_SEPARATOR)
    return list(filter(None, (tag.strip(" '\"" if printed else " ") for tag in tags)))
