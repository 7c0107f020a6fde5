"""Trains on a table whose rows are examples."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabmill.audit.verdicts import small_classes
from tabmill.cluster import Cluster
from tabmill.findings import Finding
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.search.assembly import measured_latency
from tabmill.search.conclusion import concluded
from tabmill.search.cost import Allowance
from tabmill.search.outcome import Outcome
from tabmill.search.pool import Pool
from tabmill.search.run import Searcher
from tabmill.search.sizing import nominal_work
from tabmill.training.columns import choose_columns, without_leaks
from tabmill.training.reading import Source
from tabmill.training.rows import usable_rows
from tabmill.training.testing import set_test_aside, tested
from tabmill.validation.metrics import Metric

SHARE_FOR_CONCLUDING, SECONDS_FOR_CONCLUDING = 0.02, 0.1
LATENCY_MARGIN = 0.7


class Fitting(NamedTuple):
    outcome: Outcome
    table: Table
    """The rows that were learned from."""

    set_aside: dict[str, str]
    findings: list[Finding]
    interrupted: bool = False


def fit_table(
    source: Source,
    metric: Metric,
    deadline: float,
    pool: Pool,
    cluster: Cluster | None,
    progress: Callable[[str], None],
) -> Fitting:
    options, target = source.options, source.target
    progress("Looking for leaks and repeats")
    rows, row_findings = usable_rows(source)
    choice = choose_columns(source, rows)
    training, test, test_findings = set_test_aside(source, choice.training)
    training, set_aside, findings = without_leaks(source, choice._replace(training=training))
    assert training.target is not None

    concluding = SECONDS_FOR_CONCLUDING + SHARE_FOR_CONCLUDING * (options.budget or 0)
    work = nominal_work(training.table.height, len(training.table))
    allowance = Allowance(pool.slots, deadline - concluding, work)
    reading = _reading_latency(source) if options.max_latency else 0.0
    latency = options.max_latency and LATENCY_MARGIN * options.max_latency - reading
    searched = Searcher(options, metric, pool, progress).search(training, allowance, latency)
    if source.whole is not None:
        from tabmill.training.all_rows import beyond_the_sample

        searched, finding = beyond_the_sample(searched, source, cluster)
        findings.append(finding)
    outcome = concluded(searched, source.cleaned.reading, target, metric, options)
    if options.max_latency:
        taken = reading + measured_latency(outcome.scorer.tree, searched.race)
        outcome.details["latency"] = round(taken, 1)
        findings += _too_slow(taken, options.max_latency)
    if test is not None:
        outcome = tested(outcome, test, training, options)
    findings += row_findings + test_findings
    findings += small_classes(target.name, target.by_code, training.target)
    return Fitting(outcome, training.table, set_aside, findings, searched.interrupted)


def _too_slow(taken: float, limit: float) -> list[Finding]:
    message = (
        f"Even the quickest model takes about {taken:,.0f} microseconds a record, over the "
        f"--max-latency of {limit:,g}. Raise the limit, or --drop columns."
    )
    return [Finding("latency", None, message)] if taken > limit else []


def _reading_latency(source: Source) -> float:
    """Microseconds to clean one raw record."""
    if source.sides:
        return 0.0
    program, timings = source.cleaned.reading.program, [math.inf]
    for record in source.cells.frame.iter_rows(named=True):
        started = time.perf_counter()
        program.run_one(record, Context())
        timings.append(time.perf_counter() - started)
    return 1e6 * float(np.median(timings))
