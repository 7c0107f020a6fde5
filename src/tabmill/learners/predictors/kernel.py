"""A kernel machine."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tabmill.learners.predictors.base import (
    MULTIPLICATIONS_A_MICROSECOND,
    Contributions,
    Matrix,
    Predictor,
    in_blocks,
    to_dense,
)

MULTIPLICATIONS_AN_EXPONENTIAL = 60


class RadialBasis:
    """Gaussian bumps of height 1 around some points, with a width for each feature."""

    def __init__(self, points: np.ndarray, gammas: np.ndarray) -> None:
        self.gammas = gammas
        self.pulls = 2 * (points * gammas).T
        self.offsets = (points * gammas * points).sum(axis=1)

    def logs(self, features: np.ndarray) -> np.ndarray:
        logs = features @ self.pulls
        logs -= self.offsets
        logs -= (features * self.gammas * features).sum(axis=1, keepdims=True)
        return np.minimum(logs, 0, out=logs)

    def heights(self, features: np.ndarray) -> np.ndarray:
        logs = self.logs(features)
        return np.exp(logs, out=logs)


class Kernel(Predictor, tag="Kernel"):
    """A weighted sum over the landmarks of `exp(-sum(gammas * (row - landmark) ** 2))`."""

    landmarks: np.ndarray
    gammas: np.ndarray
    weights: np.ndarray
    """Of shape (landmarks, width)."""

    intercepts: np.ndarray

    @cached_property
    def basis(self) -> RadialBasis:
        return RadialBasis(self.landmarks.astype(np.float64), self.gammas.astype(np.float64))

    def raw(self, features: Matrix) -> np.ndarray:
        sums = in_blocks(lambda block: self.basis.heights(block) @ self.weights, features)
        return sums + self.intercepts

    def rescaled(self, scale: float, shift: float) -> "Kernel":
        return replace(
            self, weights=self.weights * scale, intercepts=self.intercepts * scale + shift
        )

    def cost(self) -> float:
        work = len(self.gammas) + len(self.intercepts) + MULTIPLICATIONS_AN_EXPONENTIAL
        return len(self.landmarks) * work / MULTIPLICATIONS_A_MICROSECOND

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """A bump's logarithm is a sum over features, which share its change in proportion."""
        rows, start = to_dense(features), typical.astype(np.float64)[None]
        basis = self.basis
        ends, starts = basis.logs(rows), basis.logs(start)
        run = np.maximum(np.abs(ends - starts), np.finfo(float).tiny)
        slopes = np.exp(np.maximum(ends, starts)) * (-np.expm1(-run) / run)
        values = []
        for weights in self.weights.T:
            pushed = (slopes @ weights)[:, None] * basis.gammas * (rows + start)
            values.append(((slopes * weights) @ basis.pulls.T - pushed) * (rows - start))
        return Contributions(np.tile(self.raw(start), (len(rows), 1)), np.stack(values, axis=1))
