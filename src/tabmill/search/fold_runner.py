"""Does the work of a job, wherever it runs, reusing the preparation of earlier jobs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from tabmill.core import clock
from tabmill.core.errors import InputError
from tabmill.core.losses import Loss
from tabmill.core.parallel import limited_to
from tabmill.core.sampling import sample_rows
from tabmill.core.status import Status
from tabmill.learners.base import Dataset, OutOfTime, Problem
from tabmill.learners.predictors.base import Matrix
from tabmill.plan.plan import Plan
from tabmill.plan.table import side_by_side
from tabmill.recipe import step_key
from tabmill.scoring.tree import Calibrate, Member, Node, calibrate
from tabmill.search.cache import Cache
from tabmill.search.candidate import Candidate, Job, JobResult
from tabmill.search.class_balance import balance_weights, prior_shifts, reweight
from tabmill.search.common_steps import common_steps
from tabmill.search.constraints import Constraints
from tabmill.search.feature_sets import FEATURE_SETS
from tabmill.search.memory import Memory, TooLarge, bytes_needed
from tabmill.search.prepared_fold import (
    FeatureBlock,
    PreparedFold,
    build_block,
    categorical_positions,
    monotone_positions,
)
from tabmill.search.shape import TableShape
from tabmill.search.trend import Trend, fit_trend
from tabmill.steps.machinery.training import Training
from tabmill.validation.splits import Splits

OWN_ROWS = 1_000
"""Training scores come from a sample of this size."""

MOST_ROWS_FOR_A_TREND = 100_000
RARE_SHARE = 0.3
"""A class smaller than this share of the average class is sampled as if it were that large."""

NEARLY = 0.7
"""A final fit that came this far before time ran out still beats the folds' models."""


@dataclass(frozen=True)
class _Interruptible(Problem):
    stopped: Event = field(default_factory=Event)

    def expired(self) -> bool:
        return self.stopped.is_set() or super().expired()


class Setup(NamedTuple):
    """What holds for every candidate."""

    loss: Loss
    balance: str | None = None
    time: str | None = None
    """The column behind `Training.times`, if the model may read it."""

    constraints: Constraints = Constraints()


class FoldRunner:
    def __init__(self, training: Training, splits: Splits, setup: Setup) -> None:
        assert training.target is not None
        assert training.task is not None
        self.training, self.target, self.task = training, training.target, training.task
        self.splits, self.setup = splits, setup
        self.width = self.task.width(training.classes)
        self.stopped = Event()
        size = int(training.table.numbered().estimated_size())
        self._cache, self._memory = Cache(size), Memory(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return FoldRunner, (self.training, self.splits, self.setup)

    def goal(self, candidate: Candidate) -> Loss:
        """The loss that the candidate's learner minimises."""
        return self.setup.loss.for_learner(log_link=candidate.learner.log_link)

    def power(self, candidate: Candidate) -> float | None:
        """The Tweedie power of the loss that the candidate's learner minimises, if it is one."""
        return self.goal(candidate).power

    def in_logs(self, candidate: Candidate) -> bool:
        return candidate.log_target or bool(self.power(candidate))

    @cached_property
    def log_shift(self) -> float:
        """What is added to the target before its log is taken."""
        return 0.0 if self.target.min() > 0 else float(self.target.mean() / 20) or 1.0

    def logged(self, target: np.ndarray) -> np.ndarray:
        return np.log(target + self.log_shift)

    def perform(self, job: Job) -> JobResult:
        started = clock.now()
        try:
            with limited_to(job.threads), self._memory.taken(self._bytes_for(job)):
                fitted = self._fit(job, started)
        except OutOfTime:
            fitted = JobResult(failure=Status.CUT_SHORT, reason="the budget ran out")
        except MemoryError as lack:
            cause = str(lack) if isinstance(lack, TooLarge) else "memory ran out"
            fitted = JobResult(failure=Status.SKIPPED, reason=cause)
        # One candidate's crash, of whatever kind, must not end the search.
        except Exception as failure:
            cause = f"{type(failure).__name__}: {failure}"
            cause = failure.message if isinstance(failure, InputError) else cause
            fitted = JobResult(failure=Status.FAILED, reason=cause)
        return replace(fitted, seconds=clock.now() - started)

    def _bytes_for(self, job: Job) -> int:
        # The last fold is the largest, so a candidate is skipped at its first or not at all.
        last = self.splits.folds[-1]
        fit, held = (len(self.target), 0) if job.fold is None else map(len, last)
        fit = min(fit, job.candidate.rows or fit)
        shape = replace(self._shape, rows=fit)
        return bytes_needed(job.candidate, shape, len(self.training.table), fit + held)

    @cached_property
    def _shape(self) -> TableShape:
        return TableShape.of(self.training)

    def features(self, candidate: Candidate) -> tuple[tuple[Plan, ...], Problem]:
        """A final fit's plans, and its problem with dense rows."""
        stage = self.stage(candidate, None)
        pieces = self._pieces(stage, candidate.features, lambda: False)
        matrix = side_by_side([piece.fit for piece in pieces], np.float32, sparse=False)
        rows = self.to_learn(matrix, stage.training, candidate, self.trend(candidate, None))
        return tuple(piece.plan for piece in pieces), Problem(
            rows,
            self.task,
            self.width,
            categorical=categorical_positions(pieces),
            monotone=monotone_positions(pieces),
            goal=self.goal(candidate),
            seed=self.training.seed,
        )

    def stage(self, candidate: Candidate, fold: int | None) -> PreparedFold:
        """The fold after the candidate's recipe and the steps that every candidate shares."""
        key: tuple[Any, ...] = (fold, candidate.rows)
        stage = self._cache.get(key, self._rows, fold, candidate.rows)
        shared = common_steps(self.setup.balance, portable=self.setup.constraints.portable)
        steps = [*(candidate.recipe.stages() if candidate.recipe else ())]
        for name, step in steps + [("", step) for step in shared]:
            key = (*key, step_key(step))
            stage = self._cache.get(key, stage.after, step, name)
        return stage

    def _rows(self, fold: int | None, most: int | None) -> PreparedFold:
        every = np.arange(len(self.target))
        fit, held = (every, every[:0]) if fold is None else self.splits.folds[fold]
        if most is not None and most < len(fit):
            training = self._sample(fit, most)
        else:
            training = self.training if len(fit) == len(every) else self.training.take(fit)
        plan, constraints = Plan.passing(training.table), self.setup.constraints
        return PreparedFold(plan, training, self.training.table.take(held), constraints)

    def _sample(self, rows: np.ndarray, most: int) -> Training:
        """Weights give each class back the share that it has in all these rows."""
        taken = np.sort(rows[np.argpartition(self._sampling_order[rows], most)[:most]])
        sample = self.training.take(taken)
        if not self.task.has_classes:
            return sample
        before, after = (np.bincount(self.target[r])[self.target[taken]] for r in (rows, taken))
        weights = before / after * (1 if sample.weights is None else sample.weights)
        return replace(sample, weights=weights / weights.mean())

    @cached_property
    def _sampling_order(self) -> np.ndarray:
        """Random, except that rows of a rare class, which are worth the most, come sooner."""
        order = np.random.default_rng(self.training.seed).random(len(self.target))
        if not self.task.has_classes:
            return order
        sizes = np.bincount(self.target)
        return order * np.minimum(sizes / (RARE_SHARE * sizes.mean()), 1)[self.target]

    def trend(self, candidate: Candidate, fold: int | None) -> Trend | None:
        """The level over time of the target that the candidate learns, in a fold's rows."""
        power, time = self.power(candidate), self.setup.time
        if time is None or time in self.setup.constraints.monotone or candidate.learner.is_drawn:
            return None

        def fitted() -> tuple[Trend | None]:
            rows = np.arange(len(self.target)) if fold is None else self.splits.folds[fold].fit
            training = self.training.take(rows[sample_rows(len(rows), MOST_ROWS_FOR_A_TREND)])
            if candidate.log_target and training.target is not None:
                training = replace(training, target=self.logged(training.target))
            return (fit_trend(training, time, power),)

        return self._cache.get(("trend", fold, candidate.log_target, power), fitted)[0]

    def _pieces(
        self, stage: PreparedFold, names: tuple[str, ...], expired: Callable[[], bool]
    ) -> list[FeatureBlock]:
        pieces = []
        for chain in (chain for name in names for chain in FEATURE_SETS[name](stage.shape)):
            if expired():
                raise OutOfTime
            if chain.columns:
                key = (stage.plan, chain.columns, chain.categorical, *map(step_key, chain.steps))
                pieces.append(self._cache.get(key, build_block, stage, chain))
        return [piece for piece in pieces if piece.plan.outputs]

    def _fit(self, job: Job, started: float) -> JobResult:
        candidate, learner = job.candidate, job.candidate.learner
        stage, deadline = self.stage(candidate, job.fold), started + job.seconds
        pieces = self._pieces(
            stage, candidate.features, lambda: clock.now() > deadline or self.stopped.is_set()
        )
        if not pieces:
            raise InputError("No column is left to learn from. Check the recipe and --drop.")
        sparse = learner.accepts_sparse
        features = side_by_side([piece.fit for piece in pieces], np.float32, sparse=sparse)
        seen = (
            balance_weights(stage.training) if self.setup.balance == "weights" else stage.training
        )
        shifts, trend = self._prior_shifts(seen, job), self.trend(candidate, job.fold)
        held = validation = None
        if job.fold is not None:
            held = self.training.take(self.splits.folds[job.fold].held, ())
            matrix = side_by_side([piece.held for piece in pieces], np.float32, sparse=sparse)
            validation = self.to_learn(
                matrix, replace(held, weights=reweight(held, shifts)), candidate, trend
            )
        problem = _Interruptible(
            self.to_learn(features, seen, candidate, trend),
            self.task,
            self.width,
            validation,
            job.stop_at,
            categorical_positions(pieces),
            self.goal(candidate),
            self.training.seed,
            job.threads,
            deadline,
            started + job.fair_seconds,
            self.stopped,
            monotone=monotone_positions(pieces),
        )
        defaults = learner.defaults(features.shape[0], features.shape[1], self.task)
        settings = {**defaults, **candidate.settings}
        fit = learner.fit(problem, settings)
        if job.stop_at and fit.cut_short and fit.stops[-1] < NEARLY * job.stop_at:
            raise OutOfTime

        plans = tuple(piece.plan for piece in pieces)
        node: Node = Member(plans, fit.predictor, feature_means(features), sparse)
        node = node if shifts is None else Calibrate(node, 1.0, shifts)
        node = node if trend is None else trend.around(node)
        if held is None or validation is None:
            return JobResult(node)

        def corrected(predicted: np.ndarray, times: Any) -> np.ndarray:
            if not np.isfinite(predicted).all():
                raise ArithmeticError("some predictions are not finite")
            predicted = predicted if shifts is None else calibrate(predicted, 1.0, shifts)
            return predicted if trend is None else trend.restored(predicted, times)

        staged = (
            fit.predictor.predict(validation.features)[None] if not fit.stops else fit.validation
        )
        assert staged is not None
        staged = corrected(staged, held.times)
        fitted = JobResult(
            node, tuple(fit.stops), staged, settings=settings, cut_short=fit.cut_short
        )
        if job.fold != len(self.splits.folds) - 1:
            return fitted
        rows = np.random.default_rng(0).permutation(features.shape[0])[:OWN_ROWS]
        own, before = seen.take(rows, ()), clock.now()
        predicted = corrected(fit.predictor.predict(features[rows]), own.times)
        return replace(
            fitted, own_target=own.target, own=predicted, own_seconds=clock.now() - before
        )

    def to_learn(
        self, features: Matrix, rows: Training, candidate: Candidate, trend: Trend | None
    ) -> Dataset:
        """These rows with the target as the candidate's learner sees it."""
        assert rows.target is not None
        target = self.logged(rows.target) if candidate.log_target else rows.target
        plain = Dataset(features, target, rows.weights)
        return plain if trend is None or rows.times is None else trend.removed(plain, rows.times)

    def _prior_shifts(self, seen: Training, job: Job) -> np.ndarray | None:
        recipe = job.candidate.recipe
        resampled = self.setup.balance or (recipe and recipe.resamples)
        if not self.task.has_classes or not resampled:
            return None
        rows = np.arange(len(self.target)) if job.fold is None else self.splits.folds[job.fold].fit
        return prior_shifts(seen, self.training.take(rows, ()))


def feature_means(features: Matrix) -> np.ndarray:
    sample = features[:: max(1, features.shape[0] // 20_000)]
    if not isinstance(sample, np.ndarray):
        return np.asarray(sample.mean(axis=0), dtype=np.float64)
    present = ~np.isnan(sample)
    totals = sample.sum(axis=0, where=present, dtype=np.float64)
    return totals / np.maximum(present.sum(axis=0), 1)
