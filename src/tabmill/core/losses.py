"""The losses that learners minimise and by which the search makes its choices."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

SMALLEST_LIKELIHOOD = 1e-6
SMALLEST_MEAN = 0.001
"""As a share of the target's mean. A deviance is infinite for a prediction of 0 or less."""


@dataclass(frozen=True)
class Loss(ABC):
    """A loss for each row, with what a blend needs in order to minimise it."""

    aims_at_mean: ClassVar[bool] = False
    """The best prediction of a number is its mean, so predictions should add up to its total."""

    aims_at_median: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False
    newton_steps: ClassVar[int] = 4
    """How often `as_squares` must be renewed before a blend's weights settle."""

    flat_share: ClassVar[float] = 0.002
    """The share of the loss that is too small a gain to be worth a larger model."""

    @abstractmethod
    def of_rows(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """For predictions of shape (..., rows, width), a loss of shape (..., rows)."""

    @property
    def power(self) -> float | None:
        """The Tweedie power, if the loss is a deviance of a model that predicts a log."""
        return None

    def for_learner(self, *, log_link: bool) -> "Loss":
        """The nearest loss that a learner can minimise."""
        return self

    def blend_terms(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A number for each row that decides its loss, and is linear in the prediction."""
        return predicted[..., 0] - target

    def as_squares(
        self, target: np.ndarray, terms: np.ndarray, blended: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each member's errors, and row weights, whose squares match the loss near `blended`."""
        return terms, shares

    def blend_scale(
        self, target: np.ndarray, blended: np.ndarray, shares: np.ndarray, squares: float
    ) -> float:
        """The loss on the scale on which `as_squares`, which sum to `squares`, measure changes."""
        return 2 * squares


class LogLoss(Loss):
    flat_share = 0.0007

    def of_rows(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return -np.log(self.blend_terms(target, predicted))

    def blend_terms(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.maximum(probability_of_truth(target, predicted), SMALLEST_LIKELIHOOD)

    def as_squares(
        self, target: np.ndarray, terms: np.ndarray, blended: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return terms / blended - 2, shares / 2

    def blend_scale(
        self, target: np.ndarray, blended: np.ndarray, shares: np.ndarray, squares: float
    ) -> float:
        loss = float(-np.log(blended) @ shares) + 1e-12
        classes = np.bincount(target, shares)
        gained = float(-classes @ np.log(np.maximum(classes, SMALLEST_LIKELIHOOD))) - loss
        # Where most of the loss is noise, a small change in it is a large change in ranking.
        return float(np.clip(gained, loss / 4, loss))


class SquaredError(Loss):
    aims_at_mean = True
    is_quadratic, newton_steps = True, 1
    flat_share = 0.005

    def of_rows(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self.blend_terms(target, predicted) ** 2


class AbsoluteError(Loss):
    aims_at_median, newton_steps = True, 20

    def of_rows(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(self.blend_terms(target, predicted))

    def as_squares(
        self, target: np.ndarray, terms: np.ndarray, blended: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return terms, shares / np.maximum(np.abs(blended), 0.05 * np.abs(blended).mean() + 1e-300)


class RelativeError(AbsoluteError):
    """The terms of sMAPE."""

    def of_rows(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        sizes = np.abs(predicted[..., 0]) + np.abs(target)
        return 200 * super().of_rows(target, predicted) / np.where(sizes > 0, sizes, 1)

    def for_learner(self, *, log_link: bool) -> Loss:
        return AbsoluteError()

    def as_squares(
        self, target: np.ndarray, terms: np.ndarray, blended: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        _, shares = super().as_squares(target, terms, blended, shares)
        return terms, shares / (np.abs(target) + np.abs(target + blended) + 1e-300)


class PoissonDeviance(Loss):
    """For counts."""

    aims_at_mean = True

    @property
    def power(self) -> float:
        return 1.0

    def deviances(self, target: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Each row's, for means above 0."""
        return 2 * (target * np.log(np.where(target > 0, target / mean, 1)) - target + mean)

    def of_rows(self, target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self.deviances(target, _above_zero(predicted[..., 0], target))

    def for_learner(self, *, log_link: bool) -> Loss:
        return self if log_link else SquaredError()

    def as_squares(
        self, target: np.ndarray, terms: np.ndarray, blended: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return terms, shares / _above_zero(target + blended, target) ** self.power

    def blend_scale(
        self, target: np.ndarray, blended: np.ndarray, shares: np.ndarray, squares: float
    ) -> float:
        return 2 * float(self.of_rows(target, (target + blended)[:, None]) @ shares) + 1e-12


class TweedieDeviance(PoissonDeviance):
    """For amounts that are mostly zero."""

    flat_share = 0.0007

    @property
    def power(self) -> float:
        return 1.5

    def deviances(self, target: np.ndarray, mean: np.ndarray) -> np.ndarray:
        low, high = 1 - self.power, 2 - self.power
        return 2 * (target**high / (low * high) - target * mean**low / low + mean**high / high)


def probability_of_truth(target: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    if predicted.shape[-1] == 1:
        return np.where(target == 1, predicted[..., 0], 1 - predicted[..., 0])
    return predicted[..., np.arange(len(target)), target.astype(np.intp)]


def _above_zero(means: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.maximum(means, SMALLEST_MEAN * (target.mean() or 1))
