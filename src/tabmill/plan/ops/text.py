"""Ops that read the terms, numbers and first words of a string."""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from tabmill.learners.predictors.base import Matrix
from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, level_of, relabel, tally
from tabmill.plan.op import ColumnOp, WideOp
from tabmill.plan.ops.lookup import WIDEST_DENSE
from tabmill.plan.terms import Analyzer, count_terms, terms_of

# A hyphen is a minus only at the start of a word, and a comma only groups thousands.
NUMBER = re.compile(
    r"(?:(?<![^\s(])-)?"
    r"(?:(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![^\s(-])\.[0-9]+)"
)
EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){1,8}")
LONG_NUMBER = re.compile(r"\d(?:[ ()./-]{0,2}\d){8,}|\d{7,}")
"""Nine digits however they are grouped, which is more than a date has, or seven in a row."""


class TermOp(WideOp):
    """Numbers from how often a string holds each known term. Null holds none."""

    analyzer: Analyzer
    terms: pl.Series

    @abstractmethod
    def rows(self, counts: Any) -> Matrix:
        """The outputs for a sparse matrix of counts."""

    @abstractmethod
    def row(self, positions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The outputs for one string, which holds the terms at these positions."""

    def at(self, counts: Any, codes: np.ndarray) -> Matrix:
        made = self.rows(counts)
        if isinstance(made, np.ndarray):
            return made.T.take(codes, axis=1).T
        return made[codes].toarray(order="F") if len(self.names) <= WIDEST_DENSE else made[codes]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Matrix:
        codes, found = context.once(_terms_in_column, columns[0], self.analyzer)
        return self.at(found.only(codes_in(found.terms, self.terms), len(self.terms)), codes)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms.to_list())}

    def apply_one(self, cells: Sequence[Any], context: Context) -> Any:
        terms, position = context.once(_terms_in_cell, cells[0], self.analyzer), self._position
        found = {position[term]: count for term, count in terms.items() if term in position}
        row = self.row(np.fromiter(found, np.intp), np.fromiter(found.values(), np.float64))
        return row.tolist() if len(row) <= WIDEST_DENSE else row


def _terms_in_column(column: pl.Series, analyzer: Analyzer) -> tuple[np.ndarray, Any]:
    codes, texts, _ = tally(column)
    return codes, count_terms(texts, analyzer)


def _terms_in_cell(cell: Any, analyzer: Analyzer) -> Counter[str]:
    return Counter(terms_of(level_of(cell) or "", analyzer))


class TfIdf(TermOp, tag="TfIdf"):
    """Counts times `rarity`, scaled to length 1, then projected if there are `axes`."""

    rarity: np.ndarray
    axes: np.ndarray | None = None
    """A row for each term and a column for each output."""

    def rows(self, counts: Any) -> Matrix:
        weighted = counts.copy()
        weighted.data *= self.rarity.take(counts.indices)
        lengths = np.sqrt(weighted.power(2).sum(axis=1))
        weighted.data /= np.repeat(lengths, np.diff(weighted.indptr))
        return weighted if self.axes is None else weighted @ self.axes

    def row(self, positions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        weighted = counts * self.rarity[positions]
        weighted /= math.sqrt(weighted @ weighted)
        if self.axes is None:
            return np.bincount(positions, weighted, minlength=len(self.terms))
        return weighted @ self.axes[positions]


class HasTerms(TermOp, tag="HasTerms"):
    """An indicator for each term."""

    def rows(self, counts: Any) -> Matrix:
        return counts.sign().astype(np.int8)

    def row(self, positions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(positions, minlength=len(self.terms)).astype(np.float64)


class TermScores(TermOp, tag="TermScores"):
    """The mean, least and greatest score of a string's known terms, for each set of scores."""

    scores: np.ndarray
    """A row for each set; a column for each term, then one for a string with no known term."""

    def rows(self, counts: Any) -> np.ndarray:
        return np.vstack([summarise_scores(counts, scores) for scores in self.scores]).T

    def row(self, positions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sets = self.scores.take(positions if len(positions) else [-1], axis=1).tolist()
        return np.array([(sum(held) / len(held), min(held), max(held)) for held in sets]).ravel()


def summarise_scores(counts: Any, scores: np.ndarray) -> np.ndarray:
    """The summaries of `TermScores` for each row of counts. A NaN score is an unknown term."""
    summaries = np.full((3, counts.shape[0]), np.nan)
    filled = np.flatnonzero(np.diff(counts.indptr))
    starts, held = counts.indptr[filled], scores.take(counts.indices)
    known = ~np.isnan(held)
    totals = np.add.reduceat(np.where(known, held, 0), starts)
    with np.errstate(invalid="ignore"):
        summaries[0, filled] = totals / np.add.reduceat(known, starts, dtype=np.intp)
    summaries[1, filled] = np.fmin.reduceat(held, starts)
    summaries[2, filled] = np.fmax.reduceat(held, starts)
    return np.where(np.isnan(summaries), scores[-1], summaries)


class CountTags(ColumnOp, tag="CountTags"):
    """How many tags a list holds, known or not. Null holds none."""

    def column(self, values: pl.Series) -> pl.Series:
        codes, lists, _ = tally(values)
        return pl.Series(count_terms(lists, "tags").matrix.sum(axis=1).take(codes))

    def cell(self, value: Any) -> float:
        return float(len(terms_of(level_of(value) or "", "tags")))


class FindNumbers(WideOp, tag="FindNumbers"):
    """The first numbers in a string, one for each output."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Matrix:
        codes, texts, _ = tally(columns[0])
        return number_table(texts, len(self.names)).T.take(codes, axis=1).T

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return _numbers(level_of(cells[0]) or "", len(self.names))


def number_table(texts: pl.Series, count: int) -> np.ndarray:
    """The first numbers of each text and then of null, with NaN where there are fewer."""
    return np.array([_numbers(text, count) for text in [*texts.to_list(), ""]], np.float64)


def _numbers(text: str, count: int) -> list[float | None]:
    found = [float(match[0].replace(",", "")) for match in islice(NUMBER.finditer(text), count)]
    finite = [number if math.isfinite(number) else None for number in found]
    return finite + [None] * (count - len(found))


class Redact(ColumnOp, tag="Redact"):
    """Puts a word in place of each email address, and each phone or account number."""

    def column(self, values: pl.Series) -> pl.Series:
        return relabel(values, self.cell)

    def cell(self, value: Any) -> str | None:
        text = level_of(value)
        if text and "@" in text:
            text = EMAIL.sub("EMAIL", text)
        return text and LONG_NUMBER.sub(_unless_decimal, text)


def _unless_decimal(found: re.Match[str]) -> str:
    return found[0] if re.fullmatch(r"\d+\.\d+", found[0]) else "NUMBER"


class Opening(ColumnOp, tag="Opening"):
    """The first words or characters of a string, in lower case."""

    size: int
    by_words: bool

    def column(self, values: pl.Series) -> pl.Series:
        return relabel(values, self.cell)

    def cell(self, value: Any) -> str | None:
        text = (level_of(value) or "").strip()
        if self.by_words:
            return " ".join(text.split(maxsplit=self.size)[: self.size]).lower() or None
        return text[: self.size].lower() or None
