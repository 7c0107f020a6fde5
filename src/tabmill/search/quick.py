"""Rough validated predictions, for the audit to compare columns and rows by."""

from dataclasses import replace

import numpy as np

from tabmill.audit.solo import MOST_CLASSES, rows_of_every_class
from tabmill.kinds import Task
from tabmill.search.candidate import Candidate, Job
from tabmill.search.features import BY_NEEDS
from tabmill.search.ledger import Ledger
from tabmill.search.trial import Trial
from tabmill.search.workbench import Setup, Workbench
from tabmill.steps.training import Training
from tabmill.validation.design import Design, Layout, cross_validation, holdout
from tabmill.validation.metrics import METRICS

MOST_CELLS, MOST_ROWS, FEWEST_ROWS = 150_000, 6_000, 500
SMALL_TABLE = 1_000
SETTINGS = {"learning_rate": 0.2, "num_leaves": 8, "rounds": 70, "max_bin": 63}
BOOSTER = Candidate("", "lightgbm", BY_NEEDS["gaps"], SETTINGS)
LINEAR = Candidate("", "linear", ("scaled_numbers", "indicators", "terms"))


def quick_score(training: Training, one_class: int | None = None) -> float:
    """AUC or R² of a quick booster or, on a small table, of a linear model if that is better."""
    if one_class is not None and training.target is not None:
        target = np.equal(training.target, one_class).astype(np.intp)
        training = replace(training, target=target, task=Task.BINARY, classes=(False, True))
    assert training.target is not None and training.task is not None
    task = training.task
    rows = rows_of_every_class(training.target, task, _affordable_rows(training))
    training = _simplified(training.take(rows))
    assert training.target is not None
    layout, small = Layout(training.target, training.groups), len(rows) <= SMALL_TABLE
    design = cross_validation(layout, 4) if small else holdout(layout, 0.35)
    metric = METRICS["r2" if task is Task.REGRESSION else "roc_auc"]
    ledger, predictions = _validated(training, design, [BOOSTER, *[LINEAR] * small])
    scores = [metric(ledger.target, predicted) for predicted in predictions]
    return float(np.nanmax([0.0 if task is Task.REGRESSION else 0.5, *scores]))


def errors_on_new_groups(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For some whole groups: their rows' groups, targets, and errors when the group is unseen."""
    assert training.groups is not None
    turns = np.random.default_rng(0).random(int(training.groups.max()) + 1)[training.groups]
    rows = np.flatnonzero(turns <= _affordable_rows(training) / len(turns))
    if len(np.unique(training.groups[rows])) < 20:
        rows = np.arange(len(turns))[:: -(-len(turns) // _affordable_rows(training))]
    training = _simplified(training.take(rows))
    assert training.target is not None and training.groups is not None
    design = cross_validation(Layout(training.target, training.groups), 2)
    ledger, predictions = _validated(training, design, [BOOSTER] * bool(training.table))
    wanted = training.targets[ledger.rows]
    predicted = predictions[0] if predictions else wanted.mean(axis=0)
    return training.groups[ledger.rows], wanted, wanted - predicted


def _affordable_rows(training: Training) -> int:
    return int(np.clip(MOST_CELLS // max(len(training.table), 1), FEWEST_ROWS, MOST_ROWS))


def _simplified(training: Training) -> Training:
    """Without times and weights, and with all but the commonest classes as one."""
    target = training.target
    assert target is not None
    training = replace(training, times=None, weights=None)
    if training.groups is not None and len(np.unique(training.groups)) < 4:
        training = replace(training, groups=None)
    if len(training.classes) <= MOST_CLASSES:
        return training
    places = np.argsort(np.argsort(-np.bincount(target), kind="stable"))
    target = np.minimum(places, MOST_CLASSES - 1)[target]
    return replace(training, target=target, classes=tuple(range(MOST_CLASSES)))


def _validated(
    training: Training, design: Design, candidates: list[Candidate]
) -> tuple[Ledger, list[np.ndarray]]:
    """The held rows, and the predictions of each candidate that did not fail."""
    setup = Setup("squared" if training.task is Task.REGRESSION else "log")
    bench = Workbench(training, design, setup)
    ledger, predictions = Ledger.of(design, bench.target, None, setup.loss), []
    for trial in map(Trial, candidates):
        for fold in range(len(design.folds)):
            trial.record(fold, bench.perform(Job(trial.candidate, fold)))
        if trial.status == "running":
            trial.settle(ledger, bench)
            predictions.append(trial.predicted)
    return ledger, predictions
