"""Constant and linear models."""

from typing import TYPE_CHECKING

import numpy as np

from tabmill.learners.predictors.base import (
    MULTIPLICATIONS_A_MICROSECOND,
    Contributions,
    Matrix,
    Predictor,
    in_blocks,
    to_dense,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_FEATURES_IN_A_ROW = 1_000
"""A wider matrix is nearly always sparse."""


class Constant(Predictor, tag="Constant"):
    """The same prediction for every row."""

    values: np.ndarray

    def raw(self, features: Matrix) -> np.ndarray:
        return np.tile(self.values, (features.shape[0], 1))

    def used_features(self) -> np.ndarray:
        return np.empty(0, np.intp)

    def cost(self) -> float:
        return 0.0

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        base = self.raw(features)
        return Contributions(base, np.zeros((*base.shape, len(typical))))


class Linear(Predictor, tag="Linear"):
    """`features @ weights + intercepts`."""

    weights: np.ndarray
    """Of shape (features, width)."""

    intercepts: np.ndarray

    def raw(self, features: Matrix) -> np.ndarray:
        if isinstance(features, np.ndarray):
            return in_blocks(lambda block: block @ self.weights, features) + self.intercepts
        return features @ self.weights + self.intercepts

    def rescaled(self, scale: float, shift: float) -> "Linear":
        return Linear(self.link, self.weights * scale, self.intercepts * scale + shift)

    def used_features(self) -> np.ndarray:
        return np.flatnonzero(self.weights.any(axis=1))

    def cost(self) -> float:
        return 10 * self.weights[:MOST_FEATURES_IN_A_ROW].size / MULTIPLICATIONS_A_MICROSECOND

    def _base(self, rows: int, typical: np.ndarray) -> np.ndarray:
        return np.tile(self.raw(typical[None]), (rows, 1))

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Exact Shapley values."""
        moves = to_dense(features) - typical.astype(np.float64)
        return Contributions(self._base(len(moves), typical), moves[:, None] * self.weights.T)

    def pooled_contributions(
        self, features: Matrix, typical: np.ndarray, shares: "csr_array"
    ) -> Contributions:
        # Pooling the weights first keeps sparse features sparse.
        by_output = [shares.multiply(weights[:, None]).tocsr() for weights in self.weights.T]
        values = [to_dense(features @ pooled) - typical @ pooled for pooled in by_output]
        return Contributions(self._base(features.shape[0], typical), np.stack(values, axis=1))
