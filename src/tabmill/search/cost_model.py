"""Predicts the seconds that a candidate takes: to prepare its features, and to fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tabmill.learners.base import Workload
from tabmill.learners.boosting import BoostedTrees
from tabmill.search.budget import Timings
from tabmill.search.candidate import Candidate
from tabmill.search.common_steps import MOST_NUMBERS
from tabmill.search.feature_sets import feature_count, preparation_seconds
from tabmill.search.shape import TableShape
from tabmill.search.trial import Trial

USUAL_PROGRESS = 10.0
"""What a booster needs, as `BoostedTrees` counts it, until one has run."""


class CostModel:
    """Seconds of one core, from each learner's own formula. If `timed`, timings correct them."""

    def __init__(self, shape: TableShape, *, timed: bool) -> None:
        if len(shape.numbers) > 2 * MOST_NUMBERS:
            shape = replace(shape, numbers=shape.numbers[:MOST_NUMBERS])
        self.shape, self._timed = shape, timed
        self._progress = USUAL_PROGRESS
        self._counts: dict[tuple[str, ...], int] = {}
        self._timings = Timings()

    def features(self, candidate: Candidate) -> int:
        if candidate.features not in self._counts:
            self._counts[candidate.features] = max(feature_count(candidate.features, self.shape), 1)
        return self._counts[candidate.features]

    def settings(self, candidate: Candidate, rows: int) -> Mapping[str, Any]:
        """The candidate's, over its learner's defaults for so many rows."""
        work = self._workload(candidate, rows)
        defaults = candidate.learner.defaults(work.rows, work.features, self.shape.task)
        return {**defaults, **candidate.settings}

    def fit(self, candidate: Candidate, rows: int) -> float:
        """For one fold."""
        return self._predicted(candidate, rows) * self._correction(candidate)

    def refit(self, trial: Trial, fold_rows: int, rows: int) -> float:
        """For the final fit, which unlike a fold knows where to stop."""
        candidate = trial.candidate
        fold = trial.seconds / len(trial.fits) if self._timed else self.fit(candidate, fold_rows)
        growth = rows / min(fold_rows, candidate.rows or fold_rows)
        if candidate.learner.stops_measure_work and trial.stop:
            return fold * growth * (0.1 + 0.9 * trial.stop_on_more_rows(growth) / trial.last_stop)
        return fold * growth

    def observe(self, trial: Trial, rows: int) -> None:
        """Learn from a finished trial, whose folds had so many rows."""
        candidate, learner, rounds = trial.candidate, trial.candidate.learner, None
        if isinstance(learner, BoostedTrees) and trial.stop:
            progress = learner.progress(self.settings(candidate, rows), trial.stop)
            known = self._timings.has_timed(learner.name)
            self._progress = (self._progress + progress) / 2 if known else progress
            rounds = trial.last_stop
        predicted = self._predicted(candidate, rows, rounds)
        self._timings.add(learner.name, predicted, trial.seconds / len(trial.fits))

    def paced(self, candidate: Candidate, rows: int, seconds: float, slowest: float) -> Candidate:
        """A booster whose rate, no lower than `slowest`, lets a fit end within `seconds`."""
        learner, work = candidate.learner, self._workload(candidate, rows)
        if not isinstance(learner, BoostedTrees):
            return candidate
        settings = self.settings(candidate, rows)
        seconds = seconds / self._correction(candidate) - self._preparation(candidate, work)
        rounds = learner.affordable_rounds(work, settings, seconds)
        pace = learner.pace(settings, self._progress, rounds, slowest)
        return replace(candidate, settings={**candidate.settings, **pace})

    def _workload(self, candidate: Candidate, rows: int) -> Workload:
        rows = min(rows, candidate.rows or rows)
        return Workload(rows, self.features(candidate), self.shape.width)

    def _correction(self, candidate: Candidate) -> float:
        return self._timings.correction(candidate.learner.name) if self._timed else 1.0

    def _preparation(self, candidate: Candidate, work: Workload) -> float:
        return preparation_seconds(candidate.features, self.shape, work)

    def _predicted(self, candidate: Candidate, rows: int, rounds: float | None = None) -> float:
        learner, settings = candidate.learner, self.settings(candidate, rows)
        if isinstance(learner, BoostedTrees):
            settings = {
                **settings,
                "rounds": rounds or learner.rounds_for(settings, self._progress),
            }
        work = self._workload(candidate, rows)
        return self._preparation(candidate, work) + learner.seconds(work, settings)
