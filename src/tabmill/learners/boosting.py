"""What gradient-boosting libraries share: their path, their cost, and how to hurry them."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tabmill.core.errors import InputError, quoted
from tabmill.learners.base import Fit, Problem, Workload
from tabmill.learners.family import Family
from tabmill.learners.path import Stop, follow_path, geometric_stops

GROWTH_OF_STOPS = 1.18
PATIENCE, PATIENCE_IN_ROUNDS, LEAST_GAIN = 3, 30, 5e-4
FEWEST_ROUNDS, MOST_ROUNDS, FASTEST_RATE = 30, 3_000, 0.25
OVERSHOOT = 1.5
"""A fold runs this far past its best stop to be sure of it."""


class TreeSize(NamedTuple):
    """The settings that decide how long one tree takes, and how much it learns."""

    leaves: int = 31
    min_leaf: int = 10
    feature_share: float = 0.5
    bins: int = 255
    random_splits: bool = False


class BoostedTrees(Family):
    """A stop is a number of rounds. Every library has the settings `rounds` and `learning_rate`.

    Progress is the sum of the learning rates so far, in units of trees with 31 well-chosen leaves.
    A table needs about the same progress from any booster, so one fit tells the cost of others.
    """

    accepts_missing = stops_measure_work = True
    fixed: ClassVar[tuple[str, ...]] = ()
    """The library's settings that follow from the task, which a user may not give."""

    def aliases(self) -> Mapping[str, str]:
        """For each other name that the library has for a setting, the name to use."""
        return {}

    def check(self, settings: Mapping[str, Any]) -> None:
        aliases = self.aliases()
        for name in settings:
            # Under its other name, a setting would lose to the default without a word.
            if name in aliases:
                raise InputError(
                    f"Give {self.name}'s setting {quoted(name)} as {quoted(aliases[name])}."
                )
            if name in self.fixed:
                raise InputError(
                    f"tabmill decides {self.name}'s setting {quoted(name)}. Leave it out."
                )
        super().check(settings)

    @abstractmethod
    def path(
        self, problem: Problem, settings: Mapping[str, Any], stops: list[int]
    ) -> Iterator[Stop]:
        """The model at each of these rounds. `settings` are the library's own."""

    def tree_size(self, settings: Mapping[str, Any]) -> TreeSize:
        return TreeSize()

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        own = dict(settings)
        rounds = own.pop("rounds")
        last = rounds if problem.stop_at is None else round(problem.stop_at)
        path = self.path(problem, own, geometric_stops(2, last, GROWTH_OF_STOPS, least_step=3))
        return follow_path(problem, path, PATIENCE, PATIENCE_IN_ROUNDS, LEAST_GAIN)

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        """For all of `settings["rounds"]`."""
        size, rows = self.tree_size(settings), work.rows
        used = work.features * size.feature_share
        leaves = min(size.leaves, rows / (2 * size.min_leaf))
        passes = rows * (1.4e-8 + math.log2(max(leaves, 2)) * (5e-9 + 1.1e-9 * used))
        tree = 3e-5 + passes + leaves * (2.7e-6 + 2.7e-9 * used * size.bins)
        binning = work.features * (3e-8 * rows + 8e-8 * min(rows, 50_000))
        return binning + settings["rounds"] * work.width * tree

    def progress(self, settings: Mapping[str, Any], rounds: float) -> float:
        return rounds * settings["learning_rate"] * self._strength(settings)

    def rounds_for(self, settings: Mapping[str, Any], progress: float) -> float:
        """How many rounds a fold runs before it is sure that it has passed its best stop."""
        needed = progress / self._strength(settings) / settings["learning_rate"]
        return min(PATIENCE_IN_ROUNDS + OVERSHOOT * needed, settings["rounds"])

    def affordable_rounds(
        self, work: Workload, settings: Mapping[str, Any], seconds: float
    ) -> float:
        start, first = (self.seconds(work, {**settings, "rounds": count}) for count in (0, 1))
        return (seconds - start) / (first - start)

    def pace(
        self, settings: Mapping[str, Any], progress: float, rounds: float, slowest: float
    ) -> dict[str, Any]:
        """Settings that make `progress` within about `rounds`, at a rate of `slowest` or more."""
        rounds = int(np.clip(rounds, FEWEST_ROUNDS, MOST_ROUNDS))
        needed = progress / self._strength(settings)
        rate = float(np.clip(OVERSHOOT * needed / rounds, slowest, FASTEST_RATE))
        return {"learning_rate": float(f"{rate:.2g}"), "rounds": rounds}

    def stop_on_more_rows(self, stop: float, growth: float, settings: Mapping[str, Any]) -> float:
        return min(round(stop * growth**0.35), settings.get("rounds", math.inf))

    def _strength(self, settings: Mapping[str, Any]) -> float:
        size = self.tree_size(settings)
        return (size.leaves / 31) ** 0.5 / (1.8 if size.random_splits else 1)
