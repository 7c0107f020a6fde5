"""The rows that an evaluation has scored or, of very many, a sample and running sums."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.facts.scores import Measurement
from tabmill.model.running_scores import RunningScores
from tabmill.scoring.scorer import Scorer
from tabmill.validation.intervals import interval_of
from tabmill.validation.metrics import Metric
from tabmill.validation.scores import all_scores, baseline_score

MOST_KEPT_PREDICTIONS = 500_000


class Scored(NamedTuple):
    truth: np.ndarray
    """NaN where it is not known."""

    predicted: np.ndarray
    weights: np.ndarray
    rival: np.ndarray
    """Another model's predictions, or else the same ones."""

    cells: pl.DataFrame
    """As typed, of the columns by which rows are grouped."""

    def take(self, chosen: np.ndarray) -> "Scored":
        cells = self.cells.filter(pl.Series(chosen)) if self.cells.width else self.cells
        return Scored(
            self.truth[chosen],
            self.predicted[chosen],
            self.weights[chosen],
            self.rival[chosen],
            cells,
        )

    @property
    def is_labelled(self) -> np.ndarray:
        return ~np.isnan(self.truth) & (self.weights > 0)

    @property
    def labelled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        known = self.is_labelled
        return self.truth[known], self.predicted[known], self.weights[known]

    @property
    def totals(self) -> np.ndarray:
        """Of the labelled rows, then of all: their weight, and their truth and prediction by it."""
        if self.predicted.shape[1] > 1:
            return np.zeros((2, 3))
        truth, predicted, weights = self.labelled
        known = [weights.sum(), weights @ truth, weights @ predicted[:, 0]]
        return np.array([known, [len(self.truth), np.nan, self.predicted.sum()]])


def means(totals: np.ndarray) -> tuple[float, float]:
    """The actual and the expected mean, of the labelled rows if there are any. NaN if unknown."""
    weight, actual, expected = totals[0 if totals[0, 0] else 1].tolist()
    return (actual / weight, expected / weight) if weight else (np.nan, np.nan)


class Collector:
    def __init__(self, scorer: Scorer, constant: list[float] | None) -> None:
        """`constant` is the baseline's prediction."""
        self._scorer, self._constant = scorer, constant
        self._kept: list[Scored] = []
        self._running: RunningScores | None = None
        self._rng, self._share = np.random.default_rng(0), 1.0
        self.rows, self.totals = 0, np.zeros((2, 3))

    def add(self, batch: Scored) -> None:
        self.rows += len(batch.truth)
        self.totals += batch.totals
        if self._running:
            self._running.add(*batch.labelled)
            batch = batch.take(self._rng.random(len(batch.truth)) < self._share)
        self._kept.append(batch)
        if self._kept[1:] and sum(own.predicted.size for own in self._kept) > MOST_KEPT_PREDICTIONS:
            self._thin()

    def _thin(self) -> None:
        sample = self.sample()
        if self._running is None:
            scorer = self._scorer
            self._running = RunningScores(scorer.target, scorer.threshold, self._constant)
            self._running.add(*sample.labelled)
        while sample.predicted.size > MOST_KEPT_PREDICTIONS:
            sample = sample.take(self._rng.random(len(sample.truth)) < 0.5)
            self._share /= 2
        self._kept = [sample]

    def sample(self) -> Scored:
        *arrays, cells = zip(*self._kept, strict=True)
        joined = pl.concat(cells, how="vertical_relaxed")
        return Scored._make([*map(np.concatenate, arrays), joined])

    def scores(self, metric: Metric) -> Measurement:
        """Scores come from every row, and the width of the interval from the sample."""
        scorer, running, constant = self._scorer, self._running, self._constant
        truth, predicted, weights = self.sample().labelled
        if not len(truth):
            nothing: list[float | None] = [None, None]
            return Measurement(metrics={}, score=None, interval=nothing, baseline=None, rows_used=0)
        weights = weights / weights.mean()
        judged, target = (truth, predicted, weights, scorer.threshold), scorer.target
        sheet = running.scores() if running else all_scores(target.task, target.by_code, *judged)
        score = sheet["metrics"].setdefault(metric.name, sampled := metric(*judged))
        rows, ends = running.rows if running else len(truth), np.array(interval_of(metric, *judged))
        baseline = baseline_score(metric, truth, constant, weights) if constant else None
        if running:
            ends = score + (ends - sampled) * np.sqrt(len(truth) / rows)
            ends = ends.clip(metric.lowest, 1 if metric.higher_is_better else None)
            baseline = baseline if metric.is_own else running.baseline(metric)
        return {
            "interval": ends.tolist(),
            "baseline": baseline,
            "rows_used": rows,
            **sheet,
            "score": score,
        }
