"""The models that were tried, as the summary lists them."""

import msgspec
import numpy as np

from tabmill.core.status import Status
from tabmill.search.calibration import best_threshold
from tabmill.search.trial import Trial
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold

MOST_ROWS, MOST_FAILURES = 60, 5


class Entry(msgspec.Struct):
    """One row of the leaderboard."""

    name: str
    score: float | None
    """None unless the status is OK."""

    train_score: float | None = None
    seconds: float = 0.0
    weight: float = 0.0
    """Its share of the delivered model."""

    status: Status = Status.OK
    reason: str = ""


def trial_entry(trial: Trial, out_of_fold: OutOfFold, metric: Metric, weight: float) -> Entry:
    name, seconds = trial.candidate.name, round(trial.seconds, 3)
    if trial.status is not Status.OK:
        return Entry(name, None, seconds=seconds, status=trial.status, reason=trial.reason)
    target, cuts = out_of_fold.target, np.full(len(out_of_fold.target), 0.5)
    if metric.of_labels and trial.predicted.shape[1] == 1:
        for inside, others in out_of_fold.each_part():
            cuts[inside] = best_threshold(metric.name, target, trial.predicted[:, 0], others)
    last = trial.last
    assert last.own is not None
    assert last.own_target is not None
    train_score = metric(last.own_target, trial.in_target_units(last.own), None, cuts.mean())
    score = metric(target, trial.predicted, out_of_fold.weights, cuts)
    return Entry(name, score, train_score, seconds, weight)


def leaderboard(entries: list[Entry], model: Entry, baseline: Entry, metric: Metric) -> list[Entry]:
    """Best first, then those without a score. Of very many, the least telling are left out.

    `model` is the delivered blend. If that has one member, the member's row takes its score.
    """
    members = [entry for entry in entries if entry.weight]
    if len(members) > 1:
        seconds = round(sum(entry.seconds for entry in members), 3)
        entries = [*entries, msgspec.structs.replace(model, seconds=seconds)]
    else:
        scored = msgspec.structs.replace(members[0], score=model.score)
        entries = [scored if entry is members[0] else entry for entry in entries]
    ordered = rank([*entries, baseline], metric)
    failures = [entry for entry in ordered if entry.status is Status.FAILED][:MOST_FAILURES]
    return [
        entry
        for place, entry in enumerate(ordered)
        if place < MOST_ROWS or entry.weight or entry is baseline or entry in failures
    ]


def rank(entries: list[Entry], metric: Metric) -> list[Entry]:
    def place(entry: Entry) -> tuple[bool, float]:
        unscored = entry.score is None or entry.score != entry.score
        return entry.status is Status.PRUNED, np.inf if unscored else metric.error(entry.score or 0)

    return sorted(entries, key=place)
