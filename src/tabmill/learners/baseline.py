"""The best guess that ignores the features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabmill.kinds import Task
from tabmill.learners.base import Fit, Learner, Problem
from tabmill.learners.predictors.dense import Constant

ABSENT_CLASS_WEIGHT = 0.1
"""What a class without rows counts for, where the average row counts 1."""


def class_weights(problem: Problem) -> np.ndarray:
    """The weight of each class, where the average row weighs 1."""
    weights = problem.rows.weights_or_ones()
    return (
        np.bincount(problem.rows.target.astype(np.intp), weights, problem.classes) / weights.mean()
    )


def best_constant(problem: Problem) -> np.ndarray:
    """The class shares, the mean or the median, as one row of predictions."""
    _, target, weights = problem.rows
    if problem.task is not Task.REGRESSION:
        totals = class_weights(problem)
        totals[totals == 0] = ABSENT_CLASS_WEIGHT
        return (totals / totals.sum())[-problem.width :]
    if problem.absolute_error:
        return np.quantile(target.astype(float), [0.5], weights=weights, method="inverted_cdf")
    return np.array([np.average(target, weights=weights)], dtype=float)


def raw_constant(problem: Problem) -> np.ndarray:
    """The best constant before the link: where a model starts."""
    constant = best_constant(problem)
    if problem.task is Task.BINARY:
        return np.log(constant / (1 - constant))
    return np.log(constant) if problem.task is Task.MULTICLASS or problem.power else constant


class Baseline(Learner):
    name = "baseline"
    needs = "gaps"

    def fit(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return Fit(Constant("identity", best_constant(problem)))
