"""Findings on a model's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabmill.core.display import number
from tabmill.core.errors import listed
from tabmill.core.findings import Finding, FindingKind
from tabmill.validation.metrics import Metric
from tabmill.validation.scores import Assessment

FEWEST_ROWS_TO_JUDGE = 20
LOW_TOTAL = 0.7
WIDE_GAP = 0.5
"""As a share of the distance from the baseline to a perfect score."""


def check_baseline(metric: Metric, assessment: Assessment) -> list[Finding]:
    """A finding unless the model beats its baseline beyond chance."""
    if assessment.beats_baseline:
        return []
    message = (
        f"The model is no better than the baseline, as far as these rows can tell ({metric.name} "
        f"{number(assessment.score, 3)} against {number(assessment.baseline, 3)}). Add rows, or "
        "columns that bear on the target, before you rely on it."
    )
    return [Finding(FindingKind.BASELINE, None, message)]


def check_overfitting(
    metric: Metric, score: float, train_score: float | None, baseline: float
) -> list[Finding]:
    """A finding if the training score is far better than the validation score."""
    if train_score is None or metric.is_own:
        return []
    if metric.error(score) - metric.error(train_score) <= WIDE_GAP * metric.error(baseline):
        return []
    message = (
        f"There is a wide gap between the training score ({metric.name} {number(train_score, 3)}) "
        f"and the validation score ({number(score, 3)}). Expect the validation score on new data; "
        "more rows or a simpler learner (--learners linear) would narrow the gap."
    )
    return [Finding(FindingKind.OVERFIT, None, message)]


def check_totals(metric: Metric, target: np.ndarray, predicted: np.ndarray) -> list[Finding]:
    """A finding if predictions of the median add up to far less than the actual values."""
    # Another metric is no cure where the task itself asks for something other than a mean.
    by_choice = metric.of_the_median and metric.task is None
    if not by_choice or target.min() < 0 or predicted.sum() >= LOW_TOTAL * target.sum():
        return []
    message = (
        f"Totals will be far too low: predictions average {number(predicted.mean(), 3)}, and "
        f"actual values {number(target.mean(), 3)}. --metric {metric.name} aims at a typical "
        "value, which here is small or zero. To aim at the mean, pass --metric rmse."
    )
    return [Finding(FindingKind.TOTALS, None, message)]


def check_class_sizes(name: str, labels: Sequence[Any], target: np.ndarray) -> list[Finding]:
    """A finding that names the classes with too few rows to be scored."""
    counts = np.bincount(target, minlength=len(labels)) if labels else ()
    small = [labels[code] for code in np.argsort(counts) if counts[code] < FEWEST_ROWS_TO_JUDGE]
    if not small:
        return []
    which = "The class {} has" if len(small) == 1 else "The classes {} each have"
    message = (
        f"{which.format(listed(small))} fewer than {FEWEST_ROWS_TO_JUDGE} rows, too few to judge "
        "the model on. Add rows, or merge small classes."
    )
    return [Finding(FindingKind.SMALL_CLASS, name, message)]
