"""Trains on a table whose rows are examples."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tabmill.audit.entities import Basis, Entities, share_in_groups
from tabmill.audit.formulas import check_computed_target
from tabmill.audit.verdicts import check_class_sizes
from tabmill.core import clock
from tabmill.core.cluster import Cluster
from tabmill.core.findings import Finding, FindingKind
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.search.budget import Budget
from tabmill.search.ensemble import measure_latency
from tabmill.search.finalise import finalise
from tabmill.search.pool import Pool
from tabmill.search.result import KnownEntities, TrainingResult
from tabmill.search.run import Searcher, SearchResult, wants_one_model
from tabmill.search.sizing import nominal_work
from tabmill.steps.machinery.training import Training
from tabmill.training import known_entities
from tabmill.training.columns import audit_columns
from tabmill.training.portable import portable_findings
from tabmill.training.reading import Source
from tabmill.training.rows import usable_rows
from tabmill.training.structure import Structure
from tabmill.training.test_set import score_test_set, set_test_aside, test_set_drift
from tabmill.validation.metrics import Metric
from tabmill.validation.scores import NewRows, Score

SHARE_FOR_CONCLUDING, SECONDS_FOR_CONCLUDING = 0.06, (0.1, 1.5)
"""Most of it measures the model for its report, which takes less under a short budget."""

LEAST_SHARE_OF_A_SEARCH = 0.3
SHARE_BEFORE_ANOTHER_SCORE = 0.88
LATENCY_MARGIN = 0.7
OF_A_SEARCH = {FindingKind.BUDGET, FindingKind.MEMORY, FindingKind.SAMPLE, FindingKind.DELIVERY}
"""The kinds of finding that the search for known entities may add."""


class TableFit(NamedTuple):
    result: TrainingResult
    table: Table
    """The rows that were learned from."""

    set_aside: dict[str, str]
    findings: list[Finding]
    interrupted: bool = False
    always_new: tuple[str, ...] = ()
    """The key and the date that were found, whose new values are no news."""


def fit_table(
    source: Source,
    metric: Metric,
    deadline: float,
    pool: Pool,
    cluster: Cluster | None,
    progress: Callable[[str], None],
) -> TableFit:
    options, target = source.options, source.target
    progress("Looking for leaks and repeats")
    rows, row_findings = usable_rows(source)
    structure, set_aside, findings = audit_columns(source, rows)
    training, test, test_findings = set_test_aside(source, structure.training)
    assert training.target is not None
    timeless = training.table.select(name for name in training.table if name != structure.time)
    findings = findings + check_computed_target(replace(training, table=timeless))

    concluding = np.clip(
        SHARE_FOR_CONCLUDING * (options.budget or 0), *SECONDS_FOR_CONCLUDING
    ).item()
    work = nominal_work(training.table.height, len(training.table))
    reading = _reading_latency(source) if options.max_latency else 0.0
    latency = options.max_latency and LATENCY_MARGIN * options.max_latency - reading
    time_column = structure.time if structure.time in training.table else None
    trainer = _Searches(
        source,
        structure._replace(training=training),
        Searcher(options, metric, pool, progress, time_column),
        Budget(pool.slots, deadline - concluding, work),
        latency,
        cluster,
    )
    result, interrupted = trainer.result()
    if options.max_latency:
        taken = reading + measure_latency(result.scorer.tree, training.table)
        result.details.latency = round(taken, 1)
        findings += _too_slow(taken, options.max_latency)
    entities = structure.entities
    key = entities.columns if entities and entities.basis is Basis.KEY else ()
    findings += portable_findings(training, key) if options.portable else []
    always_new = (*key, *filter(None, [time_column]))
    if test is not None:
        result = score_test_set(result, test)
        drawn_at_random = isinstance(options.test, float) and test.times is None
        findings += [] if drawn_at_random else test_set_drift(test, training, always_new)
    findings += row_findings + test_findings
    findings += check_class_sizes(target.name, target.by_code, training.target)
    return TableFit(result, training.table, set_aside, findings, interrupted, always_new)


@dataclass
class _Searches:
    """Runs the searches that the table's structure calls for, and scores each kind of new row."""

    source: Source
    structure: Structure
    searcher: Searcher
    budget: Budget
    latency: float | None
    cluster: Cluster | None

    def result(self) -> tuple[TrainingResult, bool]:
        """And whether the search was interrupted."""
        options, (training, entities, time_column, _) = self.source.options, self.structure
        if entities is None:
            grouped = options.group and not options.time
            rows = NewRows.NEW_ENTITIES if grouped else _usual_rows(training)
            return self._alone(training, rows, again=time_column is not None and not options.time)
        for_new = known_entities.for_new(training, entities, options.recipe)
        # A model that recognised an entity by a monotone column would jump as that column moved.
        is_one = wants_one_model(options) or not options.monotone.keys().isdisjoint(
            entities.columns
        )
        if for_new and entities.basis is not Basis.NEAR_COPIES and not is_one:
            result, interrupted = self._both(for_new, entities)
        else:
            training = known_entities.with_key_as_levels(training, entities)
            result, interrupted = self._alone(training, NewRows.NEW_ENTITIES, again=True)
        result.validation += f", on {entities.new}"
        result.findings.insert(
            0, known_entities.entities_finding(entities, tested=options.test is not None)
        )
        return result, interrupted

    def _alone(
        self, training: Training, rows: NewRows, *, again: bool
    ) -> tuple[TrainingResult, bool]:
        searched, others = self._searched(training, self.budget, self.latency, again=again)
        result = self._concluded(searched)
        result.scores += [Score(rows, result.score, result.interval), *others]
        return result, searched.interrupted

    def _both(self, for_new: Training, entities: Entities) -> tuple[TrainingResult, bool]:
        training, latency = self.structure.training, self.latency and self.latency / 2
        codes = entities.codes(training.table)
        assert codes is not None
        # Each search has time in proportion to the rows that its model is likely to score.
        share = 1 - share_in_groups(codes)
        share = float(np.clip(share, LEAST_SHARE_OF_A_SEARCH, 1 - LEAST_SHARE_OF_A_SEARCH))
        searched = self._searched(for_new, self.budget.share(share), latency, again=False)[0]
        new = self._concluded(searched)
        new.scores.append(Score(NewRows.NEW_ENTITIES, new.score, new.interval))
        if searched.interrupted:
            return new, True
        training, rest = (
            known_entities.for_known(training, entities, codes),
            self.budget.rest(share),
        )
        try:
            forward = training.times is not None
            searched, others = self._searched(training, rest, latency, codes, again=forward)
        except KeyboardInterrupt:
            return new, True
        old = self._concluded(searched)
        portable, said = self.source.options.portable, {f.kind for f in new.findings}
        result = known_entities.route_entities(new, old, entities, training.table, portable)
        result.scores += [
            known_entities.score_of_both(new, old, _usual_rows(training), codes),
            *others,
        ]
        result.details.known_entities = KnownEntities(old.score, old.leaderboard)
        result.findings += [f for f in old.findings if f.kind in OF_A_SEARCH - said]
        return result, searched.interrupted

    def _searched(
        self,
        training: Training,
        budget: Budget,
        latency: float | None,
        known: np.ndarray | None = None,
        *,
        again: bool,
    ) -> tuple[SearchResult, list[Score]]:
        """With `again`, also the model's score on rows drawn at random."""
        own = budget.share(SHARE_BEFORE_ANOTHER_SCORE) if again else budget
        searched = self.searcher.search(training, own, latency, known)
        scores = self.searcher.score_at_random(searched, budget) if again else []
        if self.source.whole is not None:
            from tabmill.training.distributed_fit import beyond_the_sample

            searched, finding = beyond_the_sample(searched, self.source, self.cluster)
            searched.findings.append(finding)
        return searched, scores

    def _concluded(self, searched: SearchResult) -> TrainingResult:
        source, metric = self.source, self.searcher.metric
        return finalise(searched, source.cleaned.reading, source.target, metric, source.options)


def _usual_rows(training: Training) -> NewRows:
    return NewRows.LIKE_TRAINING if training.times is None else NewRows.LATER


def _too_slow(taken: float, limit: float) -> list[Finding]:
    message = (
        f"Even the quickest model takes about {taken:,.0f} microseconds a record, over the "
        f"--max-latency of {limit:,g}. Raise the limit, or --drop columns."
    )
    return [Finding(FindingKind.LATENCY, None, message)] if taken > limit else []


def _reading_latency(source: Source) -> float:
    """Microseconds to clean one raw record."""
    if source.sides:
        return 0.0
    program, timings = source.cleaned.reading.program, [math.inf]
    for record in source.cells.frame.iter_rows(named=True):
        started = clock.now()
        program.run_one(record, Context())
        timings.append(clock.now() - started)
    return 1e6 * float(np.median(timings))
