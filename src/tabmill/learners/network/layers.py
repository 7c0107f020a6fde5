"""The weights of a stack of networks, and the passes forward and back through them.

Every array has the member first. Batches are features by rows, and the last column of a layer
holds its biases, which meet a row of `BIAS_INPUT`.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tabmill.core.links import Link
from tabmill.learners.network.soap import Packed
from tabmill.learners.predictors.network import Embedding, Network

WAVES, EMBEDDING_SIZE = 10, 4
BIAS_INPUT = 0.15
"""Biases learn this much more slowly. Beside decayed weights they would switch every unit off."""


class Architecture(NamedTuple):
    members: int
    features: int
    embedded: np.ndarray
    """The positions of the features that also get a periodic embedding."""

    units: Sequence[int]
    """Of each hidden layer, and then of the output."""

    @property
    def sizes(self) -> list[int]:
        return [self.features + EMBEDDING_SIZE * len(self.embedded), *self.units]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        members, embedded = self.members, len(self.embedded)
        return [
            *((members, outputs, inputs + 1) for inputs, outputs in pairwise(self.sizes)),
            (members, self.features, 1),
            (members, embedded, EMBEDDING_SIZE, WAVES),
            (members, embedded, WAVES, 2),
        ]


class Weights(Packed):
    """The layers; each feature's scale; and each embedding's mix of waves, and their forms."""

    def __init__(self, architecture: Architecture, dtype: type = np.float32) -> None:
        super().__init__(architecture.shapes, dtype)
        self.architecture = architecture
        *self.layers, self.scales, self.mixes, self.waves = self.arrays

    def randomise(self, random: np.random.Generator, frequency: float, output: np.ndarray) -> None:
        """Raw outputs start at `output`. `frequency` is in cycles for a unit of a feature."""
        for layer in self.layers[:-1]:
            layer[..., :-1] = random.normal(0, (layer.shape[2] - 1) ** -0.5, layer[..., :-1].shape)
        self.layers[-1][..., -1] = output / BIAS_INPUT
        self.scales[:] = 1
        self.mixes[:] = random.normal(0, WAVES**-0.5, self.mixes.shape)
        self.waves[..., 0] = random.normal(0, 2 * np.pi * frequency, self.waves.shape[:-1])
        self.waves[..., 1] = random.uniform(-np.pi, np.pi, self.waves.shape[:-1])

    def network(self, link: Link) -> Network:
        weights = [layer[..., :-1].mT.copy() for layer in self.layers]
        weights[0][:, : self.architecture.features] *= self.scales
        biases = tuple(layer[..., -1] * BIAS_INPUT for layer in self.layers)
        embedded = self.architecture.embedded
        embedding = Embedding(embedded, self.waves.copy(), self.mixes.copy())
        return Network(link, tuple(weights), biases, embedding if len(embedded) else None)


class Passes:
    """Holds a batch's values between the pass forward and the pass back."""

    def __init__(self, weights: Weights, rows: int) -> None:
        self.weights, shape = weights, weights.architecture
        dtype = weights.flat.dtype
        self._values = [
            np.full((shape.members, size + 1, rows), BIAS_INPUT, dtype) for size in shape.sizes[:-1]
        ]
        self._plain = self._values[0][:, : shape.features]
        self._embedded = self._values[0][:, shape.features : -1].reshape(
            shape.members, len(shape.embedded), EMBEDDING_SIZE, rows
        )
        self._numbers = np.ones((len(shape.embedded), 2, rows), dtype)

    def forward(self, features: np.ndarray, kept: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Raw outputs, of shape (members, width, rows). `kept` is dropout's multipliers."""
        weights, self._features, self._kept = self.weights, features, kept
        np.multiply(features, weights.scales, out=self._plain)
        self._numbers[:, 0] = features[weights.architecture.embedded]
        self._angles = weights.waves @ self._numbers
        self._cosines = np.cos(self._angles)
        np.matmul(weights.mixes, self._cosines, out=self._embedded)
        for place, (before, after) in enumerate(pairwise(self._values)):
            units = np.matmul(weights.layers[place], before, out=after[:, :-1])
            np.maximum(units, 0, out=units)
            if kept:
                units *= kept[place]
        return weights.layers[-1] @ self._values[-1]

    def backward(self, errors: np.ndarray, slopes: Weights) -> None:
        """Writes the gradient into `slopes`, given the loss's derivative by the raw outputs."""
        weights, plain = self.weights, self.weights.architecture.features
        for place in reversed(range(len(weights.layers))):
            values, back = self._values[place], weights.layers[place][..., :-1].mT
            np.matmul(errors, values.mT, out=slopes.layers[place])
            errors = back * errors if errors.shape[1] == 1 else back @ errors
            if place:
                errors *= values[:, :-1] > 0
            if place and self._kept:
                errors *= self._kept[place - 1]
        np.vecdot(errors[:, :plain], self._features, out=slopes.scales[..., 0])
        errors = errors[:, plain:].reshape(self._embedded.shape)
        np.matmul(errors, self._cosines.mT, out=slopes.mixes)
        errors = -weights.mixes.mT @ errors
        errors *= np.sin(self._angles, out=self._angles)
        np.matmul(errors, self._numbers.mT, out=slopes.waves)
