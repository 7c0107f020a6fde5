"""A rough validated score, for the audit to compare sets of columns by."""

from dataclasses import replace

import numpy as np

from tabmill.audit.leaks import rows_of_every_class
from tabmill.kinds import Task
from tabmill.search.candidate import Candidate, Job
from tabmill.search.features import BY_NEEDS
from tabmill.search.ledger import Ledger, loss_for
from tabmill.search.trial import Trial
from tabmill.search.workbench import Workbench
from tabmill.steps.training import Training
from tabmill.validation.design import Layout, cross_validation, holdout
from tabmill.validation.metrics import METRICS

MOST_CELLS, MOST_ROWS, FEWEST_ROWS = 150_000, 6_000, 500
SMALL_TABLE = 1_000


def quick_score(training: Training) -> float:
    """AUC or R² of a quick booster or, on a small table, of a linear model if that is better."""
    assert training.target is not None
    assert training.task is not None
    task, size = training.task, MOST_CELLS // len(training.table)
    rows = rows_of_every_class(training.target, task, int(np.clip(size, FEWEST_ROWS, MOST_ROWS)))
    target = training.target[rows]
    training = replace(training.take(rows), times=None, weights=None)
    if training.groups is not None and len(np.unique(training.groups)) < 4:
        training = replace(training, groups=None)
    layout = Layout(target, training.groups)
    design = cross_validation(layout, 4) if len(rows) <= SMALL_TABLE else holdout(layout, 0.35)
    metric = METRICS["r2" if task is Task.REGRESSION else "roc_auc"]
    ledger = Ledger.of(design, target, None, loss_for(task, metric))
    bench = Workbench(training, design, None, absolute_error=False)

    settings = {"learning_rate": 0.15, "num_leaves": 8, "rounds": 100, "max_bin": 63}
    trials = [Trial(Candidate("", "lightgbm", BY_NEEDS["gaps"], settings))]
    if len(rows) <= SMALL_TABLE:
        trials.append(Trial(Candidate("", "linear", ("scaled_numbers", "indicators"))))
    scores = [0.0 if task is Task.REGRESSION else 0.5]
    for trial in trials:
        for fold in range(len(design.folds)):
            trial.record(fold, bench.perform(Job(trial.candidate, fold)))
        if trial.status == "running":
            trial.settle(ledger, bench)
            scores.append(metric(ledger.target, trial.predicted))
    return float(np.nanmax(scores))
