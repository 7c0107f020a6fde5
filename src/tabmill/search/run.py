"""The search, from training rows to a validated model."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from tabmill.core.errors import InputError
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.status import Status
from tabmill.learners.catalog import learner_named
from tabmill.options import Options
from tabmill.scoring.scorecard import Card
from tabmill.scoring.tree import Node
from tabmill.search import explore
from tabmill.search.budget import Budget
from tabmill.search.constraints import Constraints
from tabmill.search.cost_model import CostModel
from tabmill.search.decisions import decide
from tabmill.search.delivery import budget_findings, check_delivery
from tabmill.search.ensemble import (
    Ensemble,
    build_blend,
    measure_latency,
    refit_blend,
    replay_blend,
)
from tabmill.search.fold_runner import FoldRunner, Setup
from tabmill.search.pool import Pool
from tabmill.search.race import Race
from tabmill.search.result import SegmentScore, Tuned
from tabmill.search.segments import route_segments, segments_of, where_it_helps
from tabmill.search.shape import TableShape
from tabmill.search.sizing import choose_splits
from tabmill.steps.machinery.training import Training
from tabmill.validation.intervals import interval_of
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold
from tabmill.validation.scores import NewRows, Score
from tabmill.validation.splits import DEFAULT_FOLDS, SplitConstraints, holdout

SHARE_BEFORE_SEGMENTS = 0.5
ENOUGH_ROWS_AT_RANDOM, MOST_ROWS_AT_RANDOM = 500, 20_000
USUAL_BUDGET, USUAL_ROWS = 15.0, 4000
SMALL_TABLE_ALLOWANCE = 2.5


@dataclass
class SearchResult:
    race: Race
    ensemble: Ensemble
    node: Node
    interrupted: bool = False
    findings: list[Finding] = field(default_factory=list)
    tuned: Tuned | None = None
    segments: list[SegmentScore] = field(default_factory=list)
    rows_in_final_fit: int | None = None
    rival: np.ndarray | None = None
    """Beside a scorecard, the default search's predictions of the same rows."""


@dataclass
class Searcher:
    options: Options
    metric: Metric
    pool: Pool
    progress: Callable[[str], None]
    time: str | None = None
    """The column behind the rows' times, if the model may read it."""

    def search(
        self,
        training: Training,
        budget: Budget,
        latency: float | None,
        known: np.ndarray | None = None,
    ) -> SearchResult:
        """`latency` is the microseconds that the model's tree may take for one record.

        With each row's entity as `known`, the model is chosen for rows whose entity it has seen.
        """
        assert training.target is not None
        assert training.task is not None
        options = self.options
        own = budget.share(SHARE_BEFORE_SEGMENTS) if options.segment else budget
        layout = SplitConstraints(training.target, training.groups, training.times, options.seed)
        constraints = Constraints(options.monotone, options.bins, options.portable)
        cost_model = CostModel(constraints.narrowed(TableShape.of(training)), timed=own.timed)
        splits = choose_splits(layout, options, cost_model, self.pool.as_at_first(own.left()))
        splits = splits if known is None else splits.of_known(known) or splits
        time = None if training.times is None else self.time
        loss = training.task.loss(self.metric.name, training.target)
        runner = FoldRunner(training, splits, Setup(loss, options.balance, time, constraints))

        with self._race(runner, own, cost_model) as race:
            interrupted, tuned = False, None
            try:
                tuned = self._explore(race, is_for_known=known is not None)
            except KeyboardInterrupt:
                if not race.finished:
                    raise
                runner.stopped.set()
                interrupted = True
            findings = [] if race.finished else _fall_back(race)
            ensemble = build_blend(race, self.metric, latency)
            try:
                node = refit_blend(race, ensemble.weights, refit=not interrupted)
            except KeyboardInterrupt:
                node, interrupted = refit_blend(race, ensemble.weights, refit=False), True
        if not interrupted:
            node, faults = check_delivery(node, race, ensemble)
            findings += faults + ([] if findings else budget_findings(race, ensemble))
        if latency is not None and measure_latency(node, training.table) > latency:
            # The folds' models together may be too slow, where one of each is not.
            node = min(
                node, ensemble.validation_model, key=lambda n: measure_latency(n, training.table)
            )
        card = Card.of(node)
        node = card.trimmed() if card else node
        searched = SearchResult(race, ensemble, node, interrupted, findings, tuned)
        return searched if interrupted else self._completed(searched, budget, latency)

    def _explore(self, race: Race, *, is_for_known: bool) -> Tuned | None:
        options = self.options
        if options.like is None:
            return explore.explore(race, options, self.metric)
        explore.fit_again(race, options, self.metric, options.like.searches[-is_for_known])
        return None

    def _completed(
        self, searched: SearchResult, budget: Budget, latency: float | None
    ) -> SearchResult:
        options = self.options
        try:
            if options.segment:
                return self._by_segment(searched, options.segment, budget, latency)
            if Card.of(searched.node) and wants_one_model(options) and not options.like:
                searched.rival = self._default_predictions(searched.race)
        except KeyboardInterrupt:
            searched.interrupted = True
        return searched

    def _default_predictions(self, own: Race) -> np.ndarray | None:
        """What the default search predicts on the same folds, in the time that is left."""
        plain = msgspec.structs.replace(self.options, learners=(), settings={}, trials=None)
        runner = FoldRunner(own.runner.training, own.runner.splits, own.runner.setup)
        with replace(self, options=plain)._race(runner, own.budget, own.cost_model) as race:
            explore.explore(race, plain, self.metric)
            return build_blend(race, self.metric).predicted if race.finished else None

    def score_at_random(self, searched: SearchResult, budget: Budget) -> list[Score]:
        """The score of the same members and weights on rows drawn at random, if time allows."""
        if searched.interrupted or self.options.segment:
            return []
        old, weights = searched.race.runner, searched.ensemble.weights
        count = min(math.ceil(ENOUGH_ROWS_AT_RANDOM / len(old.target) * DEFAULT_FOLDS), 3)
        share = min(1 / DEFAULT_FOLDS, MOST_ROWS_AT_RANDOM / len(old.target))
        splits = holdout(SplitConstraints(old.target, seed=self.options.seed), share, count)
        runner = FoldRunner(old.training, splits, old.setup)
        with self._race(runner, budget, searched.race.cost_model) as race:
            try:
                predicted = replay_blend(race, weights)
            except KeyboardInterrupt:
                searched.interrupted, predicted = True, None
        if predicted is None:
            return []
        out_of_fold, metric = race.out_of_fold, self.metric
        made = decide(out_of_fold, predicted, predicted, runner.task, metric, self.options)
        judged = (out_of_fold.target, made.predicted, out_of_fold.weights, made.threshold)
        bounds = interval_of(metric, *judged, crossed=count > 1)
        return [Score(NewRows.LIKE_TRAINING, metric(*judged), bounds)]

    @contextmanager
    def _race(self, runner: FoldRunner, budget: Budget, cost_model: CostModel) -> Iterator[Race]:
        out_of_fold = OutOfFold.of(
            runner.splits, runner.target, runner.training.weights, runner.setup.loss
        )
        blends = not wants_one_model(self.options)
        generosity = _generosity(self.options, len(runner.target))
        with self.pool.opened(runner) as submit:
            yield Race(
                runner,
                out_of_fold,
                self.pool,
                submit,
                budget,
                cost_model,
                self.progress,
                generosity,
                blends,
                self.options.is_automatic and not self.options.portable,
            )

    def _by_segment(
        self, shared: SearchResult, column: str, budget: Budget, latency: float | None
    ) -> SearchResult:
        """Each segment tries the shared model's members on its own rows."""
        out_of_fold, predicted = shared.race.out_of_fold, shared.ensemble.predicted.copy()
        members = [trial.candidate for trial in shared.ensemble.weights]
        segments = list(segments_of(shared.race.runner, column))
        waiting = sum(isinstance(segment.runner, FoldRunner) for segment in segments)
        nodes, validation_models, facts = {}, {}, []
        for level, inside, runner in segments:
            entries, own = inside[out_of_fold.rows], None
            before, reason = shared.ensemble.predicted[entries], "the budget ran out"
            if isinstance(runner, str):
                reason = runner
            else:
                share = budget.share(1 / waiting)
                cost_model = CostModel(TableShape.of(runner.training), timed=share.timed)
                waiting -= 1
                with self._race(runner, share, cost_model) as race:
                    race.run(members, insist=True)
                    if race.finished:
                        ensemble = build_blend(race, self.metric, latency)
                        own = ensemble.predicted
                        predicted[entries], helps = where_it_helps(race.out_of_fold, own, before)
                        reason = "" if helps else "its own model did no better"
                        if helps:
                            nodes[level] = refit_blend(race, ensemble.weights)
                            validation_models[level] = ensemble.validation_model
                    elif race.trials[-1].status is not Status.CUT_SHORT:
                        reason = race.trials[-1].reason
            scores = [
                self.metric(out_of_fold.target[entries], each, out_of_fold.weights[entries])
                for each in (before if own is None else own, before)
            ]
            helped = level in nodes
            size = int(inside.sum())
            facts.append(SegmentScore(level, size, helped, scores[0], scores[1], helped, reason))
        validation_model = route_segments(
            column, shared.ensemble.validation_model, validation_models
        )
        return replace(
            shared,
            ensemble=Ensemble(shared.ensemble.weights, predicted, validation_model),
            node=route_segments(column, shared.node, nodes),
            segments=facts,
        )


def wants_one_model(options: Options) -> bool:
    """Whether the user named one learner, and one that people choose in order to read it."""
    return len(options.learners) == 1 and learner_named(options.learners[0]).readable


def _generosity(options: Options, rows: int) -> float:
    """How many times more than usual the blend may cost at scoring.

    A budget that is long, in seconds or for the size of the table, asks for accuracy first.
    In SQL, a large blend would take long even to read.
    """
    if (budget := options.budget) is None or options.portable:
        return 1.0
    for_size = min(max(USUAL_ROWS / rows, 1.0), SMALL_TABLE_ALLOWANCE)
    return float(max(1.0, (budget / USUAL_BUDGET) ** 1.5 * for_size))


def _fall_back(race: Race) -> list[Finding]:
    """With no model finished, fit the cheapest whatever the clock says."""
    failures = [trial.reason for trial in race.trials if trial.status is Status.FAILED]
    lacks_memory = any(trial.status is Status.SKIPPED for trial in race.trials)
    if len(failures) < len(race.trials):
        budget, race.budget = race.budget, Budget(race.pool.slots)
        race.run([explore.cheapest(race)], insist=True)
        race.budget = budget
    if not race.finished:
        raise InputError(f"No model could be trained. {race.trials[-1].reason}")
    limit, cure = ("memory", "Give more") if lacks_memory else ("the budget", "Raise --budget")
    message = (
        f"Not even one model fitted in {limit}, so this is the cheapest that could be made. "
        f"{cure} for a better one."
    )
    return [Finding(FindingKind.MEMORY if lacks_memory else FindingKind.BUDGET, None, message)]
