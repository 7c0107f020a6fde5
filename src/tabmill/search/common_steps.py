"""The steps that follow the user's recipe for every candidate."""

from dataclasses import replace

import polars as pl

from tabmill import steps
from tabmill.audit.periods import TWO_YEARS
from tabmill.kinds import Kind
from tabmill.plan.ops.dates import ELAPSED, elapsed_days
from tabmill.plan.ops.numeric import Clip
from tabmill.search.anonymise import Anonymise, KeepNameable
from tabmill.steps.derive import split_date
from tabmill.steps.machinery.base import ColumnStep, Learned, Step
from tabmill.steps.machinery.training import Training

MOST_NUMBERS = 500
DAYS_FOR_TWO_CYCLES = {
    "month": TWO_YEARS,
    "day": 58,
    "weekday": 13,
    "hour": 1.9,
    "minute": 0.08,
    "day_of_year": TWO_YEARS,
}


class _DateDifferences(Step):
    """Runs before dates are split into parts, which would lose them."""

    accepts = steps.DateParts.accepts

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if len(names) < 2:
            return Learned()
        return steps.Interactions(kind="difference", max_pairs=10).learn_columns(names, training)


class _SettledDateParts(ColumnStep):
    """The parts of a date whose cycle has come round twice, and the days up to the last date.

    Any other part would only stand in for the date itself, and jump when its cycle starts again.
    """

    accepts = steps.DateParts.accepts
    replaces = True

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        days = elapsed_days(column.drop_nulls())
        first, last = (float(days.min()), float(days.max())) if len(days) else (0.0, 0.0)
        cycles = [part for part, twice in DAYS_FOR_TWO_CYCLES.items() if last - first >= twice]
        learned = split_date(name, training, [*cycles, ELAPSED], only_varying=True)
        elapsed = learned.ops[0].outputs[-1]
        return replace(learned, ops=[*learned.ops, Clip(elapsed, first, last)])


class _Narrow(Step):
    """Of thousands of numbers, keeps those that score best alone in the fold's training rows."""

    accepts = frozenset({Kind.NUMBER})

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if len(names) <= 2 * MOST_NUMBERS:
            return Learned()
        return steps.SelectByScore(k=MOST_NUMBERS).learn_columns(names, training)


def common_steps(balance: str | None, *, portable: bool = False) -> list[Step]:
    samplers = {"undersample": "Undersample", "oversample": "Oversample", "smote": "Smote"}
    sampler = [getattr(steps, samplers[balance])()] if balance in samplers else []
    anonymise = KeepNameable() if portable else Anonymise()
    return [anonymise, _Narrow(), *sampler, _DateDifferences(), _SettledDateParts()]
