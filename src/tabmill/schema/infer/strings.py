"""Whether a column of strings is text, in the four senses in which tabmill asks.

`is_prose` and `string_kind` decide a column's kind: the first for cleaning, which counts all the
cells, and the second for a step, which glances at a column that was never cleaned. The other two
leave the kind alone, and say whether a category's words are worth having as well as its levels.
"""

import re
from collections.abc import Sequence
from statistics import fmean

import polars as pl

from tabmill.kinds import TAG_SEPARATOR, Kind
from tabmill.schema.infer.labels import FEWEST_TO_JUDGE, MOSTLY_DISTINCT, NEARLY_ALL_DISTINCT

WORDS_IN_A_NAME, WORDS_IN_A_PHRASE, WORDS_IN_A_SENTENCE = 1.5, 3, 8
MOST_FIXED_ANSWERS = 50
"""A form may offer whole sentences to choose from, but no more than this many."""

CELLS_GLANCED_AT, LEVELS_GLANCED_AT = 500, 200
MOST_LEVELS_WITHOUT_WORDS, PHRASE_SHARE = 32, 0.4
FEWEST_PHRASES_TO_AGGREGATE = 200
# Chinese, Japanese and Thai have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")


def mean_word_count(texts: Sequence[str]) -> float:
    return fmean(len(_WORD.findall(text)) for text in texts)


def is_prose(words: float, distinct: int, filled: int) -> bool:
    """Whether cells of this `mean_word_count` are free text. The shorter, the more must differ."""
    varied = distinct > MOSTLY_DISTINCT * filled
    if words >= WORDS_IN_A_SENTENCE:
        return varied or distinct > MOST_FIXED_ANSWERS
    if distinct < FEWEST_TO_JUDGE:
        return False
    if words >= WORDS_IN_A_PHRASE:
        return varied
    return words >= WORDS_IN_A_NAME and distinct >= NEARLY_ALL_DISTINCT * filled


def string_kind(column: pl.Series) -> Kind:
    """CATEGORY, TEXT or TAGS, from the first cells of a column that was never cleaned.

    Of the rules of `is_prose` it has only that for phrases, which it applies however few they are.
    """
    head = column.head(CELLS_GLANCED_AT).cast(pl.String)
    cells = (head.drop_nulls() if head.has_nulls() else head).to_list()
    distinct = set(cells)
    joined = " ".join(distinct)
    tagged = sum(TAG_SEPARATOR in cell for cell in distinct) if TAG_SEPARATOR in joined else 0
    if 3 * tagged > len(distinct):
        return Kind.TAGS
    varied = len(distinct) > MOSTLY_DISTINCT * len(cells)
    is_text = varied and len(joined.split()) >= WORDS_IN_A_PHRASE * len(distinct)
    return Kind.TEXT if is_text else Kind.CATEGORY


def has_useful_words(levels: pl.Series) -> bool:
    """Whether a category has many levels that are often phrases, as job titles are."""
    some = levels.head(LEVELS_GLANCED_AT)
    return len(levels) > MOST_LEVELS_WITHOUT_WORDS and _phrases(some) / len(some) > PHRASE_SHARE


def has_words_to_aggregate(levels: pl.Series) -> bool:
    """A stricter `has_useful_words` for a related table, whose levels are also counted as tags."""
    return _phrases(levels) >= max(FEWEST_PHRASES_TO_AGGREGATE, len(levels) / 2)


def _phrases(levels: pl.Series) -> int:
    return int(levels.cast(pl.String).str.contains(" ", literal=True).sum())
