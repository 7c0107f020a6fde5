"""One of several classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.losses import LogLoss, Loss
from tabmill.core.tasks.base import Task

ABSENT_CLASS_WEIGHT = 0.1
"""What a class without rows counts for, where the average row counts 1."""


class Classification(Task):
    has_classes = True
    skill_metric, chance_skill, suspect_skill = "roc_auc", 0.5, 0.975

    @property
    def default_loss(self) -> Loss:
        return LogLoss()

    def baseline(
        self, target: np.ndarray, weights: np.ndarray | None, width: int, loss: Loss
    ) -> np.ndarray:
        totals = class_weights(target, weights, width)
        totals[totals == 0] = ABSENT_CLASS_WEIGHT
        return (totals / totals.sum())[-width:]

    def baseline_name(self, loss: Loss) -> str:
        return "the same answer for every row"

    def probabilities(self, predicted: np.ndarray) -> np.ndarray:
        """A column for each class code."""
        return predicted

    def output_columns(
        self, predicted: np.ndarray, threshold: float | None, by_code: Sequence[Any]
    ) -> dict[str, pl.Series]:
        chances = dict(zip(by_code, self.probabilities(predicted).T, strict=True))
        return {
            "prediction": pl.Series(by_code).gather(self.decide(predicted, threshold)),
            **{f"probability_{label}": pl.Series(chances[label]) for label in sorted(chances)},
        }


class Multiclass(Classification):
    link, default_metric = "softmax", "log_loss"
    predicts_each_class = True

    def width(self, classes: Sequence[Any]) -> int:
        return len(classes)

    def perfect_predictions(self, target: np.ndarray, width: int) -> np.ndarray:
        return target[:, None] == np.arange(width)

    def decide(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        return predicted.argmax(axis=1)


def class_weights(target: np.ndarray, weights: np.ndarray | None, width: int) -> np.ndarray:
    """The weight of each class, where the average row weighs 1."""
    weights = np.ones(len(target)) if weights is None else weights
    return np.bincount(target.astype(np.intp), weights, max(width, 2)) / weights.mean()


TASK = Multiclass("multiclass")
