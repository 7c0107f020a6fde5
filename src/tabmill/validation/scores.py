"""Every score of some predictions, as data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabmill.kinds import Task
from tabmill.validation.metrics import METRICS, Metric, by_class, chosen_classes, confusion


def baseline_score(
    metric: Metric, target: np.ndarray, constant: Sequence[float], weights: np.ndarray | None
) -> float:
    """The score of giving every row one answer; of two classes, whichever scores better."""
    predicted = np.broadcast_to(np.array(constant), (len(target), len(constant)))
    return min((metric(target, predicted, weights, cut) for cut in (0, np.inf)), key=metric.error)


def all_scores(
    task: Task,
    labels: Sequence[Any],
    target: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray | None,
    threshold: Any,
) -> dict[str, Any]:
    """`metrics`, and for classes a `confusion` matrix and scores `by_class`, in sorted order."""
    weights = np.ones(len(target)) if weights is None else weights
    scores: dict[str, Any] = {
        "metrics": {
            name: metric(target, predicted, weights, threshold)
            for name, metric in METRICS.items()
            if task in metric.tasks
        }
    }
    if task is Task.REGRESSION:
        return scores
    order = sorted(range(len(labels)), key=labels.__getitem__)
    matrix = confusion(target, chosen_classes(predicted, threshold))(weights)[np.ix_(order, order)]
    shown = matrix.astype(int) if (matrix % 1 == 0).all() else matrix
    rates = by_class(matrix)
    scores["confusion"] = {"labels": [labels[code] for code in order], "matrix": shown.tolist()}
    scores["by_class"] = [
        {"label": labels[code], "rows": int((target == code).sum())}
        | {name: float(values[position]) for name, values in rates.items()}
        for position, code in enumerate(order)
    ]
    return scores
