"""Allows for the rows that the final model learns from, and the folds' models did not."""

import math
from dataclasses import replace

import numpy as np

from tabmill.options import Options
from tabmill.search.candidate import Job
from tabmill.search.race import Race
from tabmill.validation.metrics import Metric

ENOUGH_HELD_ROWS, FEWEST_FOLD_ROWS = 2_500, 200
SHARE_OF_THE_WORK = 0.05
FLATTENING, STEEPEST = 0.8, 0.5
"""A learning curve flattens as rows are added, and no error falls faster than their square root."""


def measure_learning_curve(race: Race, options: Options, metric: Metric) -> None:
    """Folds that the user chose, and later periods, are scored as they are."""
    is_as_asked = options.folds or options.holdout or options.segment or not options.is_automatic
    if not is_as_asked and not metric.is_own and race.runner.training.times is None:
        race.error_left = _share_of_error_left(race, metric.smooth(race.runner.task))


def _share_of_error_left(race: Race, metric: Metric) -> float:
    """How much of a fold's error a model of all the rows would have.

    The booster is fitted again on half of each fold's rows. The error is taken to go on falling as
    the same power of the rows, a little flatter.
    """
    trial = next((each for each in race.finished if each.candidate.is_booster), None)
    if trial is None or race.fold_rows < FEWEST_FOLD_ROWS:
        return 1.0
    seen = min(race.fold_rows, trial.candidate.rows or race.rows)
    half, stop = replace(trial.as_fitted, rows=seen // 2), max(trial.stop_on_more_rows(0.5), 1)
    out_of_fold = race.out_of_fold
    folds = min(int(out_of_fold.ends.searchsorted(ENOUGH_HELD_ROWS)) + 1, race.folds)
    folds = min(folds, race.folds // race.runner.splits.repeats)
    affordable = int(SHARE_OF_THE_WORK * race.spare() / race.cost_model.fit(half, race.fold_rows))
    if not (folds := min(folds, affordable)):
        return 1.0
    seconds = race.spare() / race.pool.slots / 4 if race.budget.timed else math.inf
    fits = dict(race.results((fold, Job(half, fold, stop, seconds)) for fold in range(folds)))
    held = [fit.held[-1] for _, fit in sorted(fits.items()) if fit.held is not None]
    if len(held) < folds:
        return 1.0
    rows = slice(out_of_fold.ends[folds - 1])
    fewer, more = (
        metric.error(metric(out_of_fold.target[rows], predicted, out_of_fold.weights[rows]))
        for predicted in (trial.in_target_units(np.concatenate(held)), trial.predicted[rows])
    )
    if not 0 < more < fewer:
        return 1.0
    return (race.fold_rows / race.rows) ** min(FLATTENING * math.log2(fewer / more), STEEPEST)
