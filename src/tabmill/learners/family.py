"""The chores that every built-in family shares."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from tabmill.core.tasks.multiclass import ABSENT_CLASS_WEIGHT, class_weights
from tabmill.learners.base import Dataset, Fit, Learner, Problem
from tabmill.learners.baseline import Baseline
from tabmill.learners.predictors.dense import Constant
from tabmill.validation.metrics import TINY


class Family(Learner):
    """A learner that leaves weights, absent classes and the scale of the target to this class."""

    def fit(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        problem.check_time()
        problem = replace(problem, rows=_normalise_weights(problem.rows))
        if problem.validation is not None and not problem.validation.weights_or_ones().any():
            problem = replace(problem, validation=problem.validation._replace(weights=None))
        if problem.power:
            return self._learn_relative(problem, settings)
        if not problem.rows.features.shape[1]:
            return Baseline().fit(problem, {})
        if not problem.task.has_classes:
            return self._learn_standardised(problem, settings)
        return self.learn(replace(problem, rows=_with_every_class(problem)), settings)

    @abstractmethod
    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        """Here there is a feature, every class has a row, any weights are positive and average
        about 1, and a numeric target is standardised or, with a `power`, averages 1. So a loss
        of numbers must have the same best model in any units.
        """

    def _learn_standardised(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        target, weights = problem.rows.target.astype(np.float64), problem.rows.weights
        shift = float(np.average(target, weights=weights))
        scale = float(np.sqrt(np.average((target - shift) ** 2, weights=weights)))
        fit = self.learn(_in_units(problem, scale or 1, shift), settings)
        return _rescale(fit, scale, shift)

    def _learn_relative(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        mean = float(np.average(problem.rows.target, weights=problem.rows.weights))
        if not mean or not problem.rows.features.shape[1]:
            return Fit(Constant("identity", np.log([mean or TINY])))
        return _rescale(self.learn(_in_units(problem, mean, 0), settings), 1, np.log(mean))


def _in_units(problem: Problem, scale: float, shift: float) -> Problem:
    def converted(rows: Dataset) -> Dataset:
        return rows._replace(target=(rows.target.astype(np.float64) - shift) / scale)

    validation = problem.validation and converted(problem.validation)
    return replace(problem, rows=converted(problem.rows), validation=validation)


def _rescale(fit: Fit, scale: float, shift: float) -> Fit:
    return replace(
        fit,
        predictor=fit.predictor.rescaled(scale, shift),
        validation=None if fit.validation is None else fit.validation * scale + shift,
    )


def _normalise_weights(rows: Dataset) -> Dataset:
    features, target, weights = rows
    if weights is None or not weights.any():
        return Dataset(features, target)
    if not weights.all():
        kept = np.flatnonzero(weights)
        features, target, weights = features[kept], target[kept], weights[kept]
    return Dataset(features, target, weights / weights.mean(dtype=np.float64))


def _with_every_class(problem: Problem) -> Dataset:
    """Gives each absent class one light and average row, so that it stays possible."""
    absent = np.flatnonzero(class_weights(*problem.rows[1:], problem.width) == 0)
    if not len(absent):
        return problem.rows
    features, target, _ = problem.rows
    average = np.tile(features.mean(axis=0), (len(absent), 1)).astype(features.dtype)
    return Dataset(
        np.vstack([features, average])
        if isinstance(features, np.ndarray)
        else sparse.vstack([features, sparse.csr_array(average)], format="csr"),
        np.append(target, absent),
        np.append(problem.rows.weights_or_ones(), np.full(len(absent), ABSENT_CLASS_WEIGHT)),
    )
