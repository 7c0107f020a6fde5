"""The search, from training rows to a validated model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from tabmill.errors import InputError
from tabmill.findings import Finding
from tabmill.options import Options
from tabmill.scoring.tree import Node
from tabmill.search import portfolio
from tabmill.search.assembly import Assembly, assembled, measured_latency, refitted
from tabmill.search.cost import Allowance, Pricer
from tabmill.search.ledger import Ledger, loss_for
from tabmill.search.pool import Pool
from tabmill.search.race import Race
from tabmill.search.segments import routed, segments_of
from tabmill.search.shape import Shape
from tabmill.search.sizing import design_for
from tabmill.search.workbench import Workbench
from tabmill.steps.training import Training
from tabmill.validation.design import Layout
from tabmill.validation.metrics import Metric

SHARE_BEFORE_SEGMENTS = 0.5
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

    def search(self, training: Training, allowance: Allowance, latency: float | None) -> Searched:
        """`latency` is the microseconds that the model's tree may take for one record."""
        assert training.target is not None
        assert training.task is not None
        options = self.options
        own = allowance.share(SHARE_BEFORE_SEGMENTS) if options.segment else allowance
        layout = Layout(training.target, training.groups, training.times, options.seed)
        pricer = Pricer(Shape.of(training), timed=own.timed)
        design = design_for(layout, options, pricer, self.pool.as_at_first(own.left()))
        absolute = loss_for(training.task, self.metric) in ("absolute", "relative")
        bench = Workbench(training, design, options.balance, absolute)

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
        if latency is not None and measured_latency(node, race) > latency:
            # The folds' models together may be too slow, where one of each is not.
            node = min(node, assembly.witness, key=lambda each: measured_latency(each, race))
        searched = Searched(race, assembly, node, interrupted, findings, details)
        if options.segment and not interrupted:
            try:
                return self._by_segment(searched, options.segment, allowance, latency)
            except KeyboardInterrupt:
                searched.interrupted = True
        return searched

    @contextmanager
    def _race(self, bench: Workbench, allowance: Allowance, pricer: Pricer) -> Iterator[Race]:
        loss = loss_for(bench.task, self.metric)
        ledger = Ledger.of(bench.design, bench.target, bench.training.weights, loss)
        generosity = max(1.0, (self.options.budget or 0) / USUAL_BUDGET) ** 1.5
        with self.pool.opened(bench) as submit:
            yield Race(
                bench, ledger, self.pool, submit, allowance, pricer, self.progress, generosity
            )

    def _by_segment(
        self, shared: Searched, column: str, allowance: Allowance, latency: float | None
    ) -> Searched:
        """Each segment tries the shared model's members on its own rows."""
        ledger, predicted = shared.race.ledger, shared.assembly.predicted.copy()
        members = [trial.candidate for trial in shared.assembly.weights]
        segments = list(segments_of(shared.race.bench, column))
        waiting = sum(segment.bench is not None for segment in segments)
        nodes, witnesses, facts = {}, {}, []
        for level, inside, bench in segments:
            entries = inside[ledger.rows]
            if bench is not None:
                share = allowance.share(1 / waiting)
                pricer = Pricer(Shape.of(bench.training), timed=share.timed)
                waiting -= 1
                with self._race(bench, share, pricer) as race:
                    race.run(members, insist=True)
                    if race.finished:
                        assembly = assembled(race, latency)
                        nodes[level] = refitted(race, assembly.weights)
                        witnesses[level], predicted[entries] = assembly.witness, assembly.predicted
            own, before = (
                self.metric(ledger.target[entries], each[entries], ledger.weights[entries])
                for each in (predicted, shared.assembly.predicted)
            )
            facts.append(
                {
                    "segment": level,
                    "rows": int(inside.sum()),
                    "own_model": level in nodes,
                    "score": own,
                    "shared_score": before,
                    "helped": bool(self.metric.error(own) < self.metric.error(before)),
                }
            )
        witness = routed(column, shared.assembly.witness, witnesses)
        return replace(
            shared,
            assembly=Assembly(shared.assembly.weights, predicted, witness),
            node=routed(column, shared.node, nodes),
            details=shared.details | {"segments": facts},
        )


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
