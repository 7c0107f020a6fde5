"""Predicts what a fit will cost, and keeps account of what may still be spent."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tabmill.search.candidate import Candidate
from tabmill.search.features import feature_count
from tabmill.search.shape import Shape
from tabmill.search.trial import Trial

BOOSTERS = ("lightgbm", "xgboost")
USUAL_DISTANCE = 12.0
"""A booster's rounds times its learning rate, until one has run."""

OVERSHOOT = 1.5
"""A fold runs this far past its best stop to be sure of it."""


@dataclass
class Allowance:
    """With a budget, the clock rules. Without one, predicted costs do, so a run can be repeated."""

    slots: int
    deadline: float = math.inf
    work: float = math.inf
    """Predicted seconds of one core."""

    @property
    def timed(self) -> bool:
        return self.deadline < math.inf

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def left(self) -> float:
        """In seconds of one core."""
        return self.seconds_left() * self.slots if self.timed else self.work

    def share(self, fraction: float) -> "Allowance":
        deadline = time.monotonic() + fraction * self.seconds_left()
        return Allowance(self.slots, deadline, fraction * self.work)


class Pricer:
    """Seconds of one core for one fit: a formula for each family, corrected by what was timed."""

    def __init__(self, shape: Shape, *, timed: bool) -> None:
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
        candidate = trial.candidate
        if (
            candidate.learner.name == "lightgbm"
            and trial.stop
            and "extra_trees" not in candidate.settings
        ):
            distance = trial.stop * self._settings(candidate, rows)["learning_rate"]
            first = not self._predicted["lightgbm"]
            self._distance = distance if first else (self._distance + distance) / 2
        self._predicted[candidate.learner.name] += self._formula(candidate, rows)
        self._actual[candidate.learner.name] += trial.seconds / len(trial.fits)

    def _correction(self, family: str) -> float:
        predicted = sum(self._predicted.values())
        if not self._timed or not predicted:
            return 1.0
        if self._predicted[family]:
            return self._actual[family] / self._predicted[family]
        return max(sum(self._actual.values()) / predicted, 0.8)

    def _settings(self, candidate: Candidate, rows: int) -> Mapping[str, Any]:
        rows = min(rows, candidate.rows or rows)
        defaults = candidate.learner.defaults(rows, self.features(candidate), self.shape.task)
        return {**defaults, **candidate.settings}

    def _formula(self, candidate: Candidate, rows: int) -> float:
        settings, family = self._settings(candidate, rows), candidate.learner.name
        rows, features = min(rows, candidate.rows or rows), self.features(candidate)
        width, cells = self.shape.width, rows * features
        preparation = 0.004 + 6e-5 * features + 1.5e-8 * cells
        if family in BOOSTERS:
            rounds = 30 + OVERSHOOT * self._distance / settings["learning_rate"]
            rounds = min(rounds, settings["rounds"]) * (1.5 if settings.get("extra_trees") else 1)
            tree = _tree_seconds(rows, features, settings)
            return preparation + 3e-8 * cells + rounds * width * tree
        if family == "mlp":
            units = settings["units"]
            weights = units * (features + (settings["layers"] - 1) * units + width)
            step = 6e-5 + 2.5e-9 * weights + 7e-11 * weights * settings["batch"]
            return preparation + settings["epochs"] * rows / settings["batch"] * step
        if family == "svm":
            marks = min(rows, settings["landmarks"])
            return preparation + rows * marks * (4e-11 * marks + 3e-8 * width) + 3e-10 * marks**3
        if family in ("random_forest", "extra_trees", "tree"):
            looked = min(cells * settings["feature_share"], 1.5e6)
            effort = 2e-8 if family == "extra_trees" else 1e-7
            return preparation + settings.get("trees", 1) * (5e-4 + effort * looked + 1e-7 * rows)
        if family in ("linear", "lda", "naive_bayes"):
            return preparation + (4e-8 * cells + 2e-6 * rows) * width**0.7
        return preparation + 1e-6 * cells


def _tree_seconds(rows: int, features: int, settings: Mapping[str, Any]) -> float:
    used = features * settings.get("feature_fraction", 0.5)
    leaves = min(settings.get("num_leaves", 31), rows / (2 * settings.get("min_data_in_leaf", 10)))
    depth = math.log2(max(leaves, 2))
    return 2e-5 + rows * depth * (3e-9 + 2.5e-10 * used) + leaves * (2e-6 + 4e-7 * used)


def grown_stop(trial: Trial, growth: float) -> float:
    """Where to stop on `growth` times as many rows as the trial's folds learned from."""
    assert trial.stop is not None
    if trial.candidate.learner.name not in BOOSTERS:
        return trial.stop
    return min(round(trial.stop * growth**0.35), trial.candidate.settings.get("rounds", math.inf))
