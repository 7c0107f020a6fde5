"""Scores a model on labelled rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.facts.scores import Evaluation, Measurement
from tabmill.facts.summary import Summary
from tabmill.kinds import Kind
from tabmill.model.bundle import as_builtins
from tabmill.model.decay import decay_findings, level_findings
from tabmill.model.running_scores import RunningScores
from tabmill.model.session import Session
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import ColumnRule
from tabmill.schema.file_style import target_values
from tabmill.schema.runtime.inputs import found_names
from tabmill.schema.weights import checked_weights
from tabmill.scoring.scorer import Scorer
from tabmill.tables.cells import Cells
from tabmill.validation.intervals import interval_of
from tabmill.validation.metrics import METRICS, Metric
from tabmill.validation.scores import all_scores, baseline_score

MOST_KEPT_PREDICTIONS = 500_000


class Labelled(NamedTuple):
    """Predictions for rows whose target is known."""

    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(*(column[rows] for column in self))


def evaluate(session: Session, data: Any, summary: Summary) -> Evaluation:
    scorer, unknown, unweighted = session.scorer, 0, False
    target, metric = scorer.target, METRICS[summary["metric"]]
    weight = summary["config"].get("weight")

    def batches() -> Iterator[Labelled]:
        nonlocal unknown, unweighted
        for cells in session.stream(data, also=[target.name]):
            truth = target_values(cells, target)
            known = ~np.isnan(truth)
            unknown += int((~known).sum())
            weights = _weights(cells, weight, known) if weight else None
            unweighted = bool(weight) and weights is None
            weights = np.ones(len(truth)) if weights is None else weights
            labelled = Labelled(truth, session.score(cells).predicted, weights)
            yield labelled.take(known & (weights > 0))

    scores, sample = _scores(batches(), scorer, metric, summary.get("baseline_prediction"))
    findings = decay_findings(scores, summary)
    if "history" not in summary and not metric.of_the_median:
        findings += level_findings(target, *sample, summary["rows_used"])
    if unknown:
        message = f"Left out {counted(unknown, 'row')} with a blank or unknown target."
        findings.append(Finding(FindingKind.TARGET, target.name, message))
    if unweighted:
        message = f"These rows lack the weight {quoted(weight)}, so each counts the same."
        findings.append(Finding(FindingKind.WEIGHT, weight, message))
    facts: Evaluation = {
        "target": target.name,
        "task": target.task,
        "metric": metric.name,
        "threshold": scorer.threshold,
        **scores,
        "findings": [finding.as_data() for finding in findings + session.findings()],
    }
    return as_builtins(facts)


def _weights(cells: Cells, name: str, needed: np.ndarray) -> np.ndarray | None:
    found = found_names(cells.frame.columns, [name]).get(name)
    if found is None:
        return None
    own = replace(cells, frame=cells.frame.get_column(found).to_frame())
    column = clean(own, {found: ColumnRule(Kind.NUMBER, missing=[])}).table[found]
    return checked_weights(column, name, cells, needed)


def _scores(
    batches: Iterator[Labelled], scorer: Scorer, metric: Metric, constant: list[float] | None
) -> tuple[Measurement, Labelled]:
    """The scores, and the rows behind them or a sample of those."""
    target, kept, size = scorer.target, [], 0
    for batch in batches:
        kept.append(batch)
        size += batch.predicted.size
        if size > MOST_KEPT_PREDICTIONS and len(kept) > 1:
            return _scores_of_many_rows(chain(kept, batches), scorer, metric, constant)
    truth, predicted, weights = rows = _joined(kept)
    if not len(truth):
        raise InputError(
            f"No row has a value of {quoted(target.name)} that the model knows, so there is "
            "nothing to compare with. To score new rows, use predict."
        )
    weights = weights / weights.mean()
    sheet = all_scores(target.task, target.by_code, truth, predicted, weights, scorer.threshold)
    return {
        "interval": list(interval_of(metric, truth, predicted, weights, scorer.threshold)),
        "baseline": baseline_score(metric, truth, constant, weights) if constant else None,
        "rows_used": len(truth),
        **sheet,
        "score": sheet["metrics"][metric.name],
    }, rows


def _joined(batches: list[Labelled]) -> Labelled:
    return Labelled(*map(np.concatenate, zip(*batches, strict=True)))


def _scores_of_many_rows(
    batches: Iterator[Labelled], scorer: Scorer, metric: Metric, constant: list[float] | None
) -> tuple[Measurement, Labelled]:
    """Scores come from every row, and the width of the interval from a sample."""
    running = RunningScores(scorer.target, scorer.threshold, constant)
    rng = np.random.default_rng(0)
    drawn: list[Labelled] = []
    share = 1.0
    for batch in batches:
        running.add(*batch)
        sample = _joined([*drawn, batch.take(rng.random(len(batch.truth)) < share)])
        while sample.predicted.size > MOST_KEPT_PREDICTIONS:
            sample, share = sample.take(rng.random(len(sample.truth)) < 0.5), share / 2
        drawn = [sample]
    sheet, ends = running.scores(), interval_of(metric, *sample, scorer.threshold)
    reach = np.array(ends) - metric(*sample, scorer.threshold)
    score = sheet["metrics"][metric.name]
    bounds = score + reach * np.sqrt(len(sample.truth) / running.rows)
    bounds = bounds.clip(None, 1) if metric.higher_is_better else bounds.clip(0, None)
    return {
        "interval": bounds.tolist(),
        "baseline": running.baseline(metric),
        "rows_used": running.rows,
        **sheet,
        "score": score,
    }, sample
