"""Rows of the history, each as it looked from an earlier origin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabmill.core.errors import InputError, counted
from tabmill.core.sampling import sample_rows
from tabmill.forecast.features import FeaturePlan
from tabmill.forecast.runtime.panel import NEVER
from tabmill.plan.table import Table, as_floats

FOLDS = 3
BACKTESTED_SHARE = 0.3
MOST_ORIGINS_IN_A_FOLD = 30
FEWEST_PERIODS_TO_LEARN = 4


@dataclass(frozen=True)
class Examples:
    feature_plan: FeaturePlan
    rows: np.ndarray
    origins: np.ndarray

    @cached_property
    def table(self) -> Table:
        past = self.feature_plan.past
        places = past.panel.places(self.rows, self.origins)
        return self.feature_plan.table(places, past.known.take(self.rows))

    @cached_property
    def target(self) -> np.ndarray:
        return self.feature_plan.panel.values[self.rows, 0]

    @cached_property
    def periods(self) -> np.ndarray:
        return self.feature_plan.panel.period[self.rows]

    @cached_property
    def entities(self) -> np.ndarray:
        return self.feature_plan.panel.entity[self.rows]

    @cached_property
    def level(self) -> np.ndarray:
        return as_floats(self.table[self.feature_plan.level])

    @cached_property
    def scale(self) -> np.ndarray:
        return as_floats(self.table[self.feature_plan.scale])


def training_examples(feature_plan: FeaturePlan, most: int, rng: np.random.Generator) -> Examples:
    """Rows to learn from: each at several distances from its origin, if there is room."""
    panel, horizon = feature_plan.past.panel, feature_plan.horizon
    # Forecasts follow a new level by themselves. As a training example, it would be applied twice.
    since = np.full(len(panel.entities), panel.latest + 1)
    for shift in feature_plan.shifts:
        since[shift.entity] = shift.since
    usual = panel.period[panel.observed] < since[panel.entity[panel.observed]]
    rows = _at_most(panel.observed[usual], most, rng)
    copies = min(horizon, most // len(rows))
    farthest = np.minimum(horizon, panel.period[rows] - panel.grid.first[panel.entity[rows]])
    shares = (np.arange(copies) + rng.random((len(rows), 1))) / copies
    steps = 1 + (shares * farthest[:, None]).astype(np.int64)
    distinct = np.diff(steps, prepend=0) > 0
    rows = np.broadcast_to(rows[:, None], steps.shape)[distinct]
    origins = panel.period[rows] - steps[distinct]
    seen = panel.last_seen(panel.entity[rows], origins) != NEVER
    return Examples(feature_plan, rows[seen], origins[seen])


def backtest_examples(
    feature_plan: FeaturePlan, folds: int | None, most: int, rng: np.random.Generator
) -> tuple[Examples, np.ndarray]:
    """The latest stretches of the history, forecast one horizon at a time, and each row's fold.

    A fold's models learn from nothing after its first origin.
    """
    panel, horizon, span = feature_plan.past.panel, feature_plan.horizon, feature_plan.span
    if span < horizon + FEWEST_PERIODS_TO_LEARN:
        raise InputError(
            f"The history spans {counted(span, panel.frequency.noun)}, too few to test a horizon "
            f"of {horizon:,}: that takes at least {horizon + FEWEST_PERIODS_TO_LEARN:,}. Give a "
            "longer history or a shorter --horizon."
        )
    room = max(1, (span - max(horizon, span // 3, FEWEST_PERIODS_TO_LEARN)) // horizon)
    count = min(folds or FOLDS, room)
    wanted = min(BACKTESTED_SHARE * span, most / len(panel.entities)) / count / horizon
    length = horizon * max(1, min(round(wanted), MOST_ORIGINS_IN_A_FOLD, room // count))
    first = panel.latest - count * length
    rows = _at_most(panel.observed[panel.period[panel.observed] > first], most, rng)
    rows = rows[np.argsort((panel.period[rows] - first - 1) // length, kind="stable")]
    since = panel.period[rows] - first - 1
    examples = Examples(feature_plan, rows, first + since // horizon * horizon)
    return examples, np.unique_inverse(since // length)[1]


def _at_most(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows[sample_rows(len(rows), most, rng)]
