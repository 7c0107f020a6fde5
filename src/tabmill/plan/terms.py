"""Cuts text into terms.

Each rule is written once, in Python, for one piece of text. A batch is split into pieces by
Polars, and the rule sees only the distinct ones.
"""

import re
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from tabmill.kinds import TAG_SEPARATOR
from tabmill.plan.levels import factorize

Analyzer = Literal["words", "word_pairs", "characters", "tags"]

WORD = re.compile(r"\w\w+")
GRAM_SIZES = (3, 4)


def _words(piece: str) -> list[str]:
    return WORD.findall(piece.lower())


def _grams(piece: str) -> list[str]:
    padded = [f" {word} " for word in piece.lower().split()]
    return [
        word[start : start + size]
        for word in padded
        for size in GRAM_SIZES
        for start in range(len(word) - size + 1)
    ]


def _tags(piece: str) -> list[str]:
    return [tag for part in piece.split(TAG_SEPARATOR) if (tag := part.strip())]


_RULES: dict[str, Callable[[str], list[str]]] = {
    "words": _words,
    "word_pairs": _words,
    "characters": _grams,
    "tags": _tags,
}


def terms_of(text: str, analyzer: Analyzer) -> list[str]:
    """The terms of one text, repeats included."""
    terms = _RULES[analyzer](text)
    if analyzer == "word_pairs":
        return terms + [f"{first} {second}" for first, second in pairwise(terms)]
    return terms


class Counts(NamedTuple):
    """How often each of some texts holds each term."""

    matrix: Any
    """Sparse: a row for each text and then an empty one for null, a column for each term."""

    terms: pl.Series

    def only(self, positions: np.ndarray, width: int) -> Any:
        """The matrix with each term's column moved to its position, if that is below `width`."""
        kept = positions < width
        moves = _ragged(positions[kept], kept, width)
        matrix = self.matrix @ moves
        matrix.sort_indices()
        return matrix


def count_terms(texts: pl.Series, analyzer: Analyzer) -> Counts:
    """How often each of these texts, none of them null, holds each term."""
    split = texts.str.split(TAG_SEPARATOR if analyzer == "tags" else " ")
    piece_codes, pieces = factorize(split.explode().drop_nulls())
    lengths = np.append(split.list.len().to_numpy().astype(np.int64), 0)
    text_pieces = _ragged(piece_codes, lengths, len(pieces))

    cut = list(map(_RULES[analyzer], pieces.to_list()))
    term_codes, terms = factorize(pl.Series(list(chain.from_iterable(cut)), dtype=pl.String))
    piece_terms = _ragged(term_codes, np.fromiter(map(len, cut), np.intp), len(terms))

    counts = Counts(text_pieces @ piece_terms, terms)
    if analyzer != "word_pairs":
        return counts
    in_order = piece_terms[piece_codes]
    return _with_pairs(counts, in_order.indices, np.diff(in_order.indptr[text_pieces.indptr]))


def _with_pairs(counts: Counts, words: np.ndarray, lengths: np.ndarray) -> Counts:
    """Add neighbouring words as terms, given every text's words in order and their number."""
    from scipy.sparse import hstack

    text = np.repeat(np.arange(len(lengths)), lengths)
    follows = np.flatnonzero(text[1:] == text[:-1])
    vocabulary = max(len(counts.terms), 1)
    pairs = words[follows].astype(np.int64) * vocabulary + words[follows + 1]
    distinct, codes = np.unique(pairs, return_inverse=True)
    first, second = np.divmod(distinct, vocabulary)
    names = counts.terms.gather(first) + " " + counts.terms.gather(second)
    matrix = _ragged(codes, np.maximum(lengths - 1, 0), len(distinct))
    matrix.sum_duplicates()
    return Counts(hstack([counts.matrix, matrix], format="csr"), pl.concat([counts.terms, names]))


def _ragged(columns: np.ndarray, lengths: np.ndarray, width: int) -> Any:
    """A sparse matrix of ones, whose rows take `lengths` of `columns` in turn."""
    from scipy.sparse import csr_array

    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=starts[1:])
    entries = (np.ones(len(columns)), columns.astype(np.int32), starts)
    return csr_array(entries, shape=(len(lengths), width))
