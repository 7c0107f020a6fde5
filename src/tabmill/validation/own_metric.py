"""The user's own function as a metric."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tabmill.core.errors import InputError
from tabmill.core.tasks import Task
from tabmill.validation.metrics import METRICS, Metric, WeightedScore, metric_for

UNNAMED = "own_loss"


def chosen_metric(task: Task, wanted: str | Callable[..., Any] | None) -> Metric:
    """The metric of a name or a function, or the task's default."""
    if not callable(wanted):
        return metric_for(task, wanted)
    name = getattr(wanted, "__name__", "")
    name = name if name.isidentifier() and name not in METRICS else UNNAMED
    own = saved_metric(name)
    return replace(own, for_classes=task.has_classes, weighing=partial(_weighing, wanted, name))


def saved_metric(name: str) -> Metric:
    """What a model file knows of its metric. The user's own cannot be measured without it."""
    unknown = partial(_weighing, lambda *_: np.nan, name)
    return METRICS.get(name) or Metric(name, False, False, unknown, lowest=-np.inf, is_own=True)


def _weighing(
    function: Callable[..., Any], name: str, target: np.ndarray, predicted: np.ndarray
) -> WeightedScore:
    """The function takes no weights, so it is given rows drawn in proportion to them."""
    predicted = predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def weighed(weights: np.ndarray) -> float:
        steps = np.arange(count := np.count_nonzero(weights)) + 0.5
        rows = weights.cumsum().searchsorted(steps * weights.sum() / max(count, 1))
        try:
            return float(function(target[rows], predicted[rows]))
        except Exception as failure:
            # A small group, or a resample of it, may lack a class that the function needs.
            if len(np.unique(target[rows])) <= max(predicted[0].size - 1, 1):
                return np.nan
            raise InputError(
                f"The metric {name} failed: {failure!r:.200}. It must take the truth and the "
                "predictions, as two arrays, and give one number."
            ) from failure

    return weighed
