"""Fits the learners to departures from the usual level, within the time allowed."""

import math
import time
from typing import Any

import numpy as np

from tabmill.history.examples import Examples
from tabmill.kinds import Task
from tabmill.learners.base import OutOfTime, Problem, Rows
from tabmill.learners.catalog import learner_named
from tabmill.options import Options
from tabmill.parallel import thread_count
from tabmill.scoring.tree import Member

LEARNERS = ("lightgbm", "linear")
ABSOLUTE_METRICS = ("mae", "smape")
FEWEST_TARGETS = 8
LARGEST_LESSON = 100.0
"""A departure beyond this many times the scale teaches no more than one of this size."""

LEAST_WEIGHT = 0.01
FEW_TARGETS = 5_000
ROUNDS = 400
FEWEST_ROUNDS = 20
TOTAL_LEARNING = 20.0
"""The learning rate times the rounds."""

PROBE_ROWS, PROBE_ROUNDS = 20_000, 12
MOST_ROWS_OF_A_LINE = 60_000


class Fitter:
    def __init__(self, examples: Examples, metric: str, options: Options) -> None:
        self.examples, self.options = examples, options
        self.absolute = metric in ABSOLUTE_METRICS
        blueprint = examples.blueprint
        self.plans = {
            name: blueprint.for_a_line(examples.table)
            if name == "linear"
            else blueprint.for_trees()
            for name in dict.fromkeys(options.learners or LEARNERS)
        }
        self.features = {
            name: plan.run(examples.table).matrix(np.float32) for name, plan in self.plans.items()
        }
        unit = np.where(examples.scale > 0, examples.scale, np.inf)
        departures = (examples.target - examples.level) / unit
        self.departures = departures.clip(-LARGEST_LESSON, LARGEST_LESSON)
        self.weights = _weights(examples, metric)
        self.rounds = ROUNDS
        self.seconds = dict.fromkeys(self.plans, 0.0)

    def pace(self, fits: int, deadline: float) -> None:
        """Take fewer and larger boosting steps, if a short trial shows that time would run out."""
        rows = np.flatnonzero(self.weights)
        if "lightgbm" not in self.plans or len(rows) < FEWEST_TARGETS:
            return
        sample, started = _thinned(rows, PROBE_ROWS), time.monotonic()
        try:
            self._member("lightgbm", sample, PROBE_ROUNDS, deadline)
        except OutOfTime:
            return
        now = time.monotonic()
        # The trial pays in full for setting up, and small fits for each tree, so this is cautious.
        a_round = (now - started) / (2 * PROBE_ROUNDS) * len(rows) / len(sample)
        self.rounds = int(np.clip((deadline - now) / fits / a_round, FEWEST_ROUNDS, ROUNDS))

    def fit(self, name: str, until: int, deadline: float) -> Member | None:
        """A model of the periods up to `until`, if they are enough. May raise `OutOfTime`."""
        rows = np.flatnonzero((self.examples.periods <= until) & (self.weights > 0))
        if len(np.unique(self.examples.rows[rows])) < FEWEST_TARGETS:
            return None
        if name == "linear":
            rows = _thinned(rows, MOST_ROWS_OF_A_LINE)
        started = time.monotonic()
        try:
            return self._member(name, rows, self.rounds, deadline)
        finally:
            self.seconds[name] += time.monotonic() - started

    def _member(self, name: str, rows: np.ndarray, rounds: int, deadline: float) -> Member:
        plan, features = self.plans[name], self.features[name][rows]
        categories = self.examples.blueprint.categories if name == "lightgbm" else ()
        problem = Problem(
            Rows(features, self.departures[rows], self.weights[rows]),
            Task.REGRESSION,
            1,
            categorical=tuple(plan.outputs.index(category) for category in categories),
            absolute_error=self.absolute,
            seed=self.options.seed,
            threads=thread_count(),
            deadline=deadline,
        )
        copies = len(rows) / len(np.unique(self.examples.rows[rows]))
        settings = _settings(name, len(rows), copies, rounds) | self.options.settings.get(name, {})
        predictor = learner_named(name).fit(problem, settings).predictor
        return Member((plan,), predictor, np.nan_to_num(features).mean(axis=0, dtype=np.float64))


def _settings(name: str, rows: int, copies: float, rounds: int) -> dict[str, Any]:
    """`copies` is how often the average target recurs, seen from different origins."""
    if name == "linear":
        return {"most_penalty": copies, "least_penalty": copies}
    targets = rows / copies
    learning = TOTAL_LEARNING
    if targets < FEW_TARGETS:
        rounds, learning = rounds // 2, learning / 2
    return {
        "rounds": rounds,
        "learning_rate": min(learning / rounds, 0.3),
        "num_leaves": int(np.clip(math.sqrt(targets) / 4, 4, 63)),
        "min_data_in_leaf": math.ceil(copies * np.clip(targets / 50, 3, 20)),
        "feature_fraction": 0.5,
        "cat_smooth": 30,
        "lambda_l2": 1.0,
    }


def _weights(examples: Examples, metric: str) -> np.ndarray:
    """How much each departure matters to the metric, tempered so that small entities count."""
    scale = examples.scale
    if metric != "smape":
        return np.sqrt(scale) if metric in ABSOLUTE_METRICS else scale
    # The slope of sMAPE at the usual level: it hardly minds by how much a far value is missed.
    actual, usual = np.abs(examples.target), np.abs(examples.level)
    total = actual + usual
    slope = np.divide(4 * actual * usual, total**2, out=np.ones(len(total)), where=total > 0)
    return (slope + LEAST_WEIGHT) * (scale > 0)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
