"""Keep the columns on which a fitted model leans most."""

from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.utils.validation import has_fit_parameter

from tabmill.kinds import NUMERIC
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.catalog import learner_named
from tabmill.ranges import Between, Choice
from tabmill.steps.machinery.base import Learned, Step, TaskName
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.fitting import quick_fit
from tabmill.steps.methods.matrices import fill_gaps, standardise
from tabmill.steps.methods.ranking import Keep, keep_best, rank_columns, resolve_count

Model = Annotated[Any, Choice(("linear", "lightgbm"))]
"""A learner's name, or a scikit-learn estimator."""

ROWS_EXPLAINED = 500
ROWS_SHUFFLED = 2_000
"""Importances come from samples: by contributions for a learner, or else by permutation."""


class _ByModel(Step):
    seed: Annotated[int, Between(0)] = 0
    """Seeds the step's random draws."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    accepts = NUMERIC
    needs_target = True
    norm: ClassVar[int]
    """How a column's coefficients for several classes combine, as in scikit-learn's own."""

    def _features(self, names: list[str], training: Training) -> tuple[list[str], np.ndarray]:
        """The columns in an order of their own, since a model's fit depends on the order."""
        ordered = rank_columns(names, [], training.table)
        return ordered, training.table.select(ordered).matrix()

    def _importances(self, model: Any, features: np.ndarray, training: Training) -> np.ndarray:
        assert training.target is not None and training.task is not None
        if len(training.target) < 2 or np.ptp(training.target) == 0:
            return np.zeros(features.shape[1])
        rng = np.random.default_rng([training.seed, self.seed])
        seed = int(rng.integers(2**31))
        if hasattr(model, "get_params"):
            return _estimator_importances(model, fill_gaps(features)[0], training, seed, self.norm)
        learner, scaled = learner_named(model), standardise(features).astype(np.float32)
        if learner.accepts_missing:
            scaled[np.isnan(features)] = np.nan
        width = training.task.width(training.classes)
        rows = Dataset(scaled, training.target, training.weights)
        problem = Problem(rows, training.task, width, seed=seed)
        some = scaled[rng.permutation(len(scaled))[:ROWS_EXPLAINED]]
        typical = np.zeros(features.shape[1], np.float32)
        return quick_fit(learner, problem).contributions(some, typical).values.std(axis=0).sum(0)


def _estimator_importances(
    model: Any, features: np.ndarray, training: Training, seed: int, norm: int
) -> np.ndarray:
    fitted = clone(model)
    if getattr(fitted, "random_state", 0) is None:
        fitted.set_params(random_state=seed)
    weighted = training.weights is not None and has_fit_parameter(fitted, "sample_weight")
    fitted.fit(
        features, training.target, **({"sample_weight": training.weights} if weighted else {})
    )
    if hasattr(fitted, "coef_"):
        return np.linalg.norm(np.atleast_2d(fitted.coef_), norm, axis=0)
    if hasattr(fitted, "feature_importances_"):
        return fitted.feature_importances_
    most = min(ROWS_SHUFFLED, len(features))
    shuffled = permutation_importance(
        fitted, features, training.target, n_repeats=2, random_state=seed, max_samples=most
    )
    return shuffled.importances_mean


class SelectByModel(_ByModel):
    """Keep the columns that are most important to one fitted model.

    Examples
    --------
    >>> data = pl.DataFrame({"signal": [1, 2, 8, 9], "noise": [5, 1, 2, 5]})
    >>> steps.SelectByModel(model="linear").fit_transform(data, [0, 0, 1, 1]).columns
    ['signal']
    """

    model: Model = "lightgbm"
    """A learner's name, or a scikit-learn estimator."""

    k: Keep | None = None
    """How many columns to keep, or what share. By default, those of at least the mean
    importance."""

    norm = 1

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names:
            return Learned()
        ordered, features = self._features(names, training)
        importances = self._importances(self.model, features, training)
        ranked = [ordered[i] for i in np.argsort(-importances, kind="stable")]
        count = int((importances >= min(importances.mean(), importances.max())).sum())
        count = count if self.k is None else resolve_count(self.k, len(names))
        return keep_best(ranked, count, "importance", dict(zip(ordered, importances, strict=True)))


class SelectRecursive(_ByModel):
    """Fit a model, drop the least important columns, and repeat until `k` are left.

    Examples
    --------
    >>> data = pl.DataFrame({"signal": [1, 2, 8, 9], "a": [5, 1, 2, 5], "b": [3, 4, 4, 3]})
    >>> steps.SelectRecursive(k=1).fit_transform(data, [0, 0, 1, 1]).columns
    ['signal']
    """

    model: Model = "linear"
    """A learner's name, or a scikit-learn estimator."""

    k: Keep = 0.5
    """How many columns to keep, or what share of them."""

    pace: Annotated[int, Between(1)] | Annotated[float, Between(0, 1)] = 0.05
    """How many columns go in each round, or what share of those left."""

    norm = 2

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names:
            return Learned()
        ordered, features = self._features(names, training)
        count, left, gone = resolve_count(self.k, len(names)), np.arange(len(names)), list[int]()
        last = np.zeros(len(names))
        while True:
            last[left] = self._importances(self.model, features[:, left], training)
            weakest = left[np.argsort(last[left], kind="stable")]
            if len(left) == count:
                break
            gone += weakest[: min(resolve_count(self.pace, len(left)), len(left) - count)].tolist()
            left = np.setdiff1d(left, gone)
        ranked = [ordered[i] for i in reversed([*gone, *weakest])]
        return keep_best(ranked, count, "importance", dict(zip(ordered, last, strict=True)))
