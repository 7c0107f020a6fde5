"""Constant and linear models, and neural networks."""

from dataclasses import replace
from functools import cached_property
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


class Network(Predictor, tag="Network"):
    """Dense layers, with negative values set to zero between them."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        pairs = zip(self.weights, self.biases, strict=True)
        return [(w.astype(np.float64), biases.astype(np.float64)) for w, biases in pairs]

    def _sums(self, features: np.ndarray) -> list[np.ndarray]:
        """Each layer's values before the negative ones are set to zero."""
        sums: list[np.ndarray] = []
        for weights, biases in self._layers:
            values = np.maximum(sums[-1], 0.0) if sums else features.astype(np.float64, copy=False)
            sums.append(values @ weights)
            sums[-1] += biases
        return sums

    def raw(self, features: Matrix) -> np.ndarray:
        return in_blocks(lambda block: self._sums(block)[-1], features)

    def rescaled(self, scale: float, shift: float) -> "Network":
        weights, biases = self._layers[-1]
        return replace(
            self,
            weights=(*self.weights[:-1], weights * scale),
            biases=(*self.biases[:-1], biases.astype(np.float64) * scale + shift),
        )

    def cost(self) -> float:
        return sum(weights.size for weights in self.weights) / MULTIPLICATIONS_A_MICROSECOND

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """The chain rule, with each unit's mean slope between `typical` and the row."""
        rows, start = to_dense(features), typical.astype(np.float64)[None]
        ends, starts = self._sums(rows), self._sums(start)
        slopes = self._layers[-1][0].T
        for layer in reversed(range(len(self.weights) - 1)):
            run = ends[layer] - starts[layer]
            rise = np.maximum(ends[layer], 0) - np.maximum(starts[layer], 0)
            slope = np.divide(rise, run, out=(ends[layer] > 0).astype(float), where=run != 0)
            slopes = np.tensordot(slopes * slope[:, None], self._layers[layer][0].T, axes=1)
        return Contributions(np.tile(starts[-1], (len(rows), 1)), slopes * (rows - start)[:, None])
