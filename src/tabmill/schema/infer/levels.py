"""Decides which spellings in a column are one level, and what to call it."""

import re
from collections import Counter, defaultdict
from itertools import islice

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
NO_ANSWER = {"missing", "unknown", "undefined", "unspecified", "none", "blank", "not available"}
_MIXED_CASE_KEY = re.compile(
    r"(?=.*[a-z])(?=.*[\da-z][A-Z])(?=.*\d|(.*[a-z][A-Z]){2})[\w+/=-]{6,64}"
)
_DECIMAL = re.compile(r"[A-Z]?\d+\.\d+")
_ALLELES = re.compile(r"(?:([a-z])\1)+")


def read_levels(
    column: RawColumn, kind: Kind = Kind.CATEGORY, markers: tuple[str, ...] | None = None
) -> ColumnReading:
    """The column as levels. `markers` mean missing, unless the user gave their own."""
    markers = markers if column.markers is None else column.markers
    spellings = _spellings(column, MARKERS_AMONG_WORDS if markers is None else markers)
    if markers is None and _is_yes_or_no([text for text in spellings if fold_case(text) != "na"]):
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
    absent = {"", *markers}
    spellings = Counter[str]()
    for text, count in zip(column.raw.texts.to_list(), column.raw.counts.tolist(), strict=True):
        if fold_case(text) not in absent and (tidy := tidy_text(text)):
            spellings[tidy] += count
    return spellings


def _are_exact(spellings: Counter[str]) -> bool:
    """Whether every character counts: in keys such as `005Ab0xYz`, or `428.0` beside `428.01`."""
    some = list(islice(spellings, LEVELS_LOOKED_AT))
    if 2 * sum(bool(_MIXED_CASE_KEY.fullmatch(text)) for text in some) > len(some):
        return True
    decimals = [text for text in some if _DECIMAL.fullmatch(text)]
    whole = [text for text in decimals if without_zero_decimals(text) != text]
    return 0 < 2 * len(whole) <= len(decimals) and 2 * len(decimals) > len(some)


def _is_yes_or_no(texts: list[str]) -> bool:
    if not all(spelling_key(text) in TRUTH for text in texts):
        return False
    keys = set(map(spelling_key, texts))
    return keys in ({"y", "n"}, {"t", "f"}) or any(len(key) > 1 for key in keys)


def _merged(spellings: Counter[str]) -> tuple[list[str], dict[str, str]]:
    """The levels, and the aliases that their spelling keys do not give."""

    def commonest(texts: list[str]) -> str:
        return min(texts, key=lambda text: (-spellings[text], len(text), text))

    groups = defaultdict[str, list[str]](list)
    for text in spellings:
        groups[spelling_key(text)].append(text)
    levels = []
    for key, texts in groups.items():
        if len(texts) > 1 and _case_matters(key, texts):
            levels += texts
        else:
            levels.append(commonest(texts) if texts[1:] else texts[0])
    if _is_yes_or_no(levels):
        names = {}
        for truth in (True, False):
            if texts := [level for level in levels if TRUTH[spelling_key(level)] is truth]:
                names[truth] = commonest([text for text in texts if text[1:]] or texts)
        return list(names.values()), {k: names[own] for k, own in TRUTH.items() if own in names}
    initials = _initials(levels)
    return [level for level in levels if level.casefold() not in initials], initials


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
