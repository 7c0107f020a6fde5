"""The search, from training rows to a validated model."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tabmill.errors import InputError
from tabmill.findings import Finding
from tabmill.learners.catalog import learner_named
from tabmill.options import Options
from tabmill.scoring.tree import Node
from tabmill.search import portfolio
from tabmill.search.assembly import Assembly, assembled, measured_latency, refitted, replayed
from tabmill.search.cost import Allowance, Pricer
from tabmill.search.decisions import decided
from tabmill.search.delivery import checked, lost_to_the_budget
from tabmill.search.ledger import Ledger, loss_for
from tabmill.search.pool import Pool
from tabmill.search.race import Race
from tabmill.search.segments import routed, segments_of, where_it_helps
from tabmill.search.shape import Shape
from tabmill.search.sizing import design_for
from tabmill.search.workbench import Setup, Workbench
from tabmill.steps.training import Training
from tabmill.validation.design import DEFAULT_FOLDS, Layout, holdout
from tabmill.validation.intervals import interval_of
from tabmill.validation.metrics import Metric
from tabmill.validation.scores import NewRows, Score

SHARE_BEFORE_SEGMENTS = 0.5
ENOUGH_ROWS_AT_RANDOM, MOST_ROWS_AT_RANDOM = 500, 20_000
USUAL_BUDGET = 15.0
"""A longer budget asks for accuracy first, so its blend may cost more at scoring."""


@dataclass
class Searched:
    race: Race
    assembly: Assembly
    node: Node
    interrupted: bool = False
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)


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
        allowance: Allowance,
        latency: float | None,
        known: np.ndarray | None = None,
    ) -> Searched:
        """`latency` is the microseconds that the model's tree may take for one record.

        With each row's entity as `known`, the model is chosen for rows whose entity it has seen.
        """
        assert training.target is not None
        assert training.task is not None
        options = self.options
        own = allowance.share(SHARE_BEFORE_SEGMENTS) if options.segment else allowance
        layout = Layout(training.target, training.groups, training.times, options.seed)
        pricer = Pricer(Shape.of(training), timed=own.timed)
        design = design_for(layout, options, pricer, self.pool.as_at_first(own.left()))
        design = design if known is None else design.of_known(known) or design
        time = None if training.times is None else self.time
        loss = loss_for(training.task, self.metric, training.target)
        bench = Workbench(training, design, Setup(loss, options.balance, time))

        with self._race(bench, own, pricer) as race:
            interrupted, details = False, {}
            try:
                details = portfolio.explore(race, options)
            except KeyboardInterrupt:
                if not race.finished:
                    raise
                bench.stopped.set()
                interrupted = True
            findings = [] if race.finished else _fall_back(race)
            assembly = assembled(race, latency)
            try:
                node = refitted(race, assembly.weights, refit=not interrupted)
            except KeyboardInterrupt:
                node, interrupted = refitted(race, assembly.weights, refit=False), True
        if not interrupted:
            node, faults = checked(node, race, assembly)
            findings += faults + ([] if findings else lost_to_the_budget(race, assembly))
        if latency is not None and measured_latency(node, training.table) > latency:
            # The folds' models together may be too slow, where one of each is not.
            node = min(node, assembly.witness, key=lambda n: measured_latency(n, training.table))
        searched = Searched(race, assembly, node, interrupted, findings, details)
        if options.segment and not interrupted:
            try:
                return self._by_segment(searched, options.segment, allowance, latency)
            except KeyboardInterrupt:
                searched.interrupted = True
        return searched

    def score_at_random(self, searched: Searched, allowance: Allowance) -> list[Score]:
        """The score of the same members and weights on rows drawn at random, if time allows."""
        if searched.interrupted or self.options.segment:
            return []
        old, weights = searched.race.bench, searched.assembly.weights
        count = min(math.ceil(ENOUGH_ROWS_AT_RANDOM / len(old.target) * DEFAULT_FOLDS), 3)
        share = min(1 / DEFAULT_FOLDS, MOST_ROWS_AT_RANDOM / len(old.target))
        design = holdout(Layout(old.target, seed=self.options.seed), share, count)
        bench = Workbench(old.training, design, old.setup)
        with self._race(bench, allowance, searched.race.pricer) as race:
            try:
                predicted = replayed(race, weights)
            except KeyboardInterrupt:
                searched.interrupted, predicted = True, None
        if predicted is None:
            return []
        ledger, metric = race.ledger, self.metric
        made = decided(ledger, predicted, predicted, bench.task, metric, self.options)
        judged = (ledger.target, made.predicted, ledger.weights, made.threshold)
        bounds = interval_of(metric, *judged, crossed=count > 1)
        return [Score(NewRows.LIKE_TRAINING, metric(*judged), bounds)]

    @contextmanager
    def _race(self, bench: Workbench, allowance: Allowance, pricer: Pricer) -> Iterator[Race]:
        ledger = Ledger.of(bench.design, bench.target, bench.training.weights, bench.setup.loss)
        blends = not wants_one_model(self.options)
        generosity = max(1.0, (self.options.budget or 0) / USUAL_BUDGET) ** 1.5
        with self.pool.opened(bench) as submit:
            yield Race(
                bench,
                ledger,
                self.pool,
                submit,
                allowance,
                pricer,
                self.progress,
                generosity,
                blends,
            )

    def _by_segment(
        self, shared: Searched, column: str, allowance: Allowance, latency: float | None
    ) -> Searched:
        """Each segment tries the shared model's members on its own rows."""
        ledger, predicted = shared.race.ledger, shared.assembly.predicted.copy()
        members = [trial.candidate for trial in shared.assembly.weights]
        segments = list(segments_of(shared.race.bench, column))
        waiting = sum(isinstance(segment.bench, Workbench) for segment in segments)
        nodes, witnesses, facts = {}, {}, []
        for level, inside, bench in segments:
            entries, own = inside[ledger.rows], None
            before, reason = shared.assembly.predicted[entries], "the budget ran out"
            if isinstance(bench, str):
                reason = bench
            else:
                share = allowance.share(1 / waiting)
                pricer = Pricer(Shape.of(bench.training), timed=share.timed)
                waiting -= 1
                with self._race(bench, share, pricer) as race:
                    race.run(members, insist=True)
                    if race.finished:
                        assembly = assembled(race, latency)
                        own = assembly.predicted
                        predicted[entries], helps = where_it_helps(race.ledger, own, before)
                        reason = "" if helps else "its own model did no better"
                        if helps:
                            nodes[level] = refitted(race, assembly.weights)
                            witnesses[level] = assembly.witness
                    elif race.trials[-1].status != "cut short":
                        reason = race.trials[-1].reason
            scores = [
                self.metric(ledger.target[entries], each, ledger.weights[entries])
                for each in (before if own is None else own, before)
            ]
            facts.append(
                {
                    "segment": level,
                    "rows": int(inside.sum()),
                    "own_model": level in nodes,
                    "score": scores[0],
                    "shared_score": scores[1],
                    "helped": level in nodes,
                    "reason": reason,
                }
            )
        witness = routed(column, shared.assembly.witness, witnesses)
        return replace(
            shared,
            assembly=Assembly(shared.assembly.weights, predicted, witness),
            node=routed(column, shared.node, nodes),
            details=shared.details | {"segments": facts},
        )


def wants_one_model(options: Options) -> bool:
    """Whether the user named one learner, and one that people choose in order to read it."""
    return len(options.learners) == 1 and learner_named(options.learners[0]).readable


def _fall_back(race: Race) -> list[Finding]:
    """With no model finished, fit the cheapest whatever the clock says."""
    failures = [trial.reason for trial in race.trials if trial.status == "failed"]
    lacks_memory = any(trial.status == "skipped" for trial in race.trials)
    if len(failures) < len(race.trials):
        allowance, race.allowance = race.allowance, Allowance(race.pool.slots)
        race.run([portfolio.cheapest(race)], insist=True)
        race.allowance = allowance
    if not race.finished:
        raise InputError(f"No model could be trained. {race.trials[-1].reason}")
    limit, cure = ("memory", "Give more") if lacks_memory else ("the budget", "Raise --budget")
    message = (
        f"Not even one model fitted in {limit}, so this is the cheapest that could be made. "
        f"{cure} for a better one."
    )
    return [Finding("memory" if lacks_memory else "budget", None, message)]
