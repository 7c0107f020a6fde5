"""A small neural network, trained in float32 by AdamW."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np

from tabmill.core.links import Link
from tabmill.core.losses import AbsoluteError, LogLoss, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.base import DEVIANCES, Fit, Problem, Workload
from tabmill.learners.baseline import raw_constant
from tabmill.learners.family import Family
from tabmill.learners.path import Stop, follow_path, stop_with
from tabmill.learners.predictors.base import to_dense
from tabmill.learners.predictors.dense import Network
from tabmill.parameters import Below, NonNegativeFloat, PositiveFloat, PositiveInt
from tabmill.ranges import Between, Choice, Search

STOPS, PATIENCE = 12, 4
WARMUP_SHARE = 0.1
MOMENTUM, SQUARE_DECAY = 0.9, 0.95
SCALE_RATE = 6.0
"""How much faster than the weights each feature's scale is learned."""

ROUNDED_CORNER = 0.05
SMALLEST_GRADIENT = 1e-15
"""Keeps an idle unit's averages from becoming subnormal, which some processors find slow."""


class Perceptron(Family):
    """A stop is an epoch. The rate rises, then falls to zero at `epochs`, wherever it stops."""

    name = "mlp"
    needs_scaling = True
    losses = (LogLoss, SquaredError, AbsoluteError, *DEVIANCES)
    valid: ClassVar = {
        "epochs": PositiveInt,
        "batch": PositiveInt,
        "learning_rate": PositiveFloat,
        "units": PositiveInt,
        "layers": PositiveInt,
        "weight_decay": NonNegativeFloat,
        "dropout": Annotated[float, Between(0), Below(1)],
    }
    space: ClassVar = {
        "learning_rate": Search(1e-3, 3e-2, log=True),
        "units": Search(32, 256, log=True),
        "layers": Search(1, 3),
        "weight_decay": Search(1e-3, 3.0, log=True),
        "dropout": Choice((0.0, 0.1, 0.25)),
    }

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {
            "epochs": 48 if rows <= 3_000 else 24 if rows <= 30_000 else 12,
            "batch": 256 if rows > 3_000 else min(max(rows // 6, 8), 128),
            "learning_rate": 0.004 if rows <= 3_000 else 0.015,
            "units": 96,
            "layers": 2,
            "weight_decay": 0.5,
            "dropout": 0.1,
        }

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        weights, batch = _weight_count(work, settings), settings["batch"]
        step = 5e-5 + 2e-9 * weights + 5e-11 * weights * batch
        return settings["epochs"] * work.rows / batch * step

    def working_bytes(self, work: Workload, settings: Mapping[str, Any]) -> int:
        return 24 * _weight_count(work, settings)

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return follow_path(problem, _path(problem, settings), PATIENCE)


def _weight_count(work: Workload, settings: Mapping[str, Any]) -> int:
    units = settings["units"]
    return units * (work.features + (settings["layers"] - 1) * units + work.width)


class NetworkWeights:
    """Each feature's scale, and each layer's weights and biases, as views of one flat array."""

    def __init__(self, sizes: Sequence[int], dtype: type = np.float32) -> None:
        shapes = [(sizes[0],), *pairwise(sizes), *((size,) for size in sizes[1:])]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.flat: np.ndarray = np.zeros(ends[-1], dtype)
        views = list(map(np.reshape, np.split(self.flat, ends[:-1]), shapes))
        self.scales, self.weights, self.biases = (
            views[0],
            views[1 : len(sizes)],
            views[len(sizes) :],
        )

    def network(self, link: Link) -> Network:
        weights = (self.scales[:, None] * self.weights[0], *map(np.copy, self.weights[1:]))
        return Network(link, weights, tuple(map(np.copy, self.biases)))

    def forward(self, features: np.ndarray, kept: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What enters each layer, then the raw output. `kept` holds the dropout's multipliers."""
        values = [features * self.scales]
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            sums = values[-1] @ weights
            sums += biases
            if layer < len(self.weights) - 1:
                np.maximum(sums, 0, out=sums)
                if kept:
                    sums *= kept[layer]
            values.append(sums)
        return values

    def backward(
        self,
        features: np.ndarray,
        kept: Sequence[np.ndarray],
        values: Sequence[np.ndarray],
        errors: np.ndarray,
        slopes: "NetworkWeights",
    ) -> None:
        """Writes the gradient into `slopes`, given the loss's derivative by the raw output."""
        ones = np.ones(len(errors), errors.dtype)
        for layer in range(len(self.weights) - 1, 0, -1):
            np.dot(values[layer].T, errors, out=slopes.weights[layer])
            np.dot(ones, errors, out=slopes.biases[layer])
            errors = np.dot(errors, self.weights[layer].T)
            errors *= values[layer] > 0
            if kept:
                errors *= kept[layer - 1]
        np.dot(ones, errors, out=slopes.biases[0])
        unscaled = np.dot(features.T, errors, out=slopes.weights[0])
        np.vecdot(unscaled, self.weights[0], out=slopes.scales)
        unscaled *= self.scales[:, None]


class _Trainer:
    def __init__(self, problem: Problem, settings: Mapping[str, Any]) -> None:
        self.problem, self.settings = problem, settings
        self.random = np.random.default_rng(problem.seed)
        self.features = np.ascontiguousarray(to_dense(problem.rows.features), np.float32)
        self.wanted = problem.wanted(np.float32)
        rows, columns = self.features.shape
        self.batches = math.ceil(rows / settings["batch"])
        self.row_weights = problem.rows.weights_or_ones()[:, None].astype(np.float32)
        self.row_weights /= settings["batch"]
        sizes = [columns, *[settings["units"]] * settings["layers"], problem.width]
        self.model, self.slopes = NetworkWeights(sizes), NetworkWeights(sizes)
        self.model.scales[:] = 1
        for weights in self.model.weights[:-1]:
            weights[:] = self.random.normal(0, len(weights) ** -0.5, weights.shape)
        self.model.biases[-1][:] = raw_constant(problem)
        self.mean, self.square = np.zeros((2, len(self.model.flat)), np.float32)
        self.steps = 0
        # Drawing a mask for every batch would cost as much as learning from it.
        share = 1 - settings["dropout"]
        draws = self.random.random((8 * settings["batch"], settings["units"]))
        self.masks = (draws < share) / np.float32(share)

    def epoch(self) -> None:
        for batch in np.array_split(self.random.permutation(len(self.features)), self.batches):
            self.problem.check_time()
            features, kept = self.features.take(batch, axis=0), self._kept(len(batch))
            values = self.model.forward(features, kept)
            errors = self.problem.slopes(values[-1], self.wanted.take(batch, axis=0))
            if self.problem.loss.aims_at_median:
                errors /= np.hypot(errors, ROUNDED_CORNER)
            errors *= self.row_weights.take(batch, axis=0)
            self.model.backward(features, kept, values, errors, self.slopes)
            self._step()

    def _kept(self, rows: int) -> list[np.ndarray]:
        if not self.settings["dropout"]:
            return []
        starts = self.random.integers(len(self.masks) - rows, size=self.settings["layers"])
        return [self.masks[start : start + rows] for start in starts]

    def _step(self) -> None:
        self.steps += 1
        progress = self.steps / (self.batches * self.settings["epochs"] + 1)
        shape = min(progress / WARMUP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
        rate = self.settings["learning_rate"] * shape
        # The averages are kept as decaying sums, and `size` makes up for that.
        size = math.sqrt((1 - SQUARE_DECAY**self.steps) / (1 - SQUARE_DECAY))
        size *= rate * (1 - MOMENTUM) / (1 - MOMENTUM**self.steps)
        work = self.slopes.flat
        work += SMALLEST_GRADIENT
        self.mean *= MOMENTUM
        self.mean += work
        self.square *= SQUARE_DECAY
        self.square += np.square(work, out=work)
        np.sqrt(self.square, out=work)
        work += 1e-7
        np.divide(self.mean, work, out=work)
        work *= size
        self.slopes.scales *= SCALE_RATE
        self.model.flat -= work
        for weights in self.model.weights:
            weights *= 1 - rate * self.settings["weight_decay"]


def _path(problem: Problem, settings: Mapping[str, Any]) -> Iterator[Stop]:
    trainer, epochs = _Trainer(problem, settings), settings["epochs"]
    last = epochs if problem.stop_at is None else min(round(problem.stop_at), epochs)
    for epoch in range(1, last + 1):
        trainer.epoch()
        if epoch == last or epoch % math.ceil(epochs / STOPS) == 0:
            yield stop_with(problem, epoch, trainer.model.network(problem.link))
