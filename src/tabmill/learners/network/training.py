"""The schedule on which networks learn: from strongly regularised to hardly at all."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tabmill.learners.base import Problem
from tabmill.learners.baseline import raw_constant
from tabmill.learners.network.layers import Architecture, Passes, Weights
from tabmill.learners.network.soap import Soap
from tabmill.learners.predictors.base import to_dense
from tabmill.learners.predictors.network import Network

WARMUP_SHARE, AVERAGED_SHARE = 0.05, 0.1
STEPS_BETWEEN_AVERAGES = 2
SCALE_RATE = 2.0
"""How much faster than the weights each feature's scale is learned."""

INPUT_DECAY = 0.5
"""The share of the weight decay that scales and embeddings bear, which mutes useless features."""

FEWEST_VALUES_TO_EMBED, MOST_EMBEDDED, ROWS_LOOKED_AT = 5, 40, 2_000
ROUNDED_CORNER = 0.05


def steps_of(rows: int, settings: Mapping[str, Any]) -> int:
    return math.ceil(settings["length"] * settings["epochs"] * rows / min(settings["batch"], rows))


class Trainer:
    """The rate rises and then falls to zero, and the weight decay falls all the way."""

    def __init__(self, problem: Problem, settings: Mapping[str, Any]) -> None:
        self._problem, self._settings = problem, settings
        self._random = np.random.default_rng(problem.seed)
        self._features = np.ascontiguousarray(to_dense(problem.rows.features), np.float32)
        self._wanted = problem.wanted(np.float32)
        rows, columns = self._features.shape
        self._size = min(settings["batch"], rows)
        self._row_weights = (problem.rows.weights_or_ones() / self._size).astype(np.float32)
        self.steps, self.done = steps_of(rows, settings), 0

        embedded = self._worth_embedding() if settings["frequency"] else np.empty(0, np.intp)
        units = [*[settings["units"]] * settings["layers"], problem.width]
        architecture = Architecture(settings["members"], columns, embedded, units)
        self._weights, self._slopes, self._average, self._decays = (
            Weights(architecture) for _ in range(4)
        )
        self._weights.randomise(self._random, settings["frequency"], raw_constant(problem))
        for layer in self._decays.layers:
            layer[..., :-1] = 1
        self._decays.scales[:] = self._decays.mixes[:] = INPUT_DECAY
        self._passes = Passes(self._weights, self._size)
        self._optimiser = Soap(architecture.shapes, len(units))
        self._batches = self._each_batch()
        # Drawing a mask for every batch would cost as much as learning from it.
        share = 1 - settings["dropout"]
        draws = self._random.random((8 * settings["units"], self._size))
        self._masks = (draws < share) / np.float32(share)

    def _worth_embedding(self) -> np.ndarray:
        """The features with many values, or of too many, those that follow the target best."""
        sample = self._random.permutation(len(self._features))[:ROWS_LOOKED_AT]
        features, wanted = self._features[sample], self._wanted[sample]
        values = 1 + np.count_nonzero(np.diff(np.sort(features, axis=0), axis=0), axis=0)
        varied = np.flatnonzero(values >= FEWEST_VALUES_TO_EMBED)
        ties = np.abs(features[:, varied].T @ (wanted - wanted.mean(axis=0))).max(axis=1)
        return np.sort(varied[np.argsort(-ties, kind="stable")[:MOST_EMBEDDED]])

    def _each_batch(self) -> Iterator[np.ndarray]:
        waiting = np.empty(0, np.intp)
        while True:
            if len(waiting) < self._size:
                waiting = np.append(waiting, self._random.permutation(len(self._features)))
            yield waiting[: self._size]
            waiting = waiting[self._size :]

    def network(self) -> Network:
        """With the weights averaged over recent steps."""
        return self._average.network(self._problem.link)

    def step(self) -> None:
        problem, batch = self._problem, next(self._batches)
        features = np.ascontiguousarray(self._features.take(batch, axis=0).T)
        raw = self._passes.forward(features, self._kept())
        errors = problem.slopes(raw.mT, self._wanted.take(batch, axis=0)).mT
        if problem.loss.aims_at_median:
            errors /= np.hypot(errors, ROUNDED_CORNER)
        errors *= self._row_weights.take(batch)
        self._passes.backward(errors, self._slopes)
        self.done += 1
        self._update()

    def _kept(self) -> list[np.ndarray]:
        if not self._settings["dropout"]:
            return []
        units = self._settings["units"]
        starts = self._random.integers(len(self._masks) - units, size=self._settings["layers"])
        return [self._masks[start : start + units] for start in starts]

    def _update(self) -> None:
        settings, progress = self._settings, self.done / (self.steps + 1)
        rate = settings["learning_rate"] * min(progress / WARMUP_SHARE, 1 - progress)
        decay = min(rate * settings["weight_decay"] / settings["decay_fall"] ** progress, 1.0)
        weights, work = self._weights.flat, self._slopes.flat
        self._optimiser.precondition(self._slopes, rate)
        self._slopes.scales *= SCALE_RATE
        weights -= work
        np.multiply(self._decays.flat, decay, out=work)
        work *= weights
        weights -= work
        if self.done % STEPS_BETWEEN_AVERAGES == 1:
            np.subtract(weights, self._average.flat, out=work)
            work *= min(STEPS_BETWEEN_AVERAGES / (AVERAGED_SHARE * self.done), 1.0)
            self._average.flat += work
