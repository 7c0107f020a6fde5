"""Scores a model on labelled rows."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from tabmill.cleaning.style import target_values
from tabmill.errors import InputError, counted, quoted
from tabmill.findings import Finding
from tabmill.model.bundle import as_json
from tabmill.model.session import Session
from tabmill.model.totals import Totals
from tabmill.scoring.scorer import Scorer
from tabmill.validation.intervals import interval
from tabmill.validation.metrics import METRICS, Metric
from tabmill.validation.scores import all_scores, baseline_score

MOST_KEPT_PREDICTIONS = 500_000

Judged = tuple[np.ndarray, np.ndarray]
"""Some rows' targets, and their predictions."""


def evaluation(session: Session, data: Any, summary: dict[str, Any]) -> dict[str, Any]:
    scorer, unknown = session.scorer, 0
    target, metric = scorer.target, METRICS[summary["metric"]]

    def batches() -> Iterator[Judged]:
        nonlocal unknown
        for cells in session.stream(data, also=[target.name]):
            truth = target_values(cells, target)
            known = ~np.isnan(truth)
            unknown += int((~known).sum())
            yield truth[known], session.score(cells).predicted[known]

    scores = _scores(batches(), scorer, metric, summary.get("baseline_prediction"))
    findings = session.findings()
    if unknown:
        message = f"Left out {counted(unknown, 'row')} with a blank or unknown target."
        findings.insert(0, Finding("target", target.name, message))
    facts = {
        "target": target.name,
        "task": target.task,
        "metric": metric.name,
        "score": scores["metrics"][metric.name],
        "threshold": scorer.threshold,
        **scores,
        "findings": [finding.as_data() for finding in findings],
    }
    result: dict[str, Any] = msgspec.json.decode(as_json(facts))
    return result


def _scores(
    batches: Iterator[Judged], scorer: Scorer, metric: Metric, constant: list[float] | None
) -> dict[str, Any]:
    target, kept, size = scorer.target, [], 0
    for batch in batches:
        kept.append(batch)
        size += batch[1].size
        if size > MOST_KEPT_PREDICTIONS and len(kept) > 1:
            return _added_up(chain(kept, batches), scorer, metric, constant)
    truth, predicted = map(np.concatenate, zip(*kept, strict=True))
    if not len(truth):
        raise InputError(
            f"No row has a value of {quoted(target.name)} that the model knows, so there is "
            "nothing to compare with. To score new rows, use predict."
        )
    weighing = metric.on(truth, predicted, scorer.threshold)
    return {
        "interval": interval(metric, weighing, np.ones(len(truth))),
        "baseline": constant and baseline_score(metric, truth, constant, None),
        "rows_used": len(truth),
        **all_scores(target.task, target.by_code, truth, predicted, None, scorer.threshold),
    }


def _added_up(
    batches: Iterator[Judged], scorer: Scorer, metric: Metric, constant: list[float] | None
) -> dict[str, Any]:
    """Scores come from every row, and the width of the interval from a sample."""
    totals, rng = Totals(scorer.target, scorer.threshold, constant), np.random.default_rng(0)
    sample, share = np.empty((0, 1 + scorer.target.width)), 1.0
    for truth, predicted in batches:
        totals.add(truth, predicted)
        drawn = np.column_stack([truth, predicted])[rng.random(len(truth)) < share]
        sample = np.concatenate([sample, drawn])
        while sample[:, 1:].size > MOST_KEPT_PREDICTIONS:
            sample, share = sample[rng.random(len(sample)) < 0.5], share / 2
    scores, weights = totals.scores(), np.ones(len(sample))
    weighing = metric.on(sample[:, 0], sample[:, 1:], scorer.threshold)
    reach = np.array(interval(metric, weighing, weights)) - weighing(weights)
    ends = scores["metrics"][metric.name] + reach * np.sqrt(len(sample) / totals.rows)
    ends = ends.clip(None, 1) if metric.higher_is_better else ends.clip(0, None)
    return {
        "interval": ends.tolist(),
        "baseline": totals.baseline(metric),
        "rows_used": totals.rows,
        **scores,
    }
