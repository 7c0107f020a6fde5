"""Ridge, logistic, Poisson and Tweedie regression, along a path of falling penalties."""

import math
from collections.abc import Iterator, Mapping
from copy import copy
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize

from tabmill.core.links import through_link
from tabmill.core.losses import AbsoluteError, LogLoss, PoissonDeviance, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.base import DEVIANCES, Fit, Problem, Workload, mean_of_log
from tabmill.learners.baseline import best_constant, raw_constant
from tabmill.learners.family import Family
from tabmill.learners.path import Stop, follow_path
from tabmill.learners.predictors.dense import Linear
from tabmill.learners.spectrum import LARGEST_DECOMPOSITION, column_means, spectrum
from tabmill.parameters import PositiveFloat
from tabmill.ranges import Search

STOPS_IN_A_DECADE = 2
PATIENCE = 2
LARGEST_SPARSE_DECOMPOSITION = 300
MOST_ITERATIONS = 60
TOLERANCE = 1e-5
ROUNDED_CORNER = 0.1
"""Absolute error is smoothed within this share of the target's mean deviation."""


class LinearModel(Family):
    """A stop is the inverse of the penalty, which is scikit-learn's `C`."""

    name = "linear"
    accepts_sparse = needs_scaling = True
    worth_varying = False
    readable = True
    losses = (LogLoss, SquaredError, AbsoluteError, *DEVIANCES)
    valid: ClassVar = {"most_penalty": PositiveFloat, "least_penalty": PositiveFloat}
    space: ClassVar = {"least_penalty": Search(1e-3, 100.0, log=True)}

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {"most_penalty": 1e4 if not task.has_classes else 1e3, "least_penalty": 1e-3}

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        return (1e-7 * work.cells + 3e-6 * work.rows) * work.width**0.7

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return follow_penalties(problem, settings)


def follow_penalties(problem: Problem, settings: Mapping[str, Any]) -> Fit:
    """A linear model of the features. With nothing to judge by, the penalty is about 1."""
    first, last = 1 / settings["most_penalty"], 1 / settings["least_penalty"]
    if problem.stop_at is not None:
        last = problem.stop_at
    elif problem.validation is None:
        last = min(max(first, 1), last)
    steps = math.ceil(STOPS_IN_A_DECADE * math.log10(last / first) - 1e-6)
    stops = [first * 10 ** (step / STOPS_IN_A_DECADE) for step in range(steps)]
    return follow_path(problem, _path(problem, [*stops, last]), PATIENCE)


def _path(problem: Problem, stops: list[float]) -> Iterator[Stop]:
    solver = _Solver(problem)
    for stop in stops:
        model = solver.solve(1 / stop)
        validation = None
        if problem.validation is not None:
            raw = problem.validation.features @ model.weights.astype(np.float32) + model.intercepts
            validation = through_link(problem.link, raw)
        yield Stop(stop, validation, partial(copy, model))


class _Solver:
    """Minimises the summed loss plus `penalty / 2` times the summed squares of the weights.

    It works on centred features along their principal directions (or, if there are too many, the
    features themselves), each scaled by its curvature. There least squares takes one step, and
    the other losses a few, starting from the last penalty's solution.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.features = problem, problem.rows.features
        weights = problem.rows.weights_or_ones()
        self.row_weights = weights[:, None]
        self.wanted = problem.wanted()
        self.centre = column_means(self.features, weights).astype(np.float64)
        self.directions: np.ndarray | None = None
        if self._worth_decomposing():
            self.sizes, self.directions = spectrum(problem, self.features, weights, self.centre)
        else:
            self.sizes = self._column_sizes(weights)
        # The last row stands for the intercepts.
        self.sizes = np.append(self.sizes, weights.sum())[:, None]
        self.position = np.zeros((len(self.sizes), problem.width))
        self.position[-1] = raw_constant(problem)
        self.squared = problem.loss.is_quadratic
        self.corner = ROUNDED_CORNER * (float(np.abs(self.wanted - self.position[-1]).mean()) or 1)
        self.predicted = np.tile(best_constant(problem), (len(weights), 1))
        self.first_slopes = self._loss(self.position)[1]

    def _worth_decomposing(self) -> bool:
        if isinstance(self.features, np.ndarray):
            return min(self.features.shape) <= LARGEST_DECOMPOSITION
        return self.features.shape[1] <= LARGEST_SPARSE_DECOMPOSITION

    def _column_sizes(self, weights: np.ndarray) -> np.ndarray:
        if isinstance(self.features, np.ndarray):
            squares = np.einsum("i,ij,ij->j", weights, self.features, self.features)
        else:
            squares = weights @ self.features.astype(np.float64).power(2)
        return np.maximum(squares - weights.sum() * self.centre**2, 0)

    def solve(self, penalty: float) -> Linear:
        penalties = np.full_like(self.sizes, penalty)
        penalties[-1] = 0
        if self.squared and self.directions is not None:
            self.position = -self.first_slopes / (self.sizes + penalties)
        else:
            self._descend(penalties)
        return self._model(self.position)

    def _descend(self, penalties: np.ndarray) -> None:
        units = 1 / np.sqrt(self.sizes * self._curvature() + penalties)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            self.problem.check_time()
            position = flat.reshape(units.shape) * units
            loss, slopes = self._loss(position)
            pull = penalties * position
            return loss + np.vdot(pull, position) / 2, ((slopes + pull) * units).ravel()

        options = {"maxiter": MOST_ITERATIONS, "ftol": TOLERANCE, "gtol": 0, "maxcor": 6}
        start = (self.position / units).ravel()
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self.position = found.x.reshape(units.shape) * units

    def _curvature(self) -> np.ndarray:
        """The loss's mean second derivative for each output, at the latest predictions."""
        if self.problem.task.has_classes:
            return (self.predicted * (1 - self.predicted)).mean(axis=0) + 1e-6
        if self.squared or self.problem.power:
            return np.ones(1)
        lengths = np.hypot(self.predicted - self.wanted, self.corner)
        return (self.corner**2 / lengths**3).mean(axis=0)

    def _model(self, position: np.ndarray) -> Linear:
        weights = position[:-1] if self.directions is None else self.directions @ position[:-1]
        return Linear(self.problem.link, weights, position[-1] - self.centre @ weights)

    def _loss(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss without the penalty, and its gradient."""
        model = self._model(position)
        raw = self.features @ model.weights.astype(np.float32) + model.intercepts
        losses, errors = self._errors(raw)
        errors *= self.row_weights
        total = errors.sum(axis=0)
        slopes = self.features.T @ errors.astype(np.float32) - np.outer(self.centre, total)
        if self.directions is not None:
            slopes = self.directions.T @ slopes
        return float(np.vdot(losses, self.row_weights)), np.vstack([slopes, total])

    def _errors(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its derivative by `raw`."""
        if isinstance(loss := self.problem.loss, PoissonDeviance):
            losses = loss.deviances(self.wanted, mean_of_log(raw)) / 2
            return losses, self.problem.slopes(raw, self.wanted)
        self.predicted = through_link(self.problem.link, raw)
        errors = self.predicted - self.wanted
        if self.problem.link == "logit":
            return np.maximum(raw, 0) + np.log1p(np.exp(-np.abs(raw))) - raw * self.wanted, errors
        if self.problem.link == "softmax":
            chances = np.einsum("ij,ij->i", self.predicted, self.wanted)
            return -np.log(np.maximum(chances, np.finfo(float).tiny)), errors
        if self.squared:
            return errors**2 / 2, errors
        lengths = np.hypot(errors, self.corner)
        return lengths, errors / lengths
