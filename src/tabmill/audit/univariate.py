"""How well each column alone predicts the target, in each form that a learner may be given it."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from tabmill.core.tasks import Task
from tabmill.kinds import STRINGS, Kind
from tabmill.plan.levels import tally
from tabmill.plan.ops.text import number_table
from tabmill.plan.table import Table, as_floats
from tabmill.plan.terms import count_terms
from tabmill.validation.folds import deal
from tabmill.validation.metrics import area_under_roc

MOST_ROWS = 10_000
MOST_CELLS = 1_000_000
MOST_CLASSES = 8
BINS = 48
PARTS = 5
FEW_LEVELS = 16
MOST_TERMS, FEWEST_ROWS_OF_A_TERM = 6, 10
LONGEST_TEXT = 1_000


def rows_of_every_class(target: np.ndarray, task: Task, size: int) -> np.ndarray:
    """Up to about `size` rows, with enough of every class."""
    if len(target) <= size:
        return np.arange(len(target))
    chance: float | np.ndarray = size / len(target)
    if task.has_classes:
        counts = np.bincount(target.astype(np.intp))
        shares = np.maximum(chance, size / 5 / len(counts) / np.maximum(counts, 1))
        chance = shares[target.astype(np.intp)]
    return np.flatnonzero(np.random.default_rng(0).random(len(target)) < chance)


def outcomes_of(target: np.ndarray, task: Task) -> np.ndarray:
    """A column of the numbers, or an indicator for each of the commonest classes."""
    if not task.has_classes:
        return target[:, None]
    labels, counts = np.unique(target, return_counts=True)
    commonest = labels[np.argsort(-counts)[: 1 if len(labels) == 2 else MOST_CLASSES]]
    return (target[:, None] == commonest).astype(np.float64)


def chance_level(target: np.ndarray, task: Task, sigmas: float) -> float:
    """The score that noise seldom exceeds on these rows."""
    rows = min(len(target), MOST_ROWS)
    if not task.has_classes:
        return max(0.02, sigmas**2 / rows)
    others = max(len(target) - np.bincount(target.astype(np.intp)).max(), 1)
    return 0.5 + max(0.03, sigmas * float(np.sqrt((1 / others + 1 / rows) / 12)))


def univariate_scores(
    table: Table,
    kinds: Mapping[str, Kind],
    target: np.ndarray,
    task: Task,
    groups: np.ndarray | None = None,
) -> dict[str, float]:
    """Each column's score alone: AUC for classes, R² for numbers. A text's words count too."""
    scorer = UnivariateScorer(table, target, task, groups)
    return {name: scorer.score(name, kinds[name]) for name in table}


def ranks_of(values: np.ndarray) -> np.ndarray:
    """Each value's rank, from 1. Equal values share their mean rank."""
    return _mean_ranks(*np.unique(values, return_inverse=True, return_counts=True)[1:])


def _mean_ranks(position: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (counts.cumsum() - (counts - 1) / 2)[position]


class UnivariateScorer:
    """Scores a sample of a table's columns: by their order, and by the target's mean at each
    value in other rows.
    """

    def __init__(
        self, table: Table, target: np.ndarray, task: Task, groups: np.ndarray | None = None
    ) -> None:
        size = int(np.clip(MOST_CELLS // max(len(table), 1), 1_000, MOST_ROWS))
        self.rows = rows = rows_of_every_class(target, task, size)
        self.table = table if len(rows) == table.height else table.take(rows)
        self.target, self.regression = target[rows], not task.has_classes
        kept_whole = None if groups is None else groups[rows]
        self._parts = deal(len(rows), PARTS, 0, strata=self.target, groups=kept_whole)
        self._target_ranks = ranks_of(self.target)
        self._outcomes = outcomes_of(self.target, task).T
        self._codings: dict[str, list[np.ndarray]] = {}

    def score(self, name: str, kind: Kind) -> float:
        if kind not in STRINGS:
            return self.by_number(self.numbers(name))
        scores = [self.by_level(codes) for codes in self.codings(name, kind)]
        return max(scores + [self.by_number(values) for values in self._numbers_in(name)])

    def numbers(self, name: str) -> np.ndarray:
        return as_floats(self.table[name].to_physical())

    def codings(self, name: str, kind: Kind) -> list[np.ndarray]:
        """Codes for a string: its level and, among many, its opening and its most telling terms."""
        if name not in self._codings:
            codes, levels, _ = tally(self.table[name])
            self._codings[name] = [codes]
            if len(levels) > FEW_LEVELS or kind is Kind.TAGS:
                by_level = [tally(levels.str.head(size)).codes + 1 for size in (1, 3)]
                by_level.append(self._terms(levels, codes, kind) + 1)
                self._codings[name] += [np.append(own, 0)[codes] for own in by_level]
        return self._codings[name]

    def _terms(self, texts: pl.Series, codes: np.ndarray, kind: Kind) -> np.ndarray:
        """For each text, which of the terms that bear most on the target it holds, as bits."""
        found = count_terms(texts.str.head(LONGEST_TEXT), "tags" if kind is Kind.TAGS else "words")
        holds, size = found.matrix.sign(), len(texts) + 1
        rows = np.bincount(codes, minlength=size) @ holds
        outcomes = self._outcomes - self._outcomes.mean(axis=1, keepdims=True)
        sums = np.array([np.bincount(codes, o / (o.std() or 1), size) @ holds for o in outcomes])
        strength = (sums**2).max(axis=0) / (rows * (1 - rows / len(codes)) + 1)
        strength *= rows >= FEWEST_ROWS_OF_A_TERM
        best = np.argsort(-strength, kind="stable")[: min(MOST_TERMS, np.count_nonzero(strength))]
        # Beside a term that gives the answer away, those that are merely lucky only blur it.
        best = best[strength[best] >= strength.max(initial=0) / 20]
        return (holds[:-1, best] @ 2 ** np.arange(len(best))).astype(np.intp)

    def _numbers_in(self, name: str) -> Iterator[np.ndarray]:
        codes, texts, _ = tally(self.table[name])
        if len(texts) > FEW_LEVELS and texts.head(200).str.contains(r"\d").sum() > 10:
            yield from number_table(texts, 2)[codes].T

    def by_number(self, values: np.ndarray) -> float:
        """The better score of the values' order and of their quantile bins as levels."""
        present = ~np.isnan(values)
        if not present.any():
            return 0.0
        if not present.all():
            values = np.where(present, values, np.median(values[present]))
        _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks = _mean_ranks(position, counts)
        bins = np.where(present, ranks * BINS // (len(ranks) + 1), BINS).astype(np.intp)
        if self.regression:
            monotone = _squared_correlation(ranks, self._target_ranks)
            # A few huge values can make a straight line look perfect, so the ranks must agree too.
            linear = min(_squared_correlation(values, self.target), monotone + 0.03)
            return max(self.by_level(bins), monotone, linear)
        areas = np.array([_auc(counts, np.bincount(position, own)) for own in self._outcomes])
        return max(self.by_level(bins), float(np.maximum(areas, 1 - areas).mean()))

    def by_level(self, codes: np.ndarray) -> float:
        """The score of predicting each row by the target's mean at its code in the other parts."""
        cells, size = codes * PARTS + self._parts, (int(codes.max()) + 1) * PARTS

        def elsewhere(sums: np.ndarray) -> np.ndarray:
            by_part = sums.reshape(-1, PARTS)
            return (by_part.sum(axis=1, keepdims=True) - by_part).ravel()

        rows = np.bincount(cells, minlength=size)
        counts, used, scores = elsewhere(rows), np.flatnonzero(rows), []
        for outcome in self._outcomes:
            centred = outcome - outcome.mean()
            means = elsewhere(np.bincount(cells, centred, size)) / (counts + 0.01)
            if self.regression:
                errors = centred - means[cells]
                scores.append(1 - (errors**2).sum() / max(centred @ centred, 1e-300))
            else:
                # The rows of a cell share a prediction, so only the cells need sorting.
                order = np.unique_inverse(means[used]).inverse_indices
                positives = np.bincount(cells, outcome)[used]
                scores.append(_auc(np.bincount(order, rows[used]), np.bincount(order, positives)))
        return float(np.mean(scores))


def _squared_correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    spread = (first @ first) * (second @ second)
    return float((first @ second) ** 2 / spread) if spread > 0 else 0.0


def _auc(rows: np.ndarray, positives: np.ndarray) -> float:
    """From the counts at each distinct value. A sample of one class scores as chance does."""
    area = area_under_roc(rows - positives, positives)
    return 0.5 if np.isnan(area) else area
