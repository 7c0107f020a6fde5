"""Decides which spellings in a column are one level, and what to call it."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.schema.infer.column import ColumnReading, RawColumn
from tabmill.schema.runtime.markers import MARKERS, MARKERS_AMONG_WORDS, NA_LIKE, TRUTH, fold_case
from tabmill.schema.runtime.parse_level import ParseLevel
from tabmill.schema.runtime.spellings import (
    spelling_key,
    tidy_text,
    without_zero_decimals,
    word_for,
)

FEWEST_LEVELS_OF_AN_OPEN_SET = 20
LEVELS_LOOKED_AT = 500
TEXTS_WORTH_POLARS = 5_000
NO_ANSWER = {"missing", "unknown", "undefined", "unspecified", "none", "blank", "not available"}
_MIXED_CASE_KEY = re.compile(
    r"(?=.*[a-z])(?=.*[\da-z][A-Z])(?=.*\d|(.*[a-z][A-Z]){2})[\w+/=-]{6,64}"
)
_TIDY = r"^[!-~]+(?: [!-~]+)*$"
_DECIMAL = re.compile(r"[A-Z]?\d+\.\d+")
_ALLELES = re.compile(r"(?:([a-z])\1)+")


def read_levels(
    column: RawColumn, kind: Kind = Kind.CATEGORY, markers: tuple[str, ...] | None = None
) -> ColumnReading:
    """The column as levels. `markers` mean missing, unless the user gave their own."""
    markers = markers if column.markers is None else column.markers
    spellings = _spellings(column, MARKERS_AMONG_WORDS if markers is None else markers)
    if markers is None and _is_yes_or_no(text for text in spellings if fold_case(text) != "na"):
        markers = (*MARKERS_AMONG_WORDS, "na")
        spellings = _spellings(column, markers)
    merge = not _are_exact(spellings) if column.rule.merge is None else column.rule.merge
    levels, aliases = _merged(spellings) if merge else (list(spellings), {})
    if merge and kind is Kind.CODE:
        levels = list(map(without_zero_decimals, levels))
    filled = spellings.total()
    na_like = [level for level in levels if fold_case(level) in NA_LIKE]
    complete = filled == len(column.raw.series)
    op = ParseLevel(
        column.name,
        kind,
        levels,
        aliases,
        merge,
        pandas_null=max(na_like, key=spellings.__getitem__) if na_like and complete else None,
        expects_unseen=len(levels) >= FEWEST_LEVELS_OF_AN_OPEN_SET and 2 * len(levels) > filled,
        markers=markers,
    )
    return ColumnReading.by(op, column)


def read_codes(column: RawColumn) -> ColumnReading:
    return read_levels(column, Kind.CODE, MARKERS)


def _spellings(column: RawColumn, markers: tuple[str, ...]) -> Counter[str]:
    absent, texts, counts = {"", *markers}, column.raw.texts, column.raw.counts
    if len(texts) >= TEXTS_WORTH_POLARS:
        return _spellings_in_bulk(texts, counts, absent)
    spellings = Counter[str]()
    for text, count in zip(texts.to_list(), counts.tolist(), strict=True):
        if spelling := _spelling(text, absent):
            spellings[spelling] += count
    return spellings


def _spelling(text: str, absent: set[str]) -> str:
    return "" if fold_case(text) in absent else tidy_text(text)


def _spellings_in_bulk(texts: pl.Series, counts: np.ndarray, absent: set[str]) -> Counter[str]:
    """Only the texts that might be untidy or absent are looked at one by one."""
    doubtful = (~texts.str.contains(_TIDY) | texts.str.to_lowercase().is_in(absent)).arg_true()
    if len(doubtful):
        spelled = [_spelling(text, absent) for text in texts.gather(doubtful).to_list()]
        texts = texts.clone().scatter(doubtful, spelled)
    rows = pl.DataFrame({"text": texts, "count": counts}).filter(pl.col("text") != "")
    totals = rows.group_by("text", maintain_order=True).sum()
    return Counter(dict(zip(totals["text"].to_list(), totals["count"].to_list(), strict=True)))


def _are_exact(spellings: Counter[str]) -> bool:
    """Whether every character counts: in keys such as `005Ab0xYz`, or `428.0` beside `428.01`."""
    some = list(islice(spellings, LEVELS_LOOKED_AT))
    if 2 * sum(bool(_MIXED_CASE_KEY.fullmatch(text)) for text in some) > len(some):
        return True
    decimals = [text for text in some if _DECIMAL.fullmatch(text)]
    whole = [text for text in decimals if without_zero_decimals(text) != text]
    return 0 < 2 * len(whole) <= len(decimals) and 2 * len(decimals) > len(some)


def _is_yes_or_no(texts: Iterable[str]) -> bool:
    keys = set()
    for key in map(spelling_key, texts):
        if key not in TRUTH:
            return False
        keys.add(key)
    return keys in ({"y", "n"}, {"t", "f"}) or any(len(key) > 1 for key in keys)


def _merged(spellings: Counter[str]) -> tuple[list[str], dict[str, str]]:
    """The levels, and the aliases that their spelling keys do not give."""

    def commonest(texts: list[str]) -> str:
        return min(texts, key=lambda text: (-spellings[text], len(text), text))

    # Only a key with several spellings gets a list, since a million lists take seconds.
    first: dict[str, str] = {}
    shared: dict[str, list[str]] = {}
    for text, key in zip(spellings, map(spelling_key, spellings), strict=True):
        if (earlier := first.setdefault(key, text)) is not text:
            shared.setdefault(key, [earlier]).append(text)
    levels = []
    for key, text in first.items():
        if key not in shared:
            levels.append(text)
        else:
            texts = shared[key]
            levels += texts if _case_matters(key, texts) else [commonest(texts)]
    if _is_yes_or_no(levels):
        names = {}
        for truth in (True, False):
            if texts := [level for level in levels if TRUTH[spelling_key(level)] is truth]:
                names[truth] = commonest([text for text in texts if text[1:]] or texts)
        return list(names.values()), {k: names[own] for k, own in TRUTH.items() if own in names}
    initials = _initials(levels)
    if initials:
        levels = [level for level in levels if level.casefold() not in initials]
    return levels, initials


def _case_matters(key: str, texts: list[str]) -> bool:
    """`AA`, `Aa` and `aa` are three genotypes."""
    mixed = any(not text.isupper() and not text.islower() for text in texts)
    return mixed and bool(_ALLELES.fullmatch(key))


def _initials(levels: list[str]) -> dict[str, str]:
    """The word for each one-letter level, if every one of them has exactly one."""
    initials = {}
    for letter in (level.casefold() for level in levels if len(level) == 1 and level.isalpha()):
        word = word_for(letter, levels)
        if word is None or word.casefold() in NO_ANSWER:
            return {}
        initials[letter] = word
    return initials
