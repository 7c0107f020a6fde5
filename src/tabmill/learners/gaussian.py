"""Classifiers that take each class to be a normal distribution."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from tabmill.core.losses import LogLoss
from tabmill.core.tasks import Task
from tabmill.learners.base import Fit, Problem, Workload
from tabmill.learners.family import Family
from tabmill.learners.predictors.base import to_dense
from tabmill.learners.predictors.dense import Linear
from tabmill.learners.predictors.gaussian import Gaussian
from tabmill.learners.spectrum import LARGEST_DECOMPOSITION, spectrum
from tabmill.parameters import PositiveFloat, Share
from tabmill.ranges import Search

LEAST_VARIANCE = 1e-6


class _Classes:
    """Each class's weight and mean, and each row's distance from the mean of its class."""

    def __init__(self, problem: Problem) -> None:
        features, codes = to_dense(problem.rows.features), problem.rows.target.astype(np.intp)
        self.row_weights = problem.rows.weights_or_ones()
        self.totals = np.bincount(codes, self.row_weights)
        self.shares = self.totals / self.totals.sum()
        cells = (codes, np.arange(len(codes)))
        self.averaging = csr_array((self.row_weights / self.totals[codes], cells))
        self.means = self.averaging @ features
        self.deviations = features - self.means.astype(np.float32)[codes]


class _GaussianClassifier(Family):
    readable = True
    needs_scaling = True
    losses = (LogLoss,)

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        return (1e-7 * work.cells + 3e-6 * work.rows) * work.width**0.7


class LinearDiscriminant(_GaussianClassifier):
    """Linear discriminant analysis, with a covariance that `shrinkage` pulls towards a sphere.

    scikit-learn's takes no row weights, and is far slower when columns outnumber rows.
    """

    name = "lda"
    valid: ClassVar = {"shrinkage": Share}
    space: ClassVar = {"shrinkage": Search(1e-4, 0.95, log=True)}

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {"shrinkage": max(features / (features + rows + 1), 1e-4)}

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        classes, shrinkage = _Classes(problem), settings["shrinkage"]
        deviations, weights = classes.deviations, classes.row_weights
        if min(deviations.shape) > LARGEST_DECOMPOSITION:
            some = np.random.default_rng(problem.seed).permutation(len(weights))
            some = some[:LARGEST_DECOMPOSITION]
            deviations, weights = deviations[some], weights[some]
        origin = np.zeros(deviations.shape[1])
        sizes, directions = spectrum(problem, deviations, weights / weights.sum(), origin)
        sphere = shrinkage * max(sizes.sum() / len(origin), LEAST_VARIANCE)
        stretch = 1 / ((1 - shrinkage) * sizes + sphere) - 1 / sphere
        means = classes.means
        slopes = means / sphere + (means @ directions * stretch) @ directions.T
        intercepts = np.log(classes.shares) - (slopes * means).sum(axis=1) / 2
        if problem.task.has_threshold:
            slopes, intercepts = np.diff(slopes, axis=0), np.diff(intercepts)
        return Fit(Linear(problem.link, np.ascontiguousarray(slopes.T), intercepts))


class NaiveBayes(_GaussianClassifier):
    """Gaussian naive Bayes. `smoothing` adds that share of a feature's variance to each class's.

    scikit-learn's adds one amount to all features, and does not widen a class of few rows.
    """

    name = "naive_bayes"
    valid: ClassVar = {"smoothing": PositiveFloat}
    space: ClassVar = {"smoothing": Search(1e-4, 3.0, log=True)}

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {"smoothing": 0.05}

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        classes = _Classes(problem)
        means, shares = classes.means, classes.shares
        within = classes.averaging @ np.square(classes.deviations, dtype=np.float64)
        overall = shares @ (within + (means - shares @ means) ** 2)
        # One more row's worth of the overall variance keeps a tiny class from being a spike.
        totals = classes.totals[:, None]
        variances = (totals * within + overall) / (totals + 1) + settings["smoothing"] * overall
        variances[:, overall < LEAST_VARIANCE**2] = 1
        return Fit(Gaussian(problem.link, means, variances, shares))
