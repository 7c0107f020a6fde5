"""Runs waves of candidates over the folds, as far as the budget goes."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from tabmill.core.status import Status
from tabmill.search.blend import MODEST_COST, Blender
from tabmill.search.budget import Budget
from tabmill.search.candidate import Candidate, Job, JobResult
from tabmill.search.cost_model import CostModel
from tabmill.search.fold_runner import FoldRunner
from tabmill.search.pool import Pool, Submit
from tabmill.search.trial import Trial
from tabmill.validation.out_of_fold import OutOfFold

Tag = TypeVar("Tag")
Pruner = Callable[[list[Trial]], None]
"""Ends the trials whose first folds show that they are not worth the rest."""

MOST_KEPT_FOR_REFITS, MOST_KEPT_FOR_COPIES = 0.45, 0.12
FAIR_SHARE = 0.9
"""Of a fold's even share of the time, since a path ends only at its next stop."""

SCORINGS_AFTER_A_SEARCH = 3
"""Checking and describing the final model costs about so many times a job's `own_seconds`."""

COPIES_AT_FULL_WEIGHT, MOST_COPIES, MOST_COPIES_UNASKED = 14, 8, 2
OPENING_FOLDS = 2
SLIGHT_GROWTH = 1.15
"""Where the folds' models have seen nearly every row, time is kept only for the weightiest."""
SECONDS_BETWEEN_SIGNALS = 0.1
"""Once Polars has its own handler of Ctrl-C, a wait without a timeout sleeps through it."""


@dataclass
class Race:
    runner: FoldRunner
    out_of_fold: OutOfFold
    pool: Pool
    submit: Submit
    budget: Budget
    cost_model: CostModel
    progress: Callable[[str], None]
    generosity: float = 1.0
    """How many times the usual cost at scoring a blend may have."""

    blends: bool = True
    """Otherwise the best single trial wins."""

    adds_copies: bool = False
    """Whether a learner that averages random models may be given more of them."""

    fixed_weights: Mapping[str, float] = field(default_factory=dict)
    """For each candidate's name, its weight, if that is not to be chosen."""

    error_left: float = 1.0
    """The share of validation's error that a model of all the rows is expected to have."""

    trials: list[Trial] = field(default_factory=list)
    leaders: dict[Trial, float] = field(default_factory=dict)
    """The trials in the best model so far, with their weights."""

    def __post_init__(self) -> None:
        self.folds = len(self.runner.splits.folds)
        self.fold_rows = sum(len(fold.fit) for fold in self.runner.splits.folds) // self.folds
        self.rows = len(self.runner.target)
        self._work, self._kept_for_checks = self.budget.left(), 0.0

    @property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status is Status.OK]

    def reserve(self) -> float:
        """What the final fits of the leaders will cost."""
        leaders = sorted(self.leaders, key=lambda trial: -self.leaders[trial])
        if self.rows < SLIGHT_GROWTH * self.fold_rows:
            leaders[1:] = [trial for trial in leaders[1:] if trial.candidate.rows]
        if not self.budget.timed:
            return 0.0
        prices = {t: self.cost_model.refit(t, self.fold_rows, self.rows) for t in leaders}
        copied = {t: price for t, price in prices.items() if t.candidate.learner.copies}
        more = sum(
            price * (self.wanted_copies(trial, self.leaders[trial]) / trial.candidate.copies - 1)
            for trial, price in copied.items()
        )
        wanted = sum(prices.values()) + min(more, MOST_KEPT_FOR_COPIES * self._work)
        # Copies are made on one core, while the others may have to wait.
        wanted = max(wanted, self.pool.slots * max(copied.values(), default=0))
        return min(1.15 * wanted, MOST_KEPT_FOR_REFITS * self._work)

    def wanted_copies(self, trial: Trial, weight: float) -> int:
        """For the final fit. A model's own randomness counts in a blend by its weight squared."""
        copies = trial.candidate.copies
        if not self.adds_copies or not trial.candidate.learner.copies:
            return copies
        affordable = MODEST_COST * self.generosity / (trial.predictor_cost / copies)
        most = MOST_COPIES if self.budget.timed else MOST_COPIES_UNASKED
        return max(copies, min(round(weight * min(COPIES_AT_FULL_WEIGHT, affordable)), most))

    def spare(self) -> float:
        return self.budget.left() - self.reserve()

    def price(self, candidate: Candidate) -> float:
        """Of every fold, and of the final fit if it comes to that."""
        return self.cost_model.fit(candidate, self.fold_rows) * (self.folds + 0.5)

    def run(
        self,
        wave: Sequence[Candidate],
        pruner: Pruner | None = None,
        *,
        insist: bool = False,
        opening: int = OPENING_FOLDS,
    ) -> list[Trial]:
        """Try those candidates that are affordable, or with `insist` start them all.

        The pruner sees them after `opening` folds.
        """
        admitted, spare = [], self.spare()
        for candidate in wave:
            price = self.price(candidate)
            longest = self.cost_model.fit(candidate, self.fold_rows) * self.pool.slots
            if insist or (price <= spare and (longest <= spare or not self.budget.timed)):
                admitted.append(Trial(candidate, insist))
                spare -= price
                self.budget.work -= price
        self.trials += admitted
        opening = opening if pruner and self.folds >= 2 * opening else self.folds
        try:
            self._run_folds(admitted, range(opening))
            if pruner and opening < self.folds:
                pruner([trial for trial in admitted if trial.status is Status.RUNNING])
                self._run_folds(admitted, range(opening, self.folds))
        finally:
            self._close(admitted)
        return admitted

    def _run_folds(self, trials: list[Trial], folds: range) -> None:
        def jobs() -> Iterator[tuple[tuple[Trial, int], Job]]:
            for trial in trials:
                for fold in folds:
                    if trial.status is Status.RUNNING:
                        self.progress(f"Trying {trial.candidate.name}")
                        seconds = self.budget.seconds_left() - reserve
                        fair = FAIR_SHARE * seconds / math.ceil((self.folds - fold) / slots)
                        yield (
                            (trial, fold),
                            Job(trial.candidate, fold, None, seconds, threads, fair),
                        )

        slots = self.pool.slots
        reserve = self.reserve() / slots
        threads = self.threads_for(len(trials) * len(folds))
        for (trial, fold), fitted in self.results(jobs()):
            trial.record(fold, fitted)
            if trial.status is Status.RUNNING and len(trial.fits) == folds.stop:
                trial.settle(self.out_of_fold, self.runner)

    def threads_for(self, jobs: int) -> int:
        # Threads within a fit only pay on long tables.
        useful = self.pool.shares_cores and self.fold_rows >= 20_000
        return max(1, self.pool.slots // max(jobs, 1)) if useful else 1

    def results(self, jobs: Iterator[tuple[Tag, Job]]) -> Iterator[tuple[Tag, JobResult]]:
        """Each job is drawn only when a slot is free for it."""
        running: dict[Future[JobResult], Tag] = {}
        done: deque[tuple[Tag, JobResult]] = deque()
        while True:
            while len(running) < self.pool.slots and (entry := next(jobs, None)):
                running[self.submit(entry[1])] = entry[0]
            while done:
                yield done.popleft()
            if not running:
                return
            for future in wait(running, SECONDS_BETWEEN_SIGNALS, FIRST_COMPLETED).done:
                done.append((running.pop(future), future.result()))

    def _close(self, trials: list[Trial]) -> None:
        for trial in trials:
            if trial.status is Status.RUNNING:
                trial.end(Status.CUT_SHORT, "the search was interrupted")
            elif trial.status is Status.OK:
                self.cost_model.observe(trial, self.fold_rows)
        if any(trial.status is Status.OK for trial in trials):
            finished = self.finished
            weights = self.chooser(finished)(self.out_of_fold.weights)
            self.leaders = {t: float(w) for t, w in zip(finished, weights, strict=True) if w}
            for trial in finished:
                if trial not in self.leaders:
                    trial.slim()
            self._keep_time_for_checks()

    def _keep_time_for_checks(self) -> None:
        if self.budget.timed:
            seconds = SCORINGS_AFTER_A_SEARCH * sum(t.last.own_seconds for t in self.leaders)
            self.budget = self.budget.extended(self._kept_for_checks - seconds)
            self._kept_for_checks = seconds

    def chooser(
        self, trials: Sequence[Trial], costs: Sequence[float] = (), most_cost: float = math.inf
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From the weights of the out-of-fold rows to the weights of these trials."""
        if self.fixed_weights:
            fixed = np.array([self.fixed_weights.get(each.candidate.name, 1.0) for each in trials])
            return lambda _: fixed / fixed.sum()
        count = min(len(trial.predicted) for trial in trials)
        predictions = [trial.predicted[:count] for trial in trials]
        costs = costs or [trial.scoring_cost / self.generosity for trial in trials]
        families = [trial.candidate.learner.name for trial in trials]
        blender = Blender(self.out_of_fold, predictions, families, costs, most_cost)
        return blender.weights if self.blends else blender.best_single
