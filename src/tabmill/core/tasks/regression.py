"""A number."""

import numpy as np

from tabmill.core.losses import (
    AbsoluteError,
    Loss,
    PoissonDeviance,
    RelativeError,
    SquaredError,
    TweedieDeviance,
)
from tabmill.core.tasks.base import Task

MOSTLY_ZERO = 0.4
LARGEST_SMALL_COUNT = 20
LOSS_OF_A_METRIC = {"mae": AbsoluteError(), "smape": RelativeError()}


class Quantity(Task):
    """A task whose target and prediction are one number."""

    link = "identity"
    skill_metric, chance_skill, suspect_skill = "r2", 0.0, 0.99

    def decide(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        return predicted[:, 0]


class Regression(Quantity):
    default_metric = "rmse"

    @property
    def default_loss(self) -> Loss:
        return SquaredError()

    def loss(self, metric: str, target: np.ndarray) -> Loss:
        return LOSS_OF_A_METRIC.get(metric) or _loss_for_a_mean(target)

    def baseline(
        self, target: np.ndarray, weights: np.ndarray | None, width: int, loss: Loss
    ) -> np.ndarray:
        if loss.aims_at_median:
            return np.quantile(target.astype(float), [0.5], weights=weights, method="inverted_cdf")
        return np.array([np.average(target, weights=weights)], dtype=float)

    def baseline_name(self, loss: Loss) -> str:
        return "always the median" if loss.aims_at_median else "always the mean"


def _loss_for_a_mean(target: np.ndarray) -> Loss:
    """Squared error hardly minds whether a small mean is doubled, or falls below zero."""
    if target.min() != 0:
        return SquaredError()
    above = target[target > 0]
    skewed = ((target - target.mean()) ** 3).mean() > 0.2 * target.std() ** 3
    if skewed and np.median(above) <= LARGEST_SMALL_COUNT and not (above % 1).any():
        return PoissonDeviance()
    return TweedieDeviance() if len(above) <= (1 - MOSTLY_ZERO) * len(target) else SquaredError()


TASK = Regression("regression")
