"""The held rows of every fold, end to end, and the loss by which choices are made on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabmill.core.losses import Loss
from tabmill.validation.splits import Splits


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
        cls, splits: Splits, target: np.ndarray, weights: np.ndarray | None, loss: Loss
    ) -> "OutOfFold":
        rows = np.concatenate([fold.held for fold in splits.folds])
        ends = np.cumsum([len(fold.held) for fold in splits.folds])
        given = np.ones(len(rows)) if weights is None else weights[rows]
        return cls(loss, rows, target[rows], given, splits.parts[rows], ends)

    @property
    def folds(self) -> np.ndarray:
        """Each entry's fold."""
        return np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))

    def of_fold(self, fold: int) -> slice:
        return slice(self.ends[fold - 1] if fold else 0, self.ends[fold])

    def mean_loss(self, predicted: np.ndarray) -> float:
        """Over the first entries, as many as there are predictions."""
        count = len(predicted)
        each = self.loss.of_rows(self.target[:count], predicted)
        return float(each @ self.weights[:count] / self.weights[:count].sum())

    def is_better(self, predicted: np.ndarray, rival: np.ndarray) -> bool:
        """Whether the loss is lower by more than its standard error."""
        gains = self.loss.of_rows(self.target, rival) - self.loss.of_rows(self.target, predicted)
        gains *= self.weights
        return bool(gains.mean() > gains.std() / np.sqrt(len(np.unique(self.rows))))

    def each_part(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A mask of each part's entries, and weights that leave those entries out."""
        for part in np.unique(self.parts):
            inside = self.parts == part
            yield inside, self.weights if inside.all() else self.weights * ~inside
