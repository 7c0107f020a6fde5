"""A kernel machine whose cost grows only in step with the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from tabmill.kinds import Task
from tabmill.learners.base import Fit, Problem, Rows
from tabmill.learners.family import Family
from tabmill.learners.linear import follow_penalties
from tabmill.predictors.base import ROWS_IN_A_BLOCK, densified
from tabmill.predictors.dense import Linear
from tabmill.predictors.kernel import Bumps, Kernel
from tabmill.ranges import Search

MOST_LANDMARKS, FEWEST_LANDMARKS = 500, 100
MOST_CELLS = 30_000_000
JITTER = 1e-4
FAINTEST_BUMP = -30.0
"""Lower logarithms lead to subnormal numbers, which some processors multiply very slowly."""


class KernelMachine(Family):
    """Nyström's method: a linear model of each row's likeness to some training rows.

    `gamma` is relative to the features' total variance, so 1 is scikit-learn's "scale".
    """

    name = "svm"
    needs = "scaled"
    space: ClassVar = {
        "gamma": Search(0.03, 5.0, log=True),
        "landmarks": Search(100, 800, log=True),
    }

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        landmarks = min(max(MOST_CELLS // max(rows, 1), FEWEST_LANDMARKS), MOST_LANDMARKS)
        return {"landmarks": landmarks, "gamma": 0.3, "most_penalty": 10.0, "least_penalty": 1e-4}

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        features = densified(problem.rows.features)
        chosen = np.random.default_rng(problem.seed).permutation(len(features))
        landmarks = np.unique(features[chosen[: settings["landmarks"]]], axis=0)
        exact = landmarks.astype(np.float64)
        gammas = np.full(features.shape[1], settings["gamma"] / (exact.var(axis=0).sum() or 1))
        bumps = Bumps(exact, gammas)
        likeness = bumps.heights(exact) + JITTER * np.eye(len(landmarks))
        whitening = np.linalg.inv(np.linalg.cholesky(likeness)).T

        mapped = replace(
            problem,
            rows=_mapped(problem, problem.rows, bumps, whitening),
            watched=problem.watched and _mapped(problem, problem.watched, bumps, whitening),
        )
        fit = follow_penalties(mapped, settings)
        top = cast(Linear, fit.predictor)
        kernel = Kernel(top.link, landmarks, gammas, whitening @ top.weights, top.intercepts)
        return replace(fit, predictor=kernel)


def _mapped(problem: Problem, rows: Rows, bumps: Bumps, whitening: np.ndarray) -> Rows:
    """Features whose products approximate the kernel."""
    mapped = np.empty((len(rows.target), len(whitening)), np.float32)
    whitening = whitening.astype(np.float32)
    for start in range(0, len(mapped), ROWS_IN_A_BLOCK):
        problem.check_time()
        block = slice(start, start + ROWS_IN_A_BLOCK)
        logs = bumps.logs(densified(rows.features[block]))
        heights = np.exp(np.maximum(logs, FAINTEST_BUMP, out=logs), dtype=np.float32)
        np.matmul(heights, whitening, out=mapped[block])
    return rows._replace(features=mapped)
