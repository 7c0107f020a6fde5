"""Fits the learners to departures from the usual level, within the time allowed."""

import math
from typing import Any

import numpy as np

from tabmill.core import clock
from tabmill.core.losses import AbsoluteError
from tabmill.core.parallel import thread_count
from tabmill.core.tasks import REGRESSION
from tabmill.forecast.examples import Examples
from tabmill.learners.base import Dataset, Problem, Workload
from tabmill.learners.boosting import BoostedTrees
from tabmill.learners.catalog import learner_named
from tabmill.learners.predictors.dense import Linear
from tabmill.options import Options
from tabmill.scoring.tree import Member
from tabmill.search.budget import Budget, Timings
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

SHARE_PLANNED = 0.8
MOST_ROWS_OF_A_LINE = 60_000

Models = dict[str, Member | None]


class Fitter:
    def __init__(self, examples: Examples, metric: str, options: Options) -> None:
        self.examples, self.options = examples, options
        self.goal = AbsoluteError() if METRICS[metric].of_the_median else None
        feature_plan = examples.feature_plan
        self.learners = {name: learner_named(name) for name in options.learners or LEARNERS}
        self.plans = {
            name: feature_plan.for_trees()
            if learner.accepts_missing
            else feature_plan.for_a_line(examples.table)
            for name, learner in self.learners.items()
        }
        self.features = {
            name: plan.run(examples.table).matrix(np.float32) for name, plan in self.plans.items()
        }
        unit = np.where(examples.scale > 0, examples.scale, np.inf)
        departures = (examples.target - examples.level) / unit
        self.departures = departures.clip(-LARGEST_DEPARTURE_LEARNED, LARGEST_DEPARTURE_LEARNED)
        self.weights = _weights(examples, metric)
        self._timings = Timings()
        self.seconds = dict.fromkeys([*self.plans, TREND], 0.0)

    def is_booster(self, name: str) -> bool:
        return isinstance(self.learners.get(name), BoostedTrees)

    def fit(self, name: str, until: int, budget: Budget) -> Member | None:
        """A model of the periods up to `until`, if they are enough. May raise `OutOfTime`."""
        if name == TREND:
            as_it_is = Linear("identity", np.ones((1, 1)), np.zeros(1))
            return Member((self.examples.feature_plan.for_the_trend(),), as_it_is, np.zeros(1))
        rows = np.flatnonzero((self.examples.periods <= until) & (self.weights > 0))
        if len(np.unique(self.examples.rows[rows])) < FEWEST_TARGETS:
            return None
        if not self.is_booster(name):
            rows = _thinned(rows, MOST_ROWS_OF_A_LINE)
        started = clock.now()
        try:
            return self._member(name, rows, budget)
        finally:
            self.seconds[name] += clock.now() - started

    def _member(self, name: str, rows: np.ndarray, budget: Budget) -> Member:
        plan, features = self.plans[name], self.features[name][rows]
        categories = self.examples.feature_plan.categories if self.is_booster(name) else ()
        problem = Problem(
            Dataset(features, self.departures[rows], self.weights[rows]),
            REGRESSION,
            1,
            categorical=tuple(plan.outputs.index(category) for category in categories),
            goal=self.goal,
            seed=self.options.seed,
            threads=thread_count(),
            deadline=budget.deadline,
        )
        learner, work = self.learners[name], Workload(len(rows), features.shape[1], 1)
        copies = len(rows) / len(np.unique(self.examples.rows[rows]))
        settings: dict[str, Any] = {"most_penalty": copies, "least_penalty": copies}
        if isinstance(learner, BoostedTrees):
            # Short of time, boosting takes fewer and larger steps.
            seconds = SHARE_PLANNED * budget.seconds_left() / self._timings.correction(name)
            rounds = learner.affordable_rounds(work, _tree_settings(len(rows), copies), seconds)
            rounds = int(np.clip(rounds, FEWEST_ROUNDS, ROUNDS))
            pace = {"rounds": rounds, "learning_rate": min(TOTAL_LEARNING / rounds, 0.3)}
            settings = _tree_settings(len(rows), copies) | pace
        settings |= self.options.settings.get(name, {})
        started = clock.now()
        fit = learner.fit(problem, settings)
        if isinstance(learner, BoostedTrees):
            predicted = learner.seconds(work, settings | {"rounds": fit.stops[-1]})
            self._timings.add(name, predicted, clock.now() - started)
        typical = np.nan_to_num(features).mean(axis=0, dtype=np.float64)
        return Member((plan,), fit.predictor, typical)


def _tree_settings(rows: int, copies: float) -> dict[str, Any]:
    """`copies` is how often the average target recurs, seen from different origins."""
    targets = rows / copies
    return {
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
