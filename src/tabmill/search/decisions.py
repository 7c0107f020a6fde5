"""Calibrates a model and chooses its threshold, judging each part by the others' choices."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabmill.core.links import log_odds
from tabmill.core.tasks import Task
from tabmill.options import Options
from tabmill.scoring.tree import Calibrate, Node, calibrate
from tabmill.search.calibration import best_threshold, fit_calibration
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold

BALANCED_FROM = 0.35
"""If the rarer class has this share of the rows, the default threshold is 0.5."""


class Decisions(NamedTuple):
    predicted: np.ndarray
    """Calibrated by the other parts. If the metric judges labels, they are also shifted, so that
    `threshold` cuts each part where the other parts would have."""

    calibrate: Callable[[Node], Node] = lambda node: node
    threshold: float | None = None
    rule: str | None = None


def decide(
    out_of_fold: OutOfFold,
    predicted: np.ndarray,
    final: np.ndarray,
    task: Task,
    metric: Metric,
    options: Options,
    *,
    calibrates: bool = True,
) -> Decisions:
    """`predicted` gives the score; `final`, a tuning winner's own, sets up the model itself."""
    if not task.has_classes:
        return Decisions(predicted)
    resampled = bool(options.balance or (options.recipe and options.recipe.resamples))
    repeats = len(out_of_fold.rows) / len(np.unique(out_of_fold.rows))

    def fitted(chances: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        return fit_calibration(out_of_fold.target, chances, weights / repeats, resampled=resampled)

    decisions = Decisions(adjusted := predicted.copy())
    if calibrates:
        for inside, others in out_of_fold.each_part():
            adjusted[inside] = calibrate(predicted[inside], *fitted(predicted, others))
        slope, shifts = fitted(final, out_of_fold.weights)
        decisions = Decisions(adjusted, lambda node: Calibrate(node, slope, shifts))
        final = calibrate(final, slope, shifts)
    if task.predicts_each_class:
        return decisions

    goal, rule = _goal(out_of_fold, metric, options)

    def cut(chances: np.ndarray, weights: np.ndarray) -> float:
        if isinstance(goal, float):
            return goal
        return best_threshold(goal, out_of_fold.target, chances[:, 0], weights)

    threshold = cut(final, out_of_fold.weights)
    if metric.of_labels and not isinstance(goal, float):
        unshifted = adjusted.copy()
        for inside, others in out_of_fold.each_part():
            own, theirs = log_odds(np.array([[threshold], [cut(unshifted, others)]]))
            adjusted[inside] = calibrate(unshifted[inside], 1.0, own - theirs)
    return decisions._replace(threshold=threshold, rule=rule)


def _goal(out_of_fold: OutOfFold, metric: Metric, options: Options) -> tuple[float | str, str]:
    """A threshold or a metric to maximise, and the reason in words."""
    if options.cost:
        false_positive, false_negative = options.cost
        return false_positive / (false_positive + false_negative), "least expected cost"
    if isinstance(options.threshold, float):
        return options.threshold, "as given"
    if goal := options.threshold or (metric.of_labels and metric.name):
        return goal, f"best {goal}"
    positives = np.average(out_of_fold.target, weights=out_of_fold.weights)
    if min(positives, 1 - positives) >= BALANCED_FROM:
        return 0.5, "the classes are balanced"
    return "rare_f1", "best f1 of the rarer class"
