"""Rough validated predictions, for the audit to compare columns and rows by."""

from dataclasses import replace

import numpy as np

from tabmill.audit.univariate import MOST_CLASSES, rows_of_every_class
from tabmill.core.status import Status
from tabmill.core.tasks import BINARY, REGRESSION
from tabmill.search.candidate import Candidate, Job
from tabmill.search.fold_runner import FoldRunner, Setup
from tabmill.search.portfolio import opener
from tabmill.search.trial import Trial
from tabmill.steps.machinery.training import Training
from tabmill.validation.metrics import METRICS
from tabmill.validation.out_of_fold import OutOfFold
from tabmill.validation.splits import SplitConstraints, Splits, cross_validation, holdout

MOST_CELLS, MOST_ROWS, FEWEST_ROWS = 150_000, 6_000, 500
SMALL_TABLE = 1_000
SETTINGS = {"learning_rate": 0.2, "num_leaves": 8, "rounds": 70, "max_bin": 63}
BOOSTER = replace(opener("booster"), settings=SETTINGS)
LINEAR = replace(opener("linear"), features=("scaled_numbers", "indicators", "terms"))


def quick_score(training: Training, one_class: int | None = None) -> float:
    """AUC or R² of a quick booster or, on a small table, of a linear model if that is better."""
    if one_class is not None and training.target is not None:
        target = np.equal(training.target, one_class).astype(np.intp)
        training = replace(training, target=target, task=BINARY, classes=(False, True))
    assert training.target is not None and training.task is not None
    task = training.task
    rows = rows_of_every_class(training.target, task, _affordable_rows(training))
    training = _simplified(training.take(rows))
    assert training.target is not None
    layout, small = SplitConstraints(training.target, training.groups), len(rows) <= SMALL_TABLE
    splits = cross_validation(layout, 4) if small else holdout(layout, 0.35)
    metric = METRICS[task.skill_metric]
    out_of_fold, predictions = _validated(training, splits, [BOOSTER, *[LINEAR] * small])
    scores = [metric(out_of_fold.target, predicted) for predicted in predictions]
    return float(np.nanmax([task.chance_skill, *scores]))


def errors_on_new_groups(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For some whole groups: their rows' groups, targets, and errors when the group is unseen."""
    assert training.groups is not None
    turns = np.random.default_rng(0).random(int(training.groups.max()) + 1)[training.groups]
    rows = np.flatnonzero(turns <= _affordable_rows(training) / len(turns))
    if len(np.unique(training.groups[rows])) < 20:
        rows = np.arange(len(turns))[:: -(-len(turns) // _affordable_rows(training))]
    training = _simplified(training.take(rows))
    assert training.target is not None and training.groups is not None
    splits = cross_validation(SplitConstraints(training.target, training.groups), 2)
    out_of_fold, predictions = _validated(training, splits, [BOOSTER] * bool(training.table))
    wanted = training.targets[out_of_fold.rows]
    predicted = predictions[0] if predictions else wanted.mean(axis=0)
    return training.groups[out_of_fold.rows], wanted, wanted - predicted


def _affordable_rows(training: Training) -> int:
    return int(np.clip(MOST_CELLS // max(len(training.table), 1), FEWEST_ROWS, MOST_ROWS))


def _simplified(training: Training) -> Training:
    """Without times and weights, and with all but the commonest classes as one.

    The audit reads R² and mean errors, so any task of numbers becomes that of their mean.
    """
    target = training.target
    assert target is not None
    training = replace(training, times=None, weights=None)
    if training.has_numeric_target:
        training = replace(training, task=REGRESSION)
    if training.groups is not None and len(np.unique(training.groups)) < 4:
        training = replace(training, groups=None)
    if len(training.classes) <= MOST_CLASSES:
        return training
    places = np.argsort(np.argsort(-np.bincount(target), kind="stable"))
    target = np.minimum(places, MOST_CLASSES - 1)[target]
    return replace(training, target=target, classes=tuple(range(MOST_CLASSES)))


def _validated(
    training: Training, splits: Splits, candidates: list[Candidate]
) -> tuple[OutOfFold, list[np.ndarray]]:
    """The held rows, and the predictions of each candidate that did not fail."""
    assert training.task is not None
    setup = Setup(training.task.default_loss)
    runner = FoldRunner(training, splits, setup)
    out_of_fold, predictions = OutOfFold.of(splits, runner.target, None, setup.loss), []
    for trial in map(Trial, candidates):
        for fold in range(len(splits.folds)):
            trial.record(fold, runner.perform(Job(trial.candidate, fold)))
        if trial.status is Status.RUNNING:
            trial.settle(out_of_fold, runner)
            predictions.append(trial.predicted)
    return out_of_fold, predictions
