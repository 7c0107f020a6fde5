"""The trials as the summary lists them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabmill.search.calibration import best_threshold
from tabmill.search.trial import Trial
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold

MOST_ROWS = 60


def entry(name: str, score: float | None, **more: Any) -> dict[str, Any]:
    blank = {"train_score": None, "seconds": 0.0, "weight": 0.0, "status": "ok", "reason": ""}
    return {"name": name, "score": score, **blank, **more}


def trial_entry(
    trial: Trial, out_of_fold: OutOfFold, metric: Metric, weight: float
) -> dict[str, Any]:
    name, seconds = trial.candidate.name, round(trial.seconds, 3)
    if trial.status != "ok":
        return entry(name, None, seconds=seconds, status=trial.status, reason=trial.reason)
    cuts = np.full(len(out_of_fold.target), 0.5)
    if metric.of_labels and trial.predicted.shape[1] == 1:
        for inside, others in out_of_fold.each_part():
            cuts[inside] = best_threshold(
                metric.name, out_of_fold.target, trial.predicted[:, 0], others
            )
    last = trial.last
    assert last.own is not None
    assert last.own_target is not None
    return entry(
        name,
        metric(out_of_fold.target, trial.predicted, out_of_fold.weights, cuts),
        train_score=metric(last.own_target, trial.in_target_units(last.own), None, cuts.mean()),
        seconds=seconds,
        weight=weight,
    )


def rank(entries: list[dict[str, Any]], metric: Metric) -> list[dict[str, Any]]:
    """Best first, then those without a score. Of very many, the least telling are left out."""

    def place(row: Mapping[str, Any]) -> tuple[bool, float]:
        return row["status"] == "pruned", np.inf if row["score"] is None else metric.error(
            row["score"]
        )

    ordered = sorted(entries, key=place)
    failures = [row for row in ordered if row["status"] == "failed"][:5]
    return [
        row
        for position, row in enumerate(ordered)
        if position < MOST_ROWS or row["weight"] or row["name"] == "baseline" or row in failures
    ]
