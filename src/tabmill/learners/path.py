"""Follows a family's path from simple to complex, until it turns worse or time runs out."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tabmill.kinds import Task
from tabmill.learners.base import Dataset, Fit, OutOfTime, Problem, mean_of_log
from tabmill.learners.predictors.base import Predictor
from tabmill.validation.metrics import deviance_terms, probability_of_truth

SMALLEST_CHANCE = 1e-15
BOOSTING_GROWTH = 1.18
BOOSTING_PATIENCE = 3
BOOSTING_PATIENCE_IN_ROUNDS = 30
BOOSTING_GAIN = 5e-4


class Stop(NamedTuple):
    at: float
    validation: np.ndarray | None
    """Predictions for the watched rows, if there are any."""

    predictor: Callable[[], Predictor]
    """Builds the model as it was here, even after the path has gone further."""


Boost = Callable[[Problem, Mapping[str, Any], list[int]], Iterable[Stop]]
"""From a library's own settings and the rounds to stop at, to the path."""


def stop_with(problem: Problem, at: float, predictor: Predictor) -> Stop:
    validation = (
        None if problem.validation is None else predictor.predict(problem.validation.features)
    )
    return Stop(at, validation, lambda: predictor)


def geometric_stops(first: int, last: int, growth: float, least_step: int = 1) -> list[int]:
    """Whole numbers from `first` to exactly `last`, about `growth` times apart."""
    stops = []
    while first < last:
        stops.append(first)
        first = max(first + least_step, round(first * growth))
    return [*stops, last]


def follow_boosting(problem: Problem, settings: Mapping[str, Any], boost: Boost) -> Fit:
    own = dict(settings)
    rounds = own.pop("rounds")
    last = rounds if problem.stop_at is None else round(problem.stop_at)
    path = boost(problem, own, geometric_stops(2, last, BOOSTING_GROWTH, least_step=3))
    return follow(problem, path, BOOSTING_PATIENCE, BOOSTING_PATIENCE_IN_ROUNDS, BOOSTING_GAIN)


def follow(
    problem: Problem,
    path: Iterable[Stop],
    patience: int,
    distance: float = 0,
    least_gain: float = 0,
) -> Fit:
    """Ends `patience` stops and at least `distance` past the last one that cut the watched loss
    by the share `least_gain`. A path may raise `OutOfTime`.
    """
    passed: list[Stop] = []
    losses: list[float] = []
    gained, cut_short = 0, False
    judge = problem.validation if problem.stop_at is None else None
    try:
        for position, stop in enumerate(_while_in_time(problem, path)):
            passed.append(stop)
            if judge is None or stop.validation is None:
                gained = position
                continue
            losses.append(_loss(problem, judge, stop.validation))
            if losses[-1] < losses[gained] * (1 - least_gain):
                gained = position
            elif position - gained >= patience and stop.at - passed[gained].at >= distance:
                break
    except OutOfTime:
        if not passed:
            raise
        cut_short = gained >= len(passed) - 2
    validation = [stop.validation for stop in passed if stop.validation is not None]
    return Fit(
        passed[int(np.argmin(losses)) if losses else -1].predictor(),
        tuple(float(stop.at) for stop in passed),
        np.stack(validation, dtype=np.float64) if validation else None,
        cut_short,
    )


def _while_in_time(problem: Problem, path: Iterable[Stop]) -> Iterator[Stop]:
    for stop in path:
        yield stop
        if time.monotonic() > problem.soft_deadline:
            raise OutOfTime


def _loss(problem: Problem, rows: Dataset, predicted: np.ndarray) -> float:
    if problem.power:
        losses = deviance_terms(rows.target, mean_of_log(predicted[:, 0]), problem.power)
    elif problem.task is Task.REGRESSION:
        errors = predicted[:, 0] - rows.target
        losses = np.abs(errors) if problem.absolute_error else errors**2
    else:
        chances = probability_of_truth(rows.target, predicted)
        losses = -np.log(np.maximum(chances, SMALLEST_CHANCE))
    total = float(losses.sum() if rows.weights is None else losses @ rows.weights)
    return math.inf if math.isnan(total) else total
