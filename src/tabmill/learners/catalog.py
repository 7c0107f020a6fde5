"""Finds a learner by name. A family's libraries are imported only when it is asked for."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.core.tasks import Task
from tabmill.learners.base import Learner

_FAMILIES = {
    "baseline": ("baseline", "Baseline"),
    "linear": ("linear", "LinearModel"),
    "additive": ("additive", "AdditiveModel"),
    "scorecard": ("scorecard", "Scorecard"),
    "lda": ("gaussian", "LinearDiscriminant"),
    "naive_bayes": ("gaussian", "NaiveBayes"),
    "svm": ("svm", "KernelMachine"),
    "mlp": ("mlp", "Perceptron"),
    "tree": ("forests", "DecisionTree"),
    "random_forest": ("forests", "RandomForest"),
    "extra_trees": ("forests", "ExtraTrees"),
    "lightgbm": ("lightgbm", "LightGBM"),
    "xgboost": ("xgboost", "XGBoost"),
}
LEARNER_NAMES = tuple(name for name in _FAMILIES if name != "baseline")


def learner_named(wanted: Any) -> Learner:
    """The learner for a name, a scikit-learn estimator, or a `Learner` of the user's own."""
    if isinstance(wanted, Learner):
        return wanted
    if not isinstance(wanted, str):
        from tabmill.learners.foreign import ForeignLearner

        return ForeignLearner(wanted)
    if wanted not in _FAMILIES:
        raise InputError(
            f"There is no learner named {quoted(wanted)}. {suggestion(wanted, LEARNER_NAMES)}"
        )
    module, family = _FAMILIES[wanted]
    return getattr(import_module(f"tabmill.learners.{module}"), family)()


def learners_for(task: Task) -> list[str]:
    """The names of the installed learners that support the task."""
    installed = [name for name in LEARNER_NAMES if name != "xgboost" or find_spec("xgboost")]
    return [name for name in installed if learner_named(name).supports(task)]
