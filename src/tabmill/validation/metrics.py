"""Scores of predictions, in NumPy because blending and intervals ask for thousands of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.core.losses import RelativeError, probability_of_truth
from tabmill.core.tasks import BINARY, TASKS, Task

WeightedScore = Callable[[np.ndarray], float]
"""A score as a function of the rows' weights. Resampling rows only changes their weights."""

TINY = np.finfo(np.float64).eps
CLASSES, NUMBERS = True, False


@dataclass(frozen=True)
class Metric:
    """A way to score predictions, and what other code needs to know about it."""

    name: str
    for_classes: bool
    higher_is_better: bool
    weighing: Callable[[np.ndarray, np.ndarray], WeightedScore]
    of_labels: bool = False
    """It judges the chosen class, so a threshold matters."""

    losses: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """Each row's loss, where that has no limit. The error is their mean to the `power`, or in
    proportion to that."""

    power: float = 1.0

    of_the_median: bool = False
    """The best prediction is about the median or another quantile, so totals need not be right."""

    lowest: float = 0.0
    """The least value that it can have."""

    has_fixed_baseline: bool = False
    """A constant prediction has the same score on any rows."""

    task: Task | None = None
    """The only task that it fits, if it does not fit all of classes or all of numbers."""

    is_own: bool = False
    """It is the user's function, whose best value is not known."""

    def smooth(self, task: Task) -> "Metric":
        """A score of chosen classes moves in steps too coarse to compare columns or groups by."""
        return metric_for(task, None) if self.of_labels else self

    def fits(self, task: Task) -> bool:
        return self.for_classes == task.has_classes and self.task in (None, task)

    def on(self, target: np.ndarray, predicted: np.ndarray, threshold: Any = 0.5) -> WeightedScore:
        """The score of these predictions, as a function of the rows' weights."""
        if self.of_labels:
            return self.weighing(target, chosen_classes(predicted, threshold))
        return self.weighing(target, predicted)

    def __call__(
        self,
        target: np.ndarray,
        predicted: np.ndarray,
        weights: np.ndarray | None = None,
        threshold: Any = 0.5,
    ) -> float:
        """The score of predictions of shape (rows, width); NaN where it is not defined."""
        weighing = self.on(target, predicted, threshold)
        return weighing(np.ones(len(target)) if weights is None else weights)

    def error(self, score: float) -> float:
        """The distance from a perfect score."""
        return 1 - score if self.higher_is_better else score


def chosen_classes(predicted: np.ndarray, threshold: Any) -> np.ndarray:
    """An indicator for each class, on in the one that each row is given."""
    if predicted.shape[1] == 1:
        positive = predicted[:, 0] >= threshold
        return np.column_stack([~positive, positive])
    return predicted.argmax(axis=1)[:, None] == np.arange(predicted.shape[1])


def confusion(target: np.ndarray, chosen: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From weights to a matrix with a row for each true class and a column for each chosen."""
    classes = chosen.shape[1]
    cells = target.astype(np.intp) * classes + chosen.argmax(axis=1)
    return lambda weights: np.bincount(cells, weights, classes**2).reshape(classes, classes)


def by_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    right, true, given = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)
    return {
        "precision": right / np.maximum(given, TINY),
        "recall": right / np.maximum(true, TINY),
        "f1": 2 * right / np.maximum(true + given, TINY),
    }


def _ratio(above: Any, below: Any) -> float:
    return float(above / below) if below > 0 else np.nan


def _mean_of(losses: np.ndarray) -> WeightedScore:
    return lambda weights: _ratio(losses @ weights, weights.sum())


def _ranking(
    score: Callable[[np.ndarray, np.ndarray], float],
) -> Callable[[np.ndarray, np.ndarray], WeightedScore]:
    """Lift a score of the negatives and positives at each rank; several classes are averaged."""

    def weighing(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
        labels = [1] if predicted.shape[1] == 1 else range(predicted.shape[1])
        cells = [
            2 * np.unique(column, return_inverse=True)[1] + (target == label)
            for label, column in zip(labels, predicted.T, strict=True)
        ]

        def weighed(weights: np.ndarray) -> float:
            counts = [np.bincount(cell, weights, 2 * len(target)) for cell in cells]
            scores = [score(count[::2], count[1::2]) for count in counts]
            defined = [value for value in scores if value == value]
            return _ratio(sum(defined), len(defined))

        return weighed

    return weighing


def area_under_roc(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The AUC, from the weight of each class at each distinct score, the lowest score first.

    A tie counts as half. The result is NaN unless both classes have some weight.
    """
    beaten = negatives.cumsum() - negatives / 2
    return _ratio(positives @ beaten, negatives.sum() * positives.sum())


def _gini(negatives: np.ndarray, positives: np.ndarray) -> float:
    return 2 * area_under_roc(negatives, positives) - 1


def _ks(negatives: np.ndarray, positives: np.ndarray) -> float:
    gaps = negatives.cumsum() * positives.sum() - positives.cumsum() * negatives.sum()
    return _ratio(np.abs(gaps).max(), negatives.sum() * positives.sum())


def _average_precision(negatives: np.ndarray, positives: np.ndarray) -> float:
    found, taken = positives[::-1].cumsum(), (negatives + positives)[::-1].cumsum()
    return _ratio(positives[::-1] @ (found / np.maximum(taken, TINY)), positives.sum())


def _log_loss(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
    return _mean_of(-np.log(np.maximum(probability_of_truth(target, predicted), TINY)))


def _brier(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
    if predicted.shape[1] == 1:
        return _mean_of((predicted[:, 0] - target) ** 2)
    return _mean_of((predicted**2).sum(axis=1) - 2 * probability_of_truth(target, predicted) + 1)


def _accuracy(target: np.ndarray, chosen: np.ndarray) -> WeightedScore:
    return _mean_of((chosen.argmax(axis=1) == target).astype(np.float64))


def _balanced_accuracy(target: np.ndarray, chosen: np.ndarray) -> WeightedScore:
    matrix_of = confusion(target, chosen)

    def weighed(weights: np.ndarray) -> float:
        matrix = matrix_of(weights)
        return _ratio(by_class(matrix)["recall"].sum(), np.count_nonzero(matrix.sum(axis=1)))

    return weighed


def _class_score(name: str) -> Callable[[np.ndarray, np.ndarray], WeightedScore]:
    """The positive class's score, or the mean over the classes that occur."""

    def weighing(target: np.ndarray, chosen: np.ndarray) -> WeightedScore:
        matrix_of = confusion(target, chosen)

        def weighed(weights: np.ndarray) -> float:
            matrix = matrix_of(weights)
            scores = by_class(matrix)[name]
            if len(scores) == 2:
                return float(scores[1])
            return _ratio(scores.sum(), np.count_nonzero(matrix.sum(axis=0) + matrix.sum(axis=1)))

        return weighed

    return weighing


def _distances(target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(predicted[:, 0] - target)


def _squares(target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _distances(target, predicted) ** 2


def _rmse(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
    squared = _mean_of(_squares(target, predicted))
    return lambda weights: squared(weights) ** 0.5


def _mae(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
    return _mean_of(_distances(target, predicted))


def _r2(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
    squared = _squares(target, predicted)

    def weighed(weights: np.ndarray) -> float:
        centred = target - _ratio(target @ weights, weights.sum())
        return 1 - _ratio(squared @ weights, centred**2 @ weights)

    return weighed


def _smape(target: np.ndarray, predicted: np.ndarray) -> WeightedScore:
    return _mean_of(RelativeError().of_rows(target, predicted))


_OF_TWO_CLASSES: dict[str, Any] = {"has_fixed_baseline": True, "task": BINARY}

METRICS = {
    metric.name: metric
    for metric in (
        Metric("roc_auc", CLASSES, True, _ranking(area_under_roc), has_fixed_baseline=True),
        Metric("gini", CLASSES, True, _ranking(_gini), lowest=-1, **_OF_TWO_CLASSES),
        Metric("ks", CLASSES, True, _ranking(_ks), **_OF_TWO_CLASSES),
        Metric("average_precision", CLASSES, True, _ranking(_average_precision)),
        Metric("log_loss", CLASSES, False, _log_loss),
        Metric("brier", CLASSES, False, _brier),
        Metric("accuracy", CLASSES, True, _accuracy, of_labels=True),
        Metric("balanced_accuracy", CLASSES, True, _balanced_accuracy, of_labels=True),
        Metric("f1", CLASSES, True, _class_score("f1"), of_labels=True),
        Metric("precision", CLASSES, True, _class_score("precision"), of_labels=True),
        Metric("recall", CLASSES, True, _class_score("recall"), of_labels=True),
        Metric("rmse", NUMBERS, False, _rmse, losses=_squares, power=0.5),
        Metric("mae", NUMBERS, False, _mae, losses=_distances, of_the_median=True),
        Metric("r2", NUMBERS, True, _r2, losses=_squares, lowest=-np.inf),
        Metric("smape", NUMBERS, False, _smape, of_the_median=True),
    )
}


def loss_as_metric(task: Task) -> Metric:
    """The mean of the task's own loss, under the name of its default metric."""
    loss = task.default_loss
    return Metric(
        task.default_metric,
        task.has_classes,
        False,
        lambda target, predicted: _mean_of(loss.of_rows(target, predicted)),
        losses=None if task.has_classes else loss.of_rows,
        of_the_median=not (task.has_classes or loss.aims_at_mean),
        task=task,
    )


METRICS |= {
    task.default_metric: loss_as_metric(task)
    for task in TASKS.values()
    if task.default_metric not in METRICS
}


def metric_for(task: Task, name: str | None) -> Metric:
    """The metric of this name, or the task's default, if it fits the task."""
    name = name or task.default_metric
    fitting = [metric.name for metric in METRICS.values() if metric.fits(task)]
    if name not in METRICS:
        raise InputError(f"There is no metric {quoted(name)}. {suggestion(name, fitting)}")
    if name not in fitting:
        raise InputError(
            f"The metric {name} does not fit a {task} task. Choose from {', '.join(fitting)}, "
            "or set --task."
        )
    return METRICS[name]
