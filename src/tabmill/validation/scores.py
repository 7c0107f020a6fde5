"""Every score of some predictions, as data."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from tabmill.core.tasks import Task
from tabmill.facts.scores import ScoreSheet
from tabmill.validation.intervals import bootstrap, interval_of
from tabmill.validation.metrics import (
    METRICS,
    Metric,
    WeightedScore,
    by_class,
    chosen_classes,
    confusion,
)


def baseline_score(
    metric: Metric, target: np.ndarray, constant: Sequence[float], weights: np.ndarray | None
) -> float:
    """The score of giving every row one answer; of two classes, whichever scores better."""
    weights = np.ones(len(target)) if weights is None else weights
    return _baseline(metric, target, constant, weights)(weights)


def _baseline(
    metric: Metric, target: np.ndarray, constant: Sequence[float], weights: np.ndarray
) -> WeightedScore:
    predicted = np.broadcast_to(np.array(constant), (len(target), len(constant)))
    cuts = (0, np.inf) if metric.of_labels else (0,)
    answers = [metric.on(target, predicted, cut) for cut in cuts]
    return min(answers, key=lambda weighing: metric.error(weighing(weights)))


class NewRows(StrEnum):
    """Which future rows a score stands for."""

    LIKE_TRAINING = "like_training"
    NEW_ENTITIES = "new_entities"
    LATER = "later"


class Score(NamedTuple):
    rows: NewRows
    score: float
    interval: tuple[float, float]

    def improved(self, metric: Metric, share: float) -> "Score":
        """With this share of its error. The worse end of the interval stays where it was."""
        if share == 1:
            return self
        low, high = self.interval
        if metric.higher_is_better:
            return Score(self.rows, 1 - share * (1 - self.score), (low, 1 - share * (1 - high)))
        return Score(self.rows, share * self.score, (share * low, high))


class Assessment(NamedTuple):
    score: float
    interval: tuple[float, float]
    baseline: float
    beats_baseline: bool


def assess(
    metric: Metric,
    target: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    threshold: Any,
    groups: np.ndarray | None,
    constant: Sequence[float],
    *,
    crossed: bool = False,
    periods: np.ndarray | None = None,
) -> Assessment:
    """Score predictions, and test them against the baseline that always predicts `constant`."""
    model, rival = (
        metric.on(target, predicted, threshold),
        _baseline(metric, target, constant, weights),
    )
    bounds = interval_of(
        metric, target, predicted, weights, threshold, groups, crossed=crossed, periods=periods
    )
    baseline = rival(weights)
    # Whether the model won on these rows does not depend on how far the next period may differ.
    own = (
        bounds
        if periods is None
        else interval_of(metric, target, predicted, weights, threshold, groups)
    )
    beats = max(map(metric.error, own)) < metric.error(baseline)
    if not beats and not metric.has_fixed_baseline:
        # One wild row widens the interval, but costs the baseline as much as the model.
        gains, _ = bootstrap(
            lambda w: metric.error(rival(w)) - metric.error(model(w)), weights, groups, 0
        )
        beats = bool(np.quantile(gains, 0.02) > 0)
    return Assessment(model(weights), bounds, baseline, beats)


def all_scores(
    task: Task,
    labels: Sequence[Any],
    target: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray | None,
    threshold: Any,
) -> ScoreSheet:
    """`metrics`, and for classes a `confusion` matrix and scores `by_class`, in sorted order."""
    weights = np.ones(len(target)) if weights is None else weights
    scores: ScoreSheet = {
        "metrics": {
            name: metric(target, predicted, weights, threshold)
            for name, metric in METRICS.items()
            if metric.fits(task)
        }
    }
    if not task.has_classes:
        return scores
    order = sorted(range(len(labels)), key=labels.__getitem__)
    matrix = confusion(target, chosen_classes(predicted, threshold))(weights)[np.ix_(order, order)]
    shown = matrix.astype(int) if (matrix % 1 == 0).all() else matrix
    rates = by_class(matrix)
    scores["confusion"] = {"labels": [labels[code] for code in order], "matrix": shown.tolist()}
    scores["by_class"] = [
        {
            "label": labels[code],
            "rows": round(matrix[position].sum()),
            "precision": float(rates["precision"][position]),
            "recall": float(rates["recall"][position]),
            "f1": float(rates["f1"][position]),
        }
        for position, code in enumerate(order)
    ]
    return scores
