"""A scorecard's whole points, and the scale that turns their sum into a probability."""

from dataclasses import replace

import numpy as np

from tabmill.learners.predictors.base import Contributions, Matrix, Predictor, to_dense

MICROSECONDS_A_FEATURE = 0.005
SMALLEST_CHANCE = 1e-16


class Points(Predictor, tag="Points"):
    """`base`, plus each feature times its weight and rounded. More points mean less risk."""

    weights: np.ndarray
    base: int
    even: float
    """The points at even odds."""

    factor: float
    """The points that multiply the odds against the positive class by e."""

    def by_feature(self, features: Matrix) -> np.ndarray:
        return np.rint(to_dense(features).astype(np.float32) * self.weights)

    def of_feature(self, place: int, values: np.ndarray) -> np.ndarray:
        """The points for each of these values of one feature."""
        return replace(self, weights=self.weights[[place]]).by_feature(values[:, None])[:, 0]

    def raw(self, features: Matrix) -> np.ndarray:
        totals = self.base + self.by_feature(features).sum(axis=1, keepdims=True)
        return (self.even - totals) / self.factor

    def totals(self, chances: np.ndarray) -> np.ndarray:
        """The points that gave these probabilities."""
        odds = np.maximum(1 - chances, SMALLEST_CHANCE) / np.maximum(chances, SMALLEST_CHANCE)
        return np.rint(self.even + self.factor * np.log(odds)).astype(np.int64)

    def used_features(self) -> np.ndarray:
        return np.flatnonzero(self.weights)

    def cost(self) -> float:
        return MICROSECONDS_A_FEATURE * len(self.weights)

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Exact: the points that each feature is short of the average row's."""
        usual = typical * self.weights
        values = (usual - self.by_feature(features))[:, None] / self.factor
        base = (self.even - self.base - usual.sum()) / self.factor
        return Contributions(np.full((len(values), 1), base), values)
