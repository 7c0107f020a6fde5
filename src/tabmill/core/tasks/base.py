"""What the rest of tabmill asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from tabmill.core.links import Link
from tabmill.core.losses import Loss


class Task(str, ABC):
    """A kind of target, which is also its own name as a string. There is one object of each.

    Inside tabmill a target is an array of numbers or class codes, and predictions are an array of
    shape (rows, width).
    """

    link: ClassVar[Link]
    default_metric: ClassVar[str]
    """A name that no other metric has makes a new one: the mean of `default_loss`."""

    has_classes: ClassVar[bool] = False
    has_threshold: ClassVar[bool] = False
    """A prediction is one class's probability, which a threshold turns into a decision."""

    predicts_each_class: ClassVar[bool] = False
    """A prediction has a column for each class."""

    skill_metric: ClassVar[str]
    """The metric, from `chance_skill` to 1, by which single columns are compared."""

    chance_skill: ClassVar[float]
    suspect_skill: ClassVar[float]
    """A column that reaches this alone may be a leak."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _task_named, (str(self),)

    def width(self, classes: Sequence[Any]) -> int:
        """The number of columns of a prediction."""
        return 1

    def perfect_predictions(self, target: np.ndarray, width: int) -> np.ndarray:
        """The target in the shape of predictions."""
        return target[:, None]

    def strata(self, target: np.ndarray) -> np.ndarray | None:
        """What a split or a sample must keep in proportion, if anything."""
        return target if self.has_classes else None

    @property
    @abstractmethod
    def default_loss(self) -> Loss: ...

    def loss(self, metric: str, target: np.ndarray) -> Loss:
        """A smooth stand-in for the metric: choices made on it overfit less than on a ranking."""
        return self.default_loss

    @abstractmethod
    def baseline(
        self, target: np.ndarray, weights: np.ndarray | None, width: int, loss: Loss
    ) -> np.ndarray:
        """The best prediction that ignores the features, as one row."""

    @abstractmethod
    def baseline_name(self, loss: Loss) -> str:
        """That prediction in words."""

    @abstractmethod
    def decide(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        """Each row's number or class code."""

    def output_columns(
        self, predicted: np.ndarray, threshold: float | None, by_code: Sequence[Any]
    ) -> dict[str, pl.Series]:
        """What `predict_table` adds for these predictions. `by_code` holds the classes' labels."""
        return {"prediction": pl.Series(self.decide(predicted, threshold))}


def _task_named(name: str) -> Task:
    from tabmill.core.tasks import TASKS

    return TASKS[name]
