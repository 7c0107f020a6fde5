"""Scores a model on labelled rows."""

from typing import Any

import msgspec
import numpy as np

from tabmill.errors import InputError, counted, quoted
from tabmill.findings import Finding
from tabmill.model.bundle import as_json
from tabmill.model.session import Session
from tabmill.plan.context import Context
from tabmill.scoring.inputs import matched
from tabmill.validation.intervals import interval
from tabmill.validation.metrics import METRICS
from tabmill.validation.scores import all_scores, baseline_score


def evaluation(session: Session, data: Any, summary: dict[str, Any]) -> dict[str, Any]:
    scorer = session.scorer
    target, metric = scorer.target, METRICS[summary["metric"]]
    truths, predictions = [], []
    for cells in session.stream(data, also=[target.name]):
        column = matched(cells, [target.name])[target.name]
        truths.append(target.encode(column, Context(from_pandas=cells.from_pandas)))
        predictions.append(session.score(cells).predicted)
    truth, predicted = np.concatenate(truths), np.concatenate(predictions)
    known = ~np.isnan(truth)
    if not known.any():
        raise InputError(
            f"No row has a value of {quoted(target.name)} that the model knows, so there is "
            "nothing to compare with. To score new rows, use predict."
        )
    findings = session.findings()
    if not known.all():
        message = f"Left out {counted(int((~known).sum()), 'row')} with a blank or unknown target."
        findings.insert(0, Finding("target", target.name, message))
        truth, predicted = truth[known], predicted[known]

    weights, weighing = np.ones(len(truth)), metric.on(truth, predicted, scorer.threshold)
    constant = summary.get("baseline_prediction")
    facts = {
        "target": target.name,
        "task": target.task,
        "metric": metric.name,
        "score": weighing(weights),
        "interval": interval(metric, weighing, weights),
        "baseline": constant and baseline_score(metric, truth, constant, None),
        "threshold": scorer.threshold,
        "rows_used": len(truth),
        **all_scores(target.task, target.by_code, truth, predicted, None, scorer.threshold),
        "findings": [finding.as_data() for finding in findings],
    }
    result: dict[str, Any] = msgspec.json.decode(as_json(facts))
    return result
