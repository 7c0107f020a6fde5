"""A scorecard: logistic regression on weights of evidence, rounded to whole points."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from tabmill.core.links import through_link
from tabmill.core.losses import LogLoss
from tabmill.core.tasks import Task
from tabmill.learners.base import Fit, Problem, Workload
from tabmill.learners.baseline import raw_constant
from tabmill.learners.family import Family
from tabmill.learners.path import Stop, follow_path, stop_with
from tabmill.learners.predictors.base import to_dense
from tabmill.learners.predictors.points import Points
from tabmill.parameters import PositiveFloat

STOPS, PATIENCE = (1 / 27, 1 / 9, 1 / 3, 1.0), 2
LASSO_SHARE = 0.6
"""The part of the penalty that takes weak columns off the card."""

MOST_STEPS, LARGEST_STEP, SETTLED = 12, 1.5, 0.01


class Scorecard(Family):
    """A stop is the inverse of the penalty. No feature may count against its own evidence.

    A row has `points` at `odds` to 1 against the positive class, and `double` more at twice those.
    """

    name = "scorecard"
    accepts_monotone = readable = is_drawn = True
    worth_varying = False
    losses = (LogLoss,)
    features = ("evidence",)
    valid: ClassVar = dict.fromkeys(("points", "odds", "double"), PositiveFloat)

    def supports(self, task: Task) -> bool:
        return task.has_threshold

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {"points": 600, "odds": 50, "double": 20}

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        return 3e-3 * work.features + 3e-7 * work.cells

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return follow_path(problem, _path(problem, settings), PATIENCE)


def _path(problem: Problem, settings: Mapping[str, Any]) -> Iterator[Stop]:
    target, weights = problem.rows.target, problem.rows.weights_or_ones()
    features = to_dense(problem.rows.features).astype(np.float64)
    signs = np.sign((weights * (target - np.average(target, weights=weights))) @ features)
    signs[list(problem.monotone)] = list(problem.monotone.values())
    features *= signs
    factor = settings["double"] / math.log(2)
    even = settings["points"] - factor * math.log(settings["odds"])
    slopes, intercept = np.zeros(len(signs)), float(raw_constant(problem)[0])
    for stop in (stop for stop in STOPS if stop <= (problem.stop_at or 1)):
        for _ in range(MOST_STEPS):
            problem.check_time()
            move, shift = _newton_step(features, target, weights, slopes, intercept, 1 / stop)
            slopes, intercept = (slopes + move).clip(0), intercept + shift
            if max(np.abs(move).max(), abs(shift)) < SETTLED:
                break
        base = round(even - factor * intercept)
        yield stop_with(
            problem, stop, Points("logit", -factor * signs * slopes, base, even, factor)
        )


def _newton_step(
    features: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
    intercept: float,
    penalty: float,
) -> tuple[np.ndarray, float]:
    """The changes of the slopes, which stay at 0 or above, and of the intercept."""
    chances = through_link("logit", features @ slopes + intercept)
    errors, curvatures = weights * (target - chances), weights * (chances * (1 - chances) + 1e-6)
    total = curvatures.sum()
    centre = curvatures @ features / total
    gram = (features.T * curvatures) @ features - total * np.outer(centre, centre)
    pulls = errors @ features - errors.sum() * centre + gram @ slopes - LASSO_SHARE * penalty
    root = np.linalg.cholesky(gram + (penalty + 1e-10 * gram.trace()) * np.eye(len(gram)))
    move = nnls(root.T, solve_triangular(root, pulls, lower=True))[0] - slopes
    shift = errors.sum() / total - centre @ move
    share = LARGEST_STEP / max(np.abs(move).max(), abs(shift), LARGEST_STEP)
    return share * move, float(share * shift)
