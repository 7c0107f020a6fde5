"""The held rows of every fold, end to end, and the loss by which choices are made on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabmill.kinds import Task
from tabmill.validation.metrics import Metric, deviance_terms, probability_of_truth, smape_terms
from tabmill.validation.splits import Splits

Loss = Literal["log", "squared", "absolute", "relative", "poisson", "tweedie"]

POWERS: dict[Loss, float] = {"poisson": 1.0, "tweedie": 1.5}
SMALLEST_LIKELIHOOD = 1e-6
SMALLEST_MEAN = 0.001
"""As a share of the target's mean. A deviance is infinite for a prediction of 0 or less."""

MOSTLY_ZERO = 0.4
LARGEST_SMALL_COUNT = 20


def loss_for(task: Task, metric: Metric, target: np.ndarray) -> Loss:
    """A smooth stand-in for the metric: choices made on it overfit less than on a ranking."""
    if task is not Task.REGRESSION:
        return "log"
    by_metric: dict[str, Loss] = {"mae": "absolute", "smape": "relative"}
    return by_metric.get(metric.name) or _loss_for_a_mean(target)


def _loss_for_a_mean(target: np.ndarray) -> Loss:
    """Squared error hardly minds whether a small mean is doubled, or falls below zero."""
    if target.min() != 0:
        return "squared"
    above = target[target > 0]
    skewed = ((target - target.mean()) ** 3).mean() > 0.2 * target.std() ** 3
    if skewed and np.median(above) <= LARGEST_SMALL_COUNT and not (above % 1).any():
        return "poisson"
    return "tweedie" if len(above) <= (1 - MOSTLY_ZERO) * len(target) else "squared"


def floor_means(means: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.maximum(means, SMALLEST_MEAN * (target.mean() or 1))


def losses(loss: Loss, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For predictions of shape (..., rows, width), a loss of shape (..., rows)."""
    if loss == "log":
        return -np.log(np.maximum(probability_of_truth(target, predicted), SMALLEST_LIKELIHOOD))
    if loss == "relative":
        return smape_terms(target, predicted[..., 0])
    if loss in POWERS:
        return deviance_terms(target, floor_means(predicted[..., 0], target), POWERS[loss])
    errors = predicted[..., 0] - target
    return errors**2 if loss == "squared" else np.abs(errors)


@dataclass(frozen=True)
class OutOfFold:
    loss: Loss
    rows: np.ndarray
    """Positions in the training table. With repeated folds, a row occurs once in each repeat."""

    target: np.ndarray
    weights: np.ndarray
    parts: np.ndarray
    ends: np.ndarray
    """Where each fold's entries end."""

    @classmethod
    def of(
        cls, design: Splits, target: np.ndarray, weights: np.ndarray | None, loss: Loss
    ) -> "OutOfFold":
        rows = np.concatenate([fold.held for fold in design.folds])
        ends = np.cumsum([len(fold.held) for fold in design.folds])
        given = np.ones(len(rows)) if weights is None else weights[rows]
        return cls(loss, rows, target[rows], given, design.parts[rows], ends)

    @property
    def folds(self) -> np.ndarray:
        """Each entry's fold."""
        return np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))

    def of_fold(self, fold: int) -> slice:
        return slice(self.ends[fold - 1] if fold else 0, self.ends[fold])

    def mean_loss(self, predicted: np.ndarray) -> float:
        """Over the first entries, as many as there are predictions."""
        count = len(predicted)
        each = losses(self.loss, self.target[:count], predicted)
        return float(each @ self.weights[:count] / self.weights[:count].sum())

    def is_better(self, predicted: np.ndarray, rival: np.ndarray) -> bool:
        """Whether the loss is lower by more than its standard error."""
        gains = losses(self.loss, self.target, rival) - losses(self.loss, self.target, predicted)
        gains *= self.weights
        return bool(gains.mean() > gains.std() / np.sqrt(len(np.unique(self.rows))))

    def each_part(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A mask of each part's entries, and weights that leave those entries out."""
        for part in np.unique(self.parts):
            inside = self.parts == part
            yield inside, self.weights if inside.all() else self.weights * ~inside
