"""Generated problems for learners."""

import numpy as np

from tabmill.core.tasks import TASKS
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.catalog import LEARNER_NAMES, learner_named

CASES = [
    (name, task)
    for name in LEARNER_NAMES
    for task in TASKS.values()
    if learner_named(name).supports(task)
]


def generated(task, rows=400, columns=5, seed=0, gaps=False):
    """The first three features matter, the third by its size. The others are noise."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, columns)).astype(np.float32)
    signal = 2 * features[:, 0] - features[:, 1] + np.abs(features[:, 2]) - 0.8
    signal = signal + random.normal(0, 0.4, rows)
    if gaps:
        features[random.random(features.shape) < 0.05] = np.nan
    if not task.has_classes:
        return Dataset(features, 1e6 + 1e3 * signal)
    return Dataset(
        features, np.digitize(signal, [-1, 1] if task.predicts_each_class else [0]) * 1.0
    )


def problem_of(task, rows=None, **more):
    rows = generated(task) if rows is None else rows
    return Problem(rows, task, 3 if task.predicts_each_class else 1, **more)


def fit(name, problem, **changes):
    learner = learner_named(name)
    defaults = learner.defaults(*problem.rows.features.shape, problem.task)
    brief = {"rounds": 80, "trees": 20, "landmarks": 100, "epochs": 24, "units": 32}
    shortened = {key: value for key, value in brief.items() if key in defaults}
    return learner.fit(problem, defaults | shortened | changes)
