"""Predicts what a fit will cost, and keeps account of what may still be spent."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabmill.search.candidate import Candidate
from tabmill.search.common_steps import MOST_NUMBERS
from tabmill.search.feature_sets import feature_count
from tabmill.search.shape import TableShape
from tabmill.search.trial import BOOSTERS, Trial

FEWEST_ROUNDS, MOST_ROUNDS, FASTEST_RATE = 30, 3_000, 0.25
USUAL_DISTANCE = 10.0
"""A booster's rounds times its learning rate, until one has run."""

OVERSHOOT = 1.5
"""A fold runs this far past its best stop to be sure of it."""


@dataclass
class Budget:
    """With a budget, the clock rules. Without one, predicted costs do, so a run can be repeated."""

    slots: int
    deadline: float = math.inf
    work: float = math.inf
    """Predicted seconds of one core."""

    trials: float = 1.0
    """The share of the usual number of candidates that a search without a budget may try."""

    @property
    def timed(self) -> bool:
        return self.deadline < math.inf

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def left(self) -> float:
        """In seconds of one core."""
        return self.seconds_left() * self.slots if self.timed else self.work

    def share(self, fraction: float) -> "Budget":
        deadline = time.monotonic() + fraction * self.seconds_left()
        return Budget(self.slots, deadline, fraction * self.work, fraction * self.trials)

    def rest(self, spent: float) -> "Budget":
        """What is left after a `share` of that size."""
        return replace(self, work=(1 - spent) * self.work, trials=(1 - spent) * self.trials)


class CostModel:
    """Seconds of one core for one fit: a formula for each family, corrected by what was timed."""

    def __init__(self, shape: TableShape, *, timed: bool) -> None:
        if len(shape.numbers) > 2 * MOST_NUMBERS:
            shape = replace(shape, numbers=shape.numbers[:MOST_NUMBERS])
        self.shape, self._timed = shape, timed
        self._distance = USUAL_DISTANCE
        self._counts: dict[tuple[str, ...], int] = {}
        self._predicted: dict[str, float] = defaultdict(float)
        self._actual: dict[str, float] = defaultdict(float)

    def features(self, candidate: Candidate) -> int:
        if candidate.features not in self._counts:
            self._counts[candidate.features] = max(feature_count(candidate.features, self.shape), 1)
        return self._counts[candidate.features]

    def fit(self, candidate: Candidate, rows: int) -> float:
        return self._formula(candidate, rows) * self._correction(candidate.learner.name)

    def refit(self, trial: Trial, fold_rows: int, rows: int) -> float:
        """Unlike a fold, the final fit knows where to stop."""
        candidate = trial.candidate
        fold = trial.seconds / len(trial.fits) if self._timed else self.fit(candidate, fold_rows)
        growth = rows / min(fold_rows, candidate.rows or fold_rows)
        if candidate.learner.name in BOOSTERS and trial.stop:
            run = sum(fit.stops[-1] for fit in trial.fits.values()) / len(trial.fits)
            return fold * growth * (0.1 + 0.9 * grown_stop(trial, growth) / run)
        return fold * growth

    def observe(self, trial: Trial, rows: int) -> None:
        candidate, family = trial.candidate, trial.candidate.learner.name
        rounds = None
        if family in BOOSTERS and trial.stop:
            settings = self.settings(candidate, rows)
            distance = trial.stop * settings["learning_rate"] * _reach(settings)
            first = not self._predicted[family]
            self._distance = distance if first else (self._distance + distance) / 2
            rounds = sum(fit.stops[-1] for fit in trial.fits.values()) / len(trial.fits)
        self._predicted[family] += self._formula(candidate, rows, rounds)
        self._actual[family] += trial.seconds / len(trial.fits)

    def paced(self, candidate: Candidate, rows: int, seconds: float, slowest: float) -> Candidate:
        """A booster whose rate, no lower than `slowest`, lets a fit end within `seconds`."""
        start = self._formula(candidate, rows, 0)
        each = self._formula(candidate, rows, 1) - start
        affordable = (seconds / self._correction(candidate.learner.name) - start) / each
        rounds = int(np.clip(affordable, FEWEST_ROUNDS, MOST_ROUNDS))
        needed = self._distance / _reach(self.settings(candidate, rows))
        rate = float(np.clip(OVERSHOOT * needed / rounds, slowest, FASTEST_RATE))
        pace = {"learning_rate": float(f"{rate:.2g}"), "rounds": rounds}
        return replace(candidate, settings={**candidate.settings, **pace})

    def _correction(self, family: str) -> float:
        predicted = sum(self._predicted.values())
        if not self._timed or not predicted:
            return 1.0
        if self._predicted[family]:
            return self._actual[family] / self._predicted[family]
        return max(sum(self._actual.values()) / predicted, 0.8)

    def settings(self, candidate: Candidate, rows: int) -> Mapping[str, Any]:
        rows = min(rows, candidate.rows or rows)
        defaults = candidate.learner.defaults(rows, self.features(candidate), self.shape.task)
        return {**defaults, **candidate.settings}

    def _formula(self, candidate: Candidate, rows: int, rounds: float | None = None) -> float:
        settings, family = self.settings(candidate, rows), candidate.learner.name
        rows, features = min(rows, candidate.rows or rows), self.features(candidate)
        width, cells = self.shape.width, rows * features
        preparation = 0.004 + 1e-4 * features + 3e-8 * cells + self._slow_features(candidate, rows)
        if family in BOOSTERS:
            if rounds is None:
                needed = self._distance / _reach(settings) / settings["learning_rate"]
                rounds = min(30 + OVERSHOOT * needed, settings["rounds"])
            binning = features * (3e-8 * rows + 8e-8 * min(rows, 50_000))
            return preparation + binning + rounds * width * _tree_seconds(rows, features, settings)
        if family == "mlp":
            units = settings["units"]
            weights = units * (features + (settings["layers"] - 1) * units + width)
            step = 5e-5 + 2e-9 * weights + 5e-11 * weights * settings["batch"]
            return preparation + settings["epochs"] * rows / settings["batch"] * step
        if family == "svm":
            marks = min(rows, settings["landmarks"])
            return (
                preparation + rows * marks * (6e-11 * marks + 3e-8 * width**0.7) + 3e-10 * marks**3
            )
        if family in ("random_forest", "extra_trees", "tree"):
            looked = min(cells * settings["feature_share"], 8e5)
            effort = 6e-8 if family == "extra_trees" else 2e-7
            return preparation + settings.get("trees", 1) * (5e-4 + effort * looked + 1e-7 * rows)
        if family in ("linear", "lda", "naive_bayes"):
            return preparation + (1e-7 * cells + 3e-6 * rows) * width**0.7
        return preparation + 1e-6 * cells

    def _slow_features(self, candidate: Candidate, rows: int) -> float:
        names, texts = candidate.features, len(self.shape.wordy) + len(self.shape.tags)
        per_row = texts * (6e-6 + 2e-5 * ("spellings" in names))
        return 5e-5 * self.shape.columns + rows * (
            per_row + 1e-8 * min(rows, 5_000) * ("neighbours" in names)
        )


def _reach(settings: Mapping[str, Any]) -> float:
    """How much one tree learns, next to one of 31 well-chosen leaves."""
    return (settings.get("num_leaves", 31) / 31) ** 0.5 / (
        1.8 if settings.get("extra_trees") else 1
    )


def _tree_seconds(rows: int, features: int, settings: Mapping[str, Any]) -> float:
    used = features * settings.get("feature_fraction", 0.5)
    leaves = min(settings.get("num_leaves", 31), rows / (2 * settings.get("min_data_in_leaf", 10)))
    passes = rows * (1.4e-8 + math.log2(max(leaves, 2)) * (5e-9 + 1.1e-9 * used))
    return 3e-5 + passes + leaves * (2.7e-6 + 2.7e-9 * used * settings.get("max_bin", 255))


def grown_stop(trial: Trial, growth: float) -> float:
    """Where to stop on `growth` times as many rows as the trial's folds learned from."""
    assert trial.stop is not None
    if trial.candidate.learner.name not in BOOSTERS:
        return trial.stop
    return min(round(trial.stop * growth**0.35), trial.candidate.settings.get("rounds", math.inf))
