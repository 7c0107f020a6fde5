"""Finds columns that give the answer away."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.errors import listed, quoted
from tabmill.findings import Finding
from tabmill.kinds import STRINGS, Kind, Task
from tabmill.plan.levels import factorize
from tabmill.plan.table import Table, as_floats
from tabmill.validation.folds import deal

SUSPECT_FROM = {Task.BINARY: 0.975, Task.MULTICLASS: 0.975, Task.REGRESSION: 0.99}
TIMES_THE_ERROR = 3
# On a small table a nearly perfect score is unsure by about this many rows.
UNSURE_ROWS = 5
MOST_ROWS = 10_000
MOST_CELLS = 1_000_000
BINS = 48
PARTS = 5


def rows_of_every_class(target: np.ndarray, task: Task, size: int) -> np.ndarray:
    """Up to about `size` rows, with enough of every class."""
    if len(target) <= size:
        return np.arange(len(target))
    chance: float | np.ndarray = size / len(target)
    if task is not Task.REGRESSION:
        counts = np.bincount(target.astype(np.intp))
        shares = np.maximum(chance, size / 5 / len(counts) / np.maximum(counts, 1))
        chance = shares[target.astype(np.intp)]
    return np.flatnonzero(np.random.default_rng(0).random(len(target)) < chance)


def solo_scores(
    table: Table,
    kinds: Mapping[str, Kind],
    target: np.ndarray,
    task: Task,
    groups: np.ndarray | None = None,
) -> dict[str, float]:
    """How well each column alone predicts the target: AUC for classes, R² for numbers."""
    size = int(np.clip(MOST_CELLS // max(len(table), 1), 1_000, MOST_ROWS))
    rows = rows_of_every_class(target, task, size)
    judge = _Judge(target[rows], task, None if groups is None else groups[rows])
    sample = table if len(rows) == table.height else table.take(rows)
    return {name: judge.score(sample[name], kinds[name]) for name in table}


def suspects(scores: Mapping[str, float], task: Task) -> list[str]:
    strong = [name for name, score in scores.items() if score >= SUSPECT_FROM[task]]
    return sorted(strong, key=lambda name: -scores[name])


def chance_level(target: np.ndarray, task: Task, sigmas: float) -> float:
    """The score that noise seldom exceeds on these rows."""
    rows = min(len(target), MOST_ROWS)
    if task is Task.REGRESSION:
        return max(0.02, sigmas**2 / rows)
    others = len(target) - np.bincount(target.astype(np.intp)).max()
    return 0.5 + max(0.03, sigmas * float(np.sqrt((1 / others + 1 / rows) / 12)))


class Verdict(NamedTuple):
    set_aside: list[str]
    findings: list[Finding]


def judge_leaks(
    scores: Mapping[str, float],
    target: np.ndarray,
    task: Task,
    score_of: Callable[[Sequence[str]], float],
    kept: Sequence[str] = (),
) -> Verdict:
    """Judge the suspects together against what remains; `score_of` validates a quick model."""
    strong = suspects(scores, task)
    if not strong:
        return Verdict([], [])
    rest = [name for name in scores if name not in strong]
    without = score_of(rest) if rest else (0.0 if task is Task.REGRESSION else 0.5)
    together = max(score_of(list(scores)), scores[strong[0]])
    allowance = 0.0 if task is Task.REGRESSION else UNSURE_ROWS / len(target)
    far_weaker = 1 - without >= TIMES_THE_ERROR * (1 - scores[strong[-1]] + allowance)
    has_signal = without > chance_level(target, task, sigmas=2)
    aside = [name for name in strong if far_weaker and has_signal and name not in kept]

    one = len(strong) == 1
    they, unit = "it" if one else "they", "R²" if task is Task.REGRESSION else "AUC"
    seen = (
        f"{listed(strong)} {'alone predicts' if one else 'each predict'} the target almost "
        f"perfectly ({unit} {together:.3f} with {'it' if one else 'them'}, {without:.3f} without)"
    )
    if aside:
        names = listed(aside) if len(aside) < len(strong) else they
        message = (
            f"{seen}, so {names} {'was' if len(aside) == 1 else 'were'} left out. For a column "
            f"that is known before the outcome, pass --keep {_argument(aside[0])}."
        )
    else:
        why = "the task looks easy" if has_signal else "there is no other signal"
        why = "you passed --keep" if far_weaker and has_signal else why
        message = (
            f"{seen}. {they.capitalize()} stayed, because {why}. For a column that is only "
            f"known after the outcome, pass --drop {_argument(strong[0])}."
        )
    return Verdict(aside, [Finding("leak", (aside or strong)[0], message)])


def telling_identifiers(table: Table, target: np.ndarray, task: Task) -> list[Finding]:
    """Findings for those of these identifier columns whose order predicts the target."""
    rows = rows_of_every_class(target, task, MOST_ROWS)
    judge, findings = _Judge(target[rows], task, None), []
    for name, column in table.take(rows).items():
        text = column.cast(pl.String)
        numbers = text.cast(pl.Float64, strict=False)
        order = numbers if numbers.count() == text.count() else text.rank("dense")
        score = judge.score(order, Kind.NUMBER)
        if score > max(chance_level(target, task, 4), 0.1 if task is Task.REGRESSION else 0.6):
            message = (
                f"The order of the identifier {quoted(name)} predicts the target "
                f"({'R²' if task is Task.REGRESSION else 'AUC'} {score:.2f}), so the target may "
                "change over time. If rows have a date, pass it as --time to validate forward."
            )
            findings.append(Finding("identifier", name, message))
    return findings


def _argument(name: str) -> str:
    return name if name.isidentifier() else quoted(name)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 1; equal values share their mean rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[position]


def _squared_correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    spread = (first @ first) * (second @ second)
    return float((first @ second) ** 2 / spread) if spread > 0 else 0.0


class _Judge:
    """Scores a column by its order, and by the target's mean at each value in other rows."""

    def __init__(self, target: np.ndarray, task: Task, groups: np.ndarray | None) -> None:
        self.regression = task is Task.REGRESSION
        self.parts = deal(len(target), PARTS, 0, strata=target, groups=groups)
        self.target_ranks = _ranks(target)
        self.outcomes = [target]
        if not self.regression:
            labels, counts = np.unique(target, return_counts=True)
            commonest = labels[np.argsort(-counts)[: 1 if len(labels) == 2 else 8]]
            self.outcomes = [(target == label).astype(np.float64) for label in commonest]

    def score(self, column: pl.Series, kind: Kind) -> float:
        if kind in STRINGS:
            return self._by_level(factorize(column)[0])
        values = as_floats(column.to_physical() if kind is Kind.DATE else column)
        present = ~np.isnan(values)
        if not present.any():
            return 0.0
        if not present.all():
            values = np.where(present, values, np.median(values[present]))
        ranks = _ranks(values)
        bins = np.where(present, ranks * BINS // (len(ranks) + 1), BINS).astype(np.intp)
        return max(self._by_level(bins), self._by_order(values, ranks))

    def _by_order(self, values: np.ndarray, ranks: np.ndarray) -> float:
        if not self.regression:
            areas = np.array([self._area(ranks, outcome) for outcome in self.outcomes])
            return float(np.maximum(areas, 1 - areas).mean())
        monotone = _squared_correlation(ranks, self.target_ranks)
        # A few huge values can make a straight line look perfect, so the ranks must agree too.
        return max(monotone, min(_squared_correlation(values, self.outcomes[0]), monotone + 0.03))

    def _by_level(self, codes: np.ndarray) -> float:
        cells, size = codes * PARTS + self.parts, (int(codes.max()) + 1) * PARTS

        def elsewhere(weights: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(cells, weights, size).reshape(-1, PARTS)
            return (sums.sum(axis=1, keepdims=True) - sums).ravel()[cells]

        counts, scores = elsewhere(None), []
        for outcome in self.outcomes:
            centred = outcome - outcome.mean()
            means = elsewhere(centred) / (counts + 0.01)
            if self.regression:
                scores.append(1 - ((centred - means) ** 2).sum() / max(centred @ centred, 1e-300))
            else:
                scores.append(self._area(_ranks(means), outcome))
        return float(np.mean(scores))

    @staticmethod
    def _area(ranks: np.ndarray, outcome: np.ndarray) -> float:
        positives = outcome.sum()
        pairs = positives * (len(outcome) - positives)
        return float((ranks @ outcome - positives * (positives + 1) / 2) / pairs) if pairs else 0.5
