"""Measures a model on new rows: its scores where they have a target, and its stability."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabmill.audit.drift import DriftCounter
from tabmill.audit.stability import SCORE, as_scores, stability
from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.facts.scores import Evaluation, LevelRow, SubgroupRow
from tabmill.facts.summary import Summary
from tabmill.kinds import Kind
from tabmill.model import breakdown
from tabmill.model.bundle import Bundle, as_builtins
from tabmill.model.champion import Champion
from tabmill.model.decay import SIGNS_OF_DECAY, decay_findings, level_findings, stability_findings
from tabmill.model.labelled import Collector, Scored, means
from tabmill.model.session import ScoringInputs, Session
from tabmill.report.protected import disparity_findings
from tabmill.report.subgroups import Judged, audit_subgroups, grouped_columns, weak_group_findings
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import Cleaned, ColumnRule
from tabmill.schema.file_style import target_values
from tabmill.schema.runtime.inputs import found_names
from tabmill.schema.weights import checked_weights
from tabmill.tables.cells import Cells
from tabmill.validation.gains import gains_table
from tabmill.validation.metrics import METRICS, Metric, metric_for


class Evaluator:
    def __init__(
        self,
        bundle: Bundle,
        inputs: ScoringInputs,
        own_metric: Metric | None,
        by: str | None,
        champion: Bundle | None,
    ) -> None:
        self._bundle, self._session, self._by = bundle, Session(bundle, inputs), by
        self._scorer, self._summary = self._session.scorer, bundle.summary()
        self._champion = champion and Champion(champion, self._scorer, inputs)
        self._metric = own_metric or _saved_metric(self._summary, bundle)
        self._collector = Collector(self._scorer, self._summary.get("baseline_prediction"))
        self._spread = bundle.scores and DriftCounter(bundle.scores)
        self._protected = self._summary["config"].get("protect", [])
        self._findings: dict[Finding, None] = {}
        self._unknown, self._has_labels = 0, False

    def evaluate(self, data: Any) -> Evaluation:
        summary, scorer, metric = self._summary, self._scorer, self._metric
        for cells in self._session.stream(data, also=[scorer.target.name]):
            self._collector.add(self._scored(cells))
        scores, sample = self._collector.scores(metric), self._collector.sample()
        if not scores["rows_used"] and (self._has_labels or not self._is_comparable(sample)):
            raise InputError(
                f"No row has a value of {quoted(scorer.target.name)} that the model knows, so "
                "there is nothing to compare with. To score new rows, use predict."
            )
        findings = decay_findings(scores, summary, metric)
        if "history" not in summary and not metric.of_the_median:
            findings += level_findings(scorer.target, *sample.labelled, summary["rows_used"])
        findings += stability_findings(self._spread) if self._spread else []
        scale = self._collector.rows / len(sample.truth)
        actual, expected = means(self._collector.totals)
        grouping = replace(cells, frame=sample.cells, source_rows=1, stored={}, notices=())
        subgroups, unfair = self._audit(sample, grouping)
        levels = None if self._by is None else self._levels(self._by, sample, grouping, scale)
        findings += [*unfair, *self._left_out(), *self._findings, *self._session.findings()]
        facts: Evaluation = {
            "target": scorer.target.name,
            "task": scorer.target.task,
            "metric": metric.name,
            "threshold": scorer.threshold,
            "model_id": self._bundle.model_id,
            "data": cells.name,
            "rows": self._collector.rows,
            **scores,
            "actual": actual,
            "expected": expected,
            "gains": gains_table(*sample.labelled, scale),
            "psi": self._psi(),
            "subgroups": subgroups,
            "decayed": any(finding.kind in SIGNS_OF_DECAY for finding in findings),
            "findings": [finding.as_data() for finding in findings],
        }
        if levels:
            facts["by"] = levels
        if self._champion:
            facts["against"] = self._champion.comparison(sample, metric)
        return as_builtins(facts)

    def _is_comparable(self, sample: Scored) -> bool:
        """Whether rows without labels can say anything."""
        return bool(len(sample.truth)) and "history" not in self._summary

    def _scored(self, cells: Cells) -> Scored:
        target, frame = self._scorer.target, cells.frame
        truth = np.full(frame.height, np.nan)
        if name := found_names(frame.columns, [target.name]).get(target.name):
            truth = target_values(cells, target)
            self._has_labels |= bool(frame.get_column(name).count())
        self._unknown += int(np.isnan(truth).sum())
        names = list(found_names(frame.columns, self._protected).values())
        if self._by is not None:
            names.append(breakdown.column_for(self._by, frame.columns, self._scorer, cells.name))
        own = pl.DataFrame([frame.get_column(name) for name in dict.fromkeys(names)])
        predicted = self._session.score(cells).predicted
        if self._spread:
            self._spread.add(as_scores(predicted))
        rival = self._champion.predict(cells) if self._champion else predicted
        return Scored(truth, predicted, self._weights(cells, ~np.isnan(truth)), rival, own)

    def _weights(self, cells: Cells, needed: np.ndarray) -> np.ndarray:
        name = self._summary["config"].get("weight")
        if name is None or not needed.any():
            return np.ones(len(needed))
        if (found := found_names(cells.frame.columns, [name]).get(name)) is None:
            message = f"These rows lack the weight {quoted(name)}, so each counts the same."
            self._findings[Finding(FindingKind.WEIGHT, name, message)] = None
            return np.ones(len(needed))
        column = _cleaned(cells, found, ColumnRule(Kind.NUMBER, missing=[])).table[found]
        return checked_weights(column, name, cells, needed)

    def _left_out(self) -> Iterator[Finding]:
        name = self._scorer.target.name
        if not self._has_labels:
            message = f"No row has a value of {quoted(name)}, so only stability was measured."
            yield Finding(FindingKind.TARGET, name, message)
        elif self._unknown:
            message = f"Left out {counted(self._unknown, 'row')} with a blank or unknown target."
            yield Finding(FindingKind.TARGET, name, message)
        if self._metric.name != (own := self._summary["metric"]):
            message = f"A model file cannot hold your metric {own}, so this is {self._metric.name}."
            yield Finding(FindingKind.UNSAVABLE, None, message)

    def _psi(self) -> dict[str, float | None]:
        by_column = stability(self._session.drift_counter)
        ordered = sorted(by_column, key=lambda name: -by_column[name])
        return {SCORE: stability(self._spread)[SCORE] if self._spread else None} | {
            name + " (column)" * (name == SCORE): by_column[name] for name in ordered
        }

    def _audit(self, sample: Scored, cells: Cells) -> tuple[list[SubgroupRow], list[Finding]]:
        """The groups of the protected columns that these rows have."""
        names = list(found_names(cells.frame.columns, self._protected).values())
        if not names or not sample.is_labelled.any():
            return [], []
        read, task = clean(cells, {}), self._scorer.target.task
        table = read.table.select(names).take(np.flatnonzero(sample.is_labelled))
        judged = Judged(task, self._metric.smooth(task), self._scorer.threshold, *sample.labelled)
        rows = audit_subgroups(judged, grouped_columns(table, read.kinds), names)
        return rows, [*weak_group_findings(rows, judged), *disparity_findings(rows, names)]

    def _levels(self, by: str, sample: Scored, cells: Cells, scale: float) -> list[LevelRow]:
        name = breakdown.column_for(by, cells.frame.columns, self._scorer, cells.name)
        read = _cleaned(cells, name, ColumnRule(missing=[]))
        doubts = (own for own in read.findings if own.kind is FindingKind.AMBIGUOUS_FORMAT)
        self._findings |= dict.fromkeys(doubts)
        groups = breakdown.levels_of(
            cells.frame.get_column(name), read.table[name], read.kinds[name], by
        )
        rest = (scale, self._metric, self._scorer, self._bundle.scores)
        return [
            breakdown.level_row(label, sample.take(groups.codes == code), *rest)
            for code, label in enumerate(groups.labels)
        ]


def _saved_metric(summary: Summary, bundle: Bundle) -> Metric:
    return METRICS.get(summary["metric"]) or metric_for(bundle.scorer.target.task, None)


def _cleaned(cells: Cells, name: str, rule: ColumnRule) -> Cleaned:
    return clean(replace(cells, frame=cells.frame.get_column(name).to_frame()), {name: rule})
