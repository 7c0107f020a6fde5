"""Fits the learners to departures from the usual level, within the time allowed."""

import math
import time
from typing import Any

import numpy as np

from tabmill.core.parallel import thread_count
from tabmill.forecast.examples import Examples
from tabmill.kinds import Task
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.catalog import learner_named
from tabmill.learners.predictors.dense import Linear
from tabmill.options import Options
from tabmill.scoring.tree import Member
from tabmill.validation.metrics import METRICS

LEARNERS = ("lightgbm", "linear")
TREND = "latest values and trend"
"""A candidate that learns nothing, and so serves histories too short to learn from."""

FEWEST_TARGETS = 8
LARGEST_DEPARTURE_LEARNED = 100.0
"""A departure beyond this many times the scale teaches no more than one of this size."""

LEAST_WEIGHT = 0.01
ROUNDS = 200
FEWEST_ROUNDS = 20
TOTAL_LEARNING = 10.0
"""The learning rate times the rounds."""

FIRST_PACE = 4e-9
"""Seconds of boosting for each cell and round, until a fit has been timed."""

SHARE_PLANNED = 0.8
MOST_ROWS_OF_A_LINE = 60_000

Models = dict[str, Member | None]


class Fitter:
    def __init__(self, examples: Examples, metric: str, options: Options) -> None:
        self.examples, self.options = examples, options
        self.absolute = METRICS[metric].of_the_median
        feature_plan = examples.feature_plan
        self.plans = {
            name: feature_plan.for_a_line(examples.table)
            if name == "linear"
            else feature_plan.for_trees()
            for name in dict.fromkeys(options.learners or LEARNERS)
        }
        self.features = {
            name: plan.run(examples.table).matrix(np.float32) for name, plan in self.plans.items()
        }
        unit = np.where(examples.scale > 0, examples.scale, np.inf)
        departures = (examples.target - examples.level) / unit
        self.departures = departures.clip(-LARGEST_DEPARTURE_LEARNED, LARGEST_DEPARTURE_LEARNED)
        self.weights = _weights(examples, metric)
        self.learners = {name: learner_named(name) for name in self.plans}
        self.pace = FIRST_PACE
        self.seconds = dict.fromkeys([*self.plans, TREND], 0.0)

    def fit(self, name: str, until: int, deadline: float) -> Member | None:
        """A model of the periods up to `until`, if they are enough. May raise `OutOfTime`."""
        if name == TREND:
            as_it_is = Linear("identity", np.ones((1, 1)), np.zeros(1))
            return Member((self.examples.feature_plan.for_the_trend(),), as_it_is, np.zeros(1))
        rows = np.flatnonzero((self.examples.periods <= until) & (self.weights > 0))
        if len(np.unique(self.examples.rows[rows])) < FEWEST_TARGETS:
            return None
        if name == "linear":
            rows = _thinned(rows, MOST_ROWS_OF_A_LINE)
        started = time.monotonic()
        try:
            return self._member(name, rows, deadline)
        finally:
            self.seconds[name] += time.monotonic() - started

    def _member(self, name: str, rows: np.ndarray, deadline: float) -> Member:
        plan, features = self.plans[name], self.features[name][rows]
        categories = self.examples.feature_plan.categories if name == "lightgbm" else ()
        problem = Problem(
            Dataset(features, self.departures[rows], self.weights[rows]),
            Task.REGRESSION,
            1,
            categorical=tuple(plan.outputs.index(category) for category in categories),
            absolute_error=self.absolute,
            seed=self.options.seed,
            threads=thread_count(),
            deadline=deadline,
        )
        copies, started = len(rows) / len(np.unique(self.examples.rows[rows])), time.monotonic()
        # Short of time, boosting takes fewer and larger steps.
        rounds = SHARE_PLANNED * (deadline - started) / (self.pace * features.size)
        settings = _settings(name, len(rows), copies, int(np.clip(rounds, FEWEST_ROUNDS, ROUNDS)))
        fit = self.learners[name].fit(problem, settings | self.options.settings.get(name, {}))
        if name == "lightgbm":
            self.pace = (time.monotonic() - started) / (fit.stops[-1] * features.size)
        typical = np.nan_to_num(features).mean(axis=0, dtype=np.float64)
        return Member((plan,), fit.predictor, typical)


def _settings(name: str, rows: int, copies: float, rounds: int) -> dict[str, Any]:
    """`copies` is how often the average target recurs, seen from different origins."""
    if name == "linear":
        return {"most_penalty": copies, "least_penalty": copies}
    targets = rows / copies
    return {
        "rounds": rounds,
        "learning_rate": min(TOTAL_LEARNING / rounds, 0.3),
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
        return np.sqrt(scale) if METRICS[metric].of_the_median else scale
    # The slope of sMAPE at the usual level: it hardly minds by how much a far value is missed.
    actual, usual = np.abs(examples.target), np.abs(examples.level)
    total = actual + usual
    slope = np.divide(4 * actual * usual, total**2, out=np.ones(len(total)), where=total > 0)
    return (slope + LEAST_WEIGHT) * (scale > 0)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
