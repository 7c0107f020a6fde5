"""How a model serves each range or level of a column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tabmill.core.display import number
from tabmill.core.errors import counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.tasks import Task
from tabmill.facts.scores import SubgroupRow
from tabmill.kinds import Kind
from tabmill.plan.table import Table
from tabmill.report.groups import GROUPABLE, ORDERED, Groups, groups_of
from tabmill.report.weak_groups import SkillTest
from tabmill.validation.intervals import interval_of, share_interval
from tabmill.validation.metrics import Metric

RANGES, LEVELS, LEVELS_SHOWN = 5, 30, 8
FEWEST_ROWS_OF_A_LEVEL, FEWEST_ROWS_SHOWN = 5, 20
MOST_WEAK_COLUMNS, MOST_FINDINGS = 6, 3
RESAMPLES = 40


@dataclass(frozen=True)
class Judged:
    """Predictions of rows that the model had not seen, and how to score them."""

    task: Task
    metric: Metric
    threshold: float | None
    target: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray

    def row(self, column: str, level: str, rows: np.ndarray, *, flag: bool = False) -> SubgroupRow:
        target, predicted, weights = self.target[rows], self.predicted[rows], self.weights[rows]
        score = self.metric(target, predicted, weights, self.threshold)
        ends = interval_of(
            self.metric, target, predicted, weights, self.threshold, resamples=RESAMPLES
        )
        row: SubgroupRow = {
            "column": column,
            "level": level,
            "rows": len(target),
            "score": score,
            "interval": list(ends) if score == score else [None, None],
            "flagged_share": None,
            "flag": flag,
        }
        if not self.task.predicts_each_class:
            row["actual"] = float(np.average(target, weights=weights))
            row["expected"] = float(np.average(predicted[:, 0], weights=weights))
        if self.task.has_threshold:
            flagged, is_case = self.task.decide(predicted, self.threshold) == 1, target == 1
            row["flagged_share"], row["flagged_interval"] = share_interval(flagged, weights)
            alarms = share_interval(flagged, weights * ~is_case)
            row["false_alarms"], row["false_alarms_interval"] = alarms
            row["misses"], row["misses_interval"] = share_interval(~flagged, weights * is_case)
        return row


def grouped_columns(table: Table, kinds: Mapping[str, Kind]) -> dict[str, Groups]:
    """The groups of each column that has several."""
    found = {
        name: groups_of(column, kind, RANGES if kind in ORDERED else LEVELS, FEWEST_ROWS_OF_A_LEVEL)
        for name, column in table.items()
        if (kind := kinds[name]) in GROUPABLE
    }
    return {name: groups for name, groups in found.items() if groups.labels[1:]}


def audit_subgroups(
    judged: Judged, columns: Mapping[str, Groups], whole: Sequence[str], main: Collection[str] = ()
) -> list[SubgroupRow]:
    """Every group of the `whole` columns, and the larger ones of `main` and weak columns."""
    weak = SkillTest(judged.task, judged.target, judged.predicted).weak(columns)
    with_weak = [name for name in columns if weak[name].any()]
    with_weak.sort(key=lambda name: -columns[name].sums()[weak[name]].sum())
    rows = []
    for name in dict.fromkeys([*whole, *with_weak[:MOST_WEAK_COLUMNS], *main]):
        if groups := columns.get(name):
            sizes = groups.sums()
            large = sizes >= max(FEWEST_ROWS_SHOWN, np.sort(sizes)[-LEVELS_SHOWN:][0])
            rows += [
                judged.row(name, label, groups.codes == code, flag=bool(weak[name][code]))
                for code, label in enumerate(groups.labels)
                if name in whole or weak[name][code] or (large[code] and large.sum() > 1)
            ]
    return rows


def weak_group_findings(rows: Sequence[SubgroupRow], judged: Judged) -> Iterator[Finding]:
    overall = judged.metric(judged.target, judged.predicted, judged.weights, judged.threshold)
    weak = sorted((row for row in rows if row["flag"]), key=lambda row: -row["rows"])
    for row in weak[:MOST_FINDINGS]:
        message = (
            f"The model serves the {counted(row['rows'], 'row')} with {quoted(row['column'])} = "
            f"{quoted(row['level'])} badly: it tells them apart less than half as well as others. "
            f"Their {judged.metric.name} is {number(row['score'], 3)}, against "
            f"{number(overall, 3)} overall. Decide them another way, or add what bears on them."
        )
        yield Finding(FindingKind.SUBGROUP, row["column"], message)
