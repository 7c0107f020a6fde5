"""Follows a family's path from simple to complex, until it turns worse or time runs out."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tabmill.core import clock
from tabmill.learners.base import Dataset, Fit, OutOfTime, Problem, mean_of_log
from tabmill.learners.predictors.base import Predictor


class Stop(NamedTuple):
    """One point on a path: a number of rounds, epochs or leaves, or an inverse penalty."""

    at: float
    validation: np.ndarray | None
    """Predictions for the validation rows, if there are any."""

    predictor: Callable[[], Predictor]
    """Builds the model as it was here, even after the path has gone further."""


def stop_with(problem: Problem, at: float, predictor: Predictor) -> Stop:
    """The stop for a predictor that already exists."""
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


def follow_path(
    problem: Problem,
    path: Iterable[Stop],
    patience: int,
    distance: float = 0,
    least_gain: float = 0,
) -> Fit:
    """Ends `patience` stops and at least `distance` past the last one that cut the validation
    loss by the share `least_gain`. A path may raise `OutOfTime`.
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
        if clock.now() > problem.soft_deadline:
            raise OutOfTime


def _loss(problem: Problem, rows: Dataset, predicted: np.ndarray) -> float:
    losses = problem.loss.of_rows(
        rows.target, mean_of_log(predicted) if problem.power else predicted
    )
    total = float(losses.sum() if rows.weights is None else losses @ rows.weights)
    return math.inf if math.isnan(total) else total
