"""Neural networks."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tabmill.core.records import Record
from tabmill.learners.predictors.base import (
    MULTIPLICATIONS_A_MICROSECOND,
    Contributions,
    Matrix,
    Predictor,
    in_blocks,
    to_dense,
)

MULTIPLICATIONS_A_WAVE = 70
FARTHEST = 1e4


class Embedding(Record, tag="Embedding"):
    """For each member, mixtures of cosines of some features, which follow them as more inputs."""

    features: np.ndarray
    waves: np.ndarray
    """Of shape (members, features, waves, 2): each wave's angular frequency and phase."""

    mixes: np.ndarray
    """Of shape (members, features, inputs made of each, waves)."""

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        waves = self.waves.astype(np.float32)
        return waves[..., :1].copy(), waves[..., 1:].copy(), self.mixes.astype(np.float64)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Of shape (members, rows, inputs)."""
        frequencies, phases, mixes = self._arrays
        # Cosines are many times quicker in float32, and do not depend on the other rows.
        numbers = np.minimum(np.maximum(rows.T[self.features, None], -FARTHEST), FARTHEST)
        angles = frequencies * numbers.astype(np.float32, copy=False)
        angles += phases
        made = mixes @ np.cos(angles, out=angles)
        return made.reshape(len(made), mixes[0, ..., 0].size, len(rows)).mT


class Network(Predictor, tag="Network"):
    """The mean of some members: dense layers, with negative values set to zero between them."""

    weights: tuple[np.ndarray, ...]
    """Of shape (members, inputs, outputs), or (inputs, outputs) for a single one."""

    biases: tuple[np.ndarray, ...]
    embedding: Embedding | None = None

    @cached_property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [
            (np.array(weights, np.float64, ndmin=3), np.array(biases, np.float64, ndmin=2)[:, None])
            for weights, biases in zip(self.weights, self.biases, strict=True)
        ]

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        if self.embedding is None:
            return features.astype(np.float64)[None]
        members, size, _ = self.layers[0][0].shape
        inputs = np.empty((members, size, len(features))).mT
        inputs[..., : features.shape[1]] = features
        inputs[..., features.shape[1] :] = self.embedding(features)
        return inputs

    def _outputs(self, features: np.ndarray) -> np.ndarray:
        values = self._inputs(features)
        for place, (weights, biases) in enumerate(self.layers):
            values = (np.maximum(values, 0, out=values) if place else values) @ weights
            values += biases
        return values.sum(axis=0) / len(values)

    def raw(self, features: Matrix) -> np.ndarray:
        return in_blocks(self._outputs, features)

    def rescaled(self, scale: float, shift: float) -> "Network":
        weights, biases = (last[-1].astype(np.float64) for last in (self.weights, self.biases))
        return replace(
            self,
            weights=(*self.weights[:-1], weights * scale),
            biases=(*self.biases[:-1], biases * scale + shift),
        )

    def cost(self) -> float:
        waves = self.embedding.waves.size // 2 if self.embedding else 0
        work = sum(weights.size for weights in self.weights) + MULTIPLICATIONS_A_WAVE * waves
        return work / MULTIPLICATIONS_A_MICROSECOND

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """The chain rule, with each unit's mean slope between `typical` and the row."""
        rows, typical = to_dense(features), typical[None]
        ends, starts = self._inputs(rows), self._inputs(typical)
        moves, passed = ends - starts, []
        for weights, biases in self.layers[:-1]:
            ends, starts = ends @ weights + biases, starts @ weights + biases
            run, ends, starts = ends - starts, np.maximum(ends, 0), np.maximum(starts, 0)
            passed.append(np.divide(ends - starts, run, out=np.sign(ends), where=run != 0))
        values = []
        for slopes in self.layers[-1][0].T:
            slopes = slopes.T[:, None]
            for (weights, _), slope in zip(self.layers[-2::-1], passed[::-1], strict=True):
                slopes = (slopes * slope) @ weights.mT
            values.append(self._by_feature((slopes * moves).mean(axis=0), rows.shape[1]))
        return Contributions(np.tile(self._outputs(typical), (len(rows), 1)), np.stack(values, 1))

    def _by_feature(self, by_input: np.ndarray, features: int) -> np.ndarray:
        values = by_input[:, :features]
        if self.embedding:
            made = by_input[:, features:].reshape(len(values), *self.embedding.mixes.shape[1:3])
            values[:, self.embedding.features] += made.sum(axis=2)
        return values
