"""A kernel machine whose cost grows only in step with the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from tabmill.core.losses import AbsoluteError, LogLoss, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.base import DEVIANCES, Dataset, Fit, Problem, Workload
from tabmill.learners.family import Family
from tabmill.learners.linear import follow_penalties
from tabmill.learners.predictors.base import ROWS_IN_A_BLOCK, to_dense
from tabmill.learners.predictors.dense import Linear
from tabmill.learners.predictors.kernel import Kernel, RadialBasis
from tabmill.learners.prototypes import GROUP_SIZE, Neighbourhoods, group_means
from tabmill.parameters import NonNegativeFloat, PositiveFloat, PositiveInt
from tabmill.ranges import Search

MOST_LANDMARKS, FEWEST_LANDMARKS = 500, 100
MOST_CELLS = 30_000_000
PILOT_ROWS, PILOT_LANDMARKS = 3_000, 200
PILOT = {"gamma": 0.3, "most_penalty": 0.1, "least_penalty": 0.1}
JITTER = 1e-4
LOWEST_LOG_KERNEL = -30.0
"""Lower logarithms lead to subnormal numbers, which some processors multiply very slowly."""


class KernelMachine(Family):
    """Nyström's method: a linear model of each row's likeness to some landmarks.

    No landmark is a training row: each is the mean of five or more, or a random point near one.

    `gamma` is relative to the features' total variance, so 1 is scikit-learn's "scale". Features
    count in the distance by their steepness to the power `focus`, so at 0 they all count alike.
    """

    name = "svm"
    needs_scaling = True
    losses = (LogLoss, SquaredError, AbsoluteError, *DEVIANCES)
    valid: ClassVar = {
        "landmarks": PositiveInt,
        "gamma": PositiveFloat,
        "focus": NonNegativeFloat,
        "most_penalty": PositiveFloat,
        "least_penalty": PositiveFloat,
    }
    space: ClassVar = {
        "gamma": Search(0.03, 5.0, log=True),
        "focus": Search(0.0, 2.5),
        "landmarks": Search(100, 800, log=True),
    }

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        landmarks = min(max(MOST_CELLS // max(rows, 1), FEWEST_LANDMARKS), MOST_LANDMARKS)
        return {
            "landmarks": landmarks,
            "gamma": 0.5,
            "focus": 1.5,
            "most_penalty": 10.0,
            "least_penalty": 1e-4,
        }

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        marks = min(work.rows, settings["landmarks"])
        return work.rows * marks * (6e-11 * marks + 3e-8 * work.width**0.7) + 3e-10 * marks**3

    def working_bytes(self, work: Workload, settings: Mapping[str, Any]) -> int:
        marks = min(work.rows, settings["landmarks"])
        return 8 * (work.rows + work.validation_rows) * marks + 40 * marks**2

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        order = np.random.default_rng(problem.seed).permutation(len(problem.rows.target))
        relevance = _steepness(problem, order[:PILOT_ROWS]) ** settings["focus"]
        rows = to_dense(problem.rows.features[order[: GROUP_SIZE * settings["landmarks"]]])
        landmarks = _landmarks(rows, relevance, settings["landmarks"], problem.seed)
        return _fit_kernel(problem, landmarks, relevance, settings)


def _landmarks(rows: np.ndarray, relevance: np.ndarray, most: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    # The mean of five equal rows would be that row. Equal rows, and only they, project alike.
    rows = rows[np.unique((rows * random.random(rows.shape[1])).sum(axis=1), return_index=True)[1]]
    groups = Neighbourhoods(rows * np.sqrt(relevance)).groups().clip(0)
    means = group_means(rows, groups)
    # Random mixtures of every row's departure from its mean: the same spread, and no row's own.
    departures = rows - means[groups]
    count = max(min(most, len(rows)) - len(means), 0)
    noise = random.standard_normal((count, len(rows))) @ departures / len(rows) ** 0.5
    return np.vstack([means[:most], np.resize(means, noise.shape) + noise], dtype=np.float32)


def _fit_kernel(
    problem: Problem, rows: np.ndarray, relevance: np.ndarray, settings: Mapping[str, Any]
) -> Fit:
    landmarks = np.unique(rows, axis=0)
    exact = landmarks.astype(np.float64)
    gammas = settings["gamma"] * relevance / (exact.var(axis=0) @ relevance or 1)
    basis = RadialBasis(exact, gammas)
    likeness = basis.heights(exact) + JITTER * np.eye(len(landmarks))
    whitening = np.linalg.inv(np.linalg.cholesky(likeness)).T
    mapped = replace(
        problem,
        rows=_map_features(problem, problem.rows, basis, whitening),
        validation=problem.validation
        and _map_features(problem, problem.validation, basis, whitening),
    )
    fit = follow_penalties(mapped, settings)
    top = cast(Linear, fit.predictor)
    kernel = Kernel(top.link, landmarks, gammas, whitening @ top.weights, top.intercepts)
    return replace(fit, predictor=kernel)


def _steepness(problem: Problem, sample: np.ndarray) -> np.ndarray:
    """The root mean square of a small first model's slope along each feature, at most 1."""
    features = to_dense(problem.rows.features[sample])
    rows = Dataset(features, problem.rows.target[sample], problem.rows.weights_or_ones()[sample])
    pilot = replace(problem, rows=rows, validation=None, stop_at=None)
    fit = _fit_kernel(pilot, features[:PILOT_LANDMARKS], np.ones(features.shape[1]), PILOT)
    kernel = cast(Kernel, fit.predictor)
    heights, squares = kernel.basis.heights(features), np.zeros(features.shape[1])
    for weights in kernel.weights.T:
        slopes = (heights * weights) @ kernel.basis.pulls.T
        slopes -= 2 * (heights @ weights)[:, None] * kernel.gammas * features
        squares += (slopes**2).sum(axis=0)
    return np.sqrt(squares / (squares.max() or 1))


def _map_features(
    problem: Problem, rows: Dataset, basis: RadialBasis, whitening: np.ndarray
) -> Dataset:
    """Features whose products approximate the kernel."""
    mapped = np.empty((len(rows.target), len(whitening)), np.float32)
    whitening = whitening.astype(np.float32)
    for start in range(0, len(mapped), ROWS_IN_A_BLOCK):
        problem.check_time()
        block = slice(start, start + ROWS_IN_A_BLOCK)
        logs = basis.logs(to_dense(rows.features[block]))
        heights = np.exp(np.maximum(logs, LOWEST_LOG_KERNEL, out=logs), dtype=np.float32)
        np.matmul(heights, whitening, out=mapped[block])
    return rows._replace(features=mapped)
