"""Audits the validation rows by every column of the table, used or not."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tabmill.core.findings import Finding
from tabmill.core.sampling import sample_rows
from tabmill.facts.scores import SubgroupRow
from tabmill.facts.summary import Importance, Proxy
from tabmill.report import protected
from tabmill.report.subgroups import Judged, audit_subgroups, grouped_columns, weak_group_findings
from tabmill.search.result import TrainingResult
from tabmill.training.reading import Source

MOST_ROWS, FEWEST_SAMPLED_ROWS, MOST_CELLS = 30_000, 1_000, 2_000_000
MAIN_COLUMNS = 4


class Fairness(NamedTuple):
    subgroups: list[SubgroupRow]
    proxies: list[Proxy]
    findings: list[Finding]


def audit_fairness(
    source: Source, result: TrainingResult, importance: Sequence[Importance], unfit: Collection[str]
) -> Fairness:
    """`unfit` columns are leaks, or keys of which no value may be named."""
    options, validated, scorer = source.options, result.validated, result.scorer
    judged = result.judged if validated is None else validated.judged
    table, kinds = source.cleaned.table, source.cleaned.kinds
    if validated is None:
        # A forecast's rows are not the table's, so only its features can group them.
        table, kinds = judged.table, result.kinds
    names = [name for name in table if name not in unfit or name in options.protect]
    most = int(np.clip(MOST_CELLS // max(len(names), 1), FEWEST_SAMPLED_ROWS, MOST_ROWS))
    rows = sample_rows(len(judged.target), most)
    table = table.select(names).take(rows if validated is None else validated.rows[rows])
    own = Judged(
        scorer.target.task,
        result.metric.smooth(scorer.target.task),
        scorer.threshold,
        judged.target[rows],
        judged.predicted[rows],
        np.ones(len(rows)) if judged.weights is None else judged.weights[rows],
    )
    columns = grouped_columns(table, kinds)
    main = [row["column"] for row in importance if row["column"] in columns][:MAIN_COLUMNS]
    if validated is None:
        rows_of_main = audit_subgroups(own, {name: columns[name] for name in main}, (), main)
        return Fairness([row | {"flag": False} for row in rows_of_main], [], [])
    sensitive = [
        name
        for name in source.cells.frame.columns
        if name in columns and name not in options.protect
        if protected.looks_protected(name, table[name], kinds[name])
    ]
    subgroups = audit_subgroups(own, columns, [*options.protect, *sensitive], main)
    used = [name for name in scorer.reading.outputs if name in columns]
    proxies = [
        proxy
        for name in options.protect
        if name in columns
        for proxy in protected.find_proxies(table.select([name, *used]), kinds, name)
    ]
    findings = [
        *weak_group_findings(subgroups, own),
        *protected.disparity_findings(subgroups, options.protect),
        *protected.proxy_findings(proxies),
        *protected.unprotected_findings(sensitive),
    ]
    return Fairness(subgroups, proxies, findings)
