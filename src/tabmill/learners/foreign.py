"""A user's own scikit-learn estimator as a learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, tree
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from tabmill.core.errors import InputError, quoted
from tabmill.core.links import through_link
from tabmill.core.tasks import Task
from tabmill.learners.base import Fit, Learner, Problem
from tabmill.learners.baseline import Baseline, best_constant
from tabmill.learners.catalog import LEARNER_NAMES
from tabmill.learners.forests import read_nodes
from tabmill.learners.predictors.base import Matrix, Predictor, to_dense
from tabmill.learners.predictors.dense import Linear
from tabmill.learners.predictors.trees import Trees

LINEAR = (
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.HuberRegressor,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LinearRegression,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Ridge,
    linear_model.RidgeCV,
)
TREES = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
)
ABSENT_CHANCE = 1e-6


class Foreign(Predictor):
    """Scores in memory, with the fitted estimator itself."""

    estimator: Any
    width: int

    def raw(self, features: Matrix) -> np.ndarray:
        if not features.shape[0]:
            return np.empty((0, self.width))
        rows = to_dense(features).astype(np.float64)
        if is_regressor(self.estimator):
            return np.asarray(self.estimator.predict(rows), np.float64).reshape(-1, 1)
        return _for_every_class(self._chances(rows), self.estimator, self.width)

    def _chances(self, rows: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(rows)
        if not hasattr(self.estimator, "decision_function"):
            return self.estimator.predict(rows)[:, None] == self.estimator.classes_
        scores = self.estimator.decision_function(rows)
        by_class = np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores
        return through_link("softmax", by_class)

    def unsavable(self) -> str:
        return type(self.estimator).__name__


class ForeignLearner(Learner):
    """Settings are the estimator's parameters."""

    needs_scaling = True

    def __init__(self, estimator: Any) -> None:
        usable = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        if not (usable and (is_classifier(estimator) or is_regressor(estimator))):
            raise InputError(
                f"{quoted(estimator)} is not a learner. Give an instance of a scikit-learn "
                f"classifier or regressor, or one of: {', '.join(LEARNER_NAMES)}."
            )
        self.estimator, self.name = estimator, type(estimator).__name__

    def supports(self, task: Task) -> bool:
        return super().supports(task) and task.has_classes == is_classifier(self.estimator)

    def unsavable(self) -> str | None:
        return None if type(self.estimator) in LINEAR + TREES else self.name

    def fit(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        problem.check_time()
        features, target, weights = problem.rows
        if not features.shape[1] or np.ptp(target) == 0:
            return Baseline().fit(problem, {})
        estimator = clone(self.estimator).set_params(**settings)
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: problem.seed})
        if weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(f"{self.name} cannot weight rows. Use another learner, or no weights.")
        estimator.fit(
            to_dense(features).astype(np.float64),
            target if not problem.task.has_classes else target.astype(np.intp),
            **({} if weights is None else {"sample_weight": weights}),
        )
        if type(estimator) in LINEAR:
            return Fit(_as_linear(estimator, problem))
        if type(estimator) in TREES:
            return Fit(_as_trees(estimator, problem))
        return Fit(Foreign("identity", estimator, problem.width))


def _for_every_class(chances: np.ndarray, fitted: Any, width: int) -> np.ndarray:
    """Chances for the classes that the estimator saw, as predictions for all."""
    every = np.full((len(chances), max(width, 2)), ABSENT_CHANCE)
    every[:, fitted.classes_] = chances
    return (every / every.sum(axis=1, keepdims=True))[:, -width:]


def _as_linear(fitted: Any, problem: Problem) -> Linear:
    weights = np.atleast_2d(fitted.coef_).T.astype(np.float64)
    intercepts = np.atleast_1d(fitted.intercept_).astype(np.float64)
    if not problem.task.predicts_each_class:
        return Linear(problem.link, weights, intercepts)
    # Having seen two classes, the estimator holds the second's odds against the first.
    held = fitted.classes_[-weights.shape[1] :]
    every = np.zeros((len(weights), problem.width)), np.log(best_constant(problem))
    every[1][fitted.classes_] = 0
    every[0][:, held], every[1][held] = weights, intercepts
    return Linear(problem.link, *every)


def _as_trees(fitted: Any, problem: Problem) -> Trees:
    trees = [read_nodes(one) for one in getattr(fitted, "estimators_", [fitted])]
    if problem.task.has_classes:
        trees = [
            nodes._replace(values=_for_every_class(nodes.values, fitted, problem.width))
            for nodes in trees
        ]
    return Trees.of(trees, problem.rows.features.shape[1])
