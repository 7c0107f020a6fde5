"""Decides what a column of words is: booleans, categories, tag lists, identifiers or prose."""

import re
from collections import Counter
from statistics import fmean

from tabmill.kinds import TAG_SEPARATOR, Kind
from tabmill.schema.infer.column import RawColumn
from tabmill.schema.infer.labels import (
    MOSTLY_DISTINCT,
    is_identifier,
)
from tabmill.schema.infer.names import Name
from tabmill.schema.infer.strings import WORDS_IN_A_NAME, is_prose, mean_word_count
from tabmill.schema.runtime.markers import TRUTH, fold_case
from tabmill.schema.runtime.parse_text import split_tags

MOST_WORDS_IN_A_TAG = 4
STRAY_SHARE = 0.02
_ADDRESS = re.compile(r"\s*(https?://|www\.)\S+\s*")


def infer_word_kind(column: RawColumn) -> Kind:
    sample, name = column.sample, Name(column.name)
    if not sample:
        return Kind.CATEGORY
    if _is_boolean(column):
        return Kind.BOOLEAN
    distinct, filled = _distinct_and_filled(column)
    if distinct > MOSTLY_DISTINCT * filled and all(map(_ADDRESS.fullmatch, sample)):
        return Kind.IDENTIFIER
    if not name.is_key and tag_separator(sample):
        return Kind.TAGS
    words = mean_word_count(sample)
    if is_identifier(name, distinct, filled, coded=words < WORDS_IN_A_NAME):
        return Kind.IDENTIFIER
    if is_prose(words, distinct, filled) and not name.is_label:
        return Kind.TEXT
    coded = name.is_label and 2 * sum(any(map(str.isdigit, text)) for text in sample) > len(sample)
    return Kind.CODE if coded else Kind.CATEGORY


def _is_boolean(column: RawColumn) -> bool:
    """Mostly `true` and `false`. A column of `yes` and `no` is a category that keeps its words."""
    if not any(fold_case(text) in ("true", "false") for text in column.sample):
        return False
    cells = Counter[str]()
    for text, count in zip(column.raw.texts.to_list(), column.raw.counts.tolist(), strict=True):
        if not column.is_absent(text):
            cells[fold_case(text)] += count
    spelled, truths = cells["true"] + cells["false"], sum(cells[word] for word in TRUTH)
    return 2 * spelled >= truths and cells.total() - truths <= STRAY_SHARE * cells.total()


def _distinct_and_filled(column: RawColumn) -> tuple[int, int]:
    """Counts that leave out a marker that fills many cells."""
    raw = column.raw
    distinct = (
        raw.series.n_unique() - raw.series.has_nulls() if raw.counts.max() == 1 else len(raw.texts)
    )
    commonest = int(raw.counts.argmax())
    if column.is_absent(raw.texts[commonest]):
        return distinct - 1, raw.filled - int(raw.counts[commonest])
    return distinct, raw.filled


def tag_separator(sample: list[str]) -> str | None:
    """What parts the tags in these distinct cells, if they are lists."""
    for separator in (TAG_SEPARATOR, ";", ","):
        if 3 * sum(separator in text for text in sample) <= len(sample):
            continue
        lists = [split_tags(text, separator) for text in sample]
        tags = [tag for tags in lists for tag in tags]
        if sum(len(tags) > 1 for tags in lists) < 2:
            continue
        short = fmean(len(tag.split()) for tag in tags) <= MOST_WORDS_IN_A_TAG
        if short and (separator == TAG_SEPARATOR or _recur_anywhere(lists)):
            return separator
    return None


def _recur_anywhere(lists: list[list[str]]) -> bool:
    """Tags recur, and in any place. The parts of `Austin, TX` or `Braund, Mr. Owen` keep theirs."""
    counts = Counter(tag for tags in lists for tag in tags)
    first = {tags[0] for tags in lists if tags}
    later = {tag for tags in lists for tag in tags[1:]}
    roaming = sum(counts[tag] for tag in first & later)
    return 4 * roaming >= counts.total() and 3 * len(counts) <= 2 * counts.total()
