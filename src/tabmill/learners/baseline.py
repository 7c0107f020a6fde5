"""The best guess that ignores the features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabmill.core.tasks import Task
from tabmill.learners.base import Fit, Learner, Problem
from tabmill.learners.predictors.dense import Constant


def best_constant(problem: Problem) -> np.ndarray:
    """The best prediction that ignores the features, as one row."""
    _, target, weights = problem.rows
    return problem.task.baseline(target, weights, problem.width, problem.loss)


def raw_constant(problem: Problem) -> np.ndarray:
    """The best constant before the link: where a model starts."""
    constant = best_constant(problem)
    if problem.link == "logit":
        return np.log(constant / (1 - constant))
    return np.log(constant) if problem.link == "softmax" or problem.power else constant


class Baseline(Learner):
    name = "baseline"
    accepts_missing = True

    def supports(self, task: Task) -> bool:
        return True

    def fit(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return Fit(Constant("identity", best_constant(problem)))
